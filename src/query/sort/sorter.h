/* Sorts any number of records in bounded memory, using scratch files for the rest. */
#ifndef CUSCRIBE_QUERY_SORT_SORTER_H
#define CUSCRIBE_QUERY_SORT_SORTER_H

#include "base/heap.h"
#include "key.h"
#include "pile.h"

enum { SORTER_MERGE_WIDTH = 128, SORTER_LEVELS = 4 /* Enough for petabytes. */ };

/* A zeroed struct with `error` set is empty. */
struct sorter {
    int *error;             /* Receives an errno. While it is set, no record goes in or out. */
    struct span key, value; /* The record that was last peeked at or taken. */

    struct pile pile;
    void *runs[SORTER_MERGE_WIDTH * SORTER_LEVELS];
    size_t run_count, runs_made;

    bool draining, peeked;
    struct heap merge;
    bool first_is_taken;
};

void sorter_add(struct sorter *sorter, struct span key, struct span value);

/* These set `key` and `value` to the next record: by the bytes of the key, and equal keys in the
 * order added. Nothing can be added afterwards. False at the end. */
bool sorter_peek(struct sorter *sorter);
bool sorter_take(struct sorter *sorter);

/* Skips keys that start with a lower number, and peeks. False unless the key starts with this. */
bool sorter_seek(struct sorter *sorter, uint64_t number);

void sorter_free(struct sorter *sorter);

#endif
