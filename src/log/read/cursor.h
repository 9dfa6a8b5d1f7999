/* Steps through the records of one log, in the order in which they were written. */
#ifndef CUSCRIBE_LOG_READ_CURSOR_H
#define CUSCRIBE_LOG_READ_CURSOR_H

#include "feed.h"
#include "process.h"

struct problem_sink {
    log_problem_handler *handler;
    void *context;
};

void problem_report(struct problem_sink sink, const char *path, const char *problem);

struct log_cursor {
    struct problem_sink problems;
    char *path;
    struct feed feed;
    struct span rest;               /* The unread part of the feed's last piece. */
    bool is_plain_ascii;            /* The last piece needs no clean(). */
    struct log_tag_start tag_start; /* Of an earlier line in the last piece. */
    struct log_record record;
    struct buffer cleaned;
    bool failed;
    bool is_adopted; /* The reader owns `feed.process`. */
};

/* A zeroed struct is an empty list. */
struct cursor_list {
    struct log_cursor **items;
    size_t count;
    size_t unopened; /* Files that were left out. `problems` has been told of each. */
    struct problem_sink problems;
    bool expects_ranks; /* As in struct import. */
};

/* Adds a cursor for each log in a file, or in `-`, with its head read. False after any trouble. */
bool cursors_open(struct cursor_list *list, const char *path, bool only_heads);

/* As cursors_open(), for one log from member number `member` on, at no cost for what
 * comes before. */
bool cursors_open_tail(struct cursor_list *list, const char *path, uint64_t member,
                       uint64_t offset);
void cursors_free(struct cursor_list *list);

void cursor_free(struct log_cursor *cursor);
void cursor_rewind(struct log_cursor *cursor);

/* Sets `cursor->record` to the next record that passes the filter. False if there is none, or none
 * yet. */
bool cursor_advance(struct log_cursor *cursor, struct matcher *matcher);

#endif
