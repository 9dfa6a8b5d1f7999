#include "grouping.h"

#include <errno.h>
#include <stdlib.h>

#include "base/files.h"

enum {
    GROUP_LIMIT = 4096,      /* Blocks that would need a further group all share one. */
    GROUPS_WITH_WARPS = 256, /* Only so many groups of blocks get their warps grouped too. */
    FEW_BLOCKS = 4,          /* Too few blocks for a majority, so only equal lines are grouped. */
    FULL_GPU = 32,           /* So many blocks that never end can keep others from starting. */
    MOST_RUNS = 1 << 19,     /* Of consecutive blocks, in all groups together. */
    POLLED_BLOCKS = 1024,    /* Their votes are the first guess at the majorities. */
    FAULTING_KEY = 1,        /* Of the faulting block's group; the other keys are hashes, or 0. */
};

/* A line's traits are its warp's count of lines, and its first NUMBERS numbers. A block has a set
 * of numbers for each of three parts of its warps, so that a result which varies in one part does
 * not hide an odd number in another. Its last trait is how many warps have each template. */
enum warp_part { FIRST_WARP, WARPS_LIKE_THE_FIRST, OTHER_WARPS, WARP_PARTS };
enum { NUMBERS = 11, TRAIT_OF_WARPS = 1 + WARP_PARTS * NUMBERS, TRAITS };

/* Lines that differ only in their numbers have one template. Among such lines, a trait on which
 * most agree (an iteration, a phase) sets apart those that do not. A trait with no such majority
 * (an index, a result) is ignored. */
struct line_template {
    uint64_t hash;
    size_t count;
    uint64_t traits[TRAITS]; /* The count of lines so far, and then a hash of each number. */
};

/* Boyer and Moore's majority vote on each trait of one template. A zeroed struct has no votes. */
struct majority {
    uint64_t votes;
    size_t count; /* The most traits that any voter had. */
    uint64_t leaders[TRAITS], leads[TRAITS];
};

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool is_hexadecimal_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f';
}

/* Whether a word that starts with a letter is a number as %x prints it, such as a hash. No common
 * word has a digit, or so many letters, and none past `f`. */
static bool is_hexadecimal(const char *word, const char *end)
{
    enum { SHORTEST = 4, SHORTEST_OF_LETTERS = 8 };
    bool has_digit = false;
    const char *at = word;
    for (; at < end && (is_digit(*at) || is_hexadecimal_letter(*at)); at++)
        has_digit |= is_digit(*at);
    return (at == end || !is_letter(*at)) &&
           at - word >= (has_digit ? SHORTEST : SHORTEST_OF_LETTERS);
}

static inline bool starts_number(const char *at, const char *text, const char *end)
{
    if (is_hexadecimal_letter(*at))
        return (at == text || !is_letter(at[-1])) && is_hexadecimal(at, end);
    return is_digit(*at) || (*at == '-' && at + 1 < end && is_digit(at[1]));
}

/* Letters count too, for hexadecimal digits, exponents and units. */
static inline bool continues_number(const char *at)
{
    return is_digit(*at) || *at == '.' || is_letter(*at) ||
           ((*at == '-' || *at == '+') && (at[-1] | 0x20) == 'e');
}

/* A polynomial hash, which spares the parts of a text a second reading by table_hash(). */
static inline uint64_t add_byte(uint64_t hash, char byte)
{
    return hash * UINT64_C(0x9e3779b97f4a7c15) + (unsigned char)byte;
}

static void find_template(struct line_template *template, const struct last_line *last)
{
    uint64_t skeleton = 0;
    size_t traits = 1;
    for (const char *at = last->text, *end = at + last->text_size; at < end;) {
        if (!starts_number(at, last->text, end)) {
            if (*at != ' ') /* Spaces are left out: padding varies with the numbers. */
                skeleton = add_byte(skeleton, *at);
            at++;
            continue;
        }
        uint64_t number = 0;
        do
            number = add_byte(number, *at++);
        while (at < end && continues_number(at));
        if (traits <= NUMBERS)
            template->traits[traits++] = number;
        skeleton = add_byte(skeleton, '0');
    }
    template->hash = table_hash(last->site, last->site_size, add_byte(skeleton, 0));
    template->count = traits;
    template->traits[0] = last->lines;
}

