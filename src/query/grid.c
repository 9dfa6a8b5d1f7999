#include "grid.h"

void grid_from_size(struct grid *grid, const uint32_t size[3])
{
    if (grid_holds(&GRID_UNKNOWN, (uint32_t[]){size[0] - 1, size[1] - 1, size[2] - 1}))
        *grid = (struct grid){true, {size[0], size[1], size[2]}};
}

void grid_from_note(struct grid *grid, const struct log_entry *note)
{
    uint32_t size[3];
    if (log_parse_triple(log_field(note, KEY_GRID), size))
        grid_from_size(grid, size);
}

uint64_t grid_count(const struct grid *grid)
{
    return (uint64_t)grid->size[0] * grid->size[1] * grid->size[2];
}

void grid_block(const struct grid *grid, uint64_t number, uint32_t block[3])
{
    for (int axis = 0; axis < 3; number /= grid->size[axis++])
        block[axis] = (uint32_t)(number % grid->size[axis]);
}

void block_set_add(struct block_set *set, uint64_t first, uint64_t count)
{
    set->count += count;
    bool continues = set->run_count && set->runs[set->run_count - 1].last + 1 == first;
    if (!count || (!continues && set->run_count == set->room))
        return;
    if (!continues)
        set->runs[set->run_count++].first = first;
    set->runs[set->run_count - 1].last = first + count - 1;
    set->named += count;
}

void extent_add(struct extent *extent, const uint32_t index[3], bool known)
{
    for (int axis = 0; known && axis < 3; axis++) {
        if (!extent->known || index[axis] < extent->box.low[axis])
            extent->box.low[axis] = index[axis];
        if (!extent->known || index[axis] > extent->box.high[axis])
            extent->box.high[axis] = index[axis];
    }
    extent->known |= known;
}

uint64_t extent_size(const struct extent *extent)
{
    uint64_t size = 1;
    for (int axis = 0; axis < 3; axis++)
        if (__builtin_mul_overflow(
                size, (uint64_t)extent->box.high[axis] - extent->box.low[axis] + 1, &size))
            return UINT64_MAX;
    return size;
}

void repeats_add(struct repeats *repeats, const struct log_entry *line)
{
    repeats->count++;
    extent_add(&repeats->blocks, line->block, line->has_block);
    extent_add(&repeats->threads, line->thread, line->has_thread);
}
