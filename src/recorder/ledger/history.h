/* The submissions of a context that ended last, so that the log can tell what ran before a
 * culprit. */
#ifndef CUSCRIBE_RECORDER_LEDGER_HISTORY_H
#define CUSCRIBE_RECORDER_LEDGER_HISTORY_H

#include "launch.h"
#include "log_schema.h"

enum { HISTORY_SIZE = 8 * LOG_MOST_BEFORE };

/* `items` are in no order, and each is kept by submission_hold(). A zeroed struct is empty. */
struct history {
    size_t count;
    struct submission *items[HISTORY_SIZE];
};

/* Each stream keeps its latest LOG_MOST_BEFORE, so that a busy one does not crowd out the rest.
 * `history` may be NULL. */
void history_add(struct history *history, struct submission *submission);
void history_free(struct history *history);

#endif
