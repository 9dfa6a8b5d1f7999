#include "plain.h"

#include <ctype.h>

static struct span without_mark(struct span line)
{
    return span_starts_with(line, BYTE_ORDER_MARK) ? span_from(line, strlen(BYTE_ORDER_MARK))
                                                   : line;
}

struct span plain_bare(struct buffer *room, struct span line)
{
    line = without_mark(line);
    if (memchr(line.data, '\33', line.size)) {
        buffer_clear(room);
        for (size_t size; line.size; line = span_from(line, size ? size : 1))
            if (!(size = style_sequence_size(line, "\33[")))
                buffer_append(room, line.data, 1);
        line = room->data ? span_of_buffer(room) : span_of("");
    }
    while (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    return line;
}

struct span plain_trim(struct span line)
{
    line = without_mark(line);
    while (line.size && isspace((unsigned char)line.data[0]))
        line = span_from(line, 1);
    return line;
}

bool plain_is_blank(struct span line)
{
    line = plain_trim(line);
    return !line.size || span_is(line, "--");
}

size_t plain_find_hole(struct span text)
{
    static const char shortest[8];
    const char *found = memchr(text.data, '\0', text.size)
                            ? memmem(text.data, text.size, shortest, sizeof shortest)
                            : NULL;
    return found ? (size_t)(found - text.data) : PLAIN_NO_HOLE;
}

struct span plain_after_hole(struct span text, size_t hole)
{
    while (hole < text.size && !text.data[hole])
        hole++;
    return span_from(text, hole);
}
