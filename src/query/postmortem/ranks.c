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

static int odd_first(const void *left, const void *right)
{
    const struct rank_group *a = left, *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    if (a->has_crashed != b->has_crashed)
        return a->has_crashed ? -1 : 1;
    return a->first->process->place < b->first->process->place ? -1 : 1;
}

static void join(struct last *last, struct rank_group *group, const struct last_log *log,
                 struct alike_log *member)
{
    uint64_t texts_hash = texts_hash_of(last, log);
    if (!group->first)
        group->texts_hash = texts_hash;
    group->texts_vary |= texts_hash != group->texts_hash;
    group->has_crashed =
        log->culprit.failure == FAILURE_FAULT || log->culprit.failure == FAILURE_ASSERT;
    member->process = log->summary.process;
    *(group->first ? &group->latest->next : &group->first) = member;
    group->latest = member;
    group->count++;
}

struct rank_group *group_ranks(struct last *last, size_t *count)
{
    size_t logs = log_reader_count(last->query.logs);
    struct rank_group *groups = calloc(logs + 1, sizeof *groups + sizeof(struct alike_log));
    *count = 0;
    if (!groups) {
        last->query.error = ENOMEM;
        return NULL;
    }
    struct alike_log *members = (struct alike_log *)(groups + logs);
    struct table by_key = {0};
    const struct last_log *log;
    for (size_t place = 0; (log = last_log(last, place)); place++) {
        uint64_t key = key_of(last, log);
        struct rank_group *group = table_get(&by_key, key);
        if (!group && !table_put(&by_key, key, group = &groups[(*count)++]))
            last->query.error = ENOMEM;
        join(last, group, log, &members[place]);
    }
    table_free(&by_key, NULL);
    if (last->query.error)
        *count = 0;
    if (*count)
        qsort(groups, *count, sizeof *groups, odd_first);
    for (size_t i = 0; i < *count; i++)
        groups[i].odd = is_odd_size(groups[i].count, groups[*count - 1].count);
    return groups;
}
