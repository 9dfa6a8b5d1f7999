/* Tells how often each key of a stream has come so far, in bounded memory. Keys are counted in a
 * hash table. Once that is full, the items of further keys wait in a sorter until the stream
 * ends. */
#ifndef CUSCRIBE_QUERY_SORT_REPEATS_H
#define CUSCRIBE_QUERY_SORT_REPEATS_H

#include "sorter.h"

/* A zeroed struct with `waiting.error` set has seen no key. */
struct repeats {
    struct sorter waiting;
    bool has_waiting;
    uint64_t waiting_key, waiting_count; /* Of the item that repeats_next() gave last. */

    struct repeat_slot *slots;
    size_t used;
    uint32_t stream; /* Slots that were filled in an earlier stream count as empty. */
};

/* How often `key`, a hash, has now come; or 0, after which the caller passes its item to
 * repeats_defer(). */
uint64_t repeats_count(struct repeats *repeats, uint64_t key);
void repeats_defer(struct repeats *repeats, uint64_t key, struct span item);

/* Ends the stream: gives each deferred item, and returns its count. After the last it returns 0,
 * and a new stream starts. */
uint64_t repeats_next(struct repeats *repeats, struct span *item);

void repeats_free(struct repeats *repeats);

#endif
