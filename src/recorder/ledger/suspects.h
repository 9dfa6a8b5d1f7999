/* Lists the suspects, which are the launches not known to have ended, and finds which of them can
 * have printed a message. */
#ifndef CUSCRIBE_SUSPECTS_H
#define CUSCRIBE_SUSPECTS_H

#include "ledger.h"

/* A zeroed struct is an empty list. */
struct suspect_set {
    submission_vector submissions; /* Grouped by stream, oldest first. */
    uint64_t forgotten;            /* The sum of the streams' `forgotten`. */
};

/* Appends the suspects of `context`, or with NULL of all contexts, stream by stream and oldest
 * first. Each one's state becomes SUBMISSION_QUEUED if a checkpoint ahead of it is still unwritten,
 * so that it cannot have started, and else SUBMISSION_OPEN. */
void suspects_list(const struct ledger *ledger, const struct context *context,
                   struct suspect_set *suspects);

/* As suspects_list(), for the streams that hangs.c has found stalled. */
void suspects_list_stalled(const struct ledger *ledger, struct suspect_set *suspects);

/* The launches that can have printed a message which has no grid id: FIFO text, or a failed assert.
 * A zeroed struct has no candidate. */
struct author {
    struct submission *submission; /* With `index`, the last candidate. */
    size_t index;
    struct kernel *kernel; /* A candidate's kernel if all have one short name; otherwise NULL. */
    size_t count;
};

void author_add(struct author *author, struct submission *submission, size_t index);

/* As launch_format_id(), with `?` for what the candidates do not agree on. */
const char *author_format_id(const struct author *author, struct buffer *text);

/* The launches whose text the driver's FIFO may hold. */
struct author suspects_fifo_author(const struct ledger *ledger);

#endif
