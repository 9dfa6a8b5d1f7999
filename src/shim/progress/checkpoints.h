/*
 * A checkpoint is a write by which the GPU reports how far a stream has got, in memory that
 * outlives a fault or a kill.
 *
 * Streams share a few hardware queues, and a stream's write makes its whole queue wait for the
 * kernel before it. So a checkpoint may go only directly ahead of a launch that would wait there
 * anyway: never behind a launch, ahead of a dependent launch, or ahead of a copy.
 */
#ifndef CUSCRIBE_SHIM_PROGRESS_CHECKPOINTS_H
#define CUSCRIBE_SHIM_PROGRESS_CHECKPOINTS_H

#include "events.h"
#include "shim/context/streams.h"
#include "shim/session/marks.h"

/* A checkpoint is due every LAUNCHES_PER_CHECKPOINT launches, and when a Python capture or test has
 * begun or ended, so that a fault's suspects in one stream belong to one test. */
static inline bool checkpoint_is_due(const struct stream_state *stream)
{
    return stream_calls(stream->call_counts) - stream->checkpointed >= LAUNCHES_PER_CHECKPOINT ||
           stream->marking != marking;
}

/* Queues a checkpoint in `target`, which must not be under capture. Call before stream_enter(), or
 * the launch's own call counts as another thread's. On failure, the result's `number` is 0. */
struct checkpoint checkpoint_queue(const struct stream_ref *target, struct stream_state *stream);

/* Whether `stream` holds hundreds of unfinished launches, so that the driver may block the next. */
bool checkpoint_is_far_behind(const struct cuda_context *context,
                              const struct stream_state *stream);

/* Call checkpoints_free() once the driver has destroyed the context. */
void checkpoints_free(struct cuda_context *context);

#endif
