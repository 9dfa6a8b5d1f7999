/* The axes of a printed array, as far as its printed elements show them. */
#ifndef CUSCRIBE_QUERY_VALUES_SHAPE_H
#define CUSCRIBE_QUERY_VALUES_SHAPE_H

#include "element.h"

/* An element's place is its block's z, y and x, its thread's z, y and x, and then its index. The
 * thread is zeros if the layout is indexed. */
enum { PLACE_THREAD = 3, PLACE_INDEX = 6, PLACE_SIZE = PLACE_INDEX + RANK_LIMIT };

void place_of(const struct element *element, uint32_t place[PLACE_SIZE]);

/* Compares the first `parts` parts of two places, in row-major order. */
static inline int place_compare(const uint32_t *a, const uint32_t *b, size_t parts)
{
    for (size_t part = 0; part < parts; part++)
        if (a[part] != b[part])
            return a[part] < b[part] ? -1 : 1;
    return 0;
}

/* A place as it is told to the user. Blocks and threads are x, y and z, and zeros if unknown. */
struct location {
    bool has_block, has_thread, has_index;
    uint32_t block[3], thread[3];
    uint32_t rank, index[RANK_LIMIT];
};

struct location location_of(const struct element *element);

/* The smallest box around some places. A zeroed struct holds none. */
struct bounds {
    bool any;
    uint32_t low[PLACE_SIZE], high[PLACE_SIZE];
};

/* Only the first `parts` parts of the place can differ from those of earlier places. */
void bounds_add(struct bounds *bounds, const uint32_t place[PLACE_SIZE], size_t parts);
void bounds_merge(struct bounds *bounds, const struct bounds *more);

struct shape {
    uint32_t rank;
    struct axis {
        const char *name; /* As `block.x` or `thread.y`; NULL for a part of an index. */
        uint32_t part;    /* Which part of a place runs along this axis. */
        uint32_t first;   /* The block, thread or index at which the axis starts. */
        uint64_t size;
    } axes[PLACE_SIZE];
};

/* The shape of `array` that holds `bounds`. An axis that no line states is left out unless the
 * elements vary along it. An indexed array gets axes of blocks only with `stacks_blocks`. */
struct shape shape_of(const struct bounds *bounds, const struct array_id *array,
                      bool stacks_blocks);

/* The number of elements, or UINT64_MAX if that overflows. */
uint64_t shape_count(const struct shape *shape);

/* Starts each axis at the lowest place in `bounds`. */
void shape_trim(struct shape *shape, const struct bounds *bounds);

/* Shrinks `shape` to a window of at most `limit` elements around `centre`, which it must hold. */
void shape_crop(struct shape *shape, const uint32_t centre[PLACE_SIZE], uint64_t limit);

bool shape_holds(const struct shape *shape, const uint32_t place[PLACE_SIZE]);

/* These convert a place to its position in row-major order, and back. Parts of `place` that are no
 * axis of `shape` are neither read nor set. */
uint64_t shape_position(const struct shape *shape, const uint32_t place[PLACE_SIZE]);
void shape_place(const struct shape *shape, uint64_t position, uint32_t place[PLACE_SIZE]);

#endif
