#include "history.h"

static struct submission **older(struct submission **a, struct submission **b)
{
    return a && (*a)->event < (*b)->event ? a : b;
}

void history_add(struct history *history, struct submission *submission)
{
    if (!history)
        return;
    struct submission **oldest = NULL, **oldest_in_stream = NULL;
    size_t in_stream = 0;
    for (struct submission **each = history->items; each < history->items + history->count;
         each++) {
        oldest = older(oldest, each);
        if ((*each)->stream == submission->stream) {
            oldest_in_stream = older(oldest_in_stream, each);
            in_stream++;
        }
    }
    struct submission **evicted = in_stream == LOG_MOST_BEFORE     ? oldest_in_stream
                                  : history->count == HISTORY_SIZE ? oldest
                                                                   : NULL;
    if (!evicted) {
        history->items[history->count++] = submission_hold(submission);
    } else if ((*evicted)->event < submission->event) {
        submission_release(*evicted);
        *evicted = submission_hold(submission);
    }
}

void history_free(struct history *history)
{
    while (history->count)
        submission_release(history->items[--history->count]);
}
