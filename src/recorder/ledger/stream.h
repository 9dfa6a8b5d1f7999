/* The submissions of one stream that are in flight, and the proofs that end them. */
#ifndef CUSCRIBE_RECORDER_STREAM_H
#define CUSCRIBE_RECORDER_STREAM_H

#include "launch.h"

struct pending_checkpoint {
    struct pending_checkpoint *next;
    struct checkpoint facts;
    uint64_t event; /* Of the launch behind it. */
};

/* A zeroed struct is an empty stream. Lists are in order of event. */
struct stream {
    struct submission_list silent;
    struct submission_list printers;
    struct submission_list unflushed; /* Ended, but the driver's FIFO may still hold their text. */
    struct pending_checkpoint *first_checkpoint;
    struct pending_checkpoint *last_checkpoint;
    uint64_t forgotten; /* Silent ones that were dropped, with no proof, to bound the memory. */
    uint64_t forgotten_through;

    /* Kept by waits.c. */
    uint64_t position; /* Changes when the stream's head starts or ends. */
    uint64_t moved_at;
    bool is_stalled;
};

void stream_add(struct stream *stream, struct submission *submission);

/* The submission that this event announced, or NULL. Quick for a recent one. */
struct submission *stream_find(const struct stream *stream, uint64_t event);

/* Below, submissions that can print go to `ended`, since the ring may still hold their records. */

void stream_refuse(struct stream *stream, struct submission *submission,
                   struct submission_list *ended);

/* Ends those that the driver had by event `through`. `is_flushed` tells that its FIFO is empty. */
void stream_end_through(struct stream *stream, uint64_t through, bool is_flushed,
                        struct submission_list *ended);

/* A checkpoint for which there is no memory is only a proof less. */
void stream_add_checkpoint(struct stream *stream, const struct checkpoint *facts, uint64_t event);

/* Ends those before the checkpoints that the GPU has written to `slots`. None ends while
 * `faults` has one: a GPU whose driver has swallowed that runs on past the culprit. */
void stream_pass_checkpoints(struct stream *stream, const uint64_t *slots,
                             const struct fault_cursors *faults, struct submission_list *ended);

/* Appends a pointer to each that has not ended, after setting its state to QUEUED or OPEN. */
void stream_list(const struct stream *stream, const uint64_t *slots, struct buffer *submissions);

/* The oldest submission that has not ended, or NULL. */
struct submission *stream_head(const struct stream *stream);

/* Whether the GPU has written the checkpoint ahead of it. `slots` may be NULL. */
bool submission_has_started(const struct submission *submission, const uint64_t *slots);

bool stream_is_empty(const struct stream *stream);

/* Takes a stream whose submissions have ended. */
void stream_free(void *stream);

#endif
