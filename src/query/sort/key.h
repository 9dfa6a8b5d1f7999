/* Keys whose bytes sort as their parts do. Parts are taken off in the order they were put. */
#ifndef CUSCRIBE_QUERY_SORT_KEY_H
#define CUSCRIBE_QUERY_SORT_KEY_H

#include "log/entry.h"

void key_put_number(struct buffer *key, uint64_t value);
uint64_t key_take_number(struct span *key);

/* The text holds no NUL, as no text of a log does. */
void key_put_text(struct buffer *key, struct span text);
struct span key_take_text(struct span *key);

/* By kernel name, then by number. Taking leaves `text` empty. */
void key_put_id(struct buffer *key, const struct log_id *id);
void key_take_id(struct span *key, struct log_id *id);

/* Unknown ones sort first. */
void key_put_index(struct buffer *key, const uint32_t index[3], bool known);
bool key_take_index(struct span *key, uint32_t index[3]);

/* Starts a key afresh with a process's number and a launch. */
void key_start_launch(struct buffer *key, uint64_t process, const struct log_id *id);

#endif
