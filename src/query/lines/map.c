#include "map.h"

#include <limits.h>

enum { PANEL_LIMIT = 4, BLOCK_LIMIT = 1 << 28 };

static bool is_of_launch(const struct map *map, const struct log_entry *entry)
{
    return log_id_equal(&entry->id, &map->launch->entry.id);
}

struct map *map_read(struct log_reader *logs, const struct filter *filter)
{
    struct map *map = query_new(sizeof *map, logs, filter);
    if (!map)
        return NULL;
    for (const struct log_record *line; (line = query_next_line(&map->query));) {
        bool same_log = map->launch && map->launch->process == line->process;
        if (!line->entry.has_block || (same_log && is_of_launch(map, &line->entry)))
            continue;
        map->has_others |= map->launch != NULL;
        if (same_log || !map->launch)
            query_replace(&map->query, &map->launch, line);
    }
    return query_result(&map->query);
}

static void restart_on_launch(struct map *map, struct log_filter tags)
{
    const struct log_id *id = &map->launch->entry.id;
    query_restart(&map->query, log_filter_of_launch(tags, map->launch->process, id));
}

static void fit_unknown_grid(struct map *map, const struct extent *blocks)
{
    for (int axis = 0; !map->grid.known && axis < 3; axis++)
        map->grid.size[axis] = blocks->box.high[axis] + 1;
}

/* Takes the grid from the `launch` note; without one, the smallest that holds the
 * printing blocks. */
static void find_grid(struct map *map)
{
    struct extent extent = {0};
    map->grid = GRID_UNKNOWN;
    restart_on_launch(map, LOG_FILTER_ALL);
    for (const struct log_record *record;
         !map->grid.known && (record = log_reader_next(map->query.logs));) {
        const struct log_entry *entry = &record->entry;
        if (is_of_launch(map, entry) && entry->note == NOTE_LAUNCH)
            grid_from_note(&map->grid, entry);
        else if (is_of_launch(map, entry) && !entry->note && grid_holds(&map->grid, entry->block))
            extent_add(&extent, entry->block, entry->has_block);
    }
    fit_unknown_grid(map, &extent);
}

/* `value` must not be 0. In return this form cannot overflow. */
static uint32_t divide_up(uint32_t value, uint32_t divisor)
{
    return 1 + (value - 1) / divisor;
}

bool map_is_wrapped(const struct map *map)
{
    return map->part.size[1] == 1 && map->part.size[2] == 1;
}

/* Rows of a power of two keep the periodic patterns of a 1-D grid upright. */
static void plan_wrapped(struct map *map, uint32_t columns, uint32_t rows)
{
    for (map->row_size = 1; 2 * map->row_size <= columns;)
        map->row_size *= 2;
    while (divide_up(map->part.size[0], map->step[0]) > map->row_size * rows)
        map->step[0] *= 2;
}

static void plan_panels(struct map *map, uint32_t columns, uint32_t rows)
{
    const uint32_t *size = map->part.size;
    uint32_t panels = rows / (size[1] + 1); /* A panel takes one more row, for its heading. */
    map->step[2] = divide_up(size[2], panels > PANEL_LIMIT ? panels : PANEL_LIMIT);
    map->step[1] = divide_up(size[1], divide_up(rows, divide_up(size[2], map->step[2])));
    map->step[0] = divide_up(size[0], columns);
    map->row_size = divide_up(size[0], map->step[0]);
}

static const char *plan(struct map *map, uint32_t columns, uint32_t rows)
{
    const struct selector *wanted = &map->query.filter.tags.block;
    const uint32_t *size = map->grid.size;
    for (int axis = 0; axis < 3; axis++) {
        if (wanted->low[axis] >= size[axis])
            return "--block lies outside the launch's grid";
        uint32_t end = wanted->high[axis] < size[axis] ? wanted->high[axis] + 1 : size[axis];
        map->origin[axis] = wanted->low[axis];
        map->part.size[axis] = end - wanted->low[axis];
        map->step[axis] = 1;
    }
    if (grid_count(&map->part) > BLOCK_LIMIT)
        return "the grid has more than 268,435,456 blocks; pick a part of it with --block";
    (map_is_wrapped(map) ? plan_wrapped : plan_panels)(map, columns, rows);
    for (int axis = 0; axis < 3; axis++)
        map->layout.size[axis] = divide_up(map->part.size[axis], map->step[axis]);
    map->cells = query_alloc(&map->query, grid_count(&map->layout) * sizeof *map->cells);
    map->seen = query_alloc(&map->query, grid_count(&map->part) / CHAR_BIT + 1);
    return NULL;
}

