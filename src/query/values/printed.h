/* Reads one printed line as a label, indices and values. */
#ifndef CUSCRIBE_QUERY_VALUES_PRINTED_H
#define CUSCRIBE_QUERY_VALUES_PRINTED_H

#include "base/vector.h"
#include "number.h"

enum { RANK_LIMIT = 8 };

/* What stands for each number in a label. */
#define LABEL_BLANK "{}"

/* Ends the label of values whose places are unknown, since `...` stands for others among them. */
#define LABEL_ABRIDGED " (abridged)"

/* Overrides how lines are read. A zeroed struct goes by each line's form. */
struct line_form {
    uint32_t field; /* Unless 0, this number, from 1, is the only value, and no format is known. */
    bool has_indices;
    uint32_t indices; /* With `has_indices`, so many numbers lead the line as its index. */
    bool keeps_words; /* A line with no number is an element too, with its text as the label. */
};

struct printed_number {
    struct span digits;
    /* `rank` is 0 for a value. Otherwise the number is `index` on `axis`, in an index of `rank`
     * axes that places the values after it. */
    uint32_t index;
    uint8_t rank, axis;
    bool is_operand; /* Its index places nothing, as `k` in `c[i] += a[k] = 0.5`. */
};

/* A zeroed struct is ready for printed_parse(). Its spans last until the next call, and no longer
 * than the line. */
struct printed {
    struct span text;  /* The line, less colours and what a framework put around the rest. */
    struct span label; /* Escaped as in the log. */
    bool is_named;     /* `label` is the name of the line's only array, and has no blanks. */
    VECTOR(struct printed_number) numbers;

    /* The numbers from `row` on are a row of values; it is `numbers.count` if there is no row. In a
     * line that `is_bare`, all numbers are such a row, even a single one, and there is no word. */
    size_t row;
    bool is_bare;
    bool is_abridged;        /* The row has `...` in place of some values. */
    uint32_t opened, closed; /* The square brackets before and after the row. */
    bool ends_tensor;        /* Warp's description of a tile followed the row. */
    struct span cute_shape;  /* Such as `(_4,_6)`, if the line heads a tensor of CuTe. */

    /* Triton and TileLang state these in the line. */
    bool has_index, has_thread;
    uint32_t rank, index[RANK_LIMIT], thread[3];

    struct buffer text_memory, label_memory;
};

/* False if memory ran out. */
bool printed_parse(struct printed *printed, struct span text, const struct line_form *form);
void printed_free(struct printed *printed);

/* Sets `block` if the line states its block, as Triton's and TileLang's do. */
bool printed_block(struct span text, uint32_t block[3]);

/* A quick test: false if the line is no element from Triton, Pallas or TileLang. */
bool printed_may_be_frameworks(struct span text);

/* Whether one of the line's numbers is NaN. Most lines are ruled out without being parsed. */
bool printed_finds_nan(struct printed *printed, struct span text);

static inline bool has_ellipsis(struct span text)
{
    return memmem(text.data, text.size, "...", 3);
}

/* Strips the spaces around a label, and the colon or equals sign that follows it. */
struct span label_trim(struct span label);

#endif
