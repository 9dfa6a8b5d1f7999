/* Sorts each run into an order that does not depend on scheduling, and walks the two side
 * by side. */
#include "diff.h"

#include <errno.h>

#include "base/thread.h"
#include "query/lines/lines.h"
#include "query/values/elements.h"

enum { JOIN_LIMIT = 1 << 20 };

/* A merge of the two runs' sorters. Keys start with a group (a launch, or an array) and go on with
 * an item (a thread, or an element). Both are known by the bytes that their keys start with. */
struct diff_walk {
    struct query *sides[SIDES]; /* The first is the result's. The second lasts only for the walk. */
    const struct tolerance *tolerance;
    bool by_rank;
    struct buffer group, item;
};

static bool has_ranks(const struct log_reader *logs)
{
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(logs, place)); place++)
        if (process->rank != LOG_NO_RANK)
            return true;
    return false;
}

bool diff_pairs_by_rank(struct log_reader *const logs[SIDES])
{
    bool several = log_reader_process(logs[0], 1) || log_reader_process(logs[1], 1);
    return several && has_ranks(logs[0]) && has_ranks(logs[1]);
}

const struct log_process *diff_process(const struct log_reader *logs, bool by_rank, uint64_t number)
{
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(logs, place)); place++)
        if ((by_rank ? process->rank_key : place) == number)
            break;
    return process;
}

/* `result` has started to read the first run. False if memory ran out. */
static bool walk_begin(struct diff_walk *walk, struct query *result,
                       struct log_reader *const logs[SIDES], const struct filter filters[SIDES],
                       const struct tolerance *tolerance)
{
    *walk = (struct diff_walk){{result, query_new(sizeof(struct query), logs[1], &filters[1])},
                               tolerance,
                               .by_rank = diff_pairs_by_rank(logs)};
    return walk->sides[1];
}

/* Returns the first side as query_result() does, failing if either side has. */
static void *walk_end(struct diff_walk *walk)
{
    int error = walk->sides[1] ? query_free(walk->sides[1]) : ENOMEM;
    if (error)
        walk->sides[0]->error = error;
    buffer_free(&walk->group);
    buffer_free(&walk->item);
    return query_result(walk->sides[0]);
}

static bool has_prefix(struct span key, const struct buffer *prefix)
{
    return key.size >= prefix->size && memcmp(key.data, prefix->data, prefix->size) == 0;
}

/* Sets `prefix` to the start of the lower of the sides' next keys; `size_of` says how much of it.
 * False once both sides have ended, or that key does not start with `within`, which may be NULL. */
static bool walk_next(struct diff_walk *walk, struct buffer *prefix,
                      size_t (*size_of)(struct span key), const struct buffer *within)
{
    struct sorter *a = &walk->sides[0]->sorter, *b = &walk->sides[1]->sorter;
    bool has_a = sorter_peek(a), has_b = sorter_peek(b);
    if (!has_a && !has_b)
        return false;
    struct span key = has_a && (!has_b || span_compare(a->key, b->key) <= 0) ? a->key : b->key;
    if (within && !has_prefix(key, within))
        return false;
    if (!span_assign(prefix, (struct span){key.data, size_of(key)}))
        walk->sides[0]->error = ENOMEM;
    return !walk->sides[0]->error && !walk->sides[1]->error;
}

/* Takes a side's next record, if that record belongs to the current item. */
static bool walk_take(struct diff_walk *walk, int which)
{
    struct sorter *sorter = &walk->sides[which]->sorter;
    return sorter_peek(sorter) && has_prefix(sorter->key, &walk->item) && sorter_take(sorter);
}

/* The comparison of lines: a group is a launch, and an item is a thread. */
struct line_walk {
    struct diff_walk walk;
    struct diff *diff;
    struct difference in_launch;
    uint64_t launch_began[SIDES]; /* UINT64_MAX if the launch has not printed in that run. */
};

/* launch_size() and thread_size() measure the start of a key from lines_add(). */
static size_t launch_size(struct span key)
{
    struct span rest = key;
    key_take_number(&rest);
    key_take_id(&rest, &(struct log_id){0});
    return key.size - rest.size;
}

static size_t thread_size(struct span key)
{
    struct span rest = span_from(key, launch_size(key));
    uint32_t index[3];
    key_take_index(&rest, index);
    key_take_index(&rest, index);
    return key.size - rest.size;
}

/* Takes a side's next line of the current thread, into that side's `key` and `value`. Fragments are
 * joined, since timing decides where the recorder breaks off a line that has no newline yet. */