static bool has_seen(const struct map *map, uint64_t number)
{
    return map->seen[number / CHAR_BIT] >> number % CHAR_BIT & 1;
}

static void add_lines(struct map *map, const uint32_t block[3], uint64_t lines)
{
    uint32_t offset[3], place[3];
    for (int axis = 0; axis < 3; axis++) {
        offset[axis] = block[axis] - map->origin[axis];
        place[axis] = offset[axis] / map->step[axis];
    }
    if (!grid_holds(&map->part, offset))
        return;
    uint64_t number = grid_number(&map->part, offset);
    struct cell *cell = &map->cells[grid_number(&map->layout, place)];
    bool is_new = !has_seen(map, number);
    map->seen[number / CHAR_BIT] |= (uint8_t)(1 << number % CHAR_BIT);
    cell->blocks += is_new;
    cell->lines += lines;
    map->total.blocks += is_new;
    map->total.lines += lines;
}

const char *map_count(struct map *map, uint32_t columns, uint32_t rows)
{
    find_grid(map);
    const char *problem = plan(map, columns, rows);
    if (problem)
        return problem;
    restart_on_launch(map, map->query.filter.tags);
    for (const struct log_record *line; (line = query_next_line(&map->query));)
        if (line->entry.has_block && is_of_launch(map, &line->entry))
            add_lines(map, line->entry.block, 1);
    return map->query.error ? "out of memory" : NULL;
}

struct map *map_new(struct log_reader *logs, const struct filter *filter,
                    const struct log_record *launch)
{
    struct map *map = query_new(sizeof *map, logs, filter);
    if (!map)
        return NULL;
    map->launch = query_keep(&map->query, launch);
    return query_result(&map->query);
}

const char *map_count_trail(struct map *map, struct trail *trail, const struct launch_slice *slice,
                            bool of_matches, uint32_t columns, uint32_t rows)
{
    const struct trail_walk start = trail_walk(trail, &map->launch->entry.id, slice);
    struct trail_walk walk = start;
    const struct trail_run *run;
    struct extent extent = {0};
    map->grid = GRID_UNKNOWN;
    grid_from_size(&map->grid, slice->grid);
    while (!(map->grid.known && extent.known) && (run = trail_next(&walk)))
        if (run->has_block && grid_holds(&GRID_UNKNOWN, run->block))
            extent_add(&extent, run->block, true);
    if (!extent.known)
        return "its lines have no block";
    fit_unknown_grid(map, &extent);
    const char *problem = plan(map, columns, rows);
    for (walk = start; !problem && !map->query.error && (run = trail_next(&walk));)
        if (run->has_block && (!of_matches || run->matches))
            add_lines(map, run->block, of_matches ? run->matches : run->lines);
    return map->query.error ? "out of memory" : problem;
}

uint64_t map_capacity(const struct map *map, uint64_t cell)
{
    uint32_t place[3];
    grid_block(&map->layout, cell, place);
    uint64_t capacity = 1;
    for (int axis = 0; axis < 3; axis++) {
        uint32_t left = map->part.size[axis] - place[axis] * map->step[axis];
        capacity *= left < map->step[axis] ? left : map->step[axis];
    }
    return capacity;
}

struct block_set map_blocks(const struct map *map, bool printed,
                            struct block_run runs[BLOCK_SET_RUNS])
{
    struct block_set set = {runs, .room = BLOCK_SET_RUNS};
    uint64_t count = grid_count(&map->part);
    for (uint64_t number = 0; number < count && set.named == set.count; number++) {
        if (has_seen(map, number) != printed)
            continue;
        uint32_t block[3];
        grid_block(&map->part, number, block);
        for (int axis = 0; axis < 3; axis++)
            block[axis] += map->origin[axis];
        block_set_add(&set, grid_number(&map->grid, block), 1);
    }
    set.count = printed ? map->total.blocks : count - map->total.blocks;
    return set;
}
