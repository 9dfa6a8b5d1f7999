#include "tally.h"

#include <stdlib.h>

enum {
    MEMORY_LIMIT = 4 << 20,
    FIRST_SIZE = MEMORY_LIMIT >> 10, /* So that doubling ends at the limit. */
    MOST_ITEMS = 1 << 15,            /* Their table takes another MiB. */
};

struct tally_item {
    uint64_t hash;
    size_t key_size;
    uint64_t value[]; /* The key follows the value. */
};

static size_t padded(size_t size)
{
    return (size + sizeof(uint64_t) - 1) / sizeof(uint64_t) * sizeof(uint64_t);
}

static size_t item_size(const struct tally *tally, size_t key_size)
{
    return sizeof(struct tally_item) + padded(tally->value_size) + padded(key_size);
}

static struct span key_of(const struct tally *tally, const struct tally_item *item)
{
    return (struct span){(const char *)item->value + padded(tally->value_size), item->key_size};
}

static void move_to_sorter(struct tally *tally)
{
    for (size_t at = 0; at < tally->memory.size;) {
        const struct tally_item *item = (const void *)(tally->memory.data + at);
        buffer_clear(&tally->part);
        key_put_sparse(&tally->part, item->value, padded(tally->value_size));
        if (sorter_had_memory(&tally->sorter, !tally->part.failed))
            sorter_add(&tally->sorter, key_of(tally, item), span_of_buffer(&tally->part));
        at += item_size(tally, item->key_size);
    }
    table_clear(&tally->items);
    buffer_clear(&tally->memory);
    tally->latest = NULL;
}

/* Room for an item at the end of `memory`, or NULL. Growing moves the items, so they are filed
 * anew. */
static void *make_room(struct tally *tally, size_t size)
{
    struct buffer *memory = &tally->memory;
    if (tally->items.count == MOST_ITEMS || (memory->size && memory->size + size >= MEMORY_LIMIT))
        move_to_sorter(tally);
    size_t capacity = memory->capacity;
    char *end = buffer_reserve(memory, capacity || size > FIRST_SIZE ? size : FIRST_SIZE);
    if (memory->capacity == capacity)
        return end;
    table_clear(&tally->items);
    for (size_t at = 0; end && at < memory->size;) {
        struct tally_item *item = (void *)(memory->data + at);
        if (!table_put(&tally->items, item->hash, item))
            return NULL;
        at += item_size(tally, item->key_size);
    }
    return end;
}

void *tally_find(struct tally *tally, uint64_t hash)
{
    if (!tally->latest || tally->latest->hash != hash)
        tally->latest = table_get(&tally->items, hash);
    return tally->latest ? tally->latest->value : NULL;
}

void *tally_add(struct tally *tally, uint64_t hash, struct span key)
{
    size_t size = item_size(tally, key.size);
    tally->latest = NULL;
    struct tally_item *item = make_room(tally, size);
    if (!sorter_had_memory(&tally->sorter, item && table_put(&tally->items, hash, item)))
        return NULL;
    tally->memory.size += size;
    item->hash = hash;
    item->key_size = key.size;
    memset(item->value, 0, padded(tally->value_size));
    span_copy((char *)item->value + padded(tally->value_size), key);
    tally->latest = item;
    return item->value;
}

void *tally_at(struct tally *tally, struct span key)
{
    if (tally->latest && span_equal(key, key_of(tally, tally->latest)))
        return tally->latest->value;
    uint64_t hash = span_hash(key, 0);
    void *value = tally_find(tally, hash);
    if (value && span_equal(key, key_of(tally, tally->latest)))
        return value;
    if (value)
        move_to_sorter(tally); /* Another key has the same hash, and this frees its slot. */
    return tally_add(tally, hash, key);
}

static void free_items(struct tally *tally)
{
    table_free(&tally->items, NULL);
    buffer_free(&tally->memory);
}

static bool has_next(struct tally *tally)
{
    if (tally->memory.data) {
        move_to_sorter(tally);
        free_items(tally);
    }
    return sorter_peek(&tally->sorter);
}

/* Unpacks the value of the sorter's record. */
static bool take_value(struct tally *tally, struct buffer *to)
{
    struct span packed = tally->sorter.value;
    buffer_clear(to);
    if (sorter_had_memory(&tally->sorter, buffer_reserve(to, padded(tally->value_size))))
        key_take_sparse(&packed, to->data, padded(tally->value_size));
    return !to->failed;
}

void *tally_next(struct tally *tally, struct span *key)
{
    struct sorter *sorter = &tally->sorter;
    if (!has_next(tally) || !sorter_had_memory(sorter, span_assign(&tally->key, sorter->key)) ||
        !take_value(tally, &tally->value))
        return NULL;
    *key = span_of_buffer(&tally->key);
    while (sorter_take(sorter) && sorter_peek(sorter) && span_equal(*key, sorter->key) &&
           take_value(tally, &tally->part))
        tally->combine(tally->value.data, tally->part.data);
    return tally->value.data;
}

void *tally_next_under(struct tally *tally, uint64_t number, struct span *key)
{
    void *value =
        has_next(tally) && sorter_seek(&tally->sorter, number) ? tally_next(tally, key) : NULL;
    if (value)
        key_take_number(key);
    return value;
}

void tally_free(struct tally *tally)
{
    free_items(tally);
    sorter_free(&tally->sorter);
    buffer_free(&tally->key);
    buffer_free(&tally->value);
    buffer_free(&tally->part);
}
