/* A GROUP BY in bounded memory: one value of fixed size for each key. The values are kept in a hash
 * table, which is emptied into a sorter whenever it is full. */
#ifndef CUSCRIBE_QUERY_SORT_TALLY_H
#define CUSCRIBE_QUERY_SORT_TALLY_H

#include "base/table.h"
#include "sorter.h"

/* A zeroed struct with `value_size`, `combine` and `sorter.error` set is an empty tally. A key's
 * value starts from zeros again each time that the table is emptied, so tally_next() calls
 * `combine` to add those partial values up. */
struct tally {
    size_t value_size;
    void (*combine)(void *earlier, const void *later);
    struct sorter sorter;

    struct buffer memory; /* The items in the order added, which is often that of their keys. */
    struct table items;   /* By their hashes. */
    struct tally_item *latest;
    struct buffer key, value, part;
};

/* The value of `key`, for the caller to add to; valid until a key is added. NULL if memory ran
 * out. */
void *tally_at(struct tally *tally, struct span key);

/* As tally_at(), for a caller that has a hash more cheaply than a key. The hash must stand for one
 * key. tally_find() returns NULL if it is not in the table, and tally_add() then puts it there. */
void *tally_find(struct tally *tally, uint64_t hash);
void *tally_add(struct tally *tally, uint64_t hash, struct span key);

/* The next value in the order of keys, or NULL. The value and `*key` last until the next call. */
void *tally_next(struct tally *tally, struct span *key);

/* As tally_next(), for the keys that start with `number`, which is taken off `*key`. Keys that
 * start with a lower number are skipped for good. */
void *tally_next_under(struct tally *tally, uint64_t number, struct span *key);

void tally_free(struct tally *tally);

#endif
