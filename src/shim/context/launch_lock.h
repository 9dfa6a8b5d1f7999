/* A launch lock serialises launches whose grid ids could not be told apart otherwise. The driver
 * may block the holder for any time, so a waiter steals the lock after a timeout. */
#ifndef CUSCRIBE_SHIM_CONTEXT_LAUNCH_LOCK_H
#define CUSCRIBE_SHIM_CONTEXT_LAUNCH_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct is unlocked. */
struct launch_lock {
    _Atomic uint64_t holder;
    _Atomic uint64_t last_token;
    /* `ids_before` is the driver's count of grid ids when the holder took the lock, or a value that
     * no count reaches unless the holder may block. Once the count is one higher, the holder has
     * its id and a waiter may steal early. */
    _Atomic uint64_t ids_before;
    atomic_uint threads; /* Threads that took the lock and have not released it. */
};

/* Returns the token for launch_lock_release(). `grid_count` may be NULL. `*raced` tells that the
 * lock was stolen from a thread that is still in its launch. */
uint64_t launch_lock_acquire(struct launch_lock *lock, const uint64_t *grid_count, bool may_block,
                             bool *raced);
void launch_lock_release(struct launch_lock *lock, uint64_t token);

#endif
