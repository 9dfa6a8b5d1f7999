/* Where each process stood when its log ended: in a crash, in a hang, or at its exit. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_LAST_H
#define CUSCRIBE_QUERY_POSTMORTEM_LAST_H

#include "culprit.h"
#include "grouping.h"

enum { RECENT_LAUNCHES = 64 };

/* Of a long log, only the launches that have a part in this many last lines are read. */
enum { TAIL_LINES = 100000 };

/* A thread that failed an assert. */
struct asserting_thread {
    STAILQ_ENTRY(asserting_thread) link;
    /* A line with the id of the launch that printed `last`; NULL if none did. */
    struct kept *launch;
    struct last_line last;
};

/* One of the RECENT_LAUNCHES launches of a log that were active last. */
struct recent_launch {
    struct kept *record; /* Has only the launch's id and process. */
    struct grid grid;
    uint32_t block_size[3]; /* Zeros if the log does not say. */
    uint64_t recency;       /* Orders launches by their latest line or note. */
    uint64_t graph_stream;  /* stream_key() for a graph's node, and 0 for other launches. */
    bool printed, ended, in_flight, asserted;
    bool is_accused;            /* It asserted, or is among the culprit's suspects. */
    bool has_warps;             /* The log's `warps` has all its lines so far, and no others. */
    uint32_t serial;            /* Numbers the chosen launches from 1; 0 if not chosen. */
    struct last_line *untagged; /* The last line that has no block; set as the blocks are read. */
    const uint32_t *faulting_block; /* From a core dump that blames this launch, or NULL. */
    bool is_grouped;
    struct block_group *groups;
    size_t group_count;
};

enum { MOST_HIDING_FILTERS = 7 };

/* A filter that has left out what the culprit's threads printed, or may have. */
struct hiding_filter {
    const char *verb, *option; /* As `run` and `--block`. */
    bool certain;
};

struct last_log {
    struct summary summary;
    struct culprit culprit;                /* Found before any filter applies. */
    struct evidence evidence;              /* As far as it passes the filter. */
    const struct inflight_list *in_flight; /* The list in `evidence` that has the suspects. */
    struct hiding_filter hiding[MOST_HIDING_FILTERS];
    size_t hiding_count;

    /* The launches to show: the one that printed last, and then those that did not end well. */
    struct recent_launch *chosen[RECENT_LAUNCHES];
    size_t chosen_count;
    size_t unchosen_count; /* Of `launches`, those that only lacked room in `chosen`. */

    /* The candidates for `chosen`. */
    struct recent_launch launches[RECENT_LAUNCHES];
    size_t launch_count, latest_found;
    uint64_t clock;
    size_t asserting_threads;
    struct warps warps;
};

struct last {
    struct query query;
    size_t most_launches;
    bool lists_all;       /* The caller may set it; see struct grouping_facts. */
    struct last_log *log; /* The one log that is in memory, or NULL. */

    /* Set by last_read_first_failure(). `first_failure` is NULL if no log has a failure. */
    struct last_log *first_failure;
    size_t failed_logs;

    struct last_line line; /* What last_next_block() gave last. */
};

/* Chooses up to `most` launches to show in each log. If `filter->tags.in_focus` is set, a long log
 * is read only for the launches that printed near its end, were in flight or failed an assert. */
struct last *last_read(struct log_reader *logs, const struct filter *filter, size_t most);

/* Finds the culprit of the log that failed first, and nothing else. It unpacks no output, so it is
 * quick on any log. A fault or an assert goes before a hang, since the other ranks of a job wait
 * for one that has crashed. */
struct last *last_read_first_failure(struct log_reader *logs);

/* Reads the log at `place`, unless it was the last to be asked for, and frees that other one. NULL
 * past the last log, and after an error. Only for a result of last_read(). */
struct last_log *last_log(struct last *last, size_t place);

/* For a caller that reads all of the logs anyway, these spare last_log() a pass of its own. That
 * works for a single log, and a filter that picks no lines. last_begin_pass() returns false, after
 * which `last` can only be freed, if there are more logs, or more lines in focus than the limit. If
 * it returns true, give every record of one unfiltered pass to last_add(), and call last_end_pass()
 * before any other pass. */
bool last_begin_pass(struct last *last, uint64_t most_lines, uint64_t most_after_incident);
void last_add(struct last *last, const struct log_record *record);
void last_end_pass(struct last *last);

/* Two ways to read a chosen launch's blocks; use one, and take the launches in the order chosen.
 * last_next_block() gives each block's last line, valid until the next call. last_groups() gives
 * the groups that the blocks form, valid until last_release_groups(). */
const struct last_line *last_next_block(struct last *last, struct recent_launch *launch);
const struct block_group *last_groups(struct last *last, struct recent_launch *launch,
                                      size_t *count);
void last_release_groups(struct last *last, struct recent_launch *launch);

#endif
