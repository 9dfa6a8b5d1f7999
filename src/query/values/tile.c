#include "tile.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "steps.h"

enum match { MATCH_NONE, MATCH_WORD, MATCH_WHOLE };

struct search {
    struct tile *tile;
    const struct tile_request *request;
    struct element kind; /* Its `per_thread` and `rank` are the array's. */
    struct bounds bounds;
};

static bool is_word_at(struct span label, const char *start, size_t size)
{
    const char *end = start + size;
    return (start == label.data || !(isalnum((unsigned char)start[-1]) || start[-1] == '_')) &&
           (end == label.data + label.size || !(isalnum((unsigned char)*end) || *end == '_'));
}

/* Where the word ends in the label, or 0. */
static size_t find_word(struct span label, struct span word)
{
    for (size_t at = 0; word.size && at + word.size <= label.size; at++)
        if (!memcmp(label.data + at, word.data, word.size) &&
            is_word_at(label, label.data + at, word.size))
            return at + word.size;
    return 0;
}

static enum match match_label(struct span label, const char *wanted)
{
    if (!wanted || span_is(label, wanted))
        return MATCH_WHOLE;
    return find_word(label, span_of(wanted)) ? MATCH_WORD : MATCH_NONE;
}

/* `sum` names the second number of `w={} sum={} n={}`, and the number of `{} sum`. */
static int field_named(struct span label, const char *word)
{
    size_t end = find_word(label, span_of(word));
    int field = 0;
    for (size_t at = 0; at < label.size; at++)
        if (span_starts_with(span_from(label, at), ELEMENT_BLANK) && ++field &&
            at + strlen(ELEMENT_BLANK) >= end)
            break;
    return field;
}

/* A copy with a NUL after it. */
static void keep_text(struct query *query, struct span *kept, struct span text)
{
    query_release(query, kept->data);
    char *copy = query_alloc(query, text.size + 1);
    if (copy)
        span_copy(copy, text);
    *kept = copy ? (struct span){copy, text.size} : span_of("");
}

static void choose(struct search *search, const struct array_row *row)
{
    struct tile *tile = search->tile;
    keep_text(&tile->query, &tile->label, row->label);
    keep_text(&tile->query, &tile->id.kernel, row->kernel);
    tile->outcome = TILE_FOUND;
    tile->process = row->process;
    tile->id.number = row->launch;
    tile->has_other_launches = row->launches > 1;
    memcpy(tile->block, row->block, sizeof tile->block);
    search->kind.per_thread = row->per_thread;
    search->kind.rank = row->per_thread ? 3 : row->shape.rank;
}

static void choose_by_label(struct search *search)
{
    struct tile *tile = search->tile;
    struct arrays *arrays = arrays_read(tile->query.logs, &tile->query.filter, tile->field);
    enum match best = MATCH_NONE;
    for (struct array_row row; arrays && arrays_next_row(arrays, &row);) {
        enum match match = match_label(row.label, search->request->label);
        if (match > best) {
            best = match;
            choose(search, &row);
        } else if (match && span_equal(row.label, tile->label)) {
            tile->has_other_launches = true;
        } else if (match && match == best) {
            tile->outcome = TILE_AMBIGUOUS;
            keep_text(&tile->query, &tile->rival, row.label);
        }
    }
    int error = arrays ? query_free(&arrays->query) : errno;
    tile->query.error = error ? error : tile->query.error;
    if (best == MATCH_WORD && search->kind.per_thread && tile->field == FIELD_LAST)
        tile->field = field_named(tile->label, search->request->label);
}

static bool may_hold_nan(struct span text)
{
    return memmem(text.data, text.size, "nan", 3) || memmem(text.data, text.size, "NAN", 3);
}

/* Time picks the launch and label. Which block was first changes from run to run, so locate_nan()
 * goes by step and place. */
static void choose_by_nan(struct search *search)
{
    struct tile *tile = search->tile;
    struct query *query = &tile->query;
    int field = tile->field == FIELD_LAST ? FIELD_FIRST_NAN : tile->field;
    uint64_t earliest = UINT64_MAX;
    struct element element;
    for (const struct log_record *record; (record = query_next_line(query));) {
        const struct log_entry *line = &record->entry;
        if (line->microseconds >= earliest || !may_hold_nan(line->text))
            continue;
        bool found = element_parse(line, field, &query->value, &element);
        query_span(query, &query->value);
        if (!found || !isnan(number_parse(element.digits).value) ||
            !match_label(element.label, search->request->label))
            continue;
        earliest = line->microseconds;
        choose(search, &(struct array_row){line->id.kernel, element.label, element.per_thread,
                                           .shape.rank = element.rank, .process = record->process,
                                           .launch = line->id.number});
        tile->field = element.field;
    }
}

static bool is_of_array(const struct search *search, const struct element *element)
{
    return element->per_thread == search->kind.per_thread && element->rank == search->kind.rank &&
           span_equal(element->label, search->tile->label);
}

