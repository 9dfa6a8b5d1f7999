/* What a log says became of its process's output, and the verdict that follows. */
#ifndef CUSCRIBE_QUERY_CHECK_SUMMARY_H
#define CUSCRIBE_QUERY_CHECK_SUMMARY_H

#include "query/incident.h"
#include "verdict/verdict.h"

/* The output of one launch, or of a whole process. Every member is a uint64_t that can be summed,
 * which check.c relies on. */
struct counts {
    uint64_t lines, fifo_lines, fifo_launches, cut, ends, interruptions;
    /* For a graph's node: how many of its replays were not seen to end. */
    uint64_t doubts;
    uint64_t unfollowed; /* For a graph's node: there was no room to follow it to its end. */
    uint64_t losses[LOSS_REASON_COUNT]; /* The number of `lost` notes. */
    uint64_t lost_calls[LOSS_REASON_COUNT], lost_lines[LOSS_REASON_COUNT];
};

/* Returns false, and changes nothing, if `entry` is a note that `counts` has no member for. */
bool counts_add(struct counts *counts, const struct log_entry *entry);
uint64_t counts_sum(const uint64_t by_reason[LOSS_REASON_COUNT]);

/* What is known to have ended a process that died. */
enum death { DEATH_UNEXPLAINED, DEATH_BY_DUMP, DEATH_BY_SWALLOWED_FAULT };

struct summary {
    struct counts total;
    bool has_unplaced_loss; /* A `lost` note names no launch. */
    bool has_gpu;
    uint64_t unechoed, latest_time;
    uint64_t unread_lines;   /* Lines that were not added, for being out of focus. */
    struct notes failures;   /* Errors, and launches and loads that the driver refused. */
    struct notes remarks;    /* `failures`, and the `fifo-module` and `untracked` notes. */
    struct notes unfinished; /* Launches that could still print when the process ended. */
    const struct kept *close;
    struct incident incident;

    /* Set by summary_finish(). Each count is the `close` note's, or the sum of the other notes if
     * that is more. */
    const struct log_process *process;
    uint64_t lines_written, lost_calls, lost_lines, cut, filtered;
    bool filtered_more;
    struct verdict verdict;
    enum death death;
};

/* Adds `record` to its log's summary, and returns that summary. Each log gets `size` zeroed bytes
 * that start with its struct summary, so an analysis can keep its own facts about the log behind
 * it. */
void *summary_add(struct query *query, size_t size, const struct log_record *record);

/* As summary_add(), for an analysis that has the summary at hand, and has filled its `incident` in
 * an earlier pass. */
void summary_count(struct query *query, struct summary *summary, const struct log_record *record);

/* Gives the log at `place` its verdict, and returns its summary; NULL past the last log. Call it
 * once all records are added. */
void *summary_finish(struct query *query, size_t size, size_t place);

#endif
