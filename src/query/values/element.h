/* One printed value, with the array and the place that it belongs to. */
#ifndef CUSCRIBE_QUERY_VALUES_ELEMENT_H
#define CUSCRIBE_QUERY_VALUES_ELEMENT_H

#include "log/read/process.h"
#include "printed.h"

/* What places an array's elements. */
enum layout {
    LAYOUT_THREADS, /* Their blocks and threads, and then their column if each line has a row. */
    LAYOUT_LINES,   /* As LAYOUT_THREADS, for lines with no thread: their order stands for it. */
    LAYOUT_ROWS,    /* Their blocks and threads, and then the line and column in a run of rows. */
    /* As LAYOUT_ROWS, with the axes that nested brackets or CuTe's heading state. */
    LAYOUT_TENSOR,
    LAYOUT_INDICES, /* Their printed indices, which may count within a block or across blocks. */
    LAYOUT_BLOCKS,  /* The indices that Triton or TileLang printed, which count within a block. */
};

/* If true, several threads can print copies of one element. Otherwise each has its own elements. */
static inline bool is_indexed(enum layout layout)
{
    return layout >= LAYOUT_INDICES;
}

/* Orders a block's threads as CUDA does. */
static inline uint64_t thread_number(const uint32_t thread[3])
{
    return (uint64_t)thread[2] << 44 ^ (uint64_t)thread[1] << 22 ^ thread[0];
}

/* What tells one kernel's arrays apart. A line with several values adds to several arrays. */
struct array_id {
    struct span label, site; /* Escaped as in the log. */
    enum layout layout;
    uint32_t rank; /* Of an element's `index`. */

    /* `field` says which of the line's numbers, from 1, is this array's first value; it is 0 where
     * the label has no LABEL_BLANK. `previous_field` is the `field` of the line's array before this
     * one, or 0. */
    uint32_t field, previous_field;
    bool is_last_field;
};

/* Append `array` to a sort key, and take it off a key's front; see sort/key.h. */
void key_put_array(struct buffer *key, const struct array_id *array);
void key_take_array(struct span *key, struct array_id *array);

bool array_id_equal(const struct array_id *a, const struct array_id *b);

struct element {
    const struct log_process *process;
    struct log_id id;
    struct array_id array;
    uint64_t array_hash;

    bool has_block, has_thread;
    uint32_t block[3], thread[3]; /* Zeros if unknown. */
    uint32_t index[RANK_LIMIT];   /* Zeros from the array's `rank` on. */
    uint64_t step;                /* The Nth time, from 1, that the thread printed this element. */

    struct number number;
    struct span digits;
    struct span compared_text; /* What `diff` compares in place of `digits`, or empty. */
    uint64_t microseconds;
    uint64_t serial;   /* The line's place in the order of reading, from 1. */
    uint64_t position; /* The line's; see log_record. */

    bool is_inner; /* Its line also printed an element on each side of it, in the same row. */
    bool passes;   /* The line passes the filters of text and time. */
    /* Another copy of this NaN or infinity has passed the filters, so do not count it again. */
    bool is_counted;
};

/* element_pack() appends all but `process`, `id` and `block`, which element_unpack() leaves as they
 * are, and `is_inner`, which it clears. The spans that it sets point into `packed`. */
void element_pack(struct buffer *to, const struct element *element);
void element_unpack(struct span packed, struct element *element);

#endif
