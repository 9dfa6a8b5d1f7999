#include "states.h"

#include <errno.h>
#include <stdlib.h>

static uint64_t add_span(uint64_t hash, struct span text)
{
    return text.size ? table_hash(text.data, text.size, hash) : hash + 1;
}

static uint64_t add_number(uint64_t hash, uint64_t number)
{
    return table_hash(&number, sizeof number, hash);
}

static uint64_t add_suspects(uint64_t hash, const struct suspects *suspects)
{
    uint64_t sum = 0; /* The order of streams is chance. */
    for (size_t i = 0; i < suspects->count; i++)
        sum += add_number(add_span(0, suspects->items[i].work->kernel), suspects->items[i].number);
    return add_number(hash, sum);
}

static uint64_t add_culprit(uint64_t hash, const struct culprit *culprit)
{
    hash = add_span(add_number(hash, culprit->failure), culprit->error);
    hash = add_span(add_span(hash, culprit->site), culprit->id.kernel);
    hash = add_span(hash, culprit->core.problem);
    return add_suspects(hash, &culprit->suspects);
}

/* The numbers in a line are left out, since the rank is often one of them. */
static uint64_t add_launch(uint64_t hash, struct last *last, struct recent_launch *launch)
{
    size_t count;
    const struct block_group *groups = last_groups(last, launch, &count);
    hash = add_span(hash, launch->record->entry.id.text);
    for (size_t i = 0; i < count; i++) {
        hash = add_number(add_number(hash, groups[i].shape), groups[i].blocks.count);
        hash = add_number(hash, groups[i].fewest_lines);
    }
    return hash;
}

static uint64_t key_of(struct last *last, const struct last_log *log)
{
    uint64_t hash = add_culprit(log->summary.verdict.ending, &log->culprit);
    hash = add_number(add_number(hash, log->summary.failures.count), log->asserts.count);
    if (!log->culprit.failure)
        hash = add_suspects(hash, &log->flight.launches);
    for (size_t i = 0; i < log->chosen_count; i++)
        hash = add_launch(hash, last, log->chosen[i]);
    return hash;
}

static bool has_crashed(const struct state *state)
{
    enum failure failure = state->first->culprit.failure;
    return failure == FAILURE_FAULT || failure == FAILURE_ASSERT;
}

static int odd_first(const void *left, const void *right)
{
    const struct state *a = left, *b = right;
    if (a->count != b->count)
        return a->count < b->count ? -1 : 1;
    if (has_crashed(a) != has_crashed(b))
        return has_crashed(a) ? -1 : 1;
    return a->first->summary.process->place < b->first->summary.process->place ? -1 : 1;
}

struct gathering {
    struct state state;
    struct last_log *latest;
};

static void join(struct last *last, struct gathering *gathering, struct last_log *log)
{
    for (size_t i = 0; gathering->latest && i < log->chosen_count; i++)
        last_release_groups(last, log->chosen[i]);
    *(gathering->latest ? &gathering->latest->next_alike : &gathering->state.first) = log;
    gathering->state.count++;
    gathering->latest = log;
}

const struct state *last_states(struct last *last, size_t *count)
{
    struct table by_key = {0};
    struct gathering *each;
    struct last_log *log;
    for (size_t place = 0; (log = last_log(last, place)); place++) {
        if ((each = table_ensure(&by_key, key_of(last, log), sizeof *each)))
            join(last, each, log);
        else
            last->query.error = ENOMEM;
    }
    struct state *states = query_alloc(&last->query, (by_key.count + 1) * sizeof *states);
    *count = 0;
    for (size_t cursor = 0; !last->query.error && (each = table_next(&by_key, &cursor));)
        states[(*count)++] = each->state;
    table_free(&by_key, free);
    if (*count)
        qsort(states, *count, sizeof *states, odd_first);
    for (size_t i = 0; i < *count; i++)
        states[i].odd = is_odd_size(states[i].count, states[*count - 1].count);
    return states;
}