static bool take_line(struct diff_walk *walk, int which, struct log_entry *line)
{
    struct query *query = walk->sides[which];
    struct sorter *sorter = &query->sorter;
    if (!walk_take(walk, which))
        return false;
    span_assign(&query->key, sorter->key);
    span_assign(&query->value, sorter->value);
    struct span key = query_span(query, &query->key), rest = key,
                value = query_span(query, &query->value);
    if (query->error)
        return false;
    lines_unpack(&rest, value, line);
    size_t first_size = value.size;
    for (struct log_entry piece = *line;
         !piece.ended_by_newline && piece.has_thread && query->value.size < JOIN_LIMIT &&
         sorter_peek(sorter) && span_equal(key, sorter->key);
         sorter_take(sorter)) {
        lines_unpack(&sorter->key, sorter->value, &piece);
        span_append(&query->value, piece.text);
    }
    value = query_span(query, &query->value);
    if (value.size > first_size)
        lines_unpack(&key, value, line);
    return true;
}

static void keep_lines(struct line_walk *lines, struct log_record records[SIDES],
                       const bool present[SIDES])
{
    struct span group = span_of_buffer(&lines->walk.group);
    uint64_t process = key_take_number(&group);
    for (int which = 0; which < SIDES; which++) {
        records[which].process =
            diff_process(lines->walk.sides[which]->logs, lines->walk.by_rank, process);
        query_replace(&lines->diff->query, &lines->in_launch.lines[which],
                      present[which] ? &records[which] : NULL);
    }
}

static void compare_thread(struct line_walk *lines)
{
    struct diff_walk *walk = &lines->walk;
    struct log_record records[SIDES];
    bool differs = false;
    for (uint64_t nth = 1;; nth++) {
        bool present[SIDES];
        for (int which = 0; which < SIDES; which++) {
            struct log_entry *line = &records[which].entry;
            if (!(present[which] = take_line(walk, which, line)))
                continue;
            if (line->microseconds < lines->launch_began[which])
                lines->launch_began[which] = line->microseconds;
            lines->diff->lines[which]++;
        }
        if (!present[0] && !present[1])
            break;
        differs = differs || !present[0] || !present[1] ||
                  !texts_agree(records[0].entry.text, records[1].entry.text, walk->tolerance);
        if (differs && !lines->in_launch.nth) {
            lines->in_launch.nth = nth;
            keep_lines(lines, records, present);
        }
    }
    lines->diff->threads.all++;
    lines->diff->threads.differing += differs;
}

static void compare_launch(struct line_walk *lines)
{
    struct diff_walk *walk = &lines->walk;
    struct diff *diff = lines->diff;
    struct difference *found = &lines->in_launch;
    found->nth = 0;
    lines->launch_began[0] = lines->launch_began[1] = UINT64_MAX;
    while (walk_next(walk, &walk->item, thread_size, &walk->group))
        compare_thread(lines);

    diff->launches.all++;
    diff->launches.differing += found->nth != 0;
    found->began = lines->launch_began[lines->launch_began[0] == UINT64_MAX];
    if (found->nth && (!diff->first.nth || found->began < diff->first.began)) {
        struct difference later = diff->first;
        diff->first = *found;
        *found = later;
    }
}

/* The peek sorts the last records, which is thus done on the side's own thread too. */
static void sort_lines(struct diff_walk *walk, int which)
{
    lines_sort(walk->sides[which], walk->by_rank, true);
    sorter_peek(&walk->sides[which]->sorter);
}

static void *sort_second_side(void *walk)
{
    sort_lines(walk, 1);
    return NULL;
}

/* The sides are sorted in parallel, unless they share a pattern: matching changes its state. */
static void sort_both_sides(struct diff_walk *walk)
{
    pthread_t thread;
    bool has_thread = !walk->sides[1]->filter.text && thread_start(&thread, sort_second_side, walk);
    sort_lines(walk, 0);
    if (has_thread)
        pthread_join(thread, NULL);
    else
        sort_lines(walk, 1);
}

struct diff *diff_read(struct log_reader *const logs[SIDES], const struct filter filters[SIDES],
                       const struct tolerance *tolerance)
{
    struct line_walk lines = {.diff = query_new(sizeof *lines.diff, logs[0], &filters[0])};
    struct diff_walk *walk = &lines.walk;
    if (!lines.diff)
        return NULL;
    if (walk_begin(walk, &lines.diff->query, logs, filters, tolerance)) {
        sort_both_sides(walk);
        while (walk_next(walk, &walk->group, launch_size, NULL))
            compare_launch(&lines);
    }
    return walk_end(walk);
}

/* The comparison of arrays: a group is one array of one launch, and an item is one element at one
 * step. Several threads can print an element, and each of their lines is a copy. */
struct element_walk {
    struct diff_walk walk;
    struct diff_elements *diff;
    struct element_difference in_array;
};

/* One run's elements, on their way into a side's sorter. */
struct element_source {
    struct query *query; /* Its sorter puts the elements in the order of their sites. */
    bool by_rank;
    struct buffer place;
};

