/* Reads logs: as they were written, and also recompressed, concatenated, or cut down with grep. */
#ifndef CUSCRIBE_LOG_READER_H
#define CUSCRIBE_LOG_READER_H

#include <stdio.h>

#include "filter.h"

struct log_inputs {
    char *const *paths; /* Logs, folders, or `-`. */
    size_t count;
    bool folder_expected; /* A path that does not exist is taken for a folder. */
    const char *run;      /* If set, a folder stands for the logs of this run alone. */
    unsigned nth_run;     /* Likewise for its newest run (1), or the run before that (2). */
    struct ranges ranks;
    struct log_progress *progress;   /* May be NULL. */
    log_problem_handler *on_problem; /* May be NULL. */
    bool merge;                      /* Merges the logs by time, instead of one after the other. */

    /* Unless 0, the single log is read from `first_member` on, which is likely to be at
     * `first_offset`. */
    uint64_t first_member, first_offset;

    /* If set, reading goes on while logs grow. Called before each wait; false ends the reading. */
    bool (*on_idle)(void *context);
    void *context;
};

struct log_reader;

/* NULL if there is no log to read. */
struct log_reader *log_reader_open(const struct log_inputs *inputs);

/* Starts from the beginning, also for a second pass. The filter's strings must outlast the pass. A
 * pass over one `process` leaves the `health` of the logs that were read to their end as it is. */
void log_reader_start(struct log_reader *reader, const struct log_filter *filter);

/* The next record, valid until the next call. NULL at the end. */
const struct log_record *log_reader_next(struct log_reader *reader);

/* The processes are in order of rank, and then of start. NULL if `place` is past the last. */
const struct log_process *log_reader_process(const struct log_reader *reader, size_t place);
size_t log_reader_count(const struct log_reader *reader);

/* Limits a later pass whose filter has `in_focus`: if the log at `place` is long, it reads only the
 * launches that have a part in the last `lines` lines. Those launches are read whole, and so are
 * all notes but the `launch` and `end` of other launches. */
void log_reader_focus(struct log_reader *reader, size_t place, uint64_t lines);

/* Adds a launch to a log's focus. A NULL `id` adds all launches. */
void log_reader_widen_focus(struct log_reader *reader, size_t place, const struct log_id *id);

/* About how many lines a pass with `in_focus` unpacks, by the log's index; UINT64_MAX if it has
 * none. */
uint64_t log_reader_focused_lines(struct log_reader *reader, size_t place);

/* A pass that skips members does not see their damage. So a caller saves each process's `health`
 * before such a pass, and restores it afterwards. */
void log_reader_save_health(const struct log_reader *reader, struct buffer *saved);
void log_reader_restore_health(struct log_reader *reader, struct span saved);

/* How many files are not among the processes because they could not be opened as logs. */
size_t log_reader_unopened(const struct log_reader *reader);

/* The ranks that the inputs ask for, where no ranges stand for all. NULL if the inputs are a single
 * log and no folder: whoever names one rank's log asks about no other. */
const struct ranges *log_reader_wanted_ranks(const struct log_reader *reader);

/* Whether the latest run into one of the folders has left no log there. */
bool log_reader_lacks_latest_run(const struct log_reader *reader);

/* Whether reading has ended early for want of memory. */
bool log_reader_lacked_memory(const struct log_reader *reader);

/* False if some input could not be read. */
bool log_reader_close(struct log_reader *reader);

#endif
