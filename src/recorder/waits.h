/*
 * Notices hangs. A thread of the application is held up for as long as it is blocked in one driver
 * call, or polls in vain, and either
 *   - one launch runs at the head of a stream that the call waits for, or
 *   - nothing that was submitted before the call began starts or ends.
 * So work that other threads submit later hides nothing.
 */
#ifndef CUSCRIBE_RECORDER_WAITS_H
#define CUSCRIBE_RECORDER_WAITS_H

#include "pipeline.h"

/* Times are on the clock of struct waits. */
struct thread_wait {
    uint64_t calls, advances, unready_polls; /* From its struct thread_state, at the last look. */
    uint64_t polled_at;
    bool is_open;
    uint64_t since;
    uint64_t through;  /* The last event that had been read when the wait was first seen. */
    uint64_t progress; /* Of the work submitted by then. */
    uint64_t progressed_at;
};

/* A zeroed struct has seen no wait. */
struct waits {
    uint64_t clock; /* It stands while the application is stopped, or waits for its stdout. */
    uint64_t ticked_at;
    uint64_t monitor_rounds;
    struct thread_wait threads[MOST_WATCHED_THREADS];
    bool is_noted;           /* The log says that the application waits, */
    uint64_t noted_position; /* with the stalled streams in this position. */
};

/* Notes a long wait, and later its end. Returns for how long a launch that is known not to have
 * ended has held a thread up, or 0. The ledger should have passed its checkpoints just before. */
uint64_t waits_watch(struct waits *waits, struct pipeline *pipeline, uint64_t last_event);

/* For an application that is gone. Returns whether it was still in the wait that was noted. */
bool waits_end(struct waits *waits, struct pipeline *pipeline, uint64_t last_event);

#endif
