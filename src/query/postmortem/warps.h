/* The last lines of one block's warps, and the groups that they form. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_WARPS_H
#define CUSCRIBE_QUERY_POSTMORTEM_WARPS_H

#include "outline.h"
#include "query/grid.h"

/* Those that printed, in rising order. */
struct block_lines {
    size_t count;
    struct warp_line {
        uint32_t warp;
        struct last_line last;
    } warps[WARPS_PER_BLOCK];
};

/* The latest of them, with the count of all their lines. */
struct last_line block_last_line(const struct block_lines *block);

/* It does not depend on which warp happened to print last. */
struct outline block_outline(const struct block_lines *block);

struct warp_party {
    uint32_t warps; /* A bit for each. */
    struct last_line sample;
    bool odd;
};

/* The smallest first. Returns their count. */
size_t group_warps(const struct block_lines *block, struct warp_party parties[WARPS_PER_BLOCK]);

/* Whether a group of this size stands out beside the largest. */
static inline bool is_odd_size(uint64_t size, uint64_t largest)
{
    return size <= largest / 3;
}

#endif
