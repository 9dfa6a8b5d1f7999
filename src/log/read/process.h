/* The processes whose logs are being read. */
#ifndef CUSCRIBE_LOG_PROCESS_H
#define CUSCRIBE_LOG_PROCESS_H

#include "base/vector.h"
#include "log/entry.h"

enum { LOG_NO_RANK = -1 };

/* What reading has shown of a log so far. */
struct log_health {
    bool closed;            /* The log's `close` note was read. */
    bool torn;              /* The log ends within a member. */
    bool has_losses;        /* The log has `lost` or `cut` notes. */
    bool has_hole;          /* Its text has a run of NUL bytes. */
    bool is_miscounted;     /* Unpacked text has other than the `close` note's count of lines. */
    uint64_t damaged;       /* Stretches that fail their checksum. */
    uint64_t missing;       /* Members that were not read: damaged ones, and any taken out. */
    uint64_t damaged_after; /* The time of the last entry before the first damage or gap. */
    uint64_t stray;         /* Lines that are neither output nor notes. */
    uint64_t text_bytes;
    uint64_t unread_lines; /* Lines skipped because of log_reader_focus(). */
};

/* The process that wrote one log. The strings are safe to print. */
struct log_process {
    size_t place; /* The index that log_reader_process() takes. */
    char *path;
    char *label;   /* Such as `rank3` or `pid4711`; NULL if only one log is read. */
    bool is_plain; /* The input is plain text: its lines have no tags. */
    bool has_head;
    struct log_entry head; /* The first note; without one, a note with no fields. */
    int rank;
    /* Orders by rank, and then among the logs of one rank by their start. Runs are compared by it.
     */
    uint64_t rank_key;
    uint64_t pid;          /* 0 if unknown. */
    uint64_t start;        /* Microseconds since 1970, or 0. */
    uint64_t shift;        /* Microseconds from the start of the earliest log to `start`. */
    bool running;          /* The log's writer held its lock when the log was opened. */
    uint64_t stored_bytes; /* The log's size on disk. */
    bool unreadable;       /* Reading failed midway, so nothing is known of the log's end. */
    struct log_health health;
};

static inline bool log_is_damaged(const struct log_process *process)
{
    return process->health.damaged || process->health.missing;
}

/* Whether `cuscribe run` wrote the log itself, with no recorder. */
static inline bool log_is_by_run(const struct log_process *process)
{
    return span_is(log_field(&process->head, KEY_ENGINE), "none");
}

/* How far reading has got. The fields are atomic because another thread draws the progress line. */
struct log_progress {
    _Atomic uint64_t passes;
    _Atomic uint64_t done, total; /* Stored bytes, in this pass. */
    _Atomic uint64_t text_bytes;  /* Unpacked, in all passes: a measure of work. */
};

/* An entry, safe to print, and its process. `entry.microseconds` includes the process's `shift`,
 * which the text in `entry.whole` does not. */
struct log_record {
    struct log_entry entry;
    const struct log_process *process;
    uint64_t piece; /* Where in its file the member, or the piece of text, with the entry starts. */
    /* Names the entry within its log, alike in all passes that have no needle. It rises by one from
     * each entry to the next in a piece. */
    uint64_t position;
    bool is_out_of_focus; /* A pass with `in_focus` would skip it; see log_reader_focus(). */
};

/* Is called with the reason why an input cannot be read. `path` is as given, and may hold any
 * bytes. */
typedef void log_problem_handler(void *context, const char *path, const char *problem);

typedef VECTOR(struct log_process *) process_list;

/* NULL if memory ran out. */
struct log_process *process_new(const char *path);
void process_free(struct log_process *process);

/* Keeps a copy of the log's first note. False if memory ran out. */
bool process_set_head(struct log_process *process, const struct log_entry *head);

/* On success the list owns the process. False if `process` is NULL or memory ran out. */
bool process_list_add(process_list *list, struct log_process *process);
void process_list_free(process_list *list);

#endif
