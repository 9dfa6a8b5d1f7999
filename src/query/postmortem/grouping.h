/* Groups a launch's blocks, and a block's warps, by the last lines that they printed, so that the
 * odd or the stuck ones stand alone. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_GROUPING_H
#define CUSCRIBE_QUERY_POSTMORTEM_GROUPING_H

#include "query/grid.h"
#include "query/query.h"

/* The latest of some output lines, and their count. Its size is fixed so that it can be the value
 * in a tally. A zeroed struct has seen no line. */
struct last_line {
    uint64_t lines, microseconds;
    uint64_t texts_hash; /* Of all the lines' texts and threads, in any order. */
    uint32_t block[3], thread[3];
    bool has_block, has_thread, ended_by_newline;
    uint8_t site_size, text_size;
    char site[51], text[160]; /* A longer site or text is shortened, with `...` in the gap. */
};

void last_line_add(struct last_line *last, const struct log_entry *line);
void last_line_combine(void *earlier, const void *later);

/* The spans of the result point into `last` and `id`. */
struct log_entry last_line_entry(const struct last_line *last, const struct log_id *id);

/* The last line of each warp of one block that printed, by rising warp number. */
struct block_lines {
    size_t count;
    struct warp_line {
        uint32_t warp;
        struct last_line last;
    } warps[WARPS_PER_BLOCK];
};

/* The block's latest line, with the count of all its warps' lines. */
struct last_line block_last_line(const struct block_lines *block);

/* Gives the next block that printed, in the grid's order, or NULL at the end. */
typedef const struct block_lines *block_source(void *context);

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
    bool texts_vary;
    uint64_t texts_hash; /* Of all the lines of all the blocks. */
    uint64_t fewest_lines, most_lines;
    bool odd;
    bool has_faulted;       /* The group is the one block that a core dump blames. */
    uint64_t template_hash; /* Equal for last lines that differ only in their numbers. */

    /* The first block's warps, the smallest group first, if they did not all end alike. */
    struct warp_line_group *warp_groups;
    size_t warp_group_count;
    long offset; /* Where the first block lies in the scratch file. */
};

struct grouping_facts {
    struct grid grid;
    bool has_all_blocks; /* No filter left a block out, so a block with no line printed none. */
    bool is_unfinished;  /* The launch is not known to have ended. */
    const uint32_t *faulting_block; /* Gets a group of its own. NULL if not known. */
};

/* Returns `*count` groups: the faulting block's first, then the odd ones, and then the smallest.
 * The array and each `warp_groups` are from query_alloc(). */
struct block_group *group_blocks(struct query *query, block_source *next, void *context,
                                 const struct grouping_facts *facts, size_t *count);

/* Whether a group of `size` members stands out beside the largest group. */
static inline bool is_odd_size(uint64_t size, uint64_t largest)
{
    return size <= largest / 3;
}

#endif
