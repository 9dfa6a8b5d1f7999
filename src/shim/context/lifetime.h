/*
 * The one rule for contexts and modules: a thread that uses one which its own driver call does not
 * keep alive takes a hold, and a thread that ends one first waits for the holds. Taking a hold
 * never waits.
 *
 * A struct lifetime may serve for one life after another. Each life has a number, and a call with
 * the number of a life that is over does nothing.
 */
#ifndef CUSCRIBE_SHIM_CONTEXT_LIFETIME_H
#define CUSCRIBE_SHIM_CONTEXT_LIFETIME_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* A zeroed struct is not alive. */
struct lifetime {
    _Atomic uint64_t state;
};

/* `lifetime` must not be alive, and no other thread may be beginning or ending it. */
void lifetime_begin(struct lifetime *lifetime);

/* The number of the present life, or 0 if `lifetime` is not alive. */
uint32_t lifetime_current(const struct lifetime *lifetime);

/* False if `lifetime` is not alive, or is suspended. */
bool lifetime_hold(struct lifetime *lifetime);
void lifetime_release(struct lifetime *lifetime);

/* Suspend before a driver call that may end the life, and resume if the life goes on. Suspending
 * refuses new holds and waits for the others, so the caller must have none. */
void lifetime_suspend(struct lifetime *lifetime, uint32_t life);
void lifetime_resume(struct lifetime *lifetime, uint32_t life);

/* Of all threads that end one life, one gets true, once the holds are gone. That thread alone frees
 * what was kept for the life. */
bool lifetime_end(struct lifetime *lifetime, uint32_t life);

#endif
