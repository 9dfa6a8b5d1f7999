#include "store.h"

#include <stdlib.h>

enum {
    BLOCK_SIZE = 4 << 10,
    BLOCK_OVERHEAD = 80, /* The bytes that malloc() and the query's table add to each block. */
};

struct store_block {
    struct store_block *next;
    uint64_t key; /* In the query's `items`. */
    uint64_t data[];
};

static void *adopt(struct store *store, struct store_block *block, uint64_t key, size_t size)
{
    if (block && !block->key) {
        block->key = key;
        block->next = store->blocks;
        store->blocks = block;
        store->bytes += BLOCK_OVERHEAD + sizeof *block + size;
    }
    return block ? block->data : NULL;
}

void *store_alloc(struct query *query, struct store *store, size_t size)
{
    size += -size % sizeof(uint64_t);
    if (size > store->spare_size) {
        size_t room = size > BLOCK_SIZE ? size : BLOCK_SIZE;
        struct store_block *block = query_alloc(query, sizeof *block + room);
        if (!block)
            return NULL;
        store->spare = adopt(store, block, (uintptr_t)block, room);
        store->spare_size = room;
    }
    store->spare += size;
    store->spare_size -= size;
    return store->spare - size;
}

void *store_item(struct query *query, struct store *store, uint64_t key, size_t size)
{
    key = table_hash(&key, sizeof key, (uintptr_t)store) | 1;
    return adopt(store, query_item(query, key, sizeof(struct store_block) + size), key, size);
}

struct span store_copy(struct query *query, struct store *store, struct span text)
{
    char *copy = store_alloc(query, store, text.size + 1);
    if (!copy)
        return span_of("");
    span_copy(copy, text);
    return (struct span){copy, text.size};
}

const struct span *store_intern(struct query *query, struct store *store, struct span text)
{
    static const struct span empty = {"", 0};
    struct span *copy =
        text.size ? store_item(query, store, span_hash(text, 0), sizeof *copy) : NULL;
    if (copy && !copy->data)
        *copy = store_copy(query, store, text);
    return copy ? copy : &empty;
}

void store_clear(struct query *query, struct store *store)
{
    for (struct store_block *block; (block = store->blocks);) {
        store->blocks = block->next;
        free(table_remove(&query->items, block->key));
    }
    *store = (struct store){0};
}
