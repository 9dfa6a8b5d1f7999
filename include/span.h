/* A view of bytes. */
#ifndef CUSCRIBE_SPAN_H
#define CUSCRIBE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "buffer.h"

/* Bytes that belong to someone else, with no NUL after them. */
struct span {
    const char *data;
    size_t size;
};

/* For printf's `%.*s`. */
#define SPAN_ARGS(span) (int)(span).size, (span).data

static inline struct span span_of(const char *text)
{
    return (struct span){text, strlen(text)};
}

static inline struct span span_of_buffer(const struct buffer *buffer)
{
    return buffer->size ? (struct span){buffer->data, buffer->size} : span_of("");
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

static inline bool span_starts_with(struct span span, const char *text)
{
    return span.size >= strlen(text) && memcmp(span.data, text, strlen(text)) == 0;
}

static inline struct span span_from(struct span span, size_t at)
{
    return (struct span){span.data + at, span.size - at};
}

/* Takes the first line, without its newline, off `rest`. False once nothing is left. */
static inline bool span_take_line(struct span *rest, struct span *line)
{
    if (!rest->size)
        return false;
    const char *newline = memchr(rest->data, '\n', rest->size);
    *line = (struct span){rest->data, newline ? (size_t)(newline - rest->data) : rest->size};
    *rest = span_from(*rest, line->size + (newline != NULL));
    return true;
}

#endif
