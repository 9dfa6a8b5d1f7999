/* A hash table from 64-bit keys to non-null pointers. A zeroed struct is an empty table. */
#ifndef CUSCRIBE_TABLE_H
#define CUSCRIBE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "span.h"

struct table_slot {
    uint64_t key;
    void *value;
};

struct table {
    struct table_slot *slots;
    size_t capacity;
    size_t count;
};

void *table_get(const struct table *table, uint64_t key);

/* Adds or replaces. False if memory ran out, with the table unchanged. */
bool table_put(struct table *table, uint64_t key, void *value);

/* The key's value. A missing key is added, with `size` bytes from calloc(). NULL on failure. */
void *table_ensure(struct table *table, uint64_t key, size_t size);

/* Returns the value that the key had, or NULL. */
void *table_remove(struct table *table, uint64_t key);

/* The next value, or NULL at the end. Start `*cursor` at 0, and add nothing meanwhile. */
void *table_next(const struct table *table, size_t *cursor);

/* The key of the value that table_next() just gave. */
static inline uint64_t table_current_key(const struct table *table, size_t cursor)
{
    return table->slots[cursor - 1].key;
}

/* Removes and returns the value that table_next() just gave. The walk then misses none of the other
 * values, but may give some twice. */
void *table_remove_current(struct table *table, size_t *cursor);

/* Removes all keys, and keeps the room that they took. */
void table_clear(struct table *table);

/* Calls `release`, unless it is NULL, on each value, and leaves the table empty. */
void table_free(struct table *table, void (*release)(void *value));

/* A key for arbitrary bytes. Chain calls through `seed` to cover several fields. */
uint64_t table_hash(const void *bytes, size_t size, uint64_t seed);

static inline uint64_t span_hash(struct span text, uint64_t seed)
{
    return table_hash(text.data, text.size, seed);
}

/* A key's index in an array of 2^`bits` slots, by Fibonacci hashing. It costs one multiplication,
 * for the caches on hot paths that do not use a struct table. */
static inline size_t table_index(uint64_t key, unsigned bits)
{
    return key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - bits);
}

#endif
