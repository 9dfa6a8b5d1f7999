#include "launch_lock.h"

#include "protocol/timing.h"
#include "shim/cuda/driver.h"

/* The driver gives a launch its grid id first, and then waits for room in a full queue. */
static uint64_t timeout(const struct turn *turn, const uint64_t *grid_count)
{
    bool has_its_id = grid_count && driver_word(grid_count) == turn->ids_before + 1;
    return has_its_id ? BLOCKED_TURN_TIMEOUT : TURN_TIMEOUT;
}

/* Whoever comes when it is free gets it: a queue would make every thread wait for a sleeper. */
uint64_t turn_take(struct turn *turn, const uint64_t *grid_count, bool may_block, bool *raced)
{
    uint64_t ticket = ++turn->last_ticket;
    uint64_t since = 0;
    uint64_t watched = 0;
    uint64_t watched_since = 0;
    for (uint64_t holder = 0; !atomic_compare_exchange_strong(&turn->holder, &holder, ticket);) {
        uint64_t now = clock_now();
        if (holder != watched)
            watched_since = now;
        watched = holder;
        if (now - watched_since > timeout(turn, grid_count))
            continue;
        clock_pause(since = since ? since : now);
        holder = 0;
    }
    turn->ids_before = grid_count && may_block ? driver_word(grid_count) : UINT64_MAX - 1;
    *raced = turn->threads++ > 0;
    return ticket;
}

void turn_give(struct turn *turn, uint64_t ticket)
{
    turn->threads--;
    atomic_compare_exchange_strong(&turn->holder, &ticket, 0);
}
