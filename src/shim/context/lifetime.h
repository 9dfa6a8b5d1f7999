/*
 * The one rule for contexts and modules: a thread that uses one which its own call does not keep
 * alive takes a hold, and whoever ends it first waits for the holds. Taking a hold never waits.
 *
 * A struct may serve for one life after another. Each life has a number, and a call with the number
 * of a life that is over does nothing.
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

/* Only when it is not alive, and no other thread is beginning or ending it. */
void lifetime_begin(struct lifetime *lifetime);

/* The number of the present life, or 0 if it is not alive. */
uint32_t lifetime_current(const struct lifetime *lifetime);

/* False if it is not alive, or is suspended. */
bool lifetime_hold(struct lifetime *lifetime);
void lifetime_release(struct lifetime *lifetime);

/* Around a call that may end it. Suspending waits for the holds, so the caller must have none. */
void lifetime_suspend(struct lifetime *lifetime, uint32_t life);
void lifetime_resume(struct lifetime *lifetime, uint32_t life);

/* Of all who end a life, one gets true, once the holds are gone. It alone frees what was kept. */
bool lifetime_end(struct lifetime *lifetime, uint32_t life);

#endif
