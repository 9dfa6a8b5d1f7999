/* Which blocks of a launch printed: a part of its grid, divided into a limited number of cells. */
#ifndef CUSCRIBE_QUERY_LINES_MAP_H
#define CUSCRIBE_QUERY_LINES_MAP_H

#include "query/grid.h"
#include "query/query.h"

struct cell {
    uint64_t blocks; /* That printed. */
    uint64_t lines;
};

struct map {
    struct query query;
    struct kept *launch; /* One of its lines; NULL if no line that passes has a block. */
    bool has_others;     /* Other launches have such lines too. */

    /* From map_count(). */
    struct grid grid;
    uint32_t origin[3];
    struct grid part;   /* The size of the part shown. */
    uint32_t step[3];   /* Blocks to a cell. */
    struct grid layout; /* Cells. */
    uint32_t row_size;  /* Cells to a row on the screen; one long row of cells is wrapped. */
    struct cell *cells;
    struct cell total;
    uint8_t *seen; /* A bit for each block of the part. */
};

/* Picks the last launch with a line that passes, in the first log that has one. */
struct map *map_read(struct log_reader *logs, const struct filter *filter);

/* Reads that launch again, into so many cells at most; the logs' health then tells of it alone.
 * Returns NULL, or why there can be no map. */
const char *map_count(struct map *map, uint32_t columns, uint32_t rows);

bool map_is_wrapped(const struct map *map);

/* How many blocks a cell stands for; those at an edge have fewer. */
uint64_t map_capacity(const struct map *map, uint64_t cell);

/* The blocks of the part that printed, or those that did not. */
struct block_set map_blocks(const struct map *map, bool printed);

#endif
