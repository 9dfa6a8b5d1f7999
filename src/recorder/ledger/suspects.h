/* Lists the suspects, which are the launches not known to have ended, and finds which of them can
 * have printed a message. */
#ifndef CUSCRIBE_SUSPECTS_H
#define CUSCRIBE_SUSPECTS_H

#include "ledger.h"

/* A zeroed struct is an empty list. */
struct suspect_set {
    submission_vector submissions; /* Grouped by stream, oldest first. */
    uint64_t forgotten; /* Suspects that long streams have dropped, and are not listed. */
};

/* Appends the suspects of `context`, or with NULL of all contexts, stream by stream and oldest
 * first. Each one's state becomes SUBMISSION_QUEUED if it is sure to be behind an unwritten
 * checkpoint, so that it cannot have started, and else SUBMISSION_OPEN. */
void suspects_list(const struct ledger *ledger, const struct context *context,
                   struct suspect_set *suspects);

/* As suspects_list() for all contexts, but only of streams whose `is_stalled` is set. */
void suspects_list_stalled(const struct ledger *ledger, struct suspect_set *suspects);

/* Fills `earlier` with the submissions that the host made last before `subject` in its context, the
 * latest first, and returns their count. It is 0 unless the ledger keeps history. */
size_t suspects_list_earlier(const struct ledger *ledger, const struct submission *subject,
                             struct submission *earlier[LOG_MOST_BEFORE]);

/* The launches that can have printed a message which has no grid id: FIFO text, or a failed assert.
 * A zeroed struct has no candidate. */
struct author {
    struct submission *submission; /* With `index`, the last candidate. */
    size_t index;
    struct kernel *kernel; /* A candidate's kernel if all have one short name; otherwise NULL. */
    size_t count;
};

void author_add(struct author *author, struct submission *submission, size_t index);

/* Returns KERNEL#N, which replaces the content of `text`. N is `?` unless there is just one
 * candidate, and KERNEL is `?` unless all have one short name. */
const char *author_format_id(const struct author *author, struct buffer *text);

/* The launches whose text the driver's FIFO may hold. */
struct author suspects_fifo_author(const struct ledger *ledger);

#endif
