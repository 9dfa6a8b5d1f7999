/* Builds sort keys of several parts, such that memcmp() orders keys part by part. The key_take_
 * functions take the parts off a key's front, in the order in which they were put. */
#ifndef CUSCRIBE_QUERY_SORT_KEY_H
#define CUSCRIBE_QUERY_SORT_KEY_H

#include "log/entry.h"

void key_put_number(struct buffer *key, uint64_t value);
uint64_t key_take_number(struct span *key);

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
