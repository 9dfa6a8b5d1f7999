/* The blocks of a grid, numbered with x running fastest, and ways to describe many of them. */
#ifndef CUSCRIBE_QUERY_GRID_H
#define CUSCRIBE_QUERY_GRID_H

#include "log/entry.h"
#include "protocol/selector.h"

enum { WARPS_PER_BLOCK = 32 }; /* The most that CUDA allows: 1,024 threads. */

struct grid {
    bool known; /* If false, `size` is large enough for any grid that CUDA allows. */
    uint32_t size[3];
};

#define GRID_UNKNOWN ((struct grid){false, {1u << 31, 1u << 16, 1u << 16}})

/* Sets `*grid` from a `launch` note, unless the note has no grid, or one that CUDA would refuse. */
void grid_from_note(struct grid *grid, const struct log_entry *note);
void grid_from_size(struct grid *grid, const uint32_t size[3]);

uint64_t grid_count(const struct grid *grid);
void grid_block(const struct grid *grid, uint64_t number, uint32_t block[3]);

static inline bool grid_holds(const struct grid *grid, const uint32_t block[3])
{
    return block[0] < grid->size[0] && block[1] < grid->size[1] && block[2] < grid->size[2];
}

static inline uint64_t grid_number(const struct grid *grid, const uint32_t block[3])
{
    return ((uint64_t)block[2] * grid->size[1] + block[1]) * grid->size[0] + block[0];
}

enum { BLOCK_SET_RUNS = 4 }; /* As many as a shortened list shows. */

/* A set of blocks in bounded memory. `count` has all of them, but only the first `room` runs of
 * consecutive blocks are kept, and `named` counts the blocks in those. The set's maker provides
 * `runs`. */
struct block_set {
    struct block_run {
        uint64_t first, last;
    } * runs;
    size_t room, run_count;
    uint64_t count, named;
};

/* Adds `count` blocks from number `first` on. Calls must come in rising order of `first`. */
void block_set_add(struct block_set *set, uint64_t first, uint64_t count);

/* The smallest box that holds some blocks, or some threads. A zeroed struct holds none. */
struct extent {
    bool known;
    struct selector box;
};

void extent_add(struct extent *extent, const uint32_t index[3], bool known);

/* How many blocks or threads the box has room for, at most UINT64_MAX. 1 if none is known. */
uint64_t extent_size(const struct extent *extent);

/* How many lines or asserts of one launch say the same, and which blocks and threads they
 * are from. */
struct repeats {
    uint64_t count;
    struct extent blocks, threads;
};

void repeats_add(struct repeats *repeats, const struct log_entry *line);

#endif
