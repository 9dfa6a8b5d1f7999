/*
 * An end event is a CUDA event of ours behind a launch, which the monitor polls. It proves that the
 * launch has ended where no checkpoint can: a stream's last launch has none behind it. It adds no
 * ordering, but unlike a checkpoint it tells nothing once the context has faulted.
 */
#ifndef CUSCRIBE_SHIM_PROGRESS_END_EVENTS_H
#define CUSCRIBE_SHIM_PROGRESS_END_EVENTS_H

#include "protocol/channel.h"
#include "shim/context/streams.h"

/* Records one behind all that the stream has, which must not be under capture. One that
 * `is_movable` is recorded anew by the stream's next, and so serves only for its last launch. */
void end_event_record(const struct stream_ref *target, bool is_movable);

/* Tells the recorder that the stream is gone. Its end events are polled until they complete. */
void end_events_close_stream(struct cuda_context *context, uint64_t key);

/* For the monitor alone: tells the recorder of those that have completed. */
enum end_events { END_EVENTS_NONE, END_EVENTS_PENDING, END_EVENTS_COMPLETED };
enum end_events end_events_poll(void);

/* Rings when a stream that had none pending gets one. */
extern struct bell end_event_bell;

#endif
