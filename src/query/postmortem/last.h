/* Where each process stood when its log ended: in a crash, in a hang, or at its exit. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_LAST_H
#define CUSCRIBE_QUERY_POSTMORTEM_LAST_H

#include "asserts.h"
#include "culprit.h"
#include "groups.h"

enum { RECENT_LAUNCHES = 64 };

struct recent_launch {
    struct kept *record; /* Holds its id and process. */
    struct grid grid;
    uint32_t block_size[3]; /* Zeros if it is not known. */
    uint64_t recency;       /* Orders launches by their latest line or note. */
    uint64_t graph_stream;  /* Of a graph's node, a hash of its stream; else 0. */
    bool printed, ended, in_flight, asserted;
    uint64_t serial;            /* Among the chosen launches of all logs, from 1; or 0. */
    struct last_line *untagged; /* Of its lines with no block, once its blocks have been read. */
    bool is_grouped;
    struct block_group *groups;
    size_t group_count;
};

enum { MOST_HIDING_FILTERS = 7 };

/* A filter that has left out what the culprit's threads printed, or may have. */
struct hiding_filter {
    const char *verb, *option; /* `run` or `last`, and such as `--block`. */
    bool certain;
};

struct last_log {
    struct summary summary;
    struct culprit culprit; /* No filter has a say in it. */
    struct flight flight;
    struct asserts asserts;
    struct hiding_filter hiding[MOST_HIDING_FILTERS];
    size_t hiding_count;

    /* The launch that printed last, and then those that never ended well. */
    struct recent_launch *chosen[RECENT_LAUNCHES];
    size_t chosen_count;
    struct last_log *next_alike; /* See last_states(). */

    /* Working state. */
    struct recent_launch launches[RECENT_LAUNCHES];
    size_t launch_count, latest_found;
};

struct last {
    struct query query;
    uint64_t clock, serials;
    size_t asserting_threads;

    /* The block being read, and the warp that was found to belong to the next. */
    struct block_lines block;
    struct last_line line;
    struct warp_line ahead;
};

/* Chooses up to `most` launches in each log. If the filter has `in_focus`, it reads of a long log
 * only the launches that printed at its end, were in flight or failed an assert. */
struct last *last_read(struct log_reader *logs, const struct filter *filter, size_t most);

/* NULL past the last log. */
struct last_log *last_log(struct last *last, size_t place);

/* Two ways to read the blocks of the chosen launches, in their order: each block's last line, valid
 * until the next call; or the groups that they form, valid until they are released. */
const struct last_line *last_next_block(struct last *last, struct recent_launch *launch);
const struct block_group *last_groups(struct last *last, struct recent_launch *launch,
                                      size_t *count);
void last_release_groups(struct last *last, struct recent_launch *launch);

#endif
