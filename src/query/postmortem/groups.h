/* Groups a launch's blocks by their last lines, so that the odd or the stuck ones stand alone. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_GROUPS_H
#define CUSCRIBE_QUERY_POSTMORTEM_GROUPS_H

#include <stdio.h>

#include "query/grid.h"
#include "warps.h"

struct block_group {
    struct block_set blocks;
    struct last_line sample; /* The first block's; it has no lines if the group is silent. */
    bool texts_vary;
    uint64_t fewest_lines, most_lines;
    bool odd;
    uint64_t shape;

    /* The first block's warps, if they did not all end alike. */
    struct warp_party *parties;
    size_t party_count;
    long offset; /* Of that block in the file. */
};

struct grouping_facts {
    struct grid grid;
    bool has_all_blocks; /* No filter left any out, so those without a line printed none. */
    bool is_unfinished;
};

void block_lines_write(FILE *file, const struct block_lines *block);
bool block_lines_read(FILE *file, struct block_lines *block);

/* Reads each block that printed, in the grid's order, and appends a struct block_group for each
 * group, without its parties: the odd ones first, and then the smallest. Returns an errno, or 0. */
int group_blocks(FILE *blocks, const struct grouping_facts *facts, struct buffer *groups);

#endif
