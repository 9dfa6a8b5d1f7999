/* Rebuilds one print of one array from the lines that its threads printed. */
#ifndef CUSCRIBE_QUERY_VALUES_TILE_H
#define CUSCRIBE_QUERY_VALUES_TILE_H

#include "arrays.h"

enum { TILE_ELEMENT_LIMIT = 1 << 24 };

/* Of the prints that pass the filter, the first launch's is taken, and in it the lowest block's. */
struct tile_request {
    const char *label; /* A label, or one word of it; may be NULL with `first_nan`. */
    int field;         /* FIELD_LAST, or from 1. After a word, the last is the number it names. */
    uint64_t step;     /* From 1; or 0 for the first. */
    bool all_blocks;   /* Stacks the blocks' arrays, along axes in front of their own. */
    bool first_nan;    /* Takes the print that holds the earliest NaN instead. */
    uint64_t element_limit; /* Or 0 for TILE_ELEMENT_LIMIT. */
};

enum tile_outcome {
    TILE_FOUND,
    TILE_ABSENT,    /* No such label, or no NaN. */
    TILE_AMBIGUOUS, /* The word is in `label` and in `rival`. */
    TILE_NO_STEP,   /* There are only `steps`. */
    TILE_TOO_LARGE, /* `shape` is at least this. There are no values. */
};

enum {
    TILE_MISSING,
    TILE_PRINTED,
    TILE_DISPUTED /* Its copies differ; it has the first's value. */
};

struct tile {
    struct query query;
    enum tile_outcome outcome;
    struct span label, rival; /* Escaped as in the log. */
    int field;
    const struct log_process *process;
    struct log_id id;
    bool over_blocks; /* Otherwise it is the array of `block`. */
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
    long double other_value; /* What a copy of that element said. */

    struct element nan; /* With `first_nan`: its block and index. It has no texts. */
};

struct tile *tile_read(struct log_reader *logs, const struct filter *filter,
                       const struct tile_request *request);

#endif
