/* Groups the processes of a job by where they stood, so that the odd rank stands alone. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_STATES_H
#define CUSCRIBE_QUERY_POSTMORTEM_STATES_H

#include "last.h"

struct state {
    struct last_log *first; /* Its `next_alike` leads to the others. */
    size_t count;
    bool odd;
};

/* The smallest first, and of equal ones a crash first. It reads the blocks of all logs, after which
 * only each state's first has its groups. */
const struct state *last_states(struct last *last, size_t *count);

#endif
