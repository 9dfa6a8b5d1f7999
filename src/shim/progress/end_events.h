/* An end event is a CUDA event of ours behind a launch, which the monitor polls. It proves that the
 * launch has ended where no checkpoint can, as for a stream's last launch. An end event adds no
 * ordering, but unlike a checkpoint it tells nothing once the context has faulted. */
#ifndef CUSCRIBE_SHIM_PROGRESS_END_EVENTS_H
#define CUSCRIBE_SHIM_PROGRESS_END_EVENTS_H

#include "protocol/channel.h"
#include "shim/context/streams.h"

/* Records an end event behind all work in `target`, which must not be under capture. An event that
 * `is_movable` is reused as the stream's next end event, and so serves only for the stream's last
 * launch. */
void end_event_record(const struct stream_ref *target, bool is_movable);

/* Tells the recorder that the stream `key` is gone. The monitor goes on polling the stream's end
 * events until they complete. */
void end_events_close_stream(struct cuda_context *context, uint64_t key);

/* end_events_poll() tells the recorder of the end events that have completed. Only the monitor
 * calls it. */
enum end_events { END_EVENTS_NONE, END_EVENTS_PENDING, END_EVENTS_COMPLETED };
enum end_events end_events_poll(void);

/* `end_event_bell` wakes the monitor when a stream that had no pending end event gets one. */
extern struct bell end_event_bell;

#endif
