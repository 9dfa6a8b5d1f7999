#include "map_picture.h"

#include <limits.h>
#include <stdlib.h>

#include "output.h"

enum { PANEL_LIMIT = 4 };

/* Neither is ever 0. */
static uint32_t divide_up(uint32_t value, uint32_t divisor)
{
    return 1 + (value - 1) / divisor;
}

bool picture_is_wrapped(const struct picture *picture)
{
    return picture->window.size[1] == 1 && picture->window.size[2] == 1;
}

/* Rows of a power of two keep the periodic patterns of a 1-D grid upright. */
static void plan_wrapped(struct picture *picture, uint32_t columns, uint32_t rows)
{
    for (picture->row_size = 1; 2 * picture->row_size <= columns;)
        picture->row_size *= 2;
    while (divide_up(picture->window.size[0], picture->step[0]) > picture->row_size * rows)
        picture->step[0] *= 2;
}

static void plan_panels(struct picture *picture, uint32_t columns, uint32_t rows)
{
    const uint32_t *size = picture->window.size;
    uint32_t panels = rows / (size[1] + 1); /* Each has a heading. */
    picture->step[2] = divide_up(size[2], panels > PANEL_LIMIT ? panels : PANEL_LIMIT);
    picture->step[1] = divide_up(size[1], divide_up(rows, divide_up(size[2], picture->step[2])));
    picture->step[0] = divide_up(size[0], columns);
    picture->row_size = divide_up(size[0], picture->step[0]);
}

const char *picture_init(struct picture *picture, const struct grid *grid,
                         const struct selector *part, uint32_t columns, uint32_t rows)
{
    *picture = (struct picture){.grid = *grid, .step = {1, 1, 1}};
    for (int axis = 0; axis < 3; axis++) {
        if (part->low[axis] >= grid->size[axis])
            return "--block lies outside the launch's grid";
        uint32_t end =
            part->high[axis] < grid->size[axis] ? part->high[axis] + 1 : grid->size[axis];
        picture->origin[axis] = part->low[axis];
        picture->window.size[axis] = end - part->low[axis];
    }
    if (grid_count(&picture->window) > PICTURE_BLOCK_LIMIT)
        return "the grid has more than 268,435,456 blocks; pick a part of it with --block";
    (picture_is_wrapped(picture) ? plan_wrapped : plan_panels)(picture, columns, rows);
    for (int axis = 0; axis < 3; axis++)
        picture->layout.size[axis] = divide_up(picture->window.size[axis], picture->step[axis]);
    picture->cells = need(calloc(grid_count(&picture->layout), sizeof *picture->cells));
    picture->seen = need(calloc(grid_count(&picture->window) / CHAR_BIT + 1, 1));
    return NULL;
}

void picture_free(struct picture *picture)
{
    free(picture->cells);
    free(picture->seen);
}

static bool has_seen(const struct picture *picture, uint64_t number)
{
    return picture->seen[number / CHAR_BIT] >> number % CHAR_BIT & 1;
}

void picture_add(struct picture *picture, const uint32_t block[3])
{
    uint32_t offset[3], place[3];
    for (int axis = 0; axis < 3; axis++) {
        offset[axis] = block[axis] - picture->origin[axis];
        place[axis] = offset[axis] / picture->step[axis];
    }
    if (!grid_holds(&picture->window, offset))
        return;
    uint64_t number = grid_number(&picture->window, offset);
    struct cell *cell = &picture->cells[grid_number(&picture->layout, place)];
    bool is_new = !has_seen(picture, number);
    picture->seen[number / CHAR_BIT] |= (uint8_t)(1 << number % CHAR_BIT);
    cell->blocks += is_new;
    cell->lines++;
    picture->total.blocks += is_new;
    picture->total.lines++;
}

uint64_t picture_capacity(const struct picture *picture, uint64_t cell)
{
    uint32_t place[3];
    grid_block(&picture->layout, cell, place);
    uint64_t capacity = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t left = picture->window.size[axis] - place[axis] * picture->step[axis];
        capacity *= left < picture->step[axis] ? left : picture->step[axis];
    }
    return capacity;
}

struct block_set picture_blocks(const struct picture *picture, bool printed)
{
    struct block_set set = {0};
    uint64_t count = grid_count(&picture->window);
    for (uint64_t number = 0; number < count && set.named == set.count; number++) {
        if (has_seen(picture, number) != printed)
            continue;
        uint32_t block[3];
        grid_block(&picture->window, number, block);
        for (int axis = 0; axis < 3; axis++)
            block[axis] += picture->origin[axis];
        block_set_add(&set, grid_number(&picture->grid, block), 1);
    }
    set.count = printed ? picture->total.blocks : count - picture->total.blocks;
    return set;
}