static inline uint64_t trait_of(const struct line_template *template, size_t i)
{
    return i < template->count ? template->traits[i] : 0;
}

static void majority_vote(struct majority *majority, const struct line_template *template)
{
    while (majority->count < template->count) /* All earlier voters agreed in lacking the trait. */
        majority->leads[majority->count++] = majority->votes;
    majority->votes++;
    for (size_t i = 0; i < majority->count; i++) {
        if (!majority->leads[i])
            majority->leaders[i] = trait_of(template, i);
        if (majority->leaders[i] == trait_of(template, i))
            majority->leads[i]++;
        else
            majority->leads[i]--;
    }
}

static bool is_clear(const struct majority *majority, size_t trait)
{
    return trait < majority->count && 2 * majority->leads[trait] >= majority->votes;
}

/* Whether `guess`, which had the first of the votes, sets the same voters apart as `result`. */
static bool majority_confirms(const struct majority *result, const struct majority *guess)
{
    for (size_t i = 0; i < result->count; i++) {
        bool is_unanimous = result->leads[i] == result->votes;
        if (!is_unanimous && (is_clear(result, i) != is_clear(guess, i) ||
                              (is_clear(result, i) && result->leaders[i] != guess->leaders[i])))
            return false;
    }
    return true;
}

/* A bit for each trait in which `template` differs from a clear majority. */
static uint64_t dissents_of(const struct majority *majority, const struct line_template *template)
{
    uint64_t dissents = 0;
    for (size_t i = 0; i < majority->count; i++)
        if (is_clear(majority, i) && majority->leaders[i] != trait_of(template, i))
            dissents |= UINT64_C(1) << i;
    return dissents;
}

/* A bit for each of a line's numbers that a block's `dissents` are about. */
static uint32_t numbers_among(uint64_t dissents)
{
    uint64_t numbers = 0;
    for (int part = 0; part < WARP_PARTS; part++)
        numbers |= dissents >> (1 + part * NUMBERS) & ((1u << NUMBERS) - 1);
    return (uint32_t)numbers;
}

/* The trait's place, after zeros for those before it that the template lacked. */
static uint64_t *trait_at(struct line_template *template, size_t trait)
{
    while (template->count <= trait)
        template->traits[template->count++] = 0;
    return &template->traits[trait];
}

/* Hashes the numbers of a warp's last line into its block's traits for `part`. */
static void add_numbers(struct line_template *block, enum warp_part part,
                        const struct line_template *warp)
{
    for (size_t i = 1; i < warp->count; i++) {
        uint64_t *trait = trait_at(block, (size_t)part * NUMBERS + i);
        *trait = table_hash(&warp->traits[i], sizeof *trait, *trait);
    }
}

/* A block's hash stands for the set of its warps' templates, and its numbers are taken in the order
 * of the warps. So the result does not depend on which warp happened to print last. */
static void find_block_template(struct line_template *template, const struct block_lines *block)
{
    uint64_t hashes[WARPS_PER_BLOCK];
    size_t count = 1;
    find_template(template, &block->warps[0].last);
    template->traits[0] = block->lines;
    uint64_t sum_of_all = hashes[0] = template->hash;
    for (size_t i = 1; i < block->count; i++) {
        struct line_template other;
        find_template(&other, &block->warps[i].last);
        size_t first = 0;
        for (hashes[count] = other.hash; hashes[first] != other.hash;)
            first++;
        template->hash += first == count ? hashes[count++] : 0;
        add_numbers(template, first ? OTHER_WARPS : WARPS_LIKE_THE_FIRST, &other);
        sum_of_all += other.hash;
    }
    if (count > 1)
        *trait_at(template, TRAIT_OF_WARPS) = sum_of_all;
}

/* Warps are also told apart by their block's `odd_numbers`, or else the line that made the block
 * odd might not be shown: a block's few warps often have no clear majority. */
