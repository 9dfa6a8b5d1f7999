/* Tells how often each key of a stream has come so far, in bounded memory. Keys are counted in a
 * hash table. Once that is full, the items of further keys wait in a sorter until the stream
 * ends. */
#ifndef CUSCRIBE_QUERY_SORT_COUNTER_H
#define CUSCRIBE_QUERY_SORT_COUNTER_H

#include <stdio.h>

#include "sorter.h"

/* A zeroed struct with `waiting.error` set has seen no key. */
struct counter {
    struct sorter waiting;
    uint8_t *wanted; /* A bit for the hash of each key in `waiting`; NULL while there is none. */
    uint64_t waiting_key, waiting_count; /* Of the item that counter_next() gave last. */

    FILE *passed; /* The keys from counter_pass() that the table had no room for, or NULL. */
    uint64_t passed_count;

    struct counter_slot *slots;
    unsigned slot_bits;
    size_t used, most_used;
    uint32_t stream; /* Slots that were filled in an earlier stream count as empty. */
};

/* Counts `key`, which is a hash, and returns how often it has now come. Returns 0 if the table has
 * no room for a new key; the caller then gives its item, never empty, to counter_defer(). */
uint64_t counter_add(struct counter *counter, uint64_t key);
void counter_defer(struct counter *counter, uint64_t key, struct span item);

/* Counts `key` for a caller that needs no count this time, and so has nothing to defer. */
void counter_pass(struct counter *counter, uint64_t key);

/* Ends the stream: gives each deferred item, and returns its count. After the last it returns 0,
 * and a new stream starts. */
uint64_t counter_next(struct counter *counter, struct span *item);

void counter_free(struct counter *counter);

#endif
