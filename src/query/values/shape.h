/* The axes of a printed array, as far as its printed elements show them. */
#ifndef CUSCRIBE_QUERY_VALUES_SHAPE_H
#define CUSCRIBE_QUERY_VALUES_SHAPE_H

#include "element.h"

/* An element's place is its block's z, y and x, and then its index. */
enum { BLOCK_AXES = 3, PLACE_SIZE = BLOCK_AXES + ELEMENT_RANK_LIMIT };

void place_of(const struct element *element, uint32_t place[PLACE_SIZE]);

/* In row-major order. */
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
        uint32_t part;    /* Of a place. */
        uint32_t first;   /* The block or thread at index 0. */
        uint64_t size;
    } axes[PLACE_SIZE];
};

/* Of arrays like this element's. Blocks and threads give an axis only where they vary. */
struct shape shape_of(const struct bounds *bounds, const struct element *element, bool over_blocks);

/* Stops at UINT64_MAX. */
uint64_t shape_count(const struct shape *shape);

/* Between a place and its position in row-major order. Only the axes' parts are read or set. */
uint64_t shape_position(const struct shape *shape, const uint32_t place[PLACE_SIZE]);
void shape_place(const struct shape *shape, uint64_t position, uint32_t place[PLACE_SIZE]);

#endif
