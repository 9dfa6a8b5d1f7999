/* A radix sort, as most keys begin alike and qsort() would compare those bytes again and again. */
#include "pile.h"

enum { MEMORY_LIMIT = 16 << 20, FEW_RECORDS = 32, KEY_ENDED = 0, BUCKETS = 1 + 256 };

/* Records whose keys agree in their first `depth` bytes. */
struct group {
    const char *records;
    uint32_t *offsets;
    size_t count;
    size_t depth;
};

/* Sorting takes a second copy of the offsets. */
bool pile_has_room(const struct pile *pile, struct span key, struct span value)
{
    size_t size = sizeof(struct sort_header) + key.size + value.size;
    return pile->records.size + size + 2 * pile->offsets.size <= MEMORY_LIMIT;
}

bool pile_add(struct pile *pile, struct span key, struct span value)
{
    if (!pile->records.capacity)
        buffer_reserve(&pile->records, MEMORY_LIMIT); /* Untouched pages cost nothing. */
    struct sort_header header = {(uint32_t)key.size, (uint32_t)value.size};
    uint32_t offset = (uint32_t)pile->records.size;
    buffer_append(&pile->offsets, &offset, sizeof offset);
    buffer_append(&pile->records, &header, sizeof header);
    span_append(&pile->records, key);
    span_append(&pile->records, value);
    return !pile->offsets.failed && !pile->records.failed;
}

static inline struct span rest_of_key(const struct group *group, uint32_t offset)
{
    return span_from(sort_key_of(group->records + offset), group->depth);
}

static void sort_few(const struct group *group)
{
    uint32_t *offsets = group->offsets;
    for (size_t sorted = 1; sorted < group->count; sorted++) {
        uint32_t offset = offsets[sorted];
        struct span key = rest_of_key(group, offset);
        size_t at = sorted;
        for (; at && span_compare(rest_of_key(group, offsets[at - 1]), key) > 0; at--)
            offsets[at] = offsets[at - 1];
        offsets[at] = offset;
    }
}

static void skip_shared_bytes(struct group *group)
{
    struct span shared = rest_of_key(group, group->offsets[0]);
    for (size_t i = 1; i < group->count && shared.size; i++) {
        struct span key = rest_of_key(group, group->offsets[i]);
        if (key.size >= shared.size && memcmp(key.data, shared.data, shared.size) == 0)
            continue;
        for (shared.size = 0;
             shared.size < key.size && key.data[shared.size] == shared.data[shared.size];)
            shared.size++;
    }
    group->depth += shared.size;
}

static inline size_t bucket_of(const struct group *group, uint32_t offset)
{
    struct span key = rest_of_key(group, offset);
    return key.size ? 1u + (unsigned char)key.data[0] : KEY_ENDED;
}

/* Orders the group by its next byte, and says where each bucket ends. */
static void distribute(const struct group *group, uint32_t *spare, uint32_t ends[BUCKETS])
{
    for (size_t i = 0; i < group->count; i++)
        ends[bucket_of(group, group->offsets[i])]++;
    for (uint32_t bucket = 0, start = 0; bucket < BUCKETS; bucket++) {
        uint32_t count = ends[bucket];
        ends[bucket] = start;
        start += count;
    }
    for (size_t i = 0; i < group->count; i++)
        spare[ends[bucket_of(group, group->offsets[i])]++] = group->offsets[i];
    memcpy(group->offsets, spare, group->count * sizeof *spare);
}

/* The largest bucket is left to the loop, so that the calls nest only as deep as a logarithm. */
static void sort_group(struct group group, uint32_t *spare)
{
    while (group.count > FEW_RECORDS) {
        uint32_t ends[BUCKETS] = {0};
        skip_shared_bytes(&group);
        distribute(&group, spare, ends);
        struct group largest = {0};
        for (size_t bucket = KEY_ENDED + 1; bucket < BUCKETS; bucket++) {
            struct group part = {group.records, group.offsets + ends[bucket - 1],
                                 ends[bucket] - ends[bucket - 1], group.depth + 1};
            if (!part.count)
                continue;
            sort_group(part.count > largest.count ? largest : part, spare);
            largest = part.count > largest.count ? part : largest;
        }
        group = largest;
    }
    sort_few(&group);
}

bool pile_sort(struct pile *pile)
{
    struct buffer *offsets = &pile->offsets;
    uint32_t *spare = (uint32_t *)buffer_reserve(offsets, offsets->size);
    if (spare)
        sort_group((struct group){pile->records.data, (uint32_t *)offsets->data,
                                  .count = offsets->size / sizeof *spare},
                   spare);
    return spare;
}

const char *pile_take(struct pile *pile)
{
    const uint32_t *offsets = (const uint32_t *)pile->offsets.data;
    if (pile->taken == pile->offsets.size / sizeof *offsets)
        return NULL;
    return pile->records.data + offsets[pile->taken++];
}

void pile_clear(struct pile *pile)
{
    buffer_clear(&pile->records);
    buffer_clear(&pile->offsets);
    pile->taken = 0;
}

void pile_free(struct pile *pile)
{
    buffer_free(&pile->records);
    buffer_free(&pile->offsets);
}
