/* What happens where the application waits for the GPU. */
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

/* Returns once everything printed so far has been echoed. Cheap if there is nothing. */
void sync_flush(void);

/* Text from the FIFO is on its way through the recorder. */
void sync_expect_echo(void);

/* After a call has failed. `call` is NULL if it was our own, and not the application's. */
void sync_note_error(CUresult result, const char *call);

/* The error with which the context has faulted, or CUDA_SUCCESS. It does not wait for the GPU. */
CUresult sync_ask_for_fault(struct cuda_context *context);

/* Returns once the log has the context's first fault. */
void sync_report_fault(struct cuda_context *context, CUresult result, const char *call);

/* Notes a launch that can print, which the driver had by this event. */
void sync_note_printing_launch(const struct stream_ref *target, uint64_t event);

/* Whether any such launch, in any context, is not known to have ended. */
bool sync_has_printing_launch(void);

/* For --sync: returns once the log file has the output of a launch, which event `through` covers.
 */
void sync_wait_for_launch(const struct stream_ref *target, uint64_t through);

/* These let kernels that can print end, and others fault, before their context or the process ends.
 * The caller of own_wait_for_context() holds the context. */
void sync_wait_for_context(struct cuda_context *context);
void sync_wait_before_exit(void);

#endif
