#include "table.h"

#include <stdlib.h>
#include <string.h>

enum { SMALLEST_CAPACITY = 16 };

/* The finaliser of SplitMix64: keys are often pointers or counters, whose low bits cluster. */
static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

/* Fewer than 8 bytes as one number. The reads overlap, which is quicker than a loop. */
static uint64_t short_word(const unsigned char *bytes, size_t size)
{
    uint32_t low, high;
    if (size >= sizeof low) {
        memcpy(&low, bytes, sizeof low);
        memcpy(&high, bytes + size - sizeof high, sizeof high);
        return low | (uint64_t)high << 8 * (size - sizeof high);
    }
    return size ? bytes[0] | (uint64_t)bytes[size / 2] << 8 * (size / 2) |
                      (uint64_t)bytes[size - 1] << 8 * (size - 1)
                : 0;
}

uint64_t table_hash(const void *bytes, size_t size, uint64_t seed)
{
    const char *at = bytes;
    uint64_t hash = mix(seed + size + 1);
    uint64_t word;
    for (; size >= sizeof word; size -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = mix(hash ^ word);
    }
    return mix(hash ^ short_word((const unsigned char *)at, size));
}

/* The key's slot, or the empty one where it would go. */
static struct table_slot *find(const struct table *table, uint64_t key)
{
    size_t mask = table->capacity - 1;
    size_t at = mix(key) & mask;
    while (table->slots[at].value && table->slots[at].key != key)
        at = (at + 1) & mask;
    return &table->slots[at];
}

static bool grow(struct table *table)
{
    struct table old = *table;
    size_t capacity = old.capacity ? 2 * old.capacity : SMALLEST_CAPACITY;
    struct table_slot *slots = calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    table->slots = slots;
    table->capacity = capacity;
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i].value)
            *find(table, old.slots[i].key) = old.slots[i];
    free(old.slots);
    return true;
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->count ? find(table, key)->value : NULL;
}

bool table_put(struct table *table, uint64_t key, void *value)
{
    if (2 * table->count >= table->capacity && !grow(table))
        return false;
    struct table_slot *slot = find(table, key);
    table->count += !slot->value;
    *slot = (struct table_slot){key, value};
    return true;
}

void *table_ensure(struct table *table, uint64_t key, size_t size)
{
    void *value = table_get(table, key);
    if (value || !(value = calloc(1, size)) || table_put(table, key, value))
        return value;
    free(value);
    return NULL;
}

void *table_remove(struct table *table, uint64_t key)
{
    void *value = table_get(table, key);
    if (!value)
        return NULL;
    struct table_slot *slot = find(table, key);
    slot->value = NULL;
    table->count--;

    /* Entries that had probed past the freed slot must be placed again to stay reachable. */
    size_t mask = table->capacity - 1;
    for (size_t at = (size_t)(slot - table->slots + 1) & mask; table->slots[at].value;
         at = (at + 1) & mask) {
        struct table_slot moved = table->slots[at];
        table->slots[at].value = NULL;
        *find(table, moved.key) = moved;
    }
    return value;
}

void *table_next(const struct table *table, size_t *cursor)
{
    while (*cursor < table->capacity) {
        void *value = table->slots[(*cursor)++].value;
        if (value)
            return value;
    }
    return NULL;
}

void *table_remove_current(struct table *table, size_t *cursor)
{
    uint64_t key = table_current_key(table, *cursor);
    --*cursor; /* table_remove() may move another entry into the freed slot. */
    return table_remove(table, key);
}

void table_clear(struct table *table)
{
    if (table->count)
        memset(table->slots, 0, table->capacity * sizeof *table->slots);
    table->count = 0;
}

void table_free(struct table *table, void (*release)(void *value))
{
    size_t cursor = 0;
    for (void *value; release && (value = table_next(table, &cursor));)
        release(value);
    free(table->slots);
    *table = (struct table){0};
}
