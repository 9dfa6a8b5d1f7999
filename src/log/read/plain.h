/* Undoes what an editor, a terminal or another system does to a line of text. */
#ifndef CUSCRIBE_LOG_PLAIN_H
#define CUSCRIBE_LOG_PLAIN_H

#include "log/entry.h"
#include "log/escape.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

/* No line that our writer makes is this long. */
enum { LOG_LINE_LIMIT = 2 * ESCAPE_SIZE * LOG_TEXT_LIMIT };

/* The line without a byte-order mark, carriage returns at its end, and colours. The result may lie
 * in `room`. Colours that the GPU printed are escaped in a log, and so stay. */
struct span plain_bare(struct buffer *room, struct span line);

/* The line without a byte-order mark and indentation. */
struct span plain_trim(struct span line);

/* Whether the line is empty, or is what grep puts between matches. */
bool plain_is_blank(struct span line);

/* The offset of the first hole, which is a run of NUL bytes such as NFS leaves in place of lost
 * writes. A kernel's `%c` may print a few NULs, and those are no hole. */
#define PLAIN_NO_HOLE SIZE_MAX
size_t plain_find_hole(struct span text);

/* The text after the hole at this offset. */
struct span plain_after_hole(struct span text, size_t hole);

#endif
