/*
 * Detects hangs. A thread of the application is stalled while it stays in one driver call, or keeps
 * polling a busy stream or event, and the GPU makes no progress for it.
 *
 * No progress means that one launch keeps running at the head of a stream that the call waits for,
 * or that nothing submitted before the call starts or ends. Work that other threads submit later
 * therefore cannot hide a hang.
 */
#ifndef CUSCRIBE_RECORDER_HANGS_H
#define CUSCRIBE_RECORDER_HANGS_H

#include "pipeline.h"

/* One thread's current wait. Times are on `hang_watch.clock`. */
struct thread_wait {
    /* As in the thread's thread_state at the last check. */
    uint64_t calls, advances, unready_polls;
    uint64_t polled_at;
    bool is_open;
    uint64_t since;
    uint64_t through;  /* The last event that had been read when the wait was first seen. */
    uint64_t progress; /* Changes when any work up to `through` starts or ends. */
    uint64_t progressed_at;
};

/* A zeroed struct has seen no wait. */
struct hang_watch {
    /* Nanoseconds, not counting while the application is stopped or blocked on its stdout. */
    uint64_t clock;
    uint64_t ticked_at;
    uint64_t monitor_rounds;
    struct thread_wait threads[MOST_WATCHED_THREADS];
    bool is_noted;           /* The log tells of a long wait, and has no `resumed` note yet. */
    uint64_t noted_position; /* The sum of the stalled streams' `position` at that time. */
};

/* Notes a long wait, and later its end. Returns for how long a launch that is known to be running
 * has stalled a thread, or 0. Call barriers_poll_checkpoints() just before. */
uint64_t hangs_watch(struct hang_watch *hangs, struct pipeline *pipeline, uint64_t last_event);

/* Once the application is gone: returns whether it was still in the wait that the log has noted. */
bool hangs_end(struct hang_watch *hangs, struct pipeline *pipeline, uint64_t last_event);

#endif
