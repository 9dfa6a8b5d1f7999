/* The submissions of one stream that are in flight, and the proofs that end them. */
#ifndef CUSCRIBE_RECORDER_STREAM_H
#define CUSCRIBE_RECORDER_STREAM_H

#include "base/vector.h"
#include "history.h"

typedef VECTOR(struct submission *) submission_vector;

struct pending_checkpoint {
    STAILQ_ENTRY(pending_checkpoint) link;
    struct checkpoint write;
    uint64_t event; /* The event of the launch behind the checkpoint. */
};

/* The lists are in order of event. `silent` has the submissions that cannot print, and `printers`
 * those that can. */
struct stream {
    struct submission_list silent;
    struct submission_list printers;
    /* Ended launches whose text may still be in the driver's FIFO. */
    struct submission_list unflushed;
    STAILQ_HEAD(, pending_checkpoint) checkpoints;
    /* `forgotten` counts the oldest silent submissions, dropped to bound memory with no proof of
     * their end. `forgotten_through` is the event of the last; a proof that reaches it clears the
     * count. */
    uint64_t forgotten;
    uint64_t forgotten_through;

    struct history *history; /* Gets the submissions as they end, unless NULL. */

    /* Only hangs.c writes these. */
    uint64_t position; /* Changes when the stream's head starts or ends. */
    uint64_t moved_at;
    bool is_stalled;
};

/* NULL if memory ran out. */
struct stream *stream_new(void);

void stream_add(struct stream *stream, struct submission *submission);

/* The submission that `event` announced, or NULL. The search starts from the newest. */
struct submission *stream_find(const struct stream *stream, uint64_t event);

/* The functions below free the submissions that they end. Those that can print go to `ended`
 * instead, since the ring may still hold their records. */

void stream_refuse(struct stream *stream, struct submission *submission,
                   struct submission_list *ended);

/* Ends the submissions that the driver had by event `through`. `is_flushed` says that the driver
 * has also printed its FIFO. */
void stream_end_through(struct stream *stream, uint64_t through, bool is_flushed,
                        struct submission_list *ended);

/* If memory runs out the checkpoint is ignored, which only leaves launches open for longer. */
void stream_add_checkpoint(struct stream *stream, const struct checkpoint *write, uint64_t event);

/* Ends the submissions ahead of the checkpoints that the GPU has written to `slots`. Nothing ends
 * while `faults` shows a queued fault, since the GPU runs on past a fault that the driver
 * swallows. */
void stream_pass_checkpoints(struct stream *stream, const uint64_t *slots,
                             const struct fault_cursors *faults, struct submission_list *ended);

/* Appends the submissions that have not ended, the silent ones first. Each becomes
 * SUBMISSION_QUEUED if it is behind an exact checkpoint that `slots` lacks, and else
 * SUBMISSION_OPEN. */
void stream_list(const struct stream *stream, const uint64_t *slots,
                 submission_vector *submissions);

/* The oldest submission that has not ended, or NULL. */
struct submission *stream_head(const struct stream *stream);

/* Whether the submission has a checkpoint directly ahead of it that the GPU has written. False
 * proves nothing. `slots` may be NULL. */
bool submission_has_started(const struct submission *submission, const uint64_t *slots);

bool stream_is_empty(const struct stream *stream);

/* The stream's submissions must have ended. */
void stream_free(void *stream);

#endif
