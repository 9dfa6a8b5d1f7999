/*
 * What all analyses share. Each takes logs and a filter, which must outlast it, and gives a result
 * that starts with a struct query, or else NULL with errno set. query_free() frees any result.
 * Lists that can be as long as a log are read off the result one row at a time, in order of log.
 * An input that cannot be read is the reader's to report, as log_reader_close() does.
 */
#ifndef CUSCRIBE_QUERY_H
#define CUSCRIBE_QUERY_H

#include "base/pattern.h"
#include "log/read/reader.h"
#include "query/sort/key.h"
#include "query/sort/tally.h"

struct filter {
    struct log_filter tags;
    struct pattern *text; /* Compiled, or NULL for any text. */

    /* Comparisons take every launch to have this name and number, as far as they are set. */
    struct log_id alias;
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
    int error; /* ENOMEM, or the errno of a scratch file. Once it is set, all reading ends. */

    /* Working space, all freed with the query. */
    struct table items;
    struct tally tally;
    struct sorter sorter;
    struct buffer key, value;
};

/* Returns `error`, which tells whether a list that was read off the result ended early. */
int query_free(struct query *query);

/* The rest is for writing an analysis. What fails sets `error`. */

/* A zeroed result of this size, which has started to read. */
void *query_new(size_t size, struct log_reader *logs, const struct filter *filter);

/* The result; or after an error NULL, with the result freed and errno set. */
void *query_result(struct query *query);

/* Reads again from the start, with other tags. */
void query_restart(struct query *query, struct log_filter tags);

/* The next note or line that passes the filter, or only the next line. NULL at the end. */
const struct log_record *query_next(struct query *query);
const struct log_record *query_next_line(struct query *query);

/* Zeroed memory that lasts until it is released or the query is freed. */
void *query_alloc(struct query *query, size_t size);
void query_release(struct query *query, const void *memory);

/* The same, made at the first use of `key`, which is a log's place or a hash. */
void *query_item(struct query *query, uint64_t key, size_t size);

/* The content of a buffer that may have run out of memory. */
struct span query_span(struct query *query, const struct buffer *buffer);

/* Text that lasts as long as the query, with a NUL after it. */
struct span query_format(struct query *query, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The tally's value for the key in `query->key`. */
void *query_tally(struct query *query);

/* A record with its own texts, as log_move_texts() leaves them. */
struct kept {
    struct kept *next;
    const struct log_process *process;
    struct log_entry entry;
    char texts[];
};

struct kept *query_keep(struct query *query, const struct log_record *record);

/* Keeps the record, if any, in the place of what `*kept` held. */
void query_replace(struct query *query, struct kept **kept, const struct log_record *record);

/* Notes in the order of the log, up to 128 KiB of them. A zeroed struct is empty. */
struct notes {
    struct kept *first, *last;
    size_t count, bytes;
};

void notes_add(struct query *query, struct notes *notes, const struct log_record *note);
void notes_clear(struct query *query, struct notes *notes);

/* The first of a type, or NULL. */
const struct log_entry *notes_find(const struct notes *notes, enum log_note type);

#endif
