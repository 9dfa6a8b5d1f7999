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
    bool is_plain_ascii;            /* The feed's last piece has nothing to escape. */
    struct log_tag_start tag_start; /* Of an earlier line in the last piece. */
    struct log_record record;
    struct buffer cleaned;
    uint64_t lines; /* Output lines so far in this pass. */
    bool failed;
    bool is_adopted; /* The log_reader frees `feed.process`; otherwise cursor_free() does. */
};

/* A zeroed struct is an empty list. */
struct cursor_list {
    struct log_cursor **items;
    size_t count;
    size_t unopened; /* Files that were left out. `problems` has been told of each. */
    struct problem_sink problems;
    bool expects_ranks; /* A prefix such as `3: ` on a line of text is taken for a rank. */
};

/* Adds a cursor for each log in a file, or in `-`, with the log's first note read. `only_heads` is
 * quicker: it finds only the file's first log, and does not ask a running recorder to flush. False
 * after any trouble. */
bool cursors_open(struct cursor_list *list, const char *path, bool only_heads);

/* Adds a cursor for the file's first log, to read from member number `member`. If that member is
 * at `offset`, nothing before it is searched. False after any trouble. */
bool cursors_open_tail(struct cursor_list *list, const char *path, uint64_t member,
                       uint64_t offset);
void cursors_free(struct cursor_list *list);

void cursor_free(struct log_cursor *cursor);
void cursor_rewind(struct log_cursor *cursor);

/* Sets `cursor->record` to the next record that passes the filter. False if there is none, or none
 * yet. */
bool cursor_advance(struct log_cursor *cursor, struct matcher *matcher);

#endif
