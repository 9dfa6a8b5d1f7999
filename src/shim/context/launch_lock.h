/* Threads take turns at launches whose grid ids could not be told apart otherwise. The driver may
 * block the thread whose turn it is, so a turn is taken over rather than waited for at length. */
#ifndef CUSCRIBE_SHIM_CONTEXT_LAUNCH_LOCK_H
#define CUSCRIBE_SHIM_CONTEXT_LAUNCH_LOCK_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct is free. */
struct launch_lock {
    _Atomic uint64_t holder;
    _Atomic uint64_t last_token;
    _Atomic uint64_t ids_before; /* The driver's count when a holder that may block took it. */
    atomic_uint threads;         /* That have taken it and not given it back. */
};

/* `grid_count` may be NULL. `*raced` tells that an earlier holder is still at work. */
uint64_t launch_lock_acquire(struct launch_lock *lock, const uint64_t *grid_count, bool may_block,
                             bool *raced);
void launch_lock_release(struct launch_lock *lock, uint64_t token);

#endif