/* Sites sort by file, and then by line number. */
static void put_site(struct buffer *key, struct span site)
{
    const char *colon = memrchr(site.data, ':', site.size);
    size_t file_size = colon ? (size_t)(colon - site.data) : site.size;
    key_put_text(key, (struct span){site.data, file_size});
    key_put_number(key, colon ? log_parse_number(span_from(site, file_size + 1)) : 0);
}

static void put_place(struct buffer *to, const struct element *element)
{
    uint32_t place[PLACE_SIZE];
    place_of(element, place);
    buffer_clear(to);
    key_put_number(to, element->step);
    for (uint32_t part = 0; part < PLACE_INDEX + element->array.rank; part++)
        key_put_number(to, place[part]);
    key_put_number(to, element->has_block);
}

static void take_place(struct span *key, struct element *element)
{
    element->step = key_take_number(key);
    for (int axis = 3; axis--;)
        element->block[axis] = (uint32_t)key_take_number(key);
    for (int axis = 3; axis--;)
        element->thread[axis] = (uint32_t)key_take_number(key);
    for (uint32_t axis = 0; axis < element->array.rank; axis++)
        element->index[axis] = (uint32_t)key_take_number(key);
    element->has_block = element->has_thread = key_take_number(key);
}

/* Adds an element to the sorter. The key is its log, launch, array and site. The payload is the
 * key's size without the site, the place's size, the place, the time and the text to compare. The
 * numbers of one line share its `compared_text`; where that is set, only the last is added. */
static void add_element(void *context, const struct element *element)
{
    struct element_source *source = context;
    struct query *query = source->query;
    struct buffer *key = &query->key, *value = &query->value;
    if (!element->passes || (element->compared_text.size && !element->array.is_last_field))
        return;
    struct log_id id = filter_id(&query->filter, &element->id);
    struct array_id array = element->array;
    array.site = span_of("");
    key_start_launch(key, source->by_rank ? element->process->rank_key : element->process->place,
                     &id);
    key_put_array(key, &array);
    buffer_clear(value);
    key_put_number(value, key->size);
    put_site(key, element->array.site);

    put_place(&source->place, element);
    key_put_number(value, source->place.size);
    span_append(value, query_span(query, &source->place));
    key_put_number(value, element->microseconds);
    span_append(value, element->compared_text.size ? element->compared_text : element->digits);
    sorter_add(&query->sorter, query_span(query, key), query_span(query, value));
}

/* Takes the parts that name the array off `key`. Returns the log's `rank_key` or place. */
static uint64_t take_array(struct span *key, struct element *element)
{
    uint64_t process = key_take_number(key);
    key_take_id(key, &element->id);
    key_take_array(key, &element->array);
    key_take_number(key); /* Which of the label's sites. */
    return process;
}

static size_t array_size(struct span key)
{
    struct span rest = key;
    take_array(&rest, &(struct element){0});
    return key.size - rest.size;
}

static size_t element_size(struct span key)
{
    return key.size;
}

/* Moves the elements into a side's sorter. In its keys a site is known only by its order among the
 * label's sites, since an edit between two runs moves the lines. */
static void number_sites(struct query *from, struct query *to)
{
    uint64_t site = 0;
    buffer_clear(&from->key);
    for (struct sorter *sorter = &from->sorter; sorter_take(sorter);) {
        struct span rest = sorter->value, previous = query_span(from, &from->key);
        struct span array = {sorter->key.data, key_take_number(&rest)};
        if (!span_equal(sorter->key, previous)) {
            bool is_same =
                previous.size >= array.size && !memcmp(previous.data, array.data, array.size);
            site = is_same ? site + 1 : 0;
            span_assign(&from->key, sorter->key);
        }
        size_t place_size = key_take_number(&rest);
        span_assign(&to->key, array);
        key_put_number(&to->key, site);
        span_append(&to->key, (struct span){rest.data, place_size});
        sorter_add(&to->sorter, query_span(to, &to->key), span_from(rest, place_size));
    }
}

static void sort_elements(struct element_walk *elements, int which)
{
    struct query *to = elements->walk.sides[which];
    struct element_source source = {query_new(sizeof *source.query, to->logs, &to->filter),
                                    .by_rank = elements->walk.by_rank};
    if (!source.query) {
        to->error = ENOMEM;
        return;
    }
    const struct line_form form = {.keeps_words = true};
    struct line_counts counts =
        elements_read(source.query, to->filter.tags, &form, STEPS_OF_ALL, add_element, &source);
    elements->diff->other_lines[which] = counts.others;
    elements->diff->lines[which] = counts.with_values + counts.others;
    to->has_lines = source.query->has_lines;
    buffer_free(&source.place);
    number_sites(source.query, to);
    int error = query_free(source.query);
    to->error = error ? error : to->error;
}