/* Sorts the array's elements in the chosen launch, and finds its shape. */
static void gather(struct search *search, struct steps *steps, bool all_blocks, uint64_t limit)
{
    struct tile *tile = search->tile;
    struct log_filter tags =
        log_filter_of_launch(tile->query.filter.tags, tile->process, &tile->id);
    *steps = (struct steps){&tile->query, .field = tile->field};
    search->bounds = (struct bounds){0};
    steps_start(steps, tags);
    for (struct element element; steps_read(steps, &element);) {
        if (tile->outcome == TILE_TOO_LARGE || !is_of_array(search, &element) ||
            !span_equal(steps->record->entry.id.kernel, tile->id.kernel))
            continue;
        if (!all_blocks && memcmp(element.block, tile->block, sizeof tile->block) != 0) {
            tile->has_other_blocks = true;
            continue;
        }
        uint32_t place[PLACE_SIZE];
        place_of(&element, place);
        bounds_add(&search->bounds, place);
        tile->shape = shape_of(&search->bounds, &element, all_blocks);
        if ((tile->count = shape_count(&tile->shape)) > limit)
            tile->outcome = TILE_TOO_LARGE;
        steps_keep(steps, &element, 0);
    }
}

static void locate_nan(struct search *search)
{
    struct tile *tile = search->tile;
    struct steps steps;
    gather(search, &steps, true, UINT64_MAX);
    uint32_t place[PLACE_SIZE], lowest[PLACE_SIZE] = {0};
    tile->step = UINT64_MAX;
    for (struct stepped next; steps_next(&steps, &next);) {
        place_of(&next.element, place);
        if (next.step > tile->step || !isnan(number_parse(next.element.digits).value) ||
            (next.step == tile->step && place_compare(place, lowest, PLACE_SIZE) >= 0))
            continue;
        tile->step = next.step;
        tile->nan = next.element;
        memcpy(lowest, place, sizeof lowest);
    }
    tile->nan.label = tile->nan.digits = span_of("");
    memcpy(tile->block, tile->nan.block, sizeof tile->block);
    sorter_free(&tile->query.sorter);
    tile->query.sorter = (struct sorter){.error = &tile->query.error};
}

static void put_element(struct tile *tile, const struct element *element)
{
    uint32_t place[PLACE_SIZE];
    place_of(element, place);
    uint64_t position = shape_position(&tile->shape, place);
    struct number number = number_parse(element->digits);
    long double *value = &tile->values[position];
    tile->lines++;
    if (tile->states[position] == TILE_MISSING) {
        tile->states[position] = TILE_PRINTED;
        tile->missing--;
        *value = number.value;
        spread_add(&tile->spread, number);
    } else if (tile->states[position] == TILE_PRINTED && *value != number.value &&
               !(isnan(*value) && isnan(number.value))) {
        tile->states[position] = TILE_DISPUTED;
        if (!tile->disputed++ || position < tile->first_disputed) {
            tile->first_disputed = position;
            tile->other_value = number.value;
        }
    }
}

static void fill(struct tile *tile, struct steps *steps)
{
    tile->values = query_alloc(&tile->query, (tile->count + 1) * sizeof *tile->values);
    tile->states = query_alloc(&tile->query, tile->count + 1);
    if (!tile->values || !tile->states)
        return;
    for (tile->missing = 0; tile->missing < tile->count; tile->missing++)
        tile->values[tile->missing] = NAN;
    for (struct stepped next; steps_next(steps, &next);) {
        tile->steps = next.step > tile->steps ? next.step : tile->steps;
        if (next.step == tile->step)
            put_element(tile, &next.element);
    }
    if (!tile->lines)
        tile->outcome = TILE_NO_STEP;
}

/* Reading one launch leaves the logs' health telling of that launch alone, so it is put back. */
static void rebuild(struct search *search)
{
    struct tile *tile = search->tile;
    struct buffer health = {0};
    log_reader_save_health(tile->query.logs, &health);
    tile->over_blocks = search->request->all_blocks || search->kind.per_thread;
    if (search->request->first_nan)
        locate_nan(search);
    struct steps steps;
    uint64_t limit = search->request->element_limit;
    gather(search, &steps, tile->over_blocks, limit ? limit : TILE_ELEMENT_LIMIT);
    if (tile->outcome == TILE_FOUND)
        fill(tile, &steps);
    log_reader_restore_health(tile->query.logs, query_span(&tile->query, &health));
    buffer_free(&health);
}

struct tile *tile_read(struct log_reader *logs, const struct filter *filter,
                       const struct tile_request *request)
{
    struct tile *tile = query_new(sizeof *tile, logs, filter);
    if (!tile)
        return NULL;
    tile->outcome = TILE_ABSENT;
    tile->id.text = span_of("");
    tile->field = request->field;
    tile->step = request->step ? request->step : 1;
    struct search search = {tile, .request = request};
    (request->first_nan ? choose_by_nan : choose_by_label)(&search);
    if (tile->outcome == TILE_FOUND && !tile->query.error)
        rebuild(&search);
    return query_result(&tile->query);
}
