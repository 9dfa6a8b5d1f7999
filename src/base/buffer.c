#include "buffer.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { SMALLEST_CAPACITY = 32 };

char *buffer_grow(struct buffer *buffer, size_t extra)
{
    char *data = NULL;
    size_t capacity = buffer->capacity ? 2 * buffer->capacity : SMALLEST_CAPACITY;
    if (extra < SIZE_MAX / 2 - buffer->size) {
        if (capacity <= buffer->size + extra)
            capacity = buffer->size + extra + 1;
        data = realloc(buffer->data, capacity);
    }
    if (!data) {
        buffer->failed = true;
        return NULL;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return data + buffer->size;
}

void buffer_pad(struct buffer *buffer, size_t count)
{
    char *end = buffer_reserve(buffer, count);
    if (end) {
        memset(end, 0, count);
        buffer->size += count;
    }
}

void buffer_align(struct buffer *buffer, size_t alignment)
{
    buffer_pad(buffer, (alignment - buffer->size % alignment) % alignment);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *end = size < 0 ? NULL : buffer_reserve(buffer, (size_t)size + 1);
    if (!end)
        return;
    va_start(args, format);
    buffer->size += (size_t)vsnprintf(end, (size_t)size + 1, format, args);
    va_end(args);
}

const char *buffer_string(struct buffer *buffer)
{
    char *end = buffer_reserve(buffer, 1);
    if (!end || buffer->failed)
        return "";
    *end = '\0';
    return buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
