/*
 * What all analyses share. An analysis takes logs and a filter, and returns a result that starts
 * with a struct query, or else NULL with errno set. The logs and the filter's strings must outlast
 * the result, and query_free() frees it. A list that can be as long as a log is read off the result
 * one row at a time, log by log. An unreadable input is no error here: log_reader_close() reports
 * it.
 */
#ifndef CUSCRIBE_QUERY_H
#define CUSCRIBE_QUERY_H

#include <sys/queue.h>

#include "base/pattern.h"
#include "log/read/reader.h"
#include "query/sort/key.h"
#include "query/sort/tally.h"

struct filter {
    struct log_filter tags;
    struct pattern *text; /* Compiled, or NULL for any text. */

    /* Lets `diff` compare launches with different ids: every launch is sorted as if it had the
     * kernel name and the number of `alias`, each where it is set. */
    struct log_id alias;

    /* Unless 0, an analysis of arrays fails with E2BIG once a pass meets more numbers than this. */
    uint64_t most_numbers;
};

static inline struct log_id filter_id(const struct filter *filter, const struct log_id *id)
{
    return (struct log_id){id->text, filter->alias.kernel.size ? filter->alias.kernel : id->kernel,
                           filter->alias.number ? filter->alias.number : id->number};
}

#define FILTER_ALL ((struct filter){.tags = LOG_FILTER_ALL})

struct query {
    struct log_reader *logs;
    struct filter filter;
    int error;      /* ENOMEM, or the errno of a scratch file. Once set, all reading ends. */
    bool has_lines; /* An output line has passed the filter. */

    /* Working space, all freed with the query. */
    struct table items;
    struct tally tally;
    struct sorter sorter;
    struct buffer key, value;
};

/* Returns `query->error`. If that is not 0, a list that was read off the result ended early. */
int query_free(struct query *query);

/* The functions below are for writing an analysis. Any that fails sets `query->error`. */

/* Allocates a zeroed result of `size` bytes, and starts to read `logs`. */
void *query_new(size_t size, struct log_reader *logs, const struct filter *filter);

/* Returns `query`; or, after an error, frees it, sets errno and returns NULL. */
void *query_result(struct query *query);

/* Starts another pass over the logs, with `tags` in place of the filter's. */
void query_restart(struct query *query, struct log_filter tags);

/* Starts a cheap pass for all notes but `launch` and `end`, whatever the filter says of launches: a
 * gzip member that has no other note is skipped without being unpacked. */
void query_restart_for_notes(struct query *query);

/* For an analysis that takes one log at a time, so that thousands need no more memory than one.
 * Frees all the working space, limits the filter to the log at `place`, and starts to read that.
 * False past the last log, and after an error. */
bool query_turn_to(struct query *query, size_t place);

/* The next record that passes the filter, or NULL at the end. query_next_line() skips notes. */
const struct log_record *query_next(struct query *query);
const struct log_record *query_next_line(struct query *query);

/* Memory that lasts until it is released or the query is freed. query_alloc() zeroes it. */
void *query_alloc(struct query *query, size_t size);
void *query_alloc_uncleared(struct query *query, size_t size);
void query_release(struct query *query, const void *memory);

/* Moves the first `used` bytes of `memory`, which may be NULL, into `size` new ones, and releases
 * it. On failure it returns NULL, and `memory` stays. */
void *query_grow(struct query *query, const void *memory, size_t used, size_t size);

/* The memory filed under `key`, which is a log's `place` (see struct log_process) or a hash. The
 * first call for a key allocates `size` zeroed bytes, which last until the query is freed. */
void *query_item(struct query *query, uint64_t key, size_t size);

/* The content of `buffer`. If the buffer ran out of memory, the query fails too. */
struct span query_span(struct query *query, const struct buffer *buffer);

/* As sprintf(), into memory that lasts as long as the query. A NUL follows the span. */
struct span query_format(struct query *query, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The tally's value for the key in `query->key`. */
void *query_tally(struct query *query);

/* For a STAILQ whose entry is named `link`. Unlike those of <sys/queue.h>, these macros take a
 * zeroed head as empty, which is how query_alloc() and query_item() leave it. */
#define QUEUE_APPEND(head, item)                \
    do {                                        \
        if (STAILQ_EMPTY(head))                 \
            STAILQ_INIT(head);                  \
        STAILQ_INSERT_TAIL((head), item, link); \
    } while (0)
#define QUEUE_EACH(each, head)                                             \
    for (__typeof__(*STAILQ_FIRST(head)) *each = STAILQ_FIRST(head); each; \
         each = STAILQ_NEXT(each, link))

/* A copy of a record that outlasts the reader's next step. The spans of `entry` point into `texts`,
 * except that `entry.whole` is empty. */
struct kept {
    STAILQ_ENTRY(kept) link;
    const struct log_process *process;
    struct log_entry entry;
    char texts[];
};

struct kept *query_keep(struct query *query, const struct log_record *record);

/* Releases `*kept`, and sets it to a copy of `record`, or to NULL if `record` is NULL. */
void query_replace(struct query *query, struct kept **kept, const struct log_record *record);

/* Notes in the order of the log. To bound the memory, those past the first 128 KiB are dropped, or
 * past less in a query that holds many logs at once. The first of each type is always kept. A
 * zeroed struct is empty. */
struct notes {
    STAILQ_HEAD(, kept) list;
    size_t count, bytes;
    uint64_t kept_types, dropped_types; /* A bit for each enum log_note. */
};

static inline bool notes_dropped(const struct notes *notes, enum log_note type)
{
    return notes->dropped_types >> type & 1;
}

void notes_add(struct query *query, struct notes *notes, const struct log_record *note);

/* The first of `notes` that has this type, or NULL. */
const struct log_entry *notes_find(const struct notes *notes, enum log_note type);

#endif
