/* The latest of some output lines, in a fixed size. A zeroed struct has seen none. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_LAST_LINE_H
#define CUSCRIBE_QUERY_POSTMORTEM_LAST_LINE_H

#include "log/entry.h"

struct last_line {
    uint64_t lines, microseconds;
    uint32_t block[3], thread[3];
    bool has_block, has_thread, ended_by_newline;
    uint8_t site_size, text_size;
    char site[51], text[160]; /* Longer ones are shortened, with `...` for what is left out. */
};

void last_line_add(struct last_line *last, const struct log_entry *line);
void last_line_combine(void *earlier, const void *later);

/* Its spans point into `last` and `id`. */
struct log_entry last_line_entry(const struct last_line *last, const struct log_id *id);

#endif
