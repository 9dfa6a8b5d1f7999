/* Where two runs first printed something different: thread by thread, or, for arrays, index by
 * index, whichever threads printed the elements. */
#ifndef CUSCRIBE_QUERY_DIFF_DIFF_H
#define CUSCRIBE_QUERY_DIFF_DIFF_H

#include "query/query.h"
#include "query/values/shape.h"
#include "tolerance.h"

enum { SIDES = 2 };

struct difference {
    uint64_t nth;   /* Which of the thread's lines differs, from 1; 0 if none does. */
    uint64_t began; /* When the launch first printed: in the first run, or else in the second. */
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

/* Whether the two runs' logs are paired by rank, and not by their places among the inputs. */
bool diff_pairs_by_rank(struct log_reader *const logs[SIDES]);

/* The log whose `rank_key`, or else whose place, is `number`; NULL if there is none. */
const struct log_process *diff_process(const struct log_reader *logs, bool by_rank,
                                       uint64_t number);

/* The differing element with the lowest step, block and index, in the array that went
 * wrong first. */
struct element_difference {
    uint64_t microseconds;
    const struct log_process *process;
    struct log_id id;
    uint64_t step;
    struct span label;
    struct location location;
    struct span texts[SIDES]; /* A value, or a plain line; empty for a side that lacks it. */
    char *memory;             /* Holds the bytes of the spans above. */
};

struct diff_elements {
    struct query query;
    struct element_difference first; /* Set only if `elements.differing` is not 0. */
    struct diff_count arrays;        /* One for each array of each launch. */
    struct diff_count elements;
    uint64_t lines[SIDES];
    uint64_t other_lines[SIDES]; /* Those of `lines` that have no number. */
};

struct diff_elements *diff_elements_read(struct log_reader *const logs[SIDES],
                                         const struct filter filters[SIDES],
                                         const struct tolerance *tolerance);

#endif
