/* Which blocks of a launch printed: a part of its grid, divided into a limited number of cells. */
#ifndef CUSCRIBE_QUERY_LINES_MAP_H
#define CUSCRIBE_QUERY_LINES_MAP_H

#include "query/grid.h"
#include "trail.h"

struct cell {
    uint64_t blocks; /* How many of the cell's blocks printed. */
    uint64_t lines;
};

struct map {
    struct query query;
    struct kept *launch; /* A line of the chosen launch; NULL if no line has a block. */
    bool has_others;     /* Other launches have lines with blocks too. */

    /* Set by map_count(). */
    struct grid grid;
    uint32_t origin[3];
    struct grid part;   /* The part of the grid that is shown, from `origin` on. */
    uint32_t step[3];   /* Blocks per cell, along each axis. */
    struct grid layout; /* The number of cells along each axis. */
    uint32_t row_size;  /* Cells to a row on the screen; one long row of cells is wrapped. */
    struct cell *cells;
    struct cell total;
    uint8_t *seen; /* A bit for each block of the part. */
};

/* Chooses the last launch with a line that passes `filter`, in the first log that has such
 * a line. */
struct map *map_read(struct log_reader *logs, const struct filter *filter);

/* Reads the chosen launch into at most `columns` by `rows` cells. Afterwards each log's `health`
 * covers only that launch. Returns NULL, or the reason why there can be no map. */
const char *map_count(struct map *map, uint32_t columns, uint32_t rows);

/* As map_read() and map_count(), for a launch that `trail` has seen. They read no log. */
struct map *map_new(struct log_reader *logs, const struct filter *filter,
                    const struct log_record *launch);
const char *map_count_trail(struct map *map, struct trail *trail, const struct launch_slice *slice,
                            bool of_matches, uint32_t columns, uint32_t rows);

bool map_is_wrapped(const struct map *map);

/* How many blocks `cell` stands for. Cells at the far edges can have fewer than the others. */
uint64_t map_capacity(const struct map *map, uint64_t cell);

/* The blocks of the shown part that printed, or with `printed` false, those that did not. */
struct block_set map_blocks(const struct map *map, bool printed,
                            struct block_run runs[BLOCK_SET_RUNS]);

#endif
