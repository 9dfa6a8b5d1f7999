/* Turns a format and one thread's payload into the text that C's printf would give. */
#ifndef CUSCRIBE_FORMAT_H
#define CUSCRIBE_FORMAT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* Stands in the text wherever a limit cut something. */
#define CUT_NOTICE "[cuscribe: cut]"

/* A width or precision above FORMAT_WIDTH_LIMIT is cut, and so is one call's text at
 * FORMAT_OUTPUT_LIMIT. */
enum { FORMAT_WIDTH_LIMIT = 4096, FORMAT_OUTPUT_LIMIT = 1 << 20 };

enum { FORMAT_PLAIN_LIMIT = 16 * 1024 };

/* What is known of a format before any argument is. */
struct format_facts {
    size_t argument_bytes;  /* The arguments' packed size, before rounding up to 8. */
    size_t argument_count;  /* Each `*` counts as one. */
    size_t output_estimate; /* A rough upper bound of one call's text, %s strings left out. */
    bool has_strings;
    bool ends_line;          /* Every call's text ends in a newline, also when it was cut. */
    const char *stock_fault; /* What stock CUDA garbles, such as "%zu"; NULL if nothing. */
};

struct format;

/* Parses a format, which may hold any bytes. If it is longer than STRING_LIMIT, the device has cut
 * it, and each call's text ends in CUT_NOTICE and a newline. NULL if memory ran out. Threads may
 * share the result. */
struct format *format_new(const char *text, size_t size);
void format_free(struct format *format);
const struct format_facts *format_facts(const struct format *format);

/*
 * Appends one call's text, and returns whether anything was cut.
 *
 * The payload is the packed arguments, rounded up to 8 bytes. Then come the bytes of each %s whose
 * pointer is not null, each with a NUL after it. The device stops a string at its precision or
 * after STRING_LIMIT + 1 bytes, and may run out of room anywhere. No part of the payload is
 * trusted. An empty payload is a call with no arguments, whose conversions are printed as they are
 * spelt.
 */
bool format_render(const struct format *format, const void *payload, size_t size,
                   struct buffer *out);

/* As format_render(), with each float in the fewest digits that read back as the double that was
 * passed. */
bool format_render_exact(const struct format *format, const void *payload, size_t size,
                         struct buffer *out);

/* A format is plain if it takes only numbers and whole strings with no padding, and its own text is
 * one line of printable ASCII and tabs with no backslash. Returns the room that format_put_plain()
 * needs for a payload of that many words, at most FORMAT_PLAIN_LIMIT; 0 if it cannot be used. */
size_t format_plain_room(const struct format *format, size_t words);

/* A faster format_render() for a plain format. The payload's `count` words lie `stride` apart.
 * Returns the end of the text, or NULL if the call is left to format_render(). */
char *format_put_plain(char *to, const struct format *format, const uint64_t *words, size_t stride,
                       size_t count);

#endif
