/* Takes apart the log's lines and notes, and turns bytes into its text and back. */
#ifndef CUSCRIBE_LOG_TEXT_H
#define CUSCRIBE_LOG_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "buffer.h"

enum { MICROSECONDS_PER_SECOND = 1000000 };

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

/* KERNEL#N */
struct log_id {
    struct span text; /* Empty in a note that names no launch. */
    struct span kernel;
    uint64_t number; /* 0 for `?`. */
};

/* An output line or a note. Its spans are as the log has them, escapes included. */
struct log_entry {
    struct span whole;
    bool is_note;
    uint64_t microseconds;
    struct log_id id;
    struct span text; /* What was printed, or a note's fields. */

    struct span type; /* Notes only. */

    bool has_block, has_thread, ended_by_newline; /* From here on, output lines only. */
    uint32_t block[3], thread[3];
    struct span site;
};

/* False if the line is neither an output line nor a note. */
bool log_parse(struct span line, struct log_entry *entry);

bool log_parse_id(struct span text, struct log_id *id);

/* Takes the first `key=value` off a note's fields. The value comes without its quotes. */
bool log_take_field(struct span *fields, struct span *key, struct span *value);

/* A field of a note. Where the note lacks it, these give an empty span, 0 and false. */
struct span log_field(const struct log_entry *note, const char *key);
uint64_t log_field_number(const struct log_entry *note, const char *key);
bool log_field_triple(const struct log_entry *note, const char *key, uint32_t value[3]);

/* Appends bytes as the log writes them: valid UTF-8 with no control character but the tab. */
void log_escape(struct buffer *out, struct span bytes);

/* Appends the bytes that the log's text stands for. */
void log_unescape(struct buffer *out, struct span text);

/* The size of the character that `bytes` starts with, or 0 if it is not valid UTF-8. */
size_t log_character_size(struct span bytes);

/* These append the parts of a tag. A triple that is NULL gives `?`. */
void log_number(struct buffer *out, uint64_t value);
void log_triple(struct buffer *out, const uint32_t *value);
void log_seconds(struct buffer *out, uint64_t microseconds);

#endif
