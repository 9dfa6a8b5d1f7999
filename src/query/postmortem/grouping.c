#include "grouping.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/files.h"

enum {
    GROUP_LIMIT = 4096,      /* Blocks that would need a further group all share one. */
    GROUPS_WITH_WARPS = 256, /* Only so many groups of blocks get their warps grouped too. */
    FEW_BLOCKS = 4,          /* Too few blocks for a majority, so only equal lines are grouped. */
    FULL_GPU = 32,           /* So many blocks that never end can keep others from starting. */
    TRAITS = 12,
    FAULTING_KEY = 1, /* Of the faulting block's group; the other keys are hashes, or 0. */
};

/* Lines that differ only in their numbers have one template. Among such lines, a trait on which
 * most agree (an iteration, a phase) sets apart those that do not. A trait with no such majority
 * (an index, a result) is ignored. */
struct line_template {
    uint64_t hash;
    uint64_t traits[TRAITS]; /* The count of lines so far, and then a hash of each number. */
};

/* Boyer and Moore's majority vote on each trait of one template. A zeroed struct has no votes. */
struct majority {
    uint64_t votes;
    uint64_t leaders[TRAITS], leads[TRAITS];
};

static const char ellipsis[3] = "...";

/* Whether `byte` continues a UTF-8 character, so that text must not be cut before it. */
static bool is_within_character(char byte)
{
    return (byte & 0xc0) == 0x80;
}

static uint8_t keep_start(char *to, size_t room, struct span text)
{
    size_t size = text.size;
    if (size > room) {
        for (size = room - sizeof ellipsis; size && is_within_character(text.data[size]);)
            size--;
        memcpy(to + size, ellipsis, sizeof ellipsis);
    }
    span_copy(to, (struct span){text.data, size});
    return (uint8_t)(size < text.size ? size + sizeof ellipsis : size);
}

static uint8_t keep_end(char *to, size_t room, struct span text)
{
    char *at = to;
    if (text.size > room) {
        text = span_from(text, text.size - room + sizeof ellipsis);
        while (text.size && is_within_character(text.data[0]))
            text = span_from(text, 1);
        at = mempcpy(at, ellipsis, sizeof ellipsis);
    }
    return (uint8_t)(span_copy(at, text) - to);
}

void last_line_add(struct last_line *last, const struct log_entry *line)
{
    last->lines++;
    last->texts_hash +=
        span_hash(line->text, line->thread[0] ^ line->thread[1] << 10 ^ line->thread[2] << 20);
    if (line->microseconds < last->microseconds)
        return;
    last->microseconds = line->microseconds;
    memcpy(last->block, line->block, sizeof last->block);
    memcpy(last->thread, line->thread, sizeof last->thread);
    last->has_block = line->has_block;
    last->has_thread = line->has_thread;
    last->ended_by_newline = line->ended_by_newline;
    last->site_size = keep_end(last->site, sizeof last->site, line->site);
    last->text_size = keep_start(last->text, sizeof last->text, line->text);
}

void last_line_combine(void *earlier, const void *later)
{
    struct last_line *last = earlier;
    const struct last_line *part = later;
    uint64_t lines = last->lines + part->lines, texts_hash = last->texts_hash + part->texts_hash;
    if (part->microseconds >= last->microseconds)
        *last = *part;
    last->lines = lines;
    last->texts_hash = texts_hash;
}

