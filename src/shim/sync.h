/* What happens where the application waits for the GPU. */
#ifndef CUSCRIBE_SYNC_H
#define CUSCRIBE_SYNC_H

#include "events.h"
#include "queue.h"

/* Around a blocking call. sync_begin() takes what thread_begin_wait() does, and gives the `through`
 * for the call that ends the wait. */
uint64_t sync_begin(const struct context *context, uint64_t stream);
void sync_end_stream(CUresult result, uint64_t through, CUstream stream, bool per_thread);
void sync_end(CUresult result, uint64_t through, CUcontext handle, enum sync_scope scope);
void sync_end_unproven(void); /* It may not have waited at all. */

/* Returns once everything printed so far has been echoed. Cheap if there is nothing. */
void sync_flush(void);

/* Text from the FIFO is on its way through the recorder. */
void sync_expect_echo(void);

/* After a call has failed. `call` is NULL if it was our own, and not the application's. */
void sync_note_error(CUresult result, const char *call);

/* The error with which the context has faulted, or CUDA_SUCCESS. It does not wait for the GPU. */
CUresult sync_ask_for_fault(struct context *context);

/* Returns once the log has the context's first fault. */
void sync_report_fault(struct context *context, CUresult result, const char *call);

/* A stream has come as far as event `through`. */
void sync_reached(const struct queue *queue, uint64_t through, bool is_query);

/* Notes a launch that can print, which the driver had by this event. */
void sync_note_printer(const struct queue *queue, uint64_t event);

/* Whether any such launch, in any context, is not known to have ended. */
bool sync_has_printer_in_flight(void);

/* Posts a flush point, and returns its event. */
uint64_t sync_post(struct context *context, struct event_sync event);

/* Fetches the counts that only device memory has. */
void sync_tally(struct context *context, bool is_idle);

#endif
