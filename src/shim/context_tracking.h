/* Takes contexts on as they are met, and lets go of all that they held. */
#ifndef CUSCRIBE_SHIM_CONTEXT_TRACKING_H
#define CUSCRIBE_SHIM_CONTEXT_TRACKING_H

#include "shim/context/streams.h"

/* The quick look-up: it misses a reset that no hook saw. A context that we do not know yet is
 * taken on, and its FIFO is enlarged. NULL if the handle is no live context, or nothing is being
 * recorded. */
struct cuda_context *context_of(CUcontext handle);

/* The same, making sure that the context is still the one that we knew. */
struct cuda_context *context_verified(CUcontext handle);

struct cuda_context *context_current(void);

/* The current context with a hold on it, or NULL. */
struct cuda_context *context_hold_current(void);

/* Finds the context and the key of a stream that the application names. The result's `context` is
 * NULL if the stream is bad or nothing is being recorded. Without `must_be_sure`, a process's only
 * known context is taken without asking the driver, which will do for work that cannot print. */
struct stream_ref stream_resolve(CUstream stream, bool per_thread, bool must_be_sure);

/* Takes on a context that the driver has just made, perhaps with the handle of one that another
 * thread has destroyed and has yet to close. */
void context_created(CUcontext handle);

/* Takes on a green context. */
void context_add_green(CUcontext green, struct cuda_context *primary);

/* After the driver has set the FIFO's size for the application, rounded as only it knows. */
void context_follow_fifo_request(struct cuda_context *context);

/* Around a call that may end the context; the three do nothing if the context is NULL. Suspending
 * waits for all holds and refuses new ones. After the call, resume it, or close it if the driver
 * has destroyed or reset it. */
void context_suspend(struct context_life life);
void context_resume(struct context_life life);
void context_close(struct context_life life);

#endif
