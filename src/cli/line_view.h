/* Shows output lines as the log has them, in colour where that is on. */
#ifndef CUSCRIBE_LINE_VIEW_H
#define CUSCRIBE_LINE_VIEW_H

#include "extent.h"

/* Lines of one launch that say the same. */
struct repeats {
    uint64_t count;
    struct extent blocks, threads;
};

void repeats_add(struct repeats *repeats, const struct log_entry *line);
void json_repeats(const struct repeats *repeats);

/* `repeats` may be NULL. */
void print_line(const struct log_entry *line, const struct repeats *repeats, bool with_time);

/* KERNEL#N */
void print_id(const struct log_id *id);

#endif
