/* An external merge sort: any number of records in bounded memory, with the rest in scratch files.
 * It is our own because sort(1) would need a second process, and keys that are text. */
#ifndef CUSCRIBE_QUERY_SORT_SORTER_H
#define CUSCRIBE_QUERY_SORT_SORTER_H

#include <errno.h>

#include "base/heap.h"
#include "base/vector.h"
#include "key.h"

/* SORTER_MERGE_WIDTH sorted files of one level are merged into one of the next. SORTER_LEVELS of
 * that is enough for petabytes. */
enum { SORTER_MERGE_WIDTH = 128, SORTER_LEVELS = 4 };

/* A zeroed struct with `error` set is an empty sorter. */
struct sorter {
    int *error; /* Receives an errno. While `*error` is set, no record goes in or out. */
    struct span key, value; /* The record that was last peeked at or taken. */

    struct buffer records;    /* The sort buffer: the records that are in no file yet. */
    VECTOR(uint32_t) offsets; /* Where each record starts in `records`. */
    size_t offsets_taken;

    void *runs[SORTER_MERGE_WIDTH * SORTER_LEVELS]; /* Each is a struct sorted_run. */
    size_t run_count, runs_made;

    bool draining, peeked;
    struct heap merge;
    bool first_is_taken; /* The first run in `merge` has yet to step past the record it gave. */

    /* From sorter_mark(). Marked runs that have ended wait in `runs`, behind those in `merge`. */
    size_t marked_offset, marked_runs;
};

/* Returns `is_ok`, and if it is false fails the sorter for lack of memory. */
static inline bool sorter_had_memory(struct sorter *sorter, bool is_ok)
{
    if (!is_ok)
        *sorter->error = ENOMEM;
    return is_ok;
}

void sorter_add(struct sorter *sorter, struct span key, struct span value);

/* sorter_peek() and sorter_take() set `key` and `value` to the next record, or return false at the
 * end. Records come by the bytes of their keys, and equal keys in the order added. Nothing can be
 * added after the first call. */
bool sorter_peek(struct sorter *sorter);
bool sorter_take(struct sorter *sorter);

/* Skips the keys that start with a number below `number`, and peeks. True if the next key starts
 * with `number`. */
bool sorter_seek(struct sorter *sorter, uint64_t number);

/* sorter_rewind() goes back to the record that was next at the latest sorter_mark(). */
void sorter_mark(struct sorter *sorter);
void sorter_rewind(struct sorter *sorter);

void sorter_free(struct sorter *sorter);

#endif
