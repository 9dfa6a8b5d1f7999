/* The records that a sorter holds in memory. */
#ifndef CUSCRIBE_QUERY_SORT_PILE_H
#define CUSCRIBE_QUERY_SORT_PILE_H

#include <stdint.h>

#include "base/span.h"

/* The key and the value follow it, in memory and in a scratch file. */
struct sort_header {
    uint32_t key_size, value_size;
};

static inline struct sort_header sort_header_of(const char *record)
{
    struct sort_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static inline struct span sort_key_of(const char *record)
{
    return (struct span){record + sizeof(struct sort_header), sort_header_of(record).key_size};
}

static inline size_t sort_size_of(const char *record)
{
    struct sort_header header = sort_header_of(record);
    return sizeof header + header.key_size + header.value_size;
}

/* A zeroed struct is empty. */
struct pile {
    struct buffer records;
    struct buffer offsets; /* Of the records, as uint32_t. */
    size_t taken;
};

bool pile_has_room(const struct pile *pile, struct span key, struct span value);

/* These two return false if memory ran out. Equal keys stay in the order added. */
bool pile_add(struct pile *pile, struct span key, struct span value);
bool pile_sort(struct pile *pile);

/* NULL at the end. */
const char *pile_take(struct pile *pile);

void pile_clear(struct pile *pile);
void pile_free(struct pile *pile);

#endif