struct log_entry last_line_entry(const struct last_line *last, const struct log_id *id)
{
    struct log_entry line = {
        .microseconds = last->microseconds,
        .id = *id,
        .text = {last->text, last->text_size},
        .has_block = last->has_block,
        .has_thread = last->has_thread,
        .ended_by_newline = last->ended_by_newline,
        .site = {last->site, last->site_size},
    };
    memcpy(line.block, last->block, sizeof line.block);
    memcpy(line.thread, last->thread, sizeof line.thread);
    return line;
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline size_t number_size(const char *text, size_t size)
{
    size_t at = text[0] == '-';
    if (at == size || !is_digit(text[at]))
        return 0;
    while (at < size &&
           (is_digit(text[at]) || text[at] == '.' || isalpha((unsigned char)text[at]) ||
            ((text[at] == '-' || text[at] == '+') && tolower(text[at - 1]) == 'e')))
        at++;
    return at;
}

static struct line_template template_of(const struct last_line *last)
{
    struct line_template template = {.traits = {last->lines}};
    char skeleton[sizeof last->text];
    size_t skeleton_size = 0, traits = 1;
    for (size_t at = 0; at < last->text_size;) {
        size_t size = number_size(last->text + at, last->text_size - at);
        if (size && traits < TRAITS)
            template.traits[traits++] = table_hash(last->text + at, size, 0);
        if (last->text[at] != ' ') /* Spaces are left out: padding varies with the numbers. */
            skeleton[skeleton_size++] = (char)(size ? '0' : last->text[at]);
        at += size ? size : 1;
    }
    template.hash = table_hash(skeleton, skeleton_size, table_hash(last->site, last->site_size, 0));
    return template;
}

static void majority_vote(struct majority *majority, const struct line_template *template)
{
    majority->votes++;
    for (size_t i = 0; i < TRAITS; i++) {
        if (!majority->leads[i])
            majority->leaders[i] = template->traits[i];
        if (majority->leaders[i] == template->traits[i])
            majority->leads[i]++;
        else
            majority->leads[i]--;
    }
}

/* A key that is equal for lines of one template that differ from a clear majority in the same
 * traits. */
static uint64_t majority_group_key(const struct majority *majority,
                                   const struct line_template *template)
{
    uint64_t dissents = 0;
    for (size_t i = 0; i < TRAITS; i++)
        if (2 * majority->leads[i] >= majority->votes &&
            majority->leaders[i] != template->traits[i])
            dissents |= 1u << i;
    return table_hash(&dissents, sizeof dissents, template->hash);
}

struct last_line block_last_line(const struct block_lines *block)
{
    struct last_line last = block->warps[0].last;
    for (size_t i = 1; i < block->count; i++)
        last_line_combine(&last, &block->warps[i].last);
    return last;
}

/* A block's hash stands for the set of its warps' templates, and its numbers are the first warp's.
 * So the result does not depend on which warp happened to print last. */
static struct line_template block_template(const struct block_lines *block)
{
    uint64_t hashes[WARPS_PER_BLOCK];
    struct line_template template = template_of(&block->warps[0].last);
    hashes[0] = template.hash;
    for (size_t i = 1; i < block->count; i++) {
        hashes[i] = template_of(&block->warps[i].last).hash;
        size_t first = 0;
        while (hashes[first] != hashes[i])
            first++;
        template.hash += first == i ? hashes[i] : 0;
        template.traits[0] += block->warps[i].last.lines;
    }
    return template;
}

static uint64_t warp_group_key(const struct line_template *templates, size_t count, size_t warp)
{
    struct majority majority = {0};
    for (size_t i = 0; i < count; i++)
        if (templates[i].hash == templates[warp].hash)
            majority_vote(&majority, &templates[i]);
    return majority_group_key(&majority, &templates[warp]);
}

static uint64_t size_of(const struct warp_line_group *group)
{
    return (uint64_t)__builtin_popcount(group->warps);
}

static int smallest_first(const void *left, const void *right)
{
    const struct warp_line_group *a = left, *b = right;
    if (size_of(a) != size_of(b))
        return size_of(a) < size_of(b) ? -1 : 1;
    return a->warps < b->warps ? -1 : 1;
}

static size_t group_warps(const struct block_lines *block,
                          struct warp_line_group groups[WARPS_PER_BLOCK])
{
    struct line_template templates[WARPS_PER_BLOCK];
    for (size_t i = 0; i < block->count; i++)
        templates[i] = template_of(&block->warps[i].last);
    uint64_t keys[WARPS_PER_BLOCK];
    size_t count = 0;
    for (size_t i = 0; i < block->count; i++) {
        size_t at = 0;
        for (keys[count] = warp_group_key(templates, block->count, i); keys[at] != keys[count];)
            at++;
        if (at == count)
            groups[count++] = (struct warp_line_group){.sample = block->warps[i].last};
        groups[at].warps |= 1u << block->warps[i].warp;
    }
    qsort(groups, count, sizeof *groups, smallest_first);
    for (size_t i = 0; i < count; i++)
        groups[i].odd = is_odd_size(size_of(&groups[i]), size_of(&groups[count - 1]));
    return count;
}

/* A block in the scratch file, where it ends after its last warp. */
struct stored_block {
    struct line_template template;
    struct block_lines lines;
};

static size_t stored_size(const struct block_lines *block)
{
    return offsetof(struct stored_block, lines.warps) + block->count * sizeof *block->warps;
}

static bool read_block(FILE *file, struct stored_block *block)
{
    struct block_lines *lines = &block->lines;
    return fread(block, offsetof(struct stored_block, lines.warps), 1, file) == 1 &&
           lines->count <= WARPS_PER_BLOCK &&
           fread(lines->warps, sizeof *lines->warps, lines->count, file) == lines->count;
}

/* Keys past GROUP_LIMIT all share the item under key 0. */
static void *find_or_add(struct table *table, uint64_t key, size_t size)
{
    if (table->count >= GROUP_LIMIT && !table_get(table, key))
        key = 0;
    return table_ensure(table, key, size);
}

static uint64_t block_group_key(struct table *majorities, const struct line_template *template,
                                const struct last_line *last, uint64_t blocks)
{
    if (blocks <= FEW_BLOCKS)
        return table_hash(last->text, last->text_size, template->hash + last->lines);
    const struct majority *majority = table_get(majorities, template->hash);
    return majority_group_key(majority ? majority : table_get(majorities, 0), template);
}

static void join(struct block_group *group, const struct last_line *last, uint64_t number)
{
    if (!group->blocks.count) {
        group->sample = *last;
        group->fewest_lines = last->lines;
    }
    block_set_add(&group->blocks, number, 1);
    group->texts_hash += table_hash(&number, sizeof number, last->texts_hash);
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
    if (a->has_faulted != b->has_faulted)
        return a->has_faulted ? -1 : 1;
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

/* Where each block waits for the one before it, the minority are the blocks that got through, so
 * the stuck majority is flagged as odd instead. The signs of such a chain: the grid's first blocks
 * printed most, those behind them can fill a GPU, and (the caller's test) the last
 * printed nothing. */
static void flag_chain(struct block_group *groups, size_t count)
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

static void sort_groups(struct block_group *groups, size_t count, bool may_be_a_chain)
{
    qsort(groups, count, sizeof *groups, odd_first);
    for (size_t i = 0; i < count; i++)
        groups[i].odd = is_odd_size(groups[i].blocks.count, groups[count - 1].blocks.count);
    if (may_be_a_chain)
        flag_chain(groups, count);
    for (size_t i = 0; i < count; i++)
        groups[i].odd |= groups[i].has_faulted;
    qsort(groups, count, sizeof *groups, odd_first);
}

/* The majorities are known only after the last block, and a launch can have millions. So the blocks
 * wait in a file. */
struct voted_blocks {
    FILE *file;
    uint64_t count;
    struct table majorities; /* A struct majority for each template. */
};

static void vote(struct query *query, block_source *next, void *context,
                 struct voted_blocks *blocks)
{
    for (const struct block_lines *block; (block = next(context)); blocks->count++) {
        struct line_template template = block_template(block);
        struct majority *majority =
            find_or_add(&blocks->majorities, template.hash, sizeof *majority);
        if (!majority) {
            query->error = ENOMEM;
            return;
        }
        majority_vote(majority, &template);
        fwrite(&template, sizeof template, 1, blocks->file);
        fwrite(block, stored_size(block) - sizeof template, 1, blocks->file);
    }
    if (fflush(blocks->file) != 0 || ferror(blocks->file))
        query->error = errno;
}

/* Puts each of `blocks` into its group in `by_key`, and the grid's other blocks into `silent`.
 * Returns the number after the last block that printed, or 0 if none did. */
static uint64_t assign_blocks(struct query *query, struct voted_blocks *blocks,
                              const struct grouping_facts *facts, struct table *by_key,
                              struct block_set *silent)
{
    const struct grid *grid = &facts->grid;
    uint64_t next = 0;
    size_t offset = 0;
    rewind(blocks->file);
    for (struct stored_block block; !query->error && read_block(blocks->file, &block);
         offset += stored_size(&block.lines)) {
        struct last_line last = block_last_line(&block.lines);
        bool has_faulted = facts->faulting_block &&
                           memcmp(facts->faulting_block, last.block, sizeof last.block) == 0;
        uint64_t key = block_group_key(&blocks->majorities, &block.template, &last, blocks->count);
        struct block_group *group = has_faulted ? table_ensure(by_key, FAULTING_KEY, sizeof *group)
                                                : find_or_add(by_key, key, sizeof *group);
        if (!group) {
            query->error = ENOMEM;
            break;
        }
        if (!group->blocks.count)
            *group = (struct block_group){.has_faulted = has_faulted,
                                          .template_hash = block.template.hash,
                                          .offset = (long)offset};
        uint64_t number = grid_number(grid, last.block);
        join(group, &last, number);
        block_set_add(silent, next, number - next);
        next = number + 1;
    }
    block_set_add(silent, next, grid_count(grid) - next);
    if (ferror(blocks->file))
        query->error = EIO;
    return next;
}

static void add_warp_groups(struct query *query, FILE *file, struct block_group *group)
{
    struct stored_block block;
    struct warp_line_group groups[WARPS_PER_BLOCK];
    if (!group->sample.lines || fseek(file, group->offset, SEEK_SET) != 0 ||
        !read_block(file, &block))
        return;
    size_t count = group_warps(&block.lines, groups);
    if (count > 1 && (group->warp_groups = query_alloc(query, count * sizeof *groups))) {
        memcpy(group->warp_groups, groups, count * sizeof *groups);
        group->warp_group_count = count;
    }
}

static struct block_group *find_groups(struct query *query, struct voted_blocks *blocks,
                                       const struct grouping_facts *facts, size_t *count)
{
    struct table by_key = {0};
    struct block_group silent = {0};
    uint64_t end = assign_blocks(query, blocks, facts, &by_key, &silent.blocks);
    struct block_group *groups =
        end && !query->error ? query_alloc(query, (by_key.count + 1) * sizeof *groups) : NULL;
    if (groups) {
        bool knows_silent = facts->grid.known && facts->has_all_blocks;
        if (knows_silent && silent.blocks.count)
            groups[(*count)++] = silent;
        size_t cursor = 0;
        for (const struct block_group *group; (group = table_next(&by_key, &cursor));)
            groups[(*count)++] = *group;
        sort_groups(groups, *count,
                    facts->is_unfinished && knows_silent && end < grid_count(&facts->grid));
        for (size_t i = 0; i < *count && i < GROUPS_WITH_WARPS; i++)
            add_warp_groups(query, blocks->file, &groups[i]);
    }
    table_free(&by_key, free);
    return groups;
}

struct block_group *group_blocks(struct query *query, block_source *next, void *context,
                                 const struct grouping_facts *facts, size_t *count)
{
    char room[32 << 10];
    struct voted_blocks blocks = {.file = scratch_file()};
    *count = 0;
    if (!blocks.file) {
        query->error = errno;
        return NULL;
    }
    setvbuf(blocks.file, room, _IOFBF, sizeof room);
    vote(query, next, context, &blocks);
    struct block_group *groups = find_groups(query, &blocks, facts, count);
    table_free(&blocks.majorities, free);
    fclose(blocks.file);
    return groups;
}
