/* The axes of a printed array, as far as its printed elements show them. */
#ifndef CUSCRIBE_QUERY_VALUES_SHAPE_H
#define CUSCRIBE_QUERY_VALUES_SHAPE_H

#include "element.h"

/* An element's place is its block's z, y and x, and then its index. */
enum { BLOCK_AXES = 3, PLACE_SIZE = BLOCK_AXES + ELEMENT_RANK_LIMIT };

void place_of(const struct element *element, uint32_t place[PLACE_SIZE]);

/* Compares the first `parts` parts of two places, in row-major order. */
int place_compare(const uint32_t *a, const uint32_t *b, size_t parts);

/* The smallest box around some places. A zeroed struct holds none. */
struct bounds {
    bool any;
    uint32_t low[PLACE_SIZE], high[PLACE_SIZE];
};

void bounds_add(struct bounds *bounds, const uint32_t place[PLACE_SIZE]);

struct shape {
    uint32_t rank;
    struct axis {
        const char *name; /* As `block.x` or `thread.y`; NULL for a part of a printed index. */
        uint32_t part;    /* Which part of a place runs along this axis. */
        uint32_t first;   /* The block or thread at index 0. */
        uint64_t size;
    } axes[PLACE_SIZE];
};

/* The shape that holds `bounds`, for an array with the `rank` and `per_thread` of `element`. An
 * axis of blocks or threads is left out unless the elements vary along it. */
struct shape shape_of(const struct bounds *bounds, const struct element *element, bool over_blocks);

/* The number of elements, or UINT64_MAX if that overflows. */
uint64_t shape_count(const struct shape *shape);

/* These convert a place to its position in row-major order, and back. Parts of `place` that are no
 * axis of `shape` are neither read nor set. */
uint64_t shape_position(const struct shape *shape, const uint32_t place[PLACE_SIZE]);
void shape_place(const struct shape *shape, uint64_t position, uint32_t place[PLACE_SIZE]);

#endif
