/* Builds sort keys of several parts, such that memcmp() orders keys part by part. The key_take_
 * functions take the parts off a key's front, in the order in which they were put. */
#ifndef CUSCRIBE_QUERY_SORT_KEY_H
#define CUSCRIBE_QUERY_SORT_KEY_H

#include <endian.h>

#include "log/entry.h"

enum { KEY_NUMBER_ROOM = 1 + sizeof(uint64_t) };

/* A number is stored as its count of bytes and then those bytes, big-endian. So small numbers are
 * short, and still sort before large ones. `to` needs KEY_NUMBER_ROOM bytes. Returns the end. */
static inline char *key_write_number(char *to, uint64_t value)
{
    size_t size = value ? sizeof value - (size_t)__builtin_clzll(value) / 8 : 0;
    uint64_t leading = size ? htobe64(value << 8 * (sizeof value - size)) : 0;
    *to = (char)size;
    memcpy(to + 1, &leading, sizeof leading);
    return to + 1 + size;
}

static inline void key_put_number(struct buffer *key, uint64_t value)
{
    char *to = buffer_reserve(key, KEY_NUMBER_ROOM);
    if (to)
        key->size += (size_t)(key_write_number(to, value) - to);
}

static inline uint64_t key_take_number(struct span *key)
{
    const unsigned char *byte = (const unsigned char *)key->data;
    uint64_t value = 0;
    for (size_t at = 1; at <= byte[0]; at++)
        value = value << 8 | byte[at];
    *key = span_from(*key, 1u + byte[0]);
    return value;
}

/* A NUL ends `text` in the key, so `text` must hold none. A log escapes every NUL. */
void key_put_text(struct buffer *key, struct span text);
struct span key_take_text(struct span *key);

/* Ids sort by kernel name, then by number. key_take_id() leaves `id->text` empty. */
void key_put_id(struct buffer *key, const struct log_id *id);
void key_take_id(struct span *key, struct log_id *id);

/* A block's or a thread's index. Unknown indices sort first; key_take_index() returns `known`. */
void key_put_index(struct buffer *key, const uint32_t index[3], bool known);
bool key_take_index(struct span *key, uint32_t index[3]);

/* A struct that is mostly zeros, in less room. It is for values, as it does not keep the order.
 * `size` must be a multiple of 8. */
void key_put_sparse(struct buffer *key, const void *bytes, size_t size);
void key_take_sparse(struct span *key, void *bytes, size_t size);

/* Clears `key`, and puts a number for the process (its rank, or its log's place) and `id`. */
void key_start_launch(struct buffer *key, uint64_t process, const struct log_id *id);

#endif
