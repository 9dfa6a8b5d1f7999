/* Groups the processes of a job by where they stood, so that the odd rank stands alone. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_RANKS_H
#define CUSCRIBE_QUERY_POSTMORTEM_RANKS_H

#include "last.h"

struct alike_log {
    const struct log_process *process;
    struct alike_log *next;
};

/* Processes that ended at the same point. */
struct rank_group {
    struct alike_log *first, *latest;
    size_t count;
    bool odd, has_crashed;
    uint64_t texts_hash; /* Of the lines of the first log's chosen launches. */
    bool texts_vary;     /* Another log printed something else in those launches. */
};

/* The smallest group comes first, and among equal sizes one that crashed. This reads all logs in
 * turn, and last_log() then gives the one that is to stand for a group. The caller frees the array;
 * NULL if memory ran out. */
struct rank_group *group_ranks(struct last *last, size_t *count);

#endif
