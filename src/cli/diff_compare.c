/* Walks two sorted runs side by side, launch by launch and thread by thread. */
#include "diff.h"
#include "key.h"
#include "need.h"

/* Fixes the least thread or launch that either side is at. False if both are at their end. */
static bool pick_next(const struct diff *diff, struct span (*part)(const struct packed_line *),
                      struct buffer *picked)
{
    const struct side *a = &diff->sides[0], *b = &diff->sides[1];
    if (!a->has_line && !b->has_line)
        return false;
    bool from_a =
        !b->has_line || (a->has_line && span_compare(part(&a->line), part(&b->line)) <= 0);
    struct span key = part(from_a ? &a->line : &b->line);
    buffer_clear(picked);
    buffer_append(picked, key.data, key.size);
    return true;
}

static bool has_prefix(struct span key, struct span prefix)
{
    return key.size >= prefix.size && memcmp(key.data, prefix.data, prefix.size) == 0;
}

/* The side's line if it is of this thread, or NULL. */
static const struct packed_line *take_note_of(struct diff *diff, int which, struct span thread,
                                              struct log_entry *entry)
{
    const struct side *side = &diff->sides[which];
    if (!side->has_line || !has_prefix(span_of_buffer(&side->line.key), thread))
        return NULL;
    key_unpack_line(need_span(&side->line.key), need_span(&side->line.value), entry);
    if (entry->microseconds < diff->launch_began[which])
        diff->launch_began[which] = entry->microseconds;
    diff->lines[which]++;
    return &side->line;
}

static void compare_thread(struct diff *diff, struct span thread)
{
    bool differs = false;
    for (uint64_t nth = 1;; nth++) {
        struct log_entry a, b;
        const struct packed_line *lines[] = {take_note_of(diff, 0, thread, &a),
                                             take_note_of(diff, 1, thread, &b)};
        if (!lines[0] && !lines[1])
            break;
        differs =
            differs || !lines[0] || !lines[1] || !texts_agree(a.text, b.text, &diff->tolerance);
        bool is_first = differs && !diff->in_launch.found;
        if (is_first) {
            diff->in_launch.found = true;
            diff->in_launch.nth = nth;
        }
        for (int which = 0; which < SIDES; which++) {
            if (is_first)
                packed_copy(&diff->in_launch.lines[which], lines[which]);
            if (lines[which])
                side_advance(&diff->sides[which]);
        }
    }
    diff->threads.all++;
    diff->threads.differing += differs;
}

static void compare_launch(struct diff *diff, struct span launch)
{
    struct buffer thread = {0};
    struct difference *found = &diff->in_launch;
    found->found = false;
    diff->launch_began[0] = diff->launch_began[1] = UINT64_MAX;
    while (pick_next(diff, packed_thread, &thread) && has_prefix(need_span(&thread), launch))
        compare_thread(diff, span_of_buffer(&thread));
    buffer_free(&thread);

    diff->launches.all++;
    diff->launches.differing += found->found;
    found->began = diff->launch_began[diff->launch_began[0] == UINT64_MAX];
    if (found->found && (!diff->first.found || found->began < diff->first.began)) {
        struct difference later = diff->first;
        diff->first = *found;
        *found = later;
    }
}

void diff_compare(struct diff *diff)
{
    struct side *sides = diff->sides;
    bool several = log_reader_process(diff->readings[0].reader, 1) ||
                   log_reader_process(diff->readings[1].reader, 1);
    bool by_rank =
        several && side_has_distinct_ranks(&sides[0]) && side_has_distinct_ranks(&sides[1]);
    for (int which = 0; which < SIDES; which++) {
        sides[which].by_rank = by_rank;
        side_load(&sides[which]);
    }
    struct buffer launch = {0};
    while (pick_next(diff, packed_launch, &launch))
        compare_launch(diff, need_span(&launch));
    buffer_free(&launch);
}
