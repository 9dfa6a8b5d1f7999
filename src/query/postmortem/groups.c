#include "groups.h"

#include <errno.h>
#include <stdlib.h>

#include "base/table.h"

enum {
    GROUP_LIMIT = 4096, /* Further shapes share one group. */
    FEW_BLOCKS = 4,     /* So few are grouped only where their lines are equal. */
    FULL_GPU = 32,      /* So many blocks that never leave can keep others from starting. */
};

static size_t stored_size(const struct block_lines *block)
{
    return offsetof(struct block_lines, warps) + block->count * sizeof *block->warps;
}

void block_lines_write(FILE *file, const struct block_lines *block)
{
    fwrite(block, stored_size(block), 1, file);
}

bool block_lines_read(FILE *file, struct block_lines *block)
{
    return fread(block, offsetof(struct block_lines, warps), 1, file) == 1 &&
           block->count <= WARPS_PER_BLOCK &&
           fread(block->warps, sizeof *block->warps, block->count, file) == block->count;
}

static void *find_or_add(struct table *table, uint64_t key, size_t size)
{
    if (!table_get(table, key) && table->count >= GROUP_LIMIT)
        key = 0;
    return table_ensure(table, key, size);
}

static uint64_t group_key(struct table *elections, const struct outline *outline,
                          const struct last_line *last, uint64_t blocks)
{
    if (blocks <= FEW_BLOCKS)
        return table_hash(last->text, last->text_size, outline->shape + last->lines);
    const struct election *election = table_get(elections, outline->shape);
    return election_party(election ? election : table_get(elections, 0), outline);
}

static void join(struct block_group *group, const struct last_line *last, uint64_t number)
{
    if (!group->blocks.count) {
        group->sample = *last;
        group->fewest_lines = last->lines;
    }
    block_set_add(&group->blocks, number, 1);
    group->texts_vary |= !span_equal((struct span){last->text, last->text_size},
                                     (struct span){group->sample.text, group->sample.text_size});
    if (last->lines < group->fewest_lines)
        group->fewest_lines = last->lines;
    if (last->lines > group->most_lines)
        group->most_lines = last->lines;
}

static int odd_first(const void *left, const void *right)
{
    const struct block_group *a = left, *b = right;
    if (a->odd != b->odd)
        return a->odd ? -1 : 1;
    if (a->blocks.count != b->blocks.count)
        return a->blocks.count < b->blocks.count ? -1 : 1;
    return a->blocks.runs[0].first < b->blocks.runs[0].first ? -1 : 1;
}

static bool is_behind(const struct block_group *group, const struct block_group *leader)
{
    return group->sample.lines && group->most_lines < leader->fewest_lines;
}

/* Where each block waits for the one before it, the few are those that got through. The signs are
 * that the grid's first blocks printed most, that those behind them can fill a GPU, and that the
 * grid's last blocks have printed nothing. */
static void mark_chain(struct block_group *groups, size_t count)
{
    struct block_group *leader = groups;
    for (size_t i = 1; i < count; i++)
        if (groups[i].fewest_lines > leader->fewest_lines)
            leader = &groups[i];
    uint64_t behind = 0;
    for (size_t i = 0; i < count; i++)
        behind += is_behind(&groups[i], leader) ? groups[i].blocks.count : 0;
    const struct block_run *first = leader->blocks.runs;
    if (behind < FULL_GPU || first->first || !first->last)
        return;
    leader->odd = false;
    for (size_t i = 0; i < count; i++)
        if (is_behind(&groups[i], leader) || !groups[i].sample.lines)
            groups[i].odd = groups[i].sample.lines;
}

static void rank_groups(struct buffer *list, const struct grouping_facts *facts, bool has_unstarted)
{
    size_t count = list->size / sizeof(struct block_group);
    if (!count)
        return;
    struct block_group *groups = (struct block_group *)list->data;
    qsort(groups, count, sizeof *groups, odd_first);
    for (size_t i = 0; i < count; i++)
        groups[i].odd = is_odd_size(groups[i].blocks.count, groups[count - 1].blocks.count);
    if (facts->is_unfinished && has_unstarted)
        mark_chain(groups, count);
    qsort(groups, count, sizeof *groups, odd_first);
}

/* Returns how many blocks voted, or UINT64_MAX if memory ran out. */
static uint64_t hold_elections(FILE *file, struct table *elections)
{
    struct block_lines block;
    uint64_t blocks = 0;
    for (rewind(file); block_lines_read(file, &block); blocks++) {
        struct outline outline = block_outline(&block);
        struct election *election = find_or_add(elections, outline.shape, sizeof *election);
        if (!election)
            return UINT64_MAX;
        election_vote(election, &outline);
    }
    return blocks;
}

int group_blocks(FILE *blocks, const struct grouping_facts *facts, struct buffer *groups)
{
    const struct grid *grid = &facts->grid;
    struct table elections = {0}, by_key = {0};
    struct block_group silent = {0}, *group;
    uint64_t count = hold_elections(blocks, &elections), next = 0;
    bool sound = count != UINT64_MAX && !ferror(blocks);
    rewind(blocks);
    size_t offset = 0;
    for (struct block_lines block; sound && block_lines_read(blocks, &block);
         offset += stored_size(&block)) {
        struct last_line last = block_last_line(&block);
        struct outline outline = block_outline(&block);
        uint64_t number = grid_number(grid, last.block);
        group = find_or_add(&by_key, group_key(&elections, &outline, &last, count), sizeof *group);
        if (group && !group->blocks.count)
            *group = (struct block_group){.shape = outline.shape, .offset = (long)offset};
        if ((sound = group))
            join(group, &last, number);
        block_set_add(&silent.blocks, next, number - next);
        next = number + 1;
    }
    block_set_add(&silent.blocks, next, grid_count(grid) - next);

    bool knows_silent = count && grid->known && facts->has_all_blocks;
    if (knows_silent && silent.blocks.count)
        buffer_append(groups, &silent, sizeof silent);
    for (size_t cursor = 0; (group = table_next(&by_key, &cursor));)
        buffer_append(groups, group, sizeof *group);
    rank_groups(groups, facts, knows_silent && next < grid_count(grid));
    table_free(&elections, free);
    table_free(&by_key, free);
    return ferror(blocks) ? EIO : sound && !groups->failed ? 0 : ENOMEM;
}
