/* Groups a launch's blocks, and a block's warps, by the last lines that they printed, so that the
 * odd or the stuck ones stand alone. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_GROUPING_H
#define CUSCRIBE_QUERY_POSTMORTEM_GROUPING_H

#include "query/query.h"
#include "warps.h"

/* Warps of one block whose last lines are alike. */
struct warp_line_group {
    uint32_t warps; /* A bit for each warp. */
    struct last_line sample;
    bool odd;
};

/* Blocks whose last lines are alike. */
struct block_group {
    struct block_set blocks;
    struct last_line sample; /* The first block's; `lines` is 0 if the blocks printed nothing. */
    bool texts_vary;         /* Among the last lines of all the warps of all the blocks. */
    uint64_t texts_hash;     /* Of all the lines of all the blocks. */
    uint64_t fewest_lines, most_lines;
    bool odd;
    bool has_faulted;       /* The group is the one block that a core dump blames. */
    bool is_rest;           /* The blocks need not be alike: there was no room for more groups. */
    uint32_t odd_numbers;   /* A bit for each number of a line in which the group dissents. */
    uint64_t template_hash; /* Equal for last lines that differ only in their numbers. */

    /* The first block's warps, the smallest group first, if they did not all end alike. */
    struct warp_line_group *warp_groups;
    size_t warp_group_count;
    long offset; /* Where the first block lies in a scratch file. */
};

struct grouping_facts {
    struct grid grid;
    bool has_all_blocks; /* No filter left a block out, so a block with no line printed none. */
    bool is_unfinished;  /* The launch is not known to have ended. */
    const uint32_t *faulting_block; /* Gets a group of its own. NULL if not known. */
    bool lists_all;                 /* Keeps more than BLOCK_SET_RUNS runs of a group's blocks. */
};

/* Reads the blocks of the launch `serial` off `warps`, and returns `*count` groups: the faulting
 * block's first, then the odd ones, and then the smallest. All memory belongs to the query. */
struct block_group *group_blocks(struct warps *warps, uint32_t serial,
                                 const struct grouping_facts *facts, size_t *count);

/* Gives that memory back early. */
void block_groups_release(struct query *query, struct block_group *groups, size_t count);

/* Whether a group of `size` members stands out beside the largest group. */
static inline bool is_odd_size(uint64_t size, uint64_t largest)
{
    return size <= largest / 3;
}

#endif
