/* The answer of a post-mortem: what went wrong, in which launch, and where in the source. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_CULPRIT_H
#define CUSCRIBE_QUERY_POSTMORTEM_CULPRIT_H

#include "callers.h"
#include "core.h"
#include "flight.h"
#include "query/check/summary.h"
#include "query/grid.h"
#include "suspects.h"

/* Spans are as a log has them, escapes included. All lasts as long as the query. */
struct culprit {
    enum failure failure; /* With none, the rest is empty. */
    struct span error;    /* CUDA's name for it. */

    /* The driver hid the fault, so the culprit may be a launch that had seemed to end. */
    bool is_swallowed;
    struct span address; /* Of the page that faulted. */

    struct log_id id; /* The kernel is empty, and the number 0, unless all suspects agree. */
    const struct work *transfer; /* If `id` is that of a copy or a memset, and not of a kernel. */
    bool certain; /* It was that launch, or a grid that it launched, and nothing else. */
    struct suspects suspects;
    bool is_seen_running;      /* The dump of a hang has a warp that can be a suspect's. */
    bool is_exhaustive;        /* No other launch can be the culprit. */
    uint64_t queued, unlisted; /* As in struct flight. */

    struct span site;       /* FILE:LINE in device code. */
    struct span message;    /* Of the first assert that failed, or about a bad %s. */
    struct repeats threads; /* Those known to have failed; the driver does not report them all. */

    struct core core;

    /* Of the launch, on the host. */
    const struct span *ranges; /* NVTX, the outermost first. */
    size_t range_count;
    const struct host_frame *stack; /* The innermost first. */
    size_t frame_count;

    /* What the above is drawn from. */
    struct flight flight, wait;
    const struct kept *first_assert;
    bool has_callers; /* The run had --blame. */
};

/* Takes every note of a log but `launch` and `end`, with no filter: to leave out a suspect would
 * turn a guess into a certainty. Start from a zeroed struct. */
void culprit_add(struct query *query, struct culprit *culprit, const struct log_record *note);

/* Draws the conclusion, once. */
void culprit_finish(struct query *query, struct culprit *culprit, const struct summary *summary);

#endif
