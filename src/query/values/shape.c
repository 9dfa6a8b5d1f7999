#include "shape.h"

void place_of(const struct element *element, uint32_t place[PLACE_SIZE])
{
    for (int axis = 0; axis < BLOCK_AXES; axis++)
        place[axis] = element->block[BLOCK_AXES - 1 - axis];
    memcpy(place + BLOCK_AXES, element->index, sizeof element->index);
}

int place_compare(const uint32_t *a, const uint32_t *b, size_t parts)
{
    for (size_t part = 0; part < parts; part++)
        if (a[part] != b[part])
            return a[part] < b[part] ? -1 : 1;
    return 0;
}

void bounds_add(struct bounds *bounds, const uint32_t place[PLACE_SIZE])
{
    if (!bounds->any)
        memcpy(bounds->low, place, sizeof bounds->low);
    bounds->any = true;
    for (int part = 0; part < PLACE_SIZE; part++) {
        if (place[part] < bounds->low[part])
            bounds->low[part] = place[part];
        if (place[part] > bounds->high[part])
            bounds->high[part] = place[part];
    }
}

struct shape shape_of(const struct bounds *bounds, const struct element *element, bool over_blocks)
{
    static const char *const names[PLACE_SIZE] = {"block.z",  "block.y",  "block.x",
                                                  "thread.z", "thread.y", "thread.x"};
    struct shape shape = {0};
    uint32_t part = over_blocks || element->per_thread ? 0 : BLOCK_AXES;
    for (; part < BLOCK_AXES + element->rank; part++) {
        bool is_printed = part >= BLOCK_AXES && !element->per_thread;
        uint32_t first = is_printed ? 0 : bounds->low[part];
        if (is_printed || bounds->high[part] > first)
            shape.axes[shape.rank++] = (struct axis){is_printed ? NULL : names[part], part, first,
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
