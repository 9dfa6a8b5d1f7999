/* Memory of a query that is counted as it is taken, and given back all at once. It is for what a
 * log can have any amount of, so that an analysis can tell when to stop keeping it. */
#ifndef CUSCRIBE_QUERY_STORE_H
#define CUSCRIBE_QUERY_STORE_H

#include "query.h"

/* A zeroed struct is empty. One that is not must stay at its address. */
struct store {
    size_t bytes;
    struct store_block *blocks;
    char *spare; /* The unused end of the block that store_alloc() fills. */
    size_t spare_size;
};

/* As query_alloc() and query_item(). No two stores share a key's item. */
void *store_alloc(struct query *query, struct store *store, size_t size);
void *store_item(struct query *query, struct store *store, uint64_t key, size_t size);

/* A copy of `text`, followed by a NUL; empty if memory ran out. */
struct span store_copy(struct query *query, struct store *store, struct span text);

/* The store's one copy of `text`, for a text that recurs. Never NULL. */
const struct span *store_intern(struct query *query, struct store *store, struct span text);

void store_clear(struct query *query, struct store *store);

#endif
