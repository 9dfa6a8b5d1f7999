/*
 * Joins the printf calls of a thread into lines.
 *
 * Threads that print without a newline either build a line each, or share one line, as for a row of
 * a matrix. Only their later calls tell which: in the first case each thread prints a newline of
 * its own. Until then a journal holds the block's calls, in the order made.
 */
#ifndef CUSCRIBE_JOINER_H
#define CUSCRIBE_JOINER_H

#include "stop_at.h"

struct journals {
    struct table by_block;
    TAILQ_HEAD(, journal) by_age; /* Oldest first. */
    size_t memory;
};

struct joiner {
    struct output *output;
    struct table warps;
    TAILQ_HEAD(, open_warp) by_last_use; /* The `warps`, least recently used first. */
    size_t memory;
    struct renderer renderer;
    struct journals journals;
    bool is_shared_line;   /* The journal being released is of threads that share a line. */
    struct launch *latest; /* The launch of the last record; see joiner_switch_launch(). */
    struct stop_at stop;
};

void joiner_init(struct joiner *joiner, struct output *output);

/* Whether the calls' block or warp has a line that is not finished. */
bool joiner_is_joining(const struct joiner *joiner, const struct launch *launch,
                       struct calls calls);

/* Whether the calls must go through joiner_add(), and not straight to output_calls(). */
static inline bool joiner_wants(const struct joiner *joiner, const struct launch *launch,
                                const struct calls *calls)
{
    return !calls->site->traits->ends_line ||
           ((launch->journals || launch->open_warps) && joiner_is_joining(joiner, launch, *calls));
}

void joiner_add(struct joiner *joiner, struct launch *launch, const struct calls *calls,
                const uint64_t *payload);

/* Call this when a record's launch is not `latest`. If `latest` was earlier in the same stream it
 * has ended, and its journals are written first. */
void joiner_switch_launch(struct joiner *joiner, struct launch *launch);

/* These two log unfinished lines as they stand, with ` + `: those of `launch`, or those begun more
 * than NEWLINE_TIMEOUT before the log time `microseconds`. */
void joiner_end_launch(struct joiner *joiner, struct launch *launch);
void joiner_expire(struct joiner *joiner, uint64_t microseconds);

bool joiner_has_open_lines(const struct joiner *joiner);

#endif
