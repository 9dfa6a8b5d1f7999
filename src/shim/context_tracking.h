/* Follows the application's contexts: finds the one that a handle, a thread or a stream belongs to,
 * sets it up when it is first seen, and frees all that was kept for it when it ends. That touches
 * context/, code/, progress/ and buffers/, so this module lies above those folders. */
#ifndef CUSCRIBE_SHIM_CONTEXT_TRACKING_H
#define CUSCRIBE_SHIM_CONTEXT_TRACKING_H

#include "shim/context/streams.h"

/* Finds the context of `handle` without asking the driver, and so misses a reset that no hook saw.
 * A new context is set up, and its FIFO is enlarged. NULL if `handle` is no live context, or
 * nothing is being recorded. */
struct cuda_context *context_of(CUcontext handle);

/* context_of(), after asking the driver whether `handle` has been reset. */
struct cuda_context *context_verified(CUcontext handle);

/* context_verified() for the calling thread's current context. */
struct cuda_context *context_current(void);

/* context_hold() on the current context, which is returned; NULL if there is none, or it is
 * ending. */
struct cuda_context *context_hold_current(void);

/* Finds the context and the key of a stream that the application names. The result's `context` is
 * NULL if the stream is bad or nothing is being recorded. Without `must_be_sure`, a process's only
 * known context is taken without asking the driver, which will do for work that cannot print. */
struct stream_ref stream_resolve(CUstream stream, bool per_thread, bool must_be_sure);

/* Sets up a context that the driver has just made. `handle` may be that of a context which another
 * thread has destroyed and has yet to close. */
void context_created(CUcontext handle);

/* Tracks a green context, which shares the modules, the ring and the id of `primary`. */
void context_add_green(CUcontext green, struct cuda_context *primary);

/* Enlarges the FIFO again after the application has set its size. The size is read back, since only
 * the driver knows how it rounds. */
void context_follow_fifo_request(struct cuda_context *context);

/* Call context_suspend() before a driver call that may end the context: it waits for all holds and
 * refuses new ones. Afterwards call context_close() if the driver has destroyed or reset the
 * context, and else context_resume(). All three do nothing for a NULL context. */
void context_suspend(struct context_life life);
void context_resume(struct context_life life);
void context_close(struct context_life life);

#endif