/* Takes a side's copies of the current element. Returns their texts, as key_put_text() joins them,
 * and sets `*earliest` to the time of the first. */
static struct span take_copies(struct diff_walk *walk, int which, uint64_t *earliest)
{
    struct query *side = walk->sides[which];
    *earliest = UINT64_MAX;
    buffer_clear(&side->value);
    while (walk_take(walk, which)) {
        struct span text = side->sorter.value;
        uint64_t microseconds = key_take_number(&text);
        key_put_text(&side->value, text);
        *earliest = microseconds < *earliest ? microseconds : *earliest;
    }
    return query_span(side, &side->value);
}

/* Whether any copy in `all` agrees with `text`. The search starts at `*rest`, wraps around, and
 * leaves `*rest` at the match, since the sides tend to have their copies in the same order. */
static bool find_copy(const struct diff_walk *walk, struct span text, struct span all,
                      struct span *rest)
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

/* Sets `*found` to the first copy in `own` that agrees with none in `others`. If there is no such
 * copy, sets it to the first of `own`, and returns false. */
static bool find_unmatched(const struct diff_walk *walk, struct span own, struct span others,
                           struct span *found)
{
    struct span first = own;
    for (struct span rest = others; own.size;)
        if (!find_copy(walk, *found = key_take_text(&own), others, &rest))
            return true;
    *found = first.size ? key_take_text(&first) : span_of("");
    return false;
}

static void keep_element(struct element_walk *elements, struct span texts[SIDES])
{
    const struct diff_walk *walk = &elements->walk;
    struct element_difference *found = &elements->in_array;
    struct query *query = &elements->diff->query;
    query_release(query, found->memory);
    char *to = query_alloc(query, walk->item.size + texts[0].size + texts[1].size);
    *found = (struct element_difference){.microseconds = UINT64_MAX, .memory = to};
    if (!to)
        return;
    struct span key = {to, walk->item.size};
    to = span_copy(to, span_of_buffer(&walk->item));
    for (int which = 0; which < SIDES; to = span_copy(to, texts[which++]))
        found->texts[which] = (struct span){to, texts[which].size};
    struct element element = {0};
    found->process =
        diff_process(walk->sides[!texts[0].size]->logs, walk->by_rank, take_array(&key, &element));
    take_place(&key, &element);
    found->id = element.id;
    found->label = element.array.label;
    found->step = element.step;
    found->location = location_of(&element);
}

/* Returns whether the sides agree on the current element. Every copy needs a match on the other
 * side, so that one bad warp shows among many good ones. */
static bool compare_element(struct element_walk *elements, bool is_first)
{
    struct diff_walk *walk = &elements->walk;
    uint64_t times[SIDES];
    struct span a = take_copies(walk, 0, &times[0]), b = take_copies(walk, 1, &times[1]);
    if (walk->sides[0]->error || walk->sides[1]->error)
        return true;
    struct span texts[SIDES];
    bool a_has_more = find_unmatched(walk, a, b, &texts[0]);
    bool b_has_more = find_unmatched(walk, b, a, &texts[1]);
    if (!a_has_more && !b_has_more)
        return true;
    if (is_first)
        keep_element(elements, texts);
    if (times[!texts[0].size] < elements->in_array.microseconds)
        elements->in_array.microseconds = times[!texts[0].size];
    return false;
}

static void compare_array(struct element_walk *elements)
{
    struct diff_walk *walk = &elements->walk;
    struct diff_elements *diff = elements->diff;
    uint64_t differing = 0;
    for (; walk_next(walk, &walk->item, element_size, &walk->group); diff->elements.all++)
        differing += !compare_element(elements, !differing);
    diff->arrays.all++;
    diff->elements.differing += differing;
    if (differing &&
        (!diff->arrays.differing++ || elements->in_array.microseconds < diff->first.microseconds)) {
        struct element_difference later = diff->first;
        diff->first = elements->in_array;
        elements->in_array = later;
    }
}

struct diff_elements *diff_elements_read(struct log_reader *const logs[SIDES],
                                         const struct filter filters[SIDES],
                                         const struct tolerance *tolerance)
{
    struct element_walk elements = {.diff = query_new(sizeof *elements.diff, logs[0], &filters[0])};
    struct diff_walk *walk = &elements.walk;
    if (!elements.diff)
        return NULL;
    if (walk_begin(walk, &elements.diff->query, logs, filters, tolerance)) {
        sort_elements(&elements, 0);
        sort_elements(&elements, 1);
        while (walk_next(walk, &walk->group, array_size, NULL))
            compare_array(&elements);
    }
    return walk_end(walk);
}
