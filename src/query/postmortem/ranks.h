/* Groups the processes of a job by where they stood, so that the odd rank stands alone. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_RANKS_H
#define CUSCRIBE_QUERY_POSTMORTEM_RANKS_H

#include "last.h"

/* Processes that ended at the same point. */
struct rank_group {
    struct last_log *first, *latest; /* `next_alike` leads from `first` through the others. */
    size_t count;
    bool odd;
    uint64_t texts_hash; /* Of the lines of the first log's chosen launches. */
    bool texts_vary;     /* Another log printed something else in those launches. */
};

/* The smallest group comes first, and among equal sizes one that crashed. This reads the blocks of
 * all logs; afterwards last_groups() works only for each group's `first`. */
const struct rank_group *group_ranks(struct last *last, size_t *count);

#endif
