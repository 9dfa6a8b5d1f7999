/*
 * Tells which print of a loop each element belongs to. A thread prints its share of an array in the
 * same order each time, so a new step begins where it comes back to its first index. Threads
 * interleave freely, so the elements are sorted by thread first.
 */
#ifndef CUSCRIBE_QUERY_VALUES_STEPS_H
#define CUSCRIBE_QUERY_VALUES_STEPS_H

#include "query/query.h"
#include "shape.h"

/* Its spans are valid until the next call. */
struct stepped {
    struct element element;
    uint64_t step; /* From 1. */
    uint64_t process;
    struct log_id id;
    uint64_t microseconds;
    struct span text; /* The whole line of an element that is per thread; otherwise its digits. */
};

/* A zeroed struct with the first two members set is ready for steps_start(). */
struct steps {
    struct query *query; /* Its sorter and buffers are used. */
    int field;

    const struct log_record *record; /* The last that steps_read() gave. */
    uint64_t other_lines;            /* Those that held no element. */
    struct buffer label;
    uint32_t first[ELEMENT_RANK_LIMIT];
    uint64_t step;
};

/* Reads from the start. The query's filters of text and time apply only after steps are counted. */
void steps_start(struct steps *steps, struct log_filter tags);

/* The next element of the logs, which steps_keep() puts among those to sort. `process` is any
 * number for its log. */
bool steps_read(struct steps *steps, struct element *element);
void steps_keep(struct steps *steps, const struct element *element, uint64_t process);

/* The kept elements by log, launch, label, block and thread. */
bool steps_next(struct steps *steps, struct stepped *stepped);

#endif
