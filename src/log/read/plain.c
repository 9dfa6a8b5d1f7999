#include "plain.h"

#include <ctype.h>
#include <limits.h>

#include "log/escape.h"

static struct span trim(struct span line)
{
    if (span_starts_with(line, BYTE_ORDER_MARK))
        line = span_from(line, strlen(BYTE_ORDER_MARK));
    while (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    while (line.size && isspace((unsigned char)line.data[0]))
        line = span_from(line, 1);
    return line;
}

/* grep puts `:` after the name and number of a matching line, and `-` after those of context. */
static struct span without_line_number(struct span origin, char separator)
{
    size_t size = origin.size;
    while (size && isdigit((unsigned char)origin.data[size - 1]))
        size--;
    if (!size)
        origin.size = 0;
    else if (origin.data[size - 1] == separator)
        origin.size = size - 1;
    return origin;
}

enum plain_line plain_parse(struct span line, struct log_entry *entry, struct span *origin)
{
    line = trim(line);
    *origin = span_of("");
    if (!line.size || span_is(line, "--"))
        return PLAIN_BLANK;
    if (log_parse(line, entry))
        return PLAIN_ENTRY;
    /* Look for an entry behind a prefix. The search ends at the first `#` or `|`, so that printed
     * text is never taken for an entry. */
    for (size_t at = 1; at < line.size && at < PATH_MAX && !strchr("#|", line.data[at - 1]); at++) {
        char separator = line.data[at];
        if ((separator == ':' || separator == '-') &&
            log_parse(trim(span_from(line, at + 1)), entry)) {
            *origin = without_line_number((struct span){line.data, at}, separator);
            return PLAIN_ENTRY;
        }
    }
    return PLAIN_STRAY;
}

void plain_clean(struct buffer *out, struct span line)
{
    struct buffer bare = {0};
    for (size_t size; line.size; line = span_from(line, size ? size : 1))
        if (!(size = style_sequence_size(line, "\33[")))
            buffer_append(&bare, line.data, 1);
    escape_remainder(out, span_of_buffer(&bare));
    out->failed |= bare.failed;
    buffer_free(&bare);
}

bool plain_is_log(struct span start)
{
    start.size = strnlen(start.data, start.size);
    struct log_entry entry;
    struct buffer cleaned = {0};
    bool found = false;
    for (struct span line, origin; !found && span_take_line(&start, &line);) {
        buffer_clear(&cleaned);
        plain_clean(&cleaned, trim(line));
        found = plain_parse(span_of_buffer(&cleaned), &entry, &origin) == PLAIN_ENTRY;
    }
    buffer_free(&cleaned);
    return found;
}
