/* A value of fixed size for each key, for any number of keys in bounded memory. */
#ifndef CUSCRIBE_QUERY_SORT_TALLY_H
#define CUSCRIBE_QUERY_SORT_TALLY_H

#include "base/table.h"
#include "sorter.h"

/* A zeroed struct with the first two members and `sorter.error` set is empty. A key's value starts
 * from zeros again after it has been moved to disk; `combine` folds each later part into the
 * earlier in the end. */
struct tally {
    size_t value_size;
    void (*combine)(void *earlier, const void *later);
    struct sorter sorter;

    struct table items;
    struct tally_item *latest;
    size_t memory;
    struct buffer key, value, part;
};

/* Valid until the next call. NULL if memory ran out. */
void *tally_at(struct tally *tally, struct span key);

/* The next value in the order of keys, or NULL. Both are valid until the next call. */
void *tally_next(struct tally *tally, struct span *key);

/* The same for keys that start with this number, which is taken off them. Skips lower ones. */
void *tally_next_under(struct tally *tally, uint64_t number, struct span *key);

void tally_free(struct tally *tally);

#endif
