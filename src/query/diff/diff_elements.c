/* Numbers each run's steps, sorts its elements by step and place, and walks both side by side. */
#include "diff_elements.h"

#include <errno.h>

#include "query/values/steps.h"

struct walk {
    struct diff_elements *diff;
    const struct tolerance *tolerance;
    struct log_reader *const *logs;
    bool by_rank;
    struct sorter *sides[SIDES];
    struct buffer array, element; /* The keys that are being compared; the first is a prefix. */
    struct buffer copies[SIDES];  /* The element's texts, as key_put_text() writes them. */
    struct element_difference in_array;
};

static void add_element(struct query *to, const struct stepped *next)
{
    struct buffer *key = &to->key, *value = &to->value;
    key_start_launch(key, next->process, &next->id);
    key_put_text(key, next->element.label);
    key_put_number(key, 2 * next->element.rank + next->element.per_thread);
    key_put_number(key, next->step);
    uint32_t place[PLACE_SIZE];
    place_of(&next->element, place);
    for (uint32_t part = 0; part < BLOCK_AXES + next->element.rank; part++)
        key_put_number(key, place[part]);
    buffer_clear(value);
    key_put_number(value, next->microseconds);
    span_append(value, next->text);
    sorter_add(&to->sorter, query_span(to, key), query_span(to, value));
}

/* Takes off the key as much as names the array. Returns the number of its log. */
static uint64_t take_array(struct span *key, struct element_difference *found)
{
    uint64_t process = key_take_number(key);
    key_take_id(key, &found->id);
    found->element.label = key_take_text(key);
    uint64_t kind = key_take_number(key);
    found->element.per_thread = kind % 2;
    found->element.rank = (uint32_t)kind / 2;
    return process;
}

static void sort_side(struct walk *walk, int which, struct query *to)
{
    struct steps steps = {query_new(sizeof *steps.query, to->logs, &to->filter),
                          .field = FIELD_LAST};
    if (!steps.query) {
        to->error = ENOMEM;
        return;
    }
    steps_start(&steps, to->filter.tags);
    for (struct element element; steps_read(&steps, &element);) {
        const struct log_process *process = steps.record->process;
        steps_keep(&steps, &element, walk->by_rank ? (uint64_t)process->rank : process->place);
    }
    for (struct stepped next; steps_next(&steps, &next); walk->diff->lines[which]++)
        add_element(to, &next);
    walk->diff->other_lines[which] = steps.other_lines;
    walk->sides[which] = &to->sorter;
    int error = query_free(steps.query);
    to->error = error ? error : to->error;
}

/* The lower of the sides' next keys; empty at the end of both. */
static struct span next_key(const struct walk *walk)
{
    struct sorter *a = walk->sides[0], *b = walk->sides[1];
    bool has_a = sorter_peek(a), has_b = sorter_peek(b);
    if (has_a && (!has_b || span_compare(a->key, b->key) <= 0))
        return a->key;
    return has_b ? b->key : span_of("");
}

/* Takes a side's copies of the element, and returns the time of the earliest. */
static uint64_t take_copies(struct walk *walk, int which)
{
    struct sorter *side = walk->sides[which];
    struct buffer *copies = &walk->copies[which];
    uint64_t earliest = UINT64_MAX;
    buffer_clear(copies);
    for (; sorter_peek(side) && span_equal(side->key, span_of_buffer(&walk->element));
         sorter_take(side)) {
        struct span text = side->value;
        uint64_t microseconds = key_take_number(&text);
        key_put_text(copies, text);
        earliest = microseconds < earliest ? microseconds : earliest;
    }
    return earliest;
}

/* Looks through `*rest` and then round from the start of `all`, and leaves `*rest` at the match:
 * the sides tend to have their copies in the same order. */
static bool find_copy(const struct walk *walk, struct span text, struct span all, struct span *rest)
{
    for (size_t seen = 0; seen < all.size;) {
        struct span after = *rest;
        if (texts_agree(text, key_take_text(&after), walk->tolerance))
            return true;
        seen += rest->size - after.size;
        *rest = after.size ? after : all;
    }
    return false;
}

