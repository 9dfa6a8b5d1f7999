/* What a log says became of its process's output, and the verdict that follows. */
#ifndef CUSCRIBE_QUERY_CHECK_SUMMARY_H
#define CUSCRIBE_QUERY_CHECK_SUMMARY_H

#include "query/query.h"
#include "verdict/verdict.h"

/* Of one launch, or of a whole process. All members add up. */
struct counts {
    uint64_t lines, fifo_lines, fifo_launches, cut, ends, interruptions;
    uint64_t doubts;                    /* Of a graph's node: its replay was not seen to end. */
    uint64_t losses[LOSS_REASON_COUNT]; /* How many notes. */
    uint64_t lost_calls[LOSS_REASON_COUNT], lost_lines[LOSS_REASON_COUNT];
};

/* False if the entry is of a kind that is not counted. */
bool counts_add(struct counts *counts, const struct log_entry *entry);
uint64_t counts_sum(const uint64_t by_reason[LOSS_REASON_COUNT]);

/* Whether it is an `inflight` note of something that could still print when the process ended. */
bool could_print_at_the_end(const struct log_entry *note);

/* A hash of the log, the device and the stream that a note names. */
uint64_t stream_key(const struct log_record *note);

/* What is known to have ended a process that died. */
enum death { DEATH_UNEXPLAINED, DEATH_BY_DUMP, DEATH_BY_SWALLOWED_FAULT };

struct summary {
    struct counts total;
    bool has_unplaced_loss; /* One that names no launch. */
    bool has_gpu;
    uint64_t unechoed, latest_time;
    struct notes failures;   /* Errors, and launches and loads that the driver refused. */
    struct notes remarks;    /* Those again, among the other notes that need a word. */
    struct notes unfinished; /* Launches that could still print when the process ended. */
    const struct kept *close;
    struct kept *core; /* The last such note. */
    uint64_t asserts;
    bool is_waiting;    /* The host has long waited for the GPU, with no progress. */
    uint64_t wait_time; /* When that was noted. */

    /* From summary_finish(). Counts are the close note's, or the sum of the notes if more. */
    const struct log_process *process;
    uint64_t lines_written, lost_calls, lost_lines, cut, filtered;
    bool filtered_more;
    struct verdict verdict;
    enum death death;
};

/* Adds a record to its log's summary. That starts an item of `size` bytes, which is returned. */
void *summary_add(struct query *query, size_t size, const struct log_record *record);

/* Judges the log at `place`, once all is read, and returns its item. NULL past the last log. */
void *summary_finish(struct query *query, size_t size, size_t place);

#endif
