#include "tally.h"

#include <errno.h>
#include <stdlib.h>

enum {
    MEMORY_LIMIT = 6 << 20,
    ITEM_OVERHEAD = 80, /* The bytes that malloc() and the table add to each item. */
};

struct tally_item {
    size_t key_size;
    uint64_t value[]; /* The key follows the value. */
};

static struct span key_of(const struct tally *tally, const struct tally_item *item)
{
    return (struct span){(const char *)item->value + tally->value_size, item->key_size};
}

static void move_to_sorter(struct tally *tally)
{
    size_t cursor = 0;
    for (const struct tally_item *item; (item = table_next(&tally->items, &cursor));)
        sorter_add(&tally->sorter, key_of(tally, item),
                   (struct span){(const char *)item->value, tally->value_size});
    table_free(&tally->items, free);
    tally->memory = 0;
    tally->latest = NULL;
}

void *tally_at(struct tally *tally, struct span key)
{
    if (tally->latest && span_equal(key, key_of(tally, tally->latest)))
        return tally->latest->value;
    uint64_t hash = span_hash(key, 0);
    struct tally_item *item = table_get(&tally->items, hash);
    if (!item || !span_equal(key, key_of(tally, item))) {
        /* An `item` here is another key's with the same hash, and emptying the table frees its
         * slot. */
        if (item || tally->memory > MEMORY_LIMIT)
            move_to_sorter(tally);
        if (!(item =
                  table_ensure(&tally->items, hash, sizeof *item + tally->value_size + key.size))) {
            *tally->sorter.error = ENOMEM;
            return NULL;
        }
        item->key_size = key.size;
        memcpy((char *)item->value + tally->value_size, key.data, key.size);
        tally->memory += ITEM_OVERHEAD + tally->value_size + key.size;
    }
    tally->latest = item;
    return item->value;
}

static bool has_next(struct tally *tally)
{
    if (tally->items.count)
        move_to_sorter(tally);
    return sorter_peek(&tally->sorter);
}

/* The copy outlasts the sorter's next step, and is aligned, which a value in the sorter is not. */
static bool copy(struct tally *tally, struct buffer *to, struct span from)
{
    if (!span_assign(to, from))
        *tally->sorter.error = ENOMEM;
    return !to->failed;
}

void *tally_next(struct tally *tally, struct span *key)
{
    struct sorter *sorter = &tally->sorter;
    if (!has_next(tally) || !copy(tally, &tally->key, sorter->key) ||
        !copy(tally, &tally->value, sorter->value))
        return NULL;
    *key = span_of_buffer(&tally->key);
    while (sorter_take(sorter) && sorter_peek(sorter) && span_equal(*key, sorter->key) &&
           copy(tally, &tally->part, sorter->value))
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
    table_free(&tally->items, free);
    sorter_free(&tally->sorter);
    buffer_free(&tally->key);
    buffer_free(&tally->value);
    buffer_free(&tally->part);
}
