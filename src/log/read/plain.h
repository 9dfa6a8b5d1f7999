/* Reads log lines that an editor, grep or another system may have changed. */
#ifndef CUSCRIBE_LOG_PLAIN_H
#define CUSCRIBE_LOG_PLAIN_H

#include "log/entry.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum plain_line { PLAIN_ENTRY, PLAIN_BLANK, PLAIN_STRAY };

/* `origin` receives the file name that grep put before the line, or the label that `show` put
 * there. */
enum plain_line plain_parse(struct span line, struct log_entry *entry, struct span *origin);

/* Whether these bytes start with text that has an output line or a note in it. */
bool plain_is_log(struct span start);

/* Appends the line without the colours that grep or `show` gave it, and escapes any other bytes
 * that a log cannot hold. Colours that the GPU printed are already escaped, and so stay. */
void plain_clean(struct buffer *out, struct span line);

#endif
