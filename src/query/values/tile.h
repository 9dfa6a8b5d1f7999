/* Rebuilds one print of one array from its lines. */
#ifndef CUSCRIBE_QUERY_VALUES_TILE_H
#define CUSCRIBE_QUERY_VALUES_TILE_H

#include <math.h>

#include "arrays.h"
#include "query/postmortem/callers.h"

enum { TILE_ELEMENT_LIMIT = 1 << 24 };

/* Which print to rebuild. Where several fit, the array that was printed first is taken, in its
 * first launch and lowest block. */
struct tile_request {
    const char *label; /* A label, or one word of it; may be NULL with `first_nan`. */
    const char *site;  /* FILE:LINE, or just LINE; or NULL for any. */
    uint64_t skip;     /* How many of the arrays that fit to pass over. */
    struct line_form form;
    uint64_t step;          /* From 1; or 0 for the first. */
    bool all_blocks;        /* Stacks the blocks' arrays, along axes in front of their own. */
    bool first_nan;         /* Takes the print that holds the earliest NaN instead. */
    uint64_t element_limit; /* 0 stands for TILE_ELEMENT_LIMIT. */
};

enum tile_outcome {
    TILE_FOUND,
    TILE_ABSENT,    /* No such label, or no NaN. */
    TILE_AMBIGUOUS, /* The requested word is both in `array.label` and in the label `rival`. */
    TILE_NO_STEP,   /* The array has only `steps` steps. */
    TILE_TOO_LARGE, /* The array is `shape`, and `values` is NULL. */
};

/* The values of a tile's `states`. */
enum {
    TILE_MISSING,
    TILE_PRINTED,
    /* The element's copies differ. Its value is a NaN among them, or else an infinity, or else the
     * lowest thread's. */
    TILE_DISPUTED,
};

/* An array, and the block to show if not all are shown. */
struct tile_subject {
    struct array_id array;
    struct location location;
};

/* The prints that one reading of a launch gathers: these steps of each of `count` subjects. */
struct tile_batch {
    const struct tile_subject *subjects;
    size_t count;
    uint64_t first_step, last_step;
    bool all_blocks;  /* Allows TILE_ALL_BLOCKS. */
    bool names_lines; /* Sets the tile's `sources`. */
};

enum tile_blocks {
    TILE_ONE_BLOCK,
    TILE_JOINED_BLOCKS, /* All blocks if no two printed the same index, and else one. */
    TILE_ALL_BLOCKS,
};

struct tile {
    struct query query;
    enum tile_outcome outcome;
    struct array_id array; /* A NUL follows its label and its site. */
    struct span rival;
    const struct log_process *process;
    struct log_id id;
    uint64_t step, steps;

    /* The block is that of the first NaN, or else the lowest; the rest is set only for a NaN. */
    struct location location;
    bool over_blocks;  /* If false, the tile is the array of that block alone. */
    bool joins_blocks; /* Several blocks printed it, and no two of them the same index. */
    bool has_other_blocks, has_other_launches;
    uint64_t namesakes;     /* The kernel's other arrays that fit the request as well. */
    struct span other_site; /* The site of one of those, if any has another. */

    struct shape shape;
    uint64_t count;
    bool is_cropped;     /* tile_crop() has left out a part of the print's shape. */
    long double *values; /* In row-major order. Read them with tile_value(). */
    uint8_t *states;
    uint64_t *sources; /* The log_record.position of each value's line; or NULL. */
    struct spread spread;
    long double scale[2]; /* The least and the most of the finite values that are no outliers. */
    uint64_t lines, missing, disputed;
    uint64_t first_disputed;
    long double other_value; /* What another copy of `first_disputed` said. */

    struct caller caller; /* With `first_nan`, who made the launch, if the run had --blame. */

    struct tile_batch batch;
    struct tile_search *searches; /* One for each subject. */
    size_t subject;               /* That of the selected print. */
    uint64_t print;               /* The selected one among the batch's. */
    uint64_t values_read;         /* A measure of work; a line with no value counts as one. */
};

struct tile *tile_read(struct log_reader *logs, const struct filter *filter,
                       const struct tile_request *request);

/* Reads one launch for many prints. A NUL must follow the kernel's name, and that and the subjects'
 * texts must outlast the result. */
struct tile *tile_gather(struct log_reader *logs, const struct filter *filter,
                         const struct log_process *process, const struct log_id *id,
                         const struct tile_batch *batch);

/* tile_select() makes the tile one of the gathered prints, as far as `steps`, `shape` and `count`.
 * tile_fill() then sets its values and `outcome`. Fill prints in order of subject and step. */
void tile_select(struct tile *tile, size_t subject, uint64_t step, enum tile_blocks blocks);
void tile_fill(struct tile *tile);

/* Two ways to shrink the selected print before it is filled. tile_trim() drops the indices below
 * the lowest that was printed. tile_crop() is for TILE_ONE_BLOCK, and keeps at most `limit`
 * elements: those around the print's first NaN, or else around its first element. */
void tile_trim(struct tile *tile);
void tile_crop(struct tile *tile, uint64_t limit);

/* Returns NaN for an element that was not printed. No NaN is stored in `values` for it, so that the
 * pages of a sparse array stay untouched and take no memory. */
static inline long double tile_value(const struct tile *tile, uint64_t position)
{
    return tile->states[position] ? tile->values[position] : NAN;
}

#endif
