#include "ranks.h"

#include <errno.h>
#include <stdlib.h>

static uint64_t add_number(uint64_t hash, uint64_t number)
{
    return table_hash(&number, sizeof number, hash);
}

static uint64_t add_suspects(uint64_t hash, const struct suspects *suspects)
{
    uint64_t sum = 0; /* A sum, since the order of streams differs from rank to rank. */
    for (size_t i = 0; i < suspects->count; i++)
        sum += add_number(span_hash(suspects->items[i].work->kernel, 0), suspects->items[i].number);
    return add_number(hash, sum);
}

static uint64_t add_culprit(uint64_t hash, const struct culprit *culprit)
{
    hash = span_hash(culprit->error, add_number(hash, culprit->failure));
    hash = span_hash(culprit->id.kernel, span_hash(culprit->site, hash));
    hash = span_hash(culprit->core.problem, hash);
    return add_suspects(hash, &culprit->suspects);
}

/* Only a line's template is hashed, since the rank is often one of the line's numbers. */
static uint64_t add_launch(uint64_t hash, struct last *last, struct recent_launch *launch)
{
    size_t count;
    const struct block_group *groups = last_groups(last, launch, &count);
    hash = span_hash(launch->record->entry.id.text, hash);
    for (size_t i = 0; i < count; i++) {
        hash = add_number(add_number(hash, groups[i].template_hash), groups[i].blocks.count);
        hash = add_number(hash, groups[i].fewest_lines);
    }
    return hash;
}

static uint64_t key_of(struct last *last, const struct last_log *log)
{
    uint64_t hash = add_culprit(log->summary.verdict.ending, &log->culprit);
    hash = add_number(add_number(hash, log->summary.failures.count), log->evidence.assert_count);
    if (!log->culprit.failure)
        hash = add_suspects(hash, &log->in_flight->launches);
    for (size_t i = 0; i < log->chosen_count; i++)
        hash = add_launch(hash, last, log->chosen[i]);
    return hash;
}

static uint64_t texts_hash_of(struct last *last, const struct last_log *log)
{
    uint64_t hash = 0;
    for (size_t i = 0, count; i < log->chosen_count; i++) {
        const struct block_group *groups = last_groups(last, log->chosen[i], &count);
        while (count--)
            hash = add_number(hash, groups[count].texts_hash);
    }
    return hash;
}

static bool has_crashed(const struct rank_group *group)
{
    enum failure failure = group->first->culprit.failure;
    return failure == FAILURE_FAULT || failure == FAILURE_ASSERT;
}

static int odd_first(const void *left, const void *right)
{
    const struct rank_group *a = left, *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    if (has_crashed(a) != has_crashed(b))
        return has_crashed(a) ? -1 : 1;
    return a->first->summary.process->place < b->first->summary.process->place ? -1 : 1;
}

static void join(struct last *last, struct rank_group *group, struct last_log *log)
{
    uint64_t texts_hash = texts_hash_of(last, log);
    if (!group->first)
        group->texts_hash = texts_hash;
    group->texts_vary |= texts_hash != group->texts_hash;
    for (size_t i = 0; group->first && i < log->chosen_count; i++)
        last_release_groups(last, log->chosen[i]);
    *(group->first ? &group->latest->next_alike : &group->first) = log;
    group->latest = log;
    group->count++;
}

const struct rank_group *group_ranks(struct last *last, size_t *count)
{
    struct table by_key = {0};
    struct rank_group *each;
    struct last_log *log;
    for (size_t place = 0; (log = last_log(last, place)); place++) {
        if ((each = table_ensure(&by_key, key_of(last, log), sizeof *each)))
            join(last, each, log);
        else
            last->query.error = ENOMEM;
    }
    struct rank_group *groups = query_alloc(&last->query, (by_key.count + 1) * sizeof *groups);
    *count = 0;
    for (size_t cursor = 0; !last->query.error && (each = table_next(&by_key, &cursor));)
        groups[(*count)++] = *each;
    table_free(&by_key, free);
    if (*count)
        qsort(groups, *count, sizeof *groups, odd_first);
    for (size_t i = 0; i < *count; i++)
        groups[i].odd = is_odd_size(groups[i].count, groups[*count - 1].count);
    return groups;
}
