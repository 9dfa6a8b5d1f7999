#include "key.h"

void key_put_text(struct buffer *key, struct span text)
{
    buffer_append(key, text.data, text.size);
    buffer_append(key, "", 1);
}

struct span key_take_text(struct span *key)
{
    struct span text = span_of(key->data);
    *key = span_from(*key, text.size + 1);
    return text;
}

void key_put_id(struct buffer *key, const struct log_id *id)
{
    key_put_text(key, id->kernel);
    key_put_number(key, id->number);
}

void key_take_id(struct span *key, struct log_id *id)
{
    id->text = span_of("");
    id->kernel = key_take_text(key);
    id->number = key_take_number(key);
}

void key_put_index(struct buffer *key, const uint32_t index[3], bool known)
{
    key_put_number(key, known ? index[0] + UINT64_C(1) : 0);
    for (int axis = 1; known && axis < 3; axis++)
        key_put_number(key, index[axis]);
}

bool key_take_index(struct span *key, uint32_t index[3])
{
    uint64_t first = key_take_number(key);
    index[0] = first ? (uint32_t)(first - 1) : 0;
    for (int axis = 1; axis < 3; axis++)
        index[axis] = first ? (uint32_t)key_take_number(key) : 0;
    return first;
}

/* Each 64 words are stored as a word with a bit for each that is not zero, and then those words. */
enum { WORD = sizeof(uint64_t), GROUP = 64 * WORD };

void key_put_sparse(struct buffer *key, const void *bytes, size_t size)
{
    char *to = buffer_reserve(key, size + (size / GROUP + 1) * WORD);
    for (size_t at = 0; to && at < size;) {
        char *head = to;
        uint64_t present = 0, word;
        to += WORD;
        for (uint64_t bit = 1; bit && at < size; bit <<= 1, at += WORD) {
            memcpy(&word, (const char *)bytes + at, WORD);
            if (word) {
                to = mempcpy(to, &word, WORD);
                present |= bit;
            }
        }
        memcpy(head, &present, WORD);
        key->size = (size_t)(to - key->data);
    }
}

void key_take_sparse(struct span *key, void *bytes, size_t size)
{
    const char *from = key->data;
    memset(bytes, 0, size);
    for (size_t at = 0; at < size; at += GROUP) {
        uint64_t present;
        memcpy(&present, from, WORD);
        for (from += WORD; present; present &= present - 1, from += WORD)
            memcpy((char *)bytes + at + (size_t)__builtin_ctzll(present) * WORD, from, WORD);
    }
    *key = span_from(*key, (size_t)(from - key->data));
}

void key_start_launch(struct buffer *key, uint64_t process, const struct log_id *id)
{
    buffer_clear(key);
    key_put_number(key, process);
    key_put_id(key, id);
}
