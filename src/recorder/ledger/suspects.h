/* Questions about the launches that are not known to have ended. */
#ifndef CUSCRIBE_SUSPECTS_H
#define CUSCRIBE_SUSPECTS_H

#include "ledger.h"

/* A zeroed struct is an empty list. */
struct suspects {
    struct buffer submissions; /* Pointers, by stream and then oldest first. */
    uint64_t forgotten;        /* Launches that cannot print, and of which nothing is known. */
};

/* Lists those of one context, or with NULL of all. Each one's state is then QUEUED or OPEN. */
void suspects_list(const struct ledger *ledger, const struct context *context,
                   struct suspects *suspects);

/* The same, for the streams of all contexts that waits.c has found stalled. */
void suspects_list_stalled(const struct ledger *ledger, struct suspects *suspects);

/* Who can have printed something, as far as that is certain. A zeroed struct has no candidate. */
struct author {
    struct submission *submission; /* With `index`, the last candidate. */
    size_t index;
    struct kernel *kernel; /* One of theirs, or NULL unless they all have one short name. */
    size_t count;
};

void author_add(struct author *author, struct submission *submission, size_t index);

/* As launch_format_id(), with `?` for what the candidates do not agree on. */
const char *author_format_id(const struct author *author, struct buffer *text);

/* The launches whose text the driver's FIFO may hold. */
struct author suspects_fifo_author(const struct ledger *ledger);

#endif
