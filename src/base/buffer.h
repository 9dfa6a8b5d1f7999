/* A growable run of bytes. A zeroed struct is an empty buffer. */
#ifndef CUSCRIBE_BUFFER_H
#define CUSCRIBE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
    /* Set when an allocation fails, and stays set until the buffer is cleared, so callers can test
     * once, at the end. */
    bool failed;
};

/* The slow path of buffer_reserve(). */
char *buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` bytes at the end, or NULL. The caller adds what it used to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->size > extra)
        return buffer->data + buffer->size;
    return buffer_grow(buffer, extra);
}

static inline void buffer_append(struct buffer *buffer, const void *bytes, size_t size)
{
    char *end = buffer_reserve(buffer, size);
    if (end && size) {
        memcpy(end, bytes, size);
        buffer->size += size;
    }
}

static inline void buffer_puts(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void buffer_clear(struct buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

/* Appends `count` zeros. */
void buffer_pad(struct buffer *buffer, size_t count);

/* Appends zeros until the size is a multiple of `alignment`. */
void buffer_align(struct buffer *buffer, size_t alignment);

void buffer_printf(struct buffer *buffer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The content as a C string, valid until the next change; "" if memory ran out. */
const char *buffer_string(struct buffer *buffer);

void buffer_free(struct buffer *buffer);

#endif
