/* The first launch and thread at which two runs printed something different. */
#ifndef CUSCRIBE_QUERY_DIFF_DIFF_H
#define CUSCRIBE_QUERY_DIFF_DIFF_H

#include "query/query.h"
#include "tolerance.h"

enum { SIDES = 2 };

struct difference {
    uint64_t nth;   /* Which of the thread's lines it is, from 1; or 0 for none. */
    uint64_t began; /* When its launch first printed: in the first run, if it did there. */
    struct kept *lines[SIDES]; /* NULL for a side that lacks the line. */
};

struct diff_count {
    uint64_t all, differing;
};

struct diff {
    struct query query;
    struct difference first;
    struct diff_count launches, threads;
    uint64_t lines[SIDES];
};

struct diff *diff_read(struct log_reader *const logs[SIDES], const struct filter filters[SIDES],
                       const struct tolerance *tolerance);

/* Whether the runs' logs are paired by rank rather than by place, and the log of such a number. */
bool diff_pairs_by_rank(struct log_reader *const logs[SIDES]);
const struct log_process *diff_process(const struct log_reader *logs, bool by_rank,
                                       uint64_t number);

#endif