static uint64_t warp_group_key(const struct line_template *templates, size_t count, size_t warp,
                               uint32_t odd_numbers)
{
    const struct line_template *own = &templates[warp];
    struct majority majority = {0};
    for (size_t i = 0; i < count; i++)
        if (templates[i].hash == own->hash)
            majority_vote(&majority, &templates[i]);
    uint64_t key = own->hash + dissents_of(&majority, own);
    for (size_t i = 1; i < own->count; i++)
        if (odd_numbers >> (i - 1) & 1)
            key = table_hash(&own->traits[i], sizeof(uint64_t), key);
    return key;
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

static size_t group_warps(const struct block_lines *block, uint32_t odd_numbers,
                          struct warp_line_group groups[WARPS_PER_BLOCK])
{
    struct line_template templates[WARPS_PER_BLOCK];
    for (size_t i = 0; i < block->count; i++)
        find_template(&templates[i], &block->warps[i].last);
    uint64_t keys[WARPS_PER_BLOCK];
    size_t count = 0;
    for (size_t i = 0; i < block->count; i++) {
        size_t at = 0;
        keys[count] = warp_group_key(templates, block->count, i, odd_numbers);
        while (keys[at] != keys[count])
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

/* Keys past GROUP_LIMIT all share the item under key 0. */
static void *find_or_add(struct table *table, uint64_t key, size_t size)
{
    if (table->count >= GROUP_LIMIT && !table_get(table, key))
        key = 0;
    return table_ensure(table, key, size);
}

/* A block's group depends on the majorities, which are known only after the last block, and a
 * launch can have millions. So the blocks join their groups by a guess while they vote, and are
 * read again only if the vote refutes the guess. */
struct grouping {
    struct query *query;
    struct warps *warps;
    uint32_t serial;
    bool has_few_blocks;
    size_t spare_runs;                /* By how many the groups' lists of blocks may yet grow. */
    struct table guesses, majorities; /* A struct majority for each template. */
    struct table groups;              /* A struct block_group for each key. */
    struct block_set silent;
    uint64_t end;       /* The number after the last block that printed, or 0 if none did. */
    FILE *first_blocks; /* Each group's first block, up to the end of its last warp. */
};

static const struct majority *guess_for(const struct grouping *grouping, uint64_t hash)
{
    static const struct majority no_votes;
    const struct majority *guess = table_get(&grouping->guesses, hash);
    guess = guess ? guess : table_get(&grouping->guesses, 0);
    return guess ? guess : &no_votes;
}

static struct span text_of(const struct last_line *last)
{
    return (struct span){last->text, last->text_size};
}

/* Equal for blocks whose warps' last lines are the same. */
static uint64_t exact_key(const struct block_lines *block, const struct line_template *template)
{
    uint64_t key = template->hash + block->lines;
    for (size_t i = 0; i < block->count; i++)
        key = span_hash(text_of(&block->warps[i].last), key);
    return key;
}

/* A list that has dropped a run never grows again, since `spare_runs` only falls. */
static void add_blocks(struct grouping *grouping, struct block_set *set, uint64_t first,
                       uint64_t count)
{
    if (count && set->run_count == set->room && set->room <= grouping->spare_runs) {
        size_t room = set->room ? 2 * set->room : BLOCK_SET_RUNS;
        struct block_run *runs =
            query_grow(grouping->query, set->runs, set->room * sizeof *runs, room * sizeof *runs);
        if (!runs)
            return;
        grouping->spare_runs -= set->room;
        set->runs = runs;
        set->room = room;
    }
    block_set_add(set, first, count);
}

static void join(struct grouping *grouping, struct block_group *group,
                 const struct block_lines *block, uint64_t number)
{
    add_blocks(grouping, &group->blocks, number, 1);
    group->texts_hash += table_hash(&number, sizeof number, block->texts_hash);
    for (size_t i = 0; i < block->count && !group->texts_vary; i++)
        group->texts_vary = !span_equal(text_of(&block->warps[i].last), text_of(&group->sample));
    if (block->lines < group->fewest_lines)
        group->fewest_lines = block->lines;
    if (block->lines > group->most_lines)
        group->most_lines = block->lines;
}

static int odd_first(const void *left, const void *right)
{
    const struct block_group *a = left, *b = right;
    if (a->has_faulted != b->has_faulted)
        return a->has_faulted ? -1 : 1;
    if (a->is_rest != b->is_rest)
        return a->is_rest ? 1 : -1;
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
    count -= groups[count - 1].is_rest; /* Those blocks are no majority to stand out from. */
    for (size_t i = 0; i < count; i++)
        groups[i].odd = is_odd_size(groups[i].blocks.count, groups[count - 1].blocks.count);
    if (may_be_a_chain)
        flag_chain(groups, count);
    for (size_t i = 0; i < count; i++)
        groups[i].odd |= groups[i].has_faulted;
    qsort(groups, count, sizeof *groups, odd_first);
}

/* Takes the next block, and has it vote. NULL at the end, and if memory ran out. */
static const struct block_lines *next_voter(struct grouping *grouping,
                                            struct line_template *template)
{
    const struct block_lines *block = warps_take_block(grouping->warps, grouping->serial);
    if (!block)
        return NULL;
    find_block_template(template, block);
    struct majority *majority =
        find_or_add(&grouping->majorities, template->hash, sizeof *majority);
    if (!majority) {
        grouping->query->error = ENOMEM;
        return NULL;
    }
    majority_vote(majority, template);
    return block;
}

/* NULL if memory ran out. */
static struct block_group *group_of(struct grouping *grouping, const struct block_lines *block,
                                    const struct line_template *template, bool has_faulted)
{
    uint64_t dissents = dissents_of(guess_for(grouping, template->hash), template);
    uint64_t key =
        grouping->has_few_blocks ? exact_key(block, template) : template->hash + dissents;
    struct block_group *group = has_faulted
                                    ? table_ensure(&grouping->groups, FAULTING_KEY, sizeof *group)
                                    : find_or_add(&grouping->groups, key, sizeof *group);
    if (group && !group->blocks.count) {
        *group = (struct block_group){.sample = block_last_line(block),
                                      .fewest_lines = block->lines,
                                      .has_faulted = has_faulted,
                                      .is_rest = group == table_get(&grouping->groups, 0),
                                      .odd_numbers = numbers_among(dissents),
                                      .template_hash = template->hash,
                                      .offset = ftell(grouping->first_blocks)};
        fwrite(block, offsetof(struct block_lines, warps) + block->count * sizeof *block->warps, 1,
               grouping->first_blocks);
    }
    return group;
}

/* Puts each block that printed into its group, and the grid's other blocks into `silent`. */
static void assign_blocks(struct grouping *grouping, const struct grouping_facts *facts)
{
    const struct grid *grid = &facts->grid;
    struct line_template template;
    for (const struct block_lines *block; (block = next_voter(grouping, &template));) {
        const struct last_line *first = &block->warps[0].last;
        bool has_faulted = facts->faulting_block &&
                           memcmp(facts->faulting_block, first->block, sizeof first->block) == 0;
        struct block_group *group = group_of(grouping, block, &template, has_faulted);
        if (!group) {
            grouping->query->error = ENOMEM;
            return;
        }
        uint64_t number = grid_number(grid, first->block);
        join(grouping, group, block, number);
        add_blocks(grouping, &grouping->silent, grouping->end, number - grouping->end);
        grouping->end = number + 1;
    }
    add_blocks(grouping, &grouping->silent, grouping->end, grid_count(grid) - grouping->end);
    if (fflush(grouping->first_blocks) != 0 || ferror(grouping->first_blocks))
        grouping->query->error = errno;
}

static void poll_first_blocks(struct grouping *grouping)
{
    struct line_template template;
    size_t count = 0;
    while (count < POLLED_BLOCKS && next_voter(grouping, &template))
        count++;
    grouping->has_few_blocks = count <= FEW_BLOCKS;
}

/* Goes back to the first block, with the votes so far as the guesses. */
static void start_over(struct grouping *grouping)
{
    sorter_rewind(&grouping->query->sorter);
    size_t cursor = 0;
    for (const struct block_group *group; (group = table_next(&grouping->groups, &cursor));)
        query_release(grouping->query, group->blocks.runs);
    query_release(grouping->query, grouping->silent.runs);
    table_free(&grouping->groups, free);
    table_free(&grouping->guesses, free);
    grouping->guesses = grouping->majorities;
    grouping->majorities = (struct table){0};
    grouping->silent = (struct block_set){0};
    grouping->end = 0;
}

static bool has_guessed_right(const struct grouping *grouping)
{
    size_t cursor = 0;
    for (const struct majority *result; (result = table_next(&grouping->majorities, &cursor));)
        if (!majority_confirms(
                result, guess_for(grouping, table_current_key(&grouping->majorities, cursor))))
            return false;
    return true;
}

static bool read_block(FILE *file, long offset, struct block_lines *block)
{
    return fseek(file, offset, SEEK_SET) == 0 &&
           fread(block, offsetof(struct block_lines, warps), 1, file) == 1 &&
           block->count <= WARPS_PER_BLOCK &&
           fread(block->warps, sizeof *block->warps, block->count, file) == block->count;
}

static void add_warp_groups(struct query *query, FILE *file, struct block_group *group)
{
    struct block_lines block;
    struct warp_line_group groups[WARPS_PER_BLOCK];
    if (!group->sample.lines || group->is_rest || !read_block(file, group->offset, &block))
        return;
    size_t count = group_warps(&block, group->odd_numbers, groups);
    if (count > 1 && (group->warp_groups = query_alloc(query, count * sizeof *groups))) {
        memcpy(group->warp_groups, groups, count * sizeof *groups);
        group->warp_group_count = count;
    }
}

static struct block_group *list_groups(struct grouping *grouping,
                                       const struct grouping_facts *facts, size_t *count)
{
    struct query *query = grouping->query;
    struct block_group *groups =
        grouping->end && !query->error
            ? query_alloc(query, (grouping->groups.count + 1) * sizeof *groups)
            : NULL;
    if (!groups)
        return NULL;
    bool knows_silent = facts->grid.known && facts->has_all_blocks;
    if (knows_silent && grouping->silent.count)
        groups[(*count)++] = (struct block_group){.blocks = grouping->silent};
    else
        query_release(query, grouping->silent.runs);
    size_t cursor = 0;
    for (const struct block_group *group; (group = table_next(&grouping->groups, &cursor));)
        groups[(*count)++] = *group;
    sort_groups(groups, *count,
                facts->is_unfinished && knows_silent && grouping->end < grid_count(&facts->grid));
    for (size_t i = 0; i < *count && i < GROUPS_WITH_WARPS; i++)
        add_warp_groups(query, grouping->first_blocks, &groups[i]);
    return groups;
}

struct block_group *group_blocks(struct warps *warps, uint32_t serial,
                                 const struct grouping_facts *facts, size_t *count)
{
    struct query *query = warps->query;
    struct grouping grouping = {query, warps, serial, .first_blocks = scratch_file()};
    *count = 0;
    if (!grouping.first_blocks) {
        query->error = errno;
        return NULL;
    }
    sorter_mark(&query->sorter);
    poll_first_blocks(&grouping);
    do {
        start_over(&grouping);
        grouping.spare_runs = facts->lists_all ? MOST_RUNS : 0;
        assign_blocks(&grouping, facts);
    } while (!query->error && !has_guessed_right(&grouping));
    struct block_group *groups = list_groups(&grouping, facts, count);
    table_free(&grouping.guesses, free);
    table_free(&grouping.groups, free);
    table_free(&grouping.majorities, free);
    fclose(grouping.first_blocks);
    return groups;
}

void block_groups_release(struct query *query, struct block_group *groups, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        query_release(query, groups[i].blocks.runs);
        query_release(query, groups[i].warp_groups);
    }
    query_release(query, groups);
}
