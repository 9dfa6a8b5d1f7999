#include "shape.h"

/* An axis of indices starts at 0, unless its lowest index is at least this: a few elements from the
 * middle of a long array should not bring all those before them. */
enum { FAR_INDEX = 4096 };

void place_of(const struct element *element, uint32_t place[PLACE_SIZE])
{
    for (int axis = 0; axis < 3; axis++) {
        place[axis] = element->block[2 - axis];
        place[PLACE_THREAD + axis] =
            is_indexed(element->array.layout) ? 0 : element->thread[2 - axis];
    }
    memcpy(place + PLACE_INDEX, element->index, sizeof element->index);
}

struct location location_of(const struct element *element)
{
    bool indexed = is_indexed(element->array.layout);
    struct location location = {.has_block = element->has_block,
                                .has_thread = element->has_thread && !indexed,
                                .has_index = element->array.rank || indexed,
                                .rank = element->array.rank};
    memcpy(location.block, element->block, sizeof location.block);
    memcpy(location.thread, element->thread, sizeof location.thread);
    memcpy(location.index, element->index, sizeof location.index);
    return location;
}

void bounds_add(struct bounds *bounds, const uint32_t place[PLACE_SIZE], size_t parts)
{
    if (!bounds->any)
        memcpy(bounds->low, place, sizeof bounds->low);
    bounds->any = true;
    for (size_t part = 0; part < parts; part++) {
        if (place[part] < bounds->low[part])
            bounds->low[part] = place[part];
        if (place[part] > bounds->high[part])
            bounds->high[part] = place[part];
    }
}

void bounds_merge(struct bounds *bounds, const struct bounds *more)
{
    if (more->any) {
        bounds_add(bounds, more->low, PLACE_SIZE);
        bounds_add(bounds, more->high, PLACE_SIZE);
    }
}

struct shape shape_of(const struct bounds *bounds, const struct array_id *array, bool stacks_blocks)
{
    static const char *const names[PLACE_SIZE] = {"block.z",  "block.y",  "block.x",
                                                  "thread.z", "thread.y", "thread.x"};
    struct shape shape = {0};
    uint32_t part = stacks_blocks || !is_indexed(array->layout) ? 0 : PLACE_INDEX;
    for (; part < PLACE_INDEX + array->rank; part++) {
        bool is_line = array->layout == LAYOUT_LINES && part == PLACE_INDEX;
        bool is_stated = part >= PLACE_INDEX && array->layout != LAYOUT_ROWS && !is_line;
        uint32_t low = bounds->low[part], first = part >= PLACE_INDEX && low < FAR_INDEX ? 0 : low;
        if (is_stated || bounds->high[part] > first)
            shape.axes[shape.rank++] = (struct axis){is_line ? "line" : names[part], part, first,
                                                     UINT64_C(1) + bounds->high[part] - first};
    }
    return shape;
}

uint64_t shape_count(const struct shape *shape)
{
    uint64_t count = 1;
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        if (__builtin_mul_overflow(count, shape->axes[axis].size, &count))
            return UINT64_MAX;
    return count;
}

void shape_trim(struct shape *shape, const struct bounds *bounds)
{
    for (struct axis *axis = shape->axes; axis < shape->axes + shape->rank; axis++) {
        axis->size -= bounds->low[axis->part] - axis->first;
        axis->first = bounds->low[axis->part];
    }
}

void shape_crop(struct shape *shape, const uint32_t centre[PLACE_SIZE], uint64_t limit)
{
    while (shape_count(shape) > limit) {
        struct axis *longest = shape->axes;
        for (struct axis *axis = shape->axes; axis < shape->axes + shape->rank; axis++)
            longest = axis->size > longest->size ? axis : longest;
        uint64_t size = (longest->size + 1) / 2, most = longest->size - size;
        uint64_t at = centre[longest->part] - longest->first;
        uint64_t skipped = at > size / 2 ? at - size / 2 : 0;
        longest->first += (uint32_t)(skipped < most ? skipped : most);
        longest->size = size;
    }
}

bool shape_holds(const struct shape *shape, const uint32_t place[PLACE_SIZE])
{
    for (const struct axis *axis = shape->axes; axis < shape->axes + shape->rank; axis++)
        if ((uint64_t)place[axis->part] - axis->first >= axis->size)
            return false;
    return true;
}

uint64_t shape_position(const struct shape *shape, const uint32_t place[PLACE_SIZE])
{
    uint64_t position = 0;
    for (const struct axis *axis = shape->axes; axis < shape->axes + shape->rank; axis++)
        position = position * axis->size + (place[axis->part] - axis->first);
    return position;
}

void shape_place(const struct shape *shape, uint64_t position, uint32_t place[PLACE_SIZE])
{
    for (uint32_t i = shape->rank; i--; position /= shape->axes[i].size)
        place[shape->axes[i].part] =
            shape->axes[i].first + (uint32_t)(position % shape->axes[i].size);
}
