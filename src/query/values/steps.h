/*
 * Tells which step, or iteration of a loop, printed each element. A thread prints its share of an
 * array in the same order each time, so a step begins where it returns to its first index. Threads
 * interleave freely, so the elements are sorted by thread first.
 */
#ifndef CUSCRIBE_QUERY_VALUES_STEPS_H
#define CUSCRIBE_QUERY_VALUES_STEPS_H

#include "query/query.h"
#include "shape.h"

/* An element with its step. The spans are valid until the next steps_next(). */
struct stepped {
    struct element element;
    uint64_t step; /* From 1. */
    uint64_t process;
    struct log_id id;
    uint64_t microseconds;
    struct span text; /* The whole line of an element that is per thread; otherwise its digits. */
};

/* A zeroed struct with `query` and `field` set is ready for steps_start(). */
struct steps {
    struct query *query; /* The steps take over this query's sorter, `key` and `value`. */
    int field;

    const struct log_record *record; /* The line of the element read last. */
    uint64_t other_lines;            /* Lines that held no element. */
    struct buffer label;
    uint32_t first[ELEMENT_RANK_LIMIT];
    uint64_t step;
};

/* Starts a pass over the logs. The query's filters of text and time apply only in steps_next(),
 * since leaving lines out earlier would renumber the steps. */
void steps_start(struct steps *steps, struct log_filter tags);

/* steps_read() gives the next element of the logs, and steps_keep() saves that element for
 * steps_next(). `process` is any number by which the caller tells the logs apart. */
bool steps_read(struct steps *steps, struct element *element);
void steps_keep(struct steps *steps, const struct element *element, uint64_t process);

/* Gives the kept elements by process, launch, label, block and thread. False at the end. */
bool steps_next(struct steps *steps, struct stepped *stepped);

#endif
