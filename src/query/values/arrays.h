/* Which arrays a run printed. */
#ifndef CUSCRIBE_QUERY_VALUES_ARRAYS_H
#define CUSCRIBE_QUERY_VALUES_ARRAYS_H

#include "query/query.h"
#include "shape.h"

/* What some numbers have in common. A zeroed struct stands for none. */
struct spread {
    uint64_t finite, nans, infinities;
    long double least, most; /* Of the finite ones. */
    bool has_reals;          /* Some were not printed as integers. */
};

void spread_add(struct spread *spread, struct number number);

struct arrays {
    struct query query;
    uint64_t count;
};

/* All prints of one label by one kernel, in all logs. */
struct array_row {
    struct span kernel, label;
    bool per_thread;
    struct shape shape; /* The largest. */
    uint64_t launches;
    uint64_t prints;      /* Of its first element: by each block, or over threads in each launch. */
    struct spread spread; /* Copies of an element count once. */

    const struct log_process *process; /* Where it was first printed. */
    uint64_t launch;
    uint32_t block[3]; /* The lowest of that launch. */
};

/* `field` is as for element_parse(). */
struct arrays *arrays_read(struct log_reader *logs, const struct filter *filter, int field);

/* In the order first printed. The row is valid until the next call. */
bool arrays_next_row(struct arrays *arrays, struct array_row *row);

#endif
