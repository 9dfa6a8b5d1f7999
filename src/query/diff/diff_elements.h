/* Compares two runs' arrays index by index, whichever threads printed the elements. */
#ifndef CUSCRIBE_QUERY_DIFF_DIFF_ELEMENTS_H
#define CUSCRIBE_QUERY_DIFF_DIFF_ELEMENTS_H

#include "diff.h"
#include "query/values/element.h"

/* Of the array that went wrong earliest in time, the lowest step, block and index. */
struct element_difference {
    uint64_t microseconds;
    const struct log_process *process;
    struct log_id id;
    uint64_t step;
    struct element element;
    struct span texts[SIDES]; /* A value, or a plain line; empty for a side that lacks it. */
    char *memory;
};

struct diff_elements {
    struct query query;
    struct element_difference first; /* If any element differs. */
    struct diff_count arrays;        /* One for each label of each launch. */
    struct diff_count elements;
    uint64_t lines[SIDES];
    uint64_t other_lines[SIDES]; /* They hold no element, and were not compared. */
};

struct diff_elements *diff_elements_read(struct log_reader *const logs[SIDES],
                                         const struct filter filters[SIDES],
                                         const struct tolerance *tolerance);

#endif
