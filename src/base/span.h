/* A view of bytes that are owned elsewhere, and the string functions for such views. */
#ifndef CUSCRIBE_SPAN_H
#define CUSCRIBE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "buffer.h"

/* No NUL need follow the bytes. */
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

static inline bool span_ends_with(struct span span, const char *text)
{
    size_t size = strlen(text);
    return span.size >= size && memcmp(span.data + span.size - size, text, size) == 0;
}

/* Orders by bytes, as strcmp() does. */
static inline int span_compare(struct span a, struct span b)
{
    int order = memcmp(a.data, b.data, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

/* Under ASan gcc loses track of a span's size, and warns of the branches for long spans wherever
 * the source is a short array. ASan itself checks the copies that do run. */
#pragma GCC diagnostic push
#ifdef __SANITIZE_ADDRESS__
#pragma GCC diagnostic ignored "-Warray-bounds"
#if __GNUC__ >= 11 && !defined __clang__
#pragma GCC diagnostic ignored "-Wstringop-overread"
#endif
#endif

/* Copies the first and the last `width` bytes, which may overlap. */
static inline void span_copy_ends(char *to, struct span span, size_t width)
{
    memcpy(to, span.data, width);
    memcpy(to + span.size - width, span.data + span.size - width, width);
}

/* As mempcpy(), but inline: a line is made of short pieces, and a call costs more than one copy. */
__attribute__((always_inline)) static inline char *span_copy(char *to, struct span span)
{
    if (span.size > 64)
        memcpy(to, span.data, span.size);
    else if (span.size > 32)
        span_copy_ends(to, span, 32);
    else if (span.size >= 16)
        span_copy_ends(to, span, 16);
    else if (span.size >= 8)
        span_copy_ends(to, span, 8);
    else if (span.size >= 4)
        span_copy_ends(to, span, 4);
    else if (span.size >= 2)
        span_copy_ends(to, span, 2);
    else if (span.size)
        *to = *span.data;
    return to + span.size;
}

#pragma GCC diagnostic pop

enum { SPAN_OVERRUN = 32 };

/* As span_copy(), with no branch on the size of a short span. It reads and writes up to
 * SPAN_OVERRUN bytes past the end. */
static inline char *span_copy_over(char *to, struct span span)
{
    memcpy(to, span.data, SPAN_OVERRUN);
    for (size_t done = SPAN_OVERRUN; done < span.size; done += SPAN_OVERRUN)
        memcpy(to + done, span.data + done, SPAN_OVERRUN);
    return to + span.size;
}

/* As buffer_append(), but faster for short spans; see span_copy(). */
static inline void span_append(struct buffer *buffer, struct span span)
{
    char *end = buffer_reserve(buffer, span.size);
    if (end)
        buffer->size = (size_t)(span_copy(end, span) - buffer->data);
}

/* Replaces the buffer's content. False if memory ran out. */
static inline bool span_assign(struct buffer *buffer, struct span span)
{
    buffer_clear(buffer);
    span_append(buffer, span);
    return !buffer->failed;
}

static inline struct span span_from(struct span span, size_t at)
{
    return (struct span){span.data + at, span.size - at};
}

/* Whether `byte` continues a UTF-8 character, so that text must not be cut before it. */
static inline bool is_within_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The start of `text` that fits in `limit` bytes, and does not end within a UTF-8 character. */
static inline struct span span_cut(struct span text, size_t limit)
{
    if (text.size <= limit)
        return text;
    while (limit && is_within_character(text.data[limit]))
        limit--;
    return (struct span){text.data, limit};
}

/* Copies `size` bytes from `offset` in the span. False, with nothing copied, if the span ends
 * before they do. */
static inline bool span_read(struct span span, uint64_t offset, void *to, size_t size)
{
    if (offset > span.size || size > span.size - offset)
        return false;
    memcpy(to, span.data + offset, size);
    return true;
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
