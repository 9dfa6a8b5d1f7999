/* Turns any bytes into the log's text, and back. */
#ifndef CUSCRIBE_LOG_ESCAPE_H
#define CUSCRIBE_LOG_ESCAPE_H

#include "base/span.h"

/* The length of an escape such as `\x1b`, which is the most that one byte turns into. */
enum { ESCAPE_SIZE = 4 };

/* Appends bytes as the log writes them: valid UTF-8 with no control character but the tab. */
void log_escape(struct buffer *out, struct span bytes);

/* Appends the bytes that the log's text stands for. */
void log_unescape(struct buffer *out, struct span text);

/* The size of the character that `bytes` starts with, or 0 if it is not valid UTF-8. */
size_t log_character_size(struct span bytes);

/* Whether the bytes are printable ASCII with no backslash, which is written as it is. */
bool escape_is_needless(struct span bytes);

/* As escape_is_needless(), but false also for a space, a `!` or a double quote. */
bool escape_is_needless_in_name(struct span bytes);

/* As log_escape(), and also escapes each of the ASCII characters in `also`. */
void escape_with(struct buffer *out, struct span bytes, const char *also);

/* Whether text read from a log is properly escaped: valid UTF-8 with no control character but the
 * tab. */
bool escape_is_complete(struct span text);

/* A fast test of many lines at once: true if they hold only printable ASCII, tabs and newlines. */
bool escape_is_plain_ascii(struct span lines);

/* Appends text for which escape_is_complete() is false, with the offending bytes escaped. The
 * escapes that the text already has are kept. */
void escape_remainder(struct buffer *out, struct span text);

/* The size of the terminal sequence for a colour, or for erasing within the line, that `text`
 * starts with; or 0. `introducer` is ESC [, either raw or as the log escapes it. */
size_t style_sequence_size(struct span text, const char *introducer);

/* Whether a log's text has escaped styles: colours, erasing within the line, or carriage returns. A
 * carriage return at the very end does not count. */
bool log_is_styled(struct span text);

/* Appends a log's text with its styles unescaped. All other escapes stay, so the text cannot leave
 * its line, set a title or make the terminal answer. */
void log_restore_styles(struct buffer *out, struct span text);

#endif
