#include "warps.h"

#include <stdlib.h>

struct last_line block_last_line(const struct block_lines *block)
{
    struct last_line last = {0};
    for (size_t i = 0; i < block->count; i++)
        last_line_combine(&last, &block->warps[i].last);
    return last;
}

/* The shape stands for the set of the warps' shapes, and the numbers are the first warp's. */
struct outline block_outline(const struct block_lines *block)
{
    uint64_t shapes[WARPS_PER_BLOCK];
    struct outline outline = outline_of(&block->warps[0].last);
    shapes[0] = outline.shape;
    for (size_t i = 1; i < block->count; i++) {
        shapes[i] = outline_of(&block->warps[i].last).shape;
        size_t first = 0;
        while (shapes[first] != shapes[i])
            first++;
        outline.shape += first == i ? shapes[i] : 0;
        outline.traits[0] += block->warps[i].last.lines;
    }
    return outline;
}

static uint64_t party_of(const struct outline *outlines, size_t count, size_t warp)
{
    struct election election = {0};
    for (size_t i = 0; i < count; i++)
        if (outlines[i].shape == outlines[warp].shape)
            election_vote(&election, &outlines[i]);
    return election_party(&election, &outlines[warp]);
}

static uint64_t size_of(const struct warp_party *party)
{
    return (uint64_t)__builtin_popcount(party->warps);
}

static int smallest_first(const void *left, const void *right)
{
    const struct warp_party *a = left, *b = right;
    if (size_of(a) != size_of(b))
        return size_of(a) < size_of(b) ? -1 : 1;
    return a->warps < b->warps ? -1 : 1;
}

size_t group_warps(const struct block_lines *block, struct warp_party parties[WARPS_PER_BLOCK])
{
    struct outline outlines[WARPS_PER_BLOCK];
    for (size_t i = 0; i < block->count; i++)
        outlines[i] = outline_of(&block->warps[i].last);
    uint64_t keys[WARPS_PER_BLOCK];
    size_t count = 0;
    for (size_t i = 0; i < block->count; i++) {
        size_t at = 0;
        for (keys[count] = party_of(outlines, block->count, i); keys[at] != keys[count];)
            at++;
        if (at == count)
            parties[count++] = (struct warp_party){.sample = block->warps[i].last};
        parties[at].warps |= 1u << block->warps[i].warp;
    }
    qsort(parties, count, sizeof *parties, smallest_first);
    for (size_t i = 0; i < count; i++)
        parties[i].odd = is_odd_size(size_of(&parties[i]), size_of(&parties[count - 1]));
    return count;
}
