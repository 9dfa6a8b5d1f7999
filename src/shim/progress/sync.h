/* Synchronisation points: what is reported and echoed when a wait for the GPU returns or a call
 * fails, and the few waits that we make ourselves. */
#ifndef CUSCRIBE_SHIM_PROGRESS_SYNC_H
#define CUSCRIBE_SHIM_PROGRESS_SYNC_H

#include "events.h"
#include "shim/context/streams.h"

/* Reports what a wait or a query that succeeded has proved about `context`, which may be NULL, and
 * then echoes the output so far. */
void sync_reached(struct cuda_context *context, struct event_sync proof);

/* The proof that a stream has finished the launches that the driver had by event `through`. */
static inline struct event_sync stream_proof(uint64_t key, uint64_t through, bool is_query)
{
    return (struct event_sync){
        .scope = SYNC_STREAM, .is_query = is_query, .stream = key, .through = through};
}

/* Returns once everything printed so far has been echoed. Cheap if nothing was printed. */
void sync_flush(void);

/* Notes that text from the driver's FIFO is on its way through the recorder, so that the next flush
 * waits for it. */
void sync_expect_echo(void);

/* Reports a fault if `result` shows one. `call` names the application's call that failed, and is
 * NULL for a call of ours. */
void sync_note_error(CUresult result, const char *call);

/* The error with which `context` has faulted, or CUDA_SUCCESS. Does not wait for the GPU. */
CUresult sync_ask_for_fault(struct cuda_context *context);

/* Posts the context's first fault, and waits until it is logged, unless a ring is stuck. */
void sync_report_fault(struct cuda_context *context, CUresult result, const char *call);

/* Notes a launch that can print, which the driver had by event number `event`. */
void sync_note_printing_launch(const struct stream_ref *target, uint64_t event);

/* Whether any launch that can print, in any context, is not known to have ended. */
bool sync_has_printing_launch(void);

/* For --sync: waits, for a bounded time, until the log file has the output of the launches that
 * `target` had by event `through`. */
void sync_wait_for_launch(const struct stream_ref *target, uint64_t through);

/* A destroy or a reset waits for all the context's work on stock CUDA too, so we may wait long. The
 * last release of a primary context is also what cudart does at exit, which must stay quick. */
enum context_ending { ENDING_BY_DESTROY, ENDING_BY_RELEASE, ENDING_BY_EXIT };

/* Before a context or the process ends, these wait for a bounded time, so that kernels that can
 * print may end and others may fault. The caller of sync_wait_for_context() holds the context. */
void sync_wait_for_context(struct cuda_context *context, enum context_ending ending);
void sync_wait_before_exit(void);

#endif
