/* Sorts both runs into an order that does not depend on scheduling, and walks them side by side. */
#include "diff.h"

#include <errno.h>
#include <pthread.h>

#include "query/lines/lines.h"

enum { JOIN_LIMIT = 1 << 20 };

/* One run. Its current line, with fragments joined, is in the query's `key` and `value`. */
struct side {
    struct query *query;
    bool has_line;
    struct log_entry line;
    uint64_t process;      /* Its rank or place. */
    struct span thread;    /* The start of the key, up to and including the thread. */
    uint64_t launch_began; /* UINT64_MAX if the launch has not printed in this run. */
};

struct walk {
    struct diff *diff;
    const struct tolerance *tolerance;
    bool by_rank;
    struct side sides[SIDES];
    struct buffer launch, thread; /* The starts of the keys that are being compared. */
    struct difference in_launch;
};

static bool has_distinct_ranks(const struct log_reader *logs)
{
    int previous = LOG_NO_RANK;
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(logs, place)); place++) {
        if (process->rank == previous)
            return false;
        previous = process->rank;
    }
    return true;
}

bool diff_pairs_by_rank(struct log_reader *const logs[SIDES])
{
    bool several = log_reader_process(logs[0], 1) || log_reader_process(logs[1], 1);
    return several && has_distinct_ranks(logs[0]) && has_distinct_ranks(logs[1]);
}

const struct log_process *diff_process(const struct log_reader *logs, bool by_rank, uint64_t number)
{
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(logs, place)); place++)
        if ((by_rank ? (uint64_t)process->rank : place) == number)
            break;
    return process;
}

/* Where a line was broken off for want of a newline depends on timing, so fragments are joined. */
static void advance(struct side *side)
{
    struct query *query = side->query;
    struct sorter *sorter = &query->sorter;
    if (!(side->has_line = sorter_take(sorter)))
        return;
    span_assign(&query->key, sorter->key);
    span_assign(&query->value, sorter->value);
    struct span key = query_span(query, &query->key), rest = key,
                value = query_span(query, &query->value);
    if (!(side->has_line = !query->error))
        return;
    side->process = lines_unpack(&rest, value, &side->line);
    side->thread = (struct span){key.data, key.size - rest.size};
    size_t joined = value.size;
    for (struct log_entry piece = side->line;
         !piece.ended_by_newline && piece.has_thread && query->value.size < JOIN_LIMIT &&
         sorter_peek(sorter) && span_equal(key, sorter->key);
         sorter_take(sorter)) {
        lines_unpack(&sorter->key, sorter->value, &piece);
        span_append(&query->value, piece.text);
    }
    value = query_span(query, &query->value);
    if (value.size > joined)
        lines_unpack(&key, value, &side->line);
}

static bool is_at(const struct side *side, const struct buffer *prefix)
{
    return side->has_line && side->thread.size >= prefix->size &&
           memcmp(side->thread.data, prefix->data, prefix->size) == 0;
}

/* The side whose thread comes first, or NULL if both are at their end. */
static const struct side *leader(const struct walk *walk)
{
    const struct side *a = &walk->sides[0], *b = &walk->sides[1];
    if (!a->has_line || !b->has_line)
        return a->has_line ? a : b->has_line ? b : NULL;
    return span_compare(a->thread, b->thread) <= 0 ? a : b;
}

static void keep_difference(struct walk *walk, uint64_t nth, const bool present[SIDES])
{
    walk->in_launch.nth = nth;
    for (int which = 0; which < SIDES; which++) {
        const struct side *side = &walk->sides[which];
        struct log_record record = {side->line,
                                    diff_process(side->query->logs, walk->by_rank, side->process)};
        query_replace(&walk->diff->query, &walk->in_launch.lines[which],
                      present[which] ? &record : NULL);
    }
}

static void compare_thread(struct walk *walk)
{
    struct side *sides = walk->sides;
    bool differs = false;
    for (uint64_t nth = 1;; nth++) {
        bool present[] = {is_at(&sides[0], &walk->thread), is_at(&sides[1], &walk->thread)};
        if (!present[0] && !present[1])
            break;
        differs = differs || present[0] != present[1] ||
                  !texts_agree(sides[0].line.text, sides[1].line.text, walk->tolerance);
        if (differs && !walk->in_launch.nth)
            keep_difference(walk, nth, present);
        for (int which = 0; which < SIDES; which++) {
            if (!present[which])
                continue;
            if (sides[which].line.microseconds < sides[which].launch_began)
                sides[which].launch_began = sides[which].line.microseconds;
            walk->diff->lines[which]++;
            advance(&sides[which]);
        }
    }
    walk->diff->threads.all++;
    walk->diff->threads.differing += differs;
}

static void compare_launch(struct walk *walk)
{
    struct diff *diff = walk->diff;
    struct difference *found = &walk->in_launch;
    found->nth = 0;
    walk->sides[0].launch_began = walk->sides[1].launch_began = UINT64_MAX;
    for (const struct side *side; (side = leader(walk)) && is_at(side, &walk->launch) &&
                                  span_assign(&walk->thread, side->thread);)
        compare_thread(walk);
    if (walk->thread.failed)
        diff->query.error = ENOMEM;

    diff->launches.all++;
    diff->launches.differing += found->nth != 0;
    found->began = walk->sides[walk->sides[0].launch_began == UINT64_MAX].launch_began;
    if (found->nth && (!diff->first.nth || found->began < diff->first.began)) {
        struct difference later = diff->first;
        diff->first = *found;
        *found = later;
    }
}

static void *sort_side(struct walk *walk, int which)
{
    lines_sort(walk->sides[which].query, walk->by_rank, true);
    advance(&walk->sides[which]);
    return NULL;
}

static void *sort_second_side(void *walk)
{
    return sort_side(walk, 1);
}

/* Both at once, unless they share a pattern, whose matching has state. */
static void sort_sides(struct walk *walk)
{
    pthread_t thread;
    bool has_thread = !walk->sides[1].query->filter.text &&
                      pthread_create(&thread, NULL, sort_second_side, walk) == 0;
    sort_side(walk, 0);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        sort_side(walk, 1);
}

static void compare_runs(struct walk *walk)
{
    struct query *query = &walk->diff->query;
    sort_sides(walk);
    for (const struct side *side; !query->error && (side = leader(walk));) {
        key_start_launch(&walk->launch, side->process, &side->line.id);
        if (walk->launch.failed)
            query->error = ENOMEM;
        else
            compare_launch(walk);
    }
    buffer_free(&walk->launch);
    buffer_free(&walk->thread);
}

struct diff *diff_read(struct log_reader *const logs[SIDES], const struct filter filters[SIDES],
                       const struct tolerance *tolerance)
{
    struct diff *diff = query_new(sizeof *diff, logs[0], &filters[0]);
    if (!diff)
        return NULL;
    struct query *other = query_new(sizeof *other, logs[1], &filters[1]);
    if (other)
        compare_runs(&(struct walk){diff, tolerance, diff_pairs_by_rank(logs),
                                    .sides = {{.query = &diff->query}, {.query = other}}});
    int error = other ? query_free(other) : ENOMEM;
    diff->query.error = error ? error : diff->query.error;
    return query_result(&diff->query);
}
