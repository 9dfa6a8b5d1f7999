/* Lists the arrays that a run printed, and rebuilds one print of one of them from its lines. */
#ifndef CUSCRIBE_QUERY_VALUES_TILE_H
#define CUSCRIBE_QUERY_VALUES_TILE_H

#include "query/postmortem/callers.h"
#include "query/query.h"
#include "shape.h"

/* The range of some numbers, and their counts by kind. A zeroed struct has seen no number. */
struct spread {
    uint64_t finite, nans, infinities;
    long double least, most; /* Among the finite numbers. */
    bool has_reals;          /* Some number was not printed as an integer. */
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
    struct shape shape; /* Large enough for every print. */
    uint64_t launches;
    uint64_t prints;      /* Summed over blocks; for a per-thread array, over launches. */
    struct spread spread; /* Copies of an element count once. */

    const struct log_process *process; /* With `launch`, the array's first print. */
    uint64_t launch;
    uint32_t block[3]; /* The lowest block that printed the array in `launch`. */
};

/* `field` is as for element_parse(). */
struct arrays *arrays_read(struct log_reader *logs, const struct filter *filter, int field);

/* Gives the arrays in the order first printed. `*row` is valid until the next call. */
bool arrays_next_row(struct arrays *arrays, struct array_row *row);

enum { TILE_ELEMENT_LIMIT = 1 << 24 };

/* Which print to rebuild. Where several fit, the first launch is taken, and in it the
 * lowest block. */
struct tile_request {
    const char *label;      /* A label, or one word of it; may be NULL with `first_nan`. */
    int field;              /* From 1; or FIELD_LAST, for the number that `label` names. */
    uint64_t step;          /* From 1; or 0 for the first. */
    bool all_blocks;        /* Stacks the blocks' arrays, along axes in front of their own. */
    bool first_nan;         /* Takes the print that holds the earliest NaN instead. */
    uint64_t element_limit; /* 0 stands for TILE_ELEMENT_LIMIT. */
};

enum tile_outcome {
    TILE_FOUND,
    TILE_ABSENT,    /* No such label, or no NaN. */
    TILE_AMBIGUOUS, /* The word is in `label` and in `rival`. */
    TILE_NO_STEP,   /* The array has only `steps` steps. */
    TILE_TOO_LARGE, /* The array is `shape` or larger, and `values` is NULL. */
};

/* The values of a tile's `states`. */
enum {
    TILE_MISSING,
    TILE_PRINTED,
    TILE_DISPUTED /* The element's copies differ; `values` has the first. */
};

struct tile {
    struct query query;
    enum tile_outcome outcome;
    struct span label, rival; /* Escaped as in the log. */
    int field;
    const struct log_process *process;
    struct log_id id;
    bool over_blocks; /* If false, the tile is the array of `block` alone. */
    uint32_t block[3];
    uint64_t step, steps;
    bool has_other_blocks, has_other_launches;

    struct shape shape;
    uint64_t count;
    long double *values; /* In row-major order; NaN where missing. */
    uint8_t *states;
    struct spread spread;
    uint64_t lines, missing, disputed;
    uint64_t first_disputed;
    long double other_value; /* What another copy of `first_disputed` said. */

    struct element nan;   /* With `first_nan`, the NaN's block and index; the spans are empty. */
    struct caller caller; /* With `first_nan`, who made the launch, if the run had --blame. */
};

struct tile *tile_read(struct log_reader *logs, const struct filter *filter,
                       const struct tile_request *request);

#endif