/* Finds the first of `own` that agrees with none of `others`. Without one, gives the first. */
static bool find_unmatched(const struct walk *walk, struct span own, struct span others,
                           struct span *found)
{
    struct span first = own;
    for (struct span rest = others; own.size;)
        if (!find_copy(walk, *found = key_take_text(&own), others, &rest))
            return true;
    *found = first.size ? key_take_text(&first) : span_of("");
    return false;
}

static void keep_difference(struct walk *walk, struct span texts[SIDES], bool is_in_first)
{
    struct element_difference *found = &walk->in_array;
    struct query *query = &walk->diff->query;
    query_release(query, found->memory);
    char *to = query_alloc(query, walk->element.size + texts[0].size + texts[1].size);
    *found = (struct element_difference){.microseconds = UINT64_MAX, .memory = to};
    if (!to)
        return;
    struct span key = {to, walk->element.size};
    to = span_copy(to, span_of_buffer(&walk->element));
    for (int which = 0; which < SIDES; to = span_copy(to, texts[which++]))
        found->texts[which] = (struct span){to, texts[which].size};
    found->process = diff_process(walk->logs[!is_in_first], walk->by_rank, take_array(&key, found));
    found->step = key_take_number(&key);
    for (int axis = BLOCK_AXES; axis--;)
        found->element.block[axis] = (uint32_t)key_take_number(&key);
    for (uint32_t axis = 0; axis < found->element.rank; axis++)
        found->element.index[axis] = (uint32_t)key_take_number(&key);
}

/* Each copy needs its like on the other side, so a single bad warp shows. */
static bool compare_element(struct walk *walk, bool is_first)
{
    struct query *query = &walk->diff->query;
    uint64_t time_a = take_copies(walk, 0), time_b = take_copies(walk, 1);
    struct span a = query_span(query, &walk->copies[0]), b = query_span(query, &walk->copies[1]);
    if (query->error)
        return true;
    struct span texts[SIDES];
    bool a_has_more = find_unmatched(walk, a, b, &texts[0]);
    bool b_has_more = find_unmatched(walk, b, a, &texts[1]);
    if (!a_has_more && !b_has_more)
        return true;
    if (is_first)
        keep_difference(walk, texts, texts[0].size);
    uint64_t time = texts[0].size ? time_a : time_b;
    if (time < walk->in_array.microseconds)
        walk->in_array.microseconds = time;
    return false;
}

static void compare_array(struct walk *walk)
{
    struct diff_elements *diff = walk->diff;
    uint64_t differing = 0;
    for (struct span key;
         (key = next_key(walk)).size >= walk->array.size &&
         !memcmp(key.data, walk->array.data, walk->array.size) && span_assign(&walk->element, key);
         diff->elements.all++)
        differing += !compare_element(walk, !differing);
    query_span(&diff->query, &walk->element);
    diff->arrays.all++;
    diff->elements.differing += differing;
    if (differing &&
        (!diff->arrays.differing++ || walk->in_array.microseconds < diff->first.microseconds)) {
        struct element_difference later = diff->first;
        diff->first = walk->in_array;
        walk->in_array = later;
    }
}

static void compare_runs(struct walk *walk)
{
    struct query *query = &walk->diff->query;
    for (struct span key; !query->error && (key = next_key(walk)).size;) {
        struct span rest = key;
        take_array(&rest, &(struct element_difference){0});
        if (span_assign(&walk->array, (struct span){key.data, key.size - rest.size}))
            compare_array(walk);
        else
            query->error = ENOMEM;
    }
    buffer_free(&walk->array);
    buffer_free(&walk->element);
    buffer_free(&walk->copies[0]);
    buffer_free(&walk->copies[1]);
}

struct diff_elements *diff_elements_read(struct log_reader *const logs[SIDES],
                                         const struct filter filters[SIDES],
                                         const struct tolerance *tolerance)
{
    struct diff_elements *diff = query_new(sizeof *diff, logs[0], &filters[0]);
    if (!diff)
        return NULL;
    struct query *other = query_new(sizeof *other, logs[1], &filters[1]);
    struct walk walk = {diff, tolerance, logs, .by_rank = diff_pairs_by_rank(logs)};
    if (other) {
        sort_side(&walk, 0, &diff->query);
        sort_side(&walk, 1, other);
    }
    if (walk.sides[0] && walk.sides[1])
        compare_runs(&walk);
    int error = other ? query_free(other) : ENOMEM;
    diff->query.error = error ? error : diff->query.error;
    return query_result(&diff->query);
}
