#include "launch_lock.h"

#include "protocol/timing.h"
#include "shim/cuda/driver.h"

/* The driver gives a launch its grid id first, and then waits for room in a full queue. So once the
 * holder has its id, the lock can be stolen almost at once. */
static uint64_t steal_timeout(const struct launch_lock *lock, const uint64_t *grid_count)
{
    bool has_its_id = grid_count && driver_word(grid_count) == lock->ids_before + 1;
    return has_its_id ? BLOCKED_LAUNCH_LOCK_TIMEOUT : LAUNCH_LOCK_TIMEOUT;
}

/* The lock is unfair on purpose: in FIFO order, one descheduled waiter would block all the
 * others. */
uint64_t launch_lock_acquire(struct launch_lock *lock, const uint64_t *grid_count, bool may_block,
                             bool *raced)
{
    uint64_t token = ++lock->last_token;
    uint64_t since = 0;
    uint64_t watched = 0;
    uint64_t watched_since = 0;
    for (uint64_t holder = 0; !atomic_compare_exchange_strong(&lock->holder, &holder, token);) {
        uint64_t now = clock_now();
        if (holder != watched)
            watched_since = now;
        watched = holder;
        if (now - watched_since > steal_timeout(lock, grid_count))
            continue;
        clock_pause(since = since ? since : now);
        holder = 0;
    }
    lock->ids_before = grid_count && may_block ? driver_word(grid_count) : UINT64_MAX - 1;
    *raced = lock->threads++ > 0;
    return token;
}

void launch_lock_release(struct launch_lock *lock, uint64_t token)
{
    lock->threads--;
    atomic_compare_exchange_strong(&lock->holder, &token, 0);
}
