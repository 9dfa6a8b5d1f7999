#include "tile.h"

#include <errno.h>

#include "elements.h"

enum {
    SCALE_SAMPLES = 1 << 16,
    SCALE_FEWEST = 8,  /* Fewer values have no outliers. */
    SCALE_TAIL = 20,   /* One in so many values, at each end, can be an outlier. */
    OUTLIER_SPANS = 3, /* An outlier lies this many times the range of the rest beyond them. */
};

/* Choosing the array. */

enum label_match { MATCH_NONE, MATCH_WORD, MATCH_WHOLE };

/* The offset in `label` at which the whole word `word` ends, or 0 if it is not there. */
static size_t find_word(struct span label, struct span word)
{
    for (size_t at = 0, end; word.size && (end = at + word.size) <= label.size; at++)
        if (!memcmp(label.data + at, word.data, word.size) &&
            !(at && is_in_word(label.data[at - 1])) &&
            !(end < label.size && is_in_word(label.data[end])))
            return end;
    return 0;
}

static enum label_match match_label(struct span label, const char *wanted)
{
    if (!wanted || span_is(label, wanted))
        return MATCH_WHOLE;
    return find_word(label, span_of(wanted)) ? MATCH_WORD : MATCH_NONE;
}

static bool matches_site(struct span site, const char *wanted)
{
    if (!wanted || span_is(site, wanted))
        return true;
    return span_ends_with(site, wanted) && strchr(":/", site.data[site.size - strlen(wanted) - 1]);
}

/* A word names the first value after it, or else the line's last. So `sum` names the second array
 * of `w={} sum={} n={}`, and the only one of `{} sum`. */
static bool is_named_by(const struct array_id *array, const char *word)
{
    size_t end = find_word(array->label, span_of(word)), before = 0;
    for (size_t at = 0; at + strlen(LABEL_BLANK) < end; at++)
        before += span_starts_with(span_from(array->label, at), LABEL_BLANK);
    return array->previous_field <= before && (before < array->field || array->is_last_field);
}

/* How well the request fits `array`; 0 if not at all. A matrix outranks the numbers in its own
 * heading, which have the same words. */
static int fit_of(const struct array_id *array, const struct tile_request *request)
{
    if (request->array)
        return array_id_equal(array, request->array);
    enum label_match match = match_label(array->label, request->label);
    if (!match || !matches_site(array->site, request->site) ||
        !(match == MATCH_WHOLE ? array->is_last_field : is_named_by(array, request->label)))
        return 0;
    return 2 * (int)match + (array->layout == LAYOUT_ROWS || array->layout == LAYOUT_TENSOR);
}

/* Replaces `*kept` with a copy of `text`. A NUL follows, which log_filter_of_launch() needs. */
static void keep_text(struct query *query, struct span *kept, struct span text)
{
    query_release(query, kept->data);
    char *copy = query_alloc(query, text.size + 1);
    if (copy)
        span_copy(copy, text);
    *kept = copy ? (struct span){copy, text.size} : span_of("");
}

static void choose(struct tile *tile, const struct array_row *row, const struct array_print *print)
{
    struct span label = tile->array.label, site = tile->array.site;
    keep_text(&tile->query, &label, row->id.label);
    keep_text(&tile->query, &site, row->id.site);
    keep_text(&tile->query, &tile->id.kernel, row->kernel);
    tile->array = row->id;
    tile->array.label = label;
    tile->array.site = site;
    tile->outcome = TILE_FOUND;
    tile->process = print->process;
    tile->id.number = print->launch;
    tile->step = print->step;
    tile->location = print->location;
}

static void add_namesake(struct tile *tile, const struct array_row *row)
{
    if (!span_equal(row->kernel, tile->id.kernel)) {
        tile->has_other_launches = true;
        return;
    }
    tile->namesakes++;
    if (!tile->other_site.size && !span_equal(row->id.site, tile->array.site))
        keep_text(&tile->query, &tile->other_site, row->id.site);
}

static void choose_by_label(struct tile *tile, struct arrays *arrays,
                            const struct tile_request *request)
{
    int best = 0;
    uint64_t seen = 0; /* The arrays so far that fit as well as `best`. */
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        int fit = fit_of(&row.id, request);
        if (!fit || fit < best)
            continue;
        seen = fit > best ? 1 : seen + 1;
        best = fit;
        if (seen <= request->skip + 1) {
            choose(tile, &row, &row.first);
            tile->has_other_launches = row.launches > 1;
            tile->namesakes = tile->other_site.size = 0;
        } else if (span_equal(row.id.label, tile->array.label)) {
            add_namesake(tile, &row);
        } else if (!request->skip) {
            tile->outcome = TILE_AMBIGUOUS;
            keep_text(&tile->query, &tile->rival, row.id.label);
        }
    }
    if (seen <= request->skip)
        tile->outcome = TILE_ABSENT;
    tile->step = request->step ? request->step : 1;
}

static void choose_by_nan(struct tile *tile, struct arrays *arrays,
                          const struct tile_request *request)
{
    uint64_t microseconds = UINT64_MAX, serial = UINT64_MAX;
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        if (!row.nan.process || !match_label(row.id.label, request->label) ||
            !matches_site(row.id.site, request->site) ||
            !is_earlier(row.nan_microseconds, row.nan_serial, microseconds, serial))
            continue;
        microseconds = row.nan_microseconds;
        serial = row.nan_serial;
        choose(tile, &row, &row.nan);
    }
}

/* Gathering its elements. */

struct tile_extent {
    struct bounds bounds;
    uint64_t steps;
};

struct tile_search {
    struct tile *tile;
    bool all_blocks;
    struct tile_extent own, all; /* Of the chosen block, and of all blocks. */
    bool shares_index;           /* Two blocks printed the same index. */
};

/* The tally's value for each index: the first block that printed it. */
struct index_owner {
    bool is_set, is_shared;
    uint32_t block[3];
};

static void combine_owners(void *earlier, const void *later)
{
    struct index_owner *owner = earlier;
    const struct index_owner *more = later;
    if (!owner->is_set)
        *owner = *more;
    owner->is_shared |= more->is_shared || memcmp(owner->block, more->block, sizeof owner->block);
}

static void claim_index(struct tile_search *search, const struct element *element)
{
    struct index_owner claim = {.is_set = true};
    memcpy(claim.block, element->block, sizeof claim.block);
    struct span key = {(const char *)element->index, element->array.rank * sizeof *element->index};
    struct index_owner *owner = tally_at(&search->tile->query.tally, key);
    if (owner) {
        combine_owners(owner, &claim);
        search->shares_index |= owner->is_shared;
    }
}

/* The prints of a matrix can differ in shape, since each is printed whole. Other arrays have one
 * shape for all steps, so that what a step lacks shows as missing. */
static void extend(struct tile_extent *extent, const struct element *element, bool is_of_step,
                   const uint32_t place[PLACE_SIZE])
{
    enum layout layout = element->array.layout;
    if (is_of_step || (layout != LAYOUT_ROWS && layout != LAYOUT_TENSOR))
        bounds_add(&extent->bounds, place, PLACE_INDEX + element->array.rank);
    if (element->passes && element->step > extent->steps)
        extent->steps = element->step;
}

/* Sorts the chosen step's elements by place, and the copies of each by thread. */
static void gather(void *context, const struct element *element)
{
    struct tile_search *search = context;
    struct tile *tile = search->tile;
    struct query *query = &tile->query;
    if (!array_id_equal(&element->array, &tile->array) || element->id.number != tile->id.number ||
        !span_equal(element->id.kernel, tile->id.kernel))
        return;
    bool is_own = !memcmp(element->block, tile->location.block, sizeof element->block);
    bool is_of_step = element->step == tile->step;
    uint32_t place[PLACE_SIZE];
    place_of(element, place);
    extend(&search->all, element, is_of_step, place);
    if (is_own)
        extend(&search->own, element, is_of_step, place);
    tile->has_other_blocks |= !is_own;
    if (!search->shares_index && element->step == 1)
        claim_index(search, element);
    bool may_be_shown = is_own || search->all_blocks || !search->shares_index;
    if (!is_of_step || !element->passes || !may_be_shown)
        return;
    buffer_clear(&query->key);
    for (uint32_t part = 0; part < PLACE_INDEX + element->array.rank; part++)
        key_put_number(&query->key, place[part]);
    key_put_number(&query->key, thread_number(element->thread));
    sorter_add(&query->sorter, query_span(query, &query->key), element->digits);
}

/* Which of an element's copies is shown: the one for which this is highest. */
static int alarm_of(long double value)
{
    return isnan(value) ? 2 : isinf(value) != 0;
}

/* `copies` holds the element's earlier copies. */
static void put_copy(struct tile *tile, uint64_t position, const struct number *number,
                     struct spread *copies)
{
    long double *value = &tile->values[position], other = number->value;
    tile->lines++;
    if (tile->states[position] == TILE_MISSING) {
        tile->states[position] = TILE_PRINTED;
        tile->missing--;
        *value = other;
        *copies = (struct spread){0};
    } else if (*value != other && !(isnan(*value) && isnan(other))) {
        if (alarm_of(other) > alarm_of(*value)) {
            other = *value;
            *value = number->value;
        }
        if (tile->states[position] == TILE_PRINTED && !tile->disputed++) {
            tile->first_disputed = position;
            tile->other_value = other;
        }
        tile->states[position] = TILE_DISPUTED;
    }
    if (isfinite(number->value) || !(isnan(number->value) ? copies->nans : copies->infinities))
        spread_add(&tile->spread, number);
    spread_add(copies, number);
}

static void fill(struct tile *tile)
{
    struct sorter *sorter = &tile->query.sorter;
    const uint32_t *own = tile->location.block;
    tile->values = query_alloc(&tile->query, (tile->count + 1) * sizeof *tile->values);
    tile->states = query_alloc(&tile->query, tile->count + 1);
    tile->missing = tile->count;
    for (struct spread copies = {0}; tile->values && tile->states && sorter_take(sorter);) {
        uint32_t place[PLACE_SIZE] = {0};
        struct span key = sorter->key;
        for (uint32_t part = 0; part < PLACE_INDEX + tile->array.rank; part++)
            place[part] = (uint32_t)key_take_number(&key);
        if (!tile->over_blocks && place_compare(place, (uint32_t[]){own[2], own[1], own[0]}, 3))
            continue;
        struct number number = number_parse(sorter->value);
        put_copy(tile, shape_position(&tile->shape, place), &number, &copies);
    }
    if (!tile->lines)
        tile->outcome = TILE_NO_STEP;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static void find_scale(struct tile *tile)
{
    tile->scale[0] = tile->spread.least;
    tile->scale[1] = tile->spread.most;
    /* The stride is odd, so that it does not stay in a few columns of a tile. */
    uint64_t stride = ((tile->count - tile->missing) / SCALE_SAMPLES + 1) | 1, finite = 0;
    double *samples = query_alloc(&tile->query, (SCALE_SAMPLES + 1) * sizeof *samples);
    size_t count = 0;
    for (uint64_t at = 0; samples && at < tile->count; at++)
        if (tile->states[at] && isfinite(tile->values[at]) && finite++ % stride == 0)
            samples[count++] = (double)tile->values[at];
    if (count < SCALE_FEWEST)
        return;
    qsort(samples, count, sizeof *samples, compare_doubles);
    size_t tail = (count + SCALE_TAIL - 1) / SCALE_TAIL;
    long double low = samples[tail], high = samples[count - 1 - tail];
    long double reach = OUTLIER_SPANS * (high - low), bounds[2] = {high, low};
    for (uint64_t at = 0; reach > 0 && at < tile->count; at++) {
        if (tile->states[at] && tile->values[at] >= low - reach &&
            tile->values[at] <= high + reach) {
            bounds[0] = fminl(bounds[0], tile->values[at]);
            bounds[1] = fmaxl(bounds[1], tile->values[at]);
        }
    }
    if (reach > 0)
        memcpy(tile->scale, bounds, sizeof bounds);
}

/* Drops from the NaN's index those axes that the tile's shape left out. */
static void fit_location(struct tile *tile)
{
    struct location *location = &tile->location;
    uint32_t rank = 0;
    for (const struct axis *axis = tile->shape.axes; axis < tile->shape.axes + tile->shape.rank;
         axis++)
        if (axis->part >= PLACE_INDEX)
            location->index[rank++] = location->index[axis->part - PLACE_INDEX];
    location->rank = rank;
}

/* Reading one launch skips members, and so misses their damage. So the logs' health is saved, and
 * restored afterwards. */
static void read_launch(struct tile_search *search, const struct tile_request *request)
{
    struct tile *tile = search->tile;
    struct query *query = &tile->query;
    struct buffer health = {0};
    query->tally.value_size = sizeof(struct index_owner);
    query->tally.combine = combine_owners;
    log_reader_save_health(query->logs, &health);
    elements_read(query, log_filter_of_launch(query->filter.tags, tile->process, &tile->id),
                  &request->form, gather, search);
    if (request->first_nan)
        tile->caller = callers_of_printer(query, tile->process, &tile->id);
    log_reader_restore_health(query->logs, query_span(query, &health));
    buffer_free(&health);
    struct span key;
    for (const struct index_owner *owner; tile->has_other_blocks && !search->shares_index &&
                                          (owner = tally_next(&query->tally, &key));)
        search->shares_index = owner->is_shared;
}

static void rebuild(struct tile *tile, const struct tile_request *request)
{
    struct tile_search search = {tile, request->all_blocks || !is_indexed(tile->array.layout),
                                 .shares_index = tile->array.layout != LAYOUT_INDICES};
    read_launch(&search, request);
    tile->joins_blocks = tile->has_other_blocks && !search.shares_index;
    tile->over_blocks = search.all_blocks || tile->joins_blocks;
    tile->has_other_blocks &= !tile->over_blocks;
    const struct tile_extent *extent = tile->over_blocks ? &search.all : &search.own;
    tile->steps = extent->steps;
    tile->shape = shape_of(&extent->bounds, &tile->array, search.all_blocks && !tile->joins_blocks);
    tile->count = shape_count(&tile->shape);
    fit_location(tile);
    if (tile->count > (request->element_limit ? request->element_limit : TILE_ELEMENT_LIMIT)) {
        tile->outcome = TILE_TOO_LARGE;
        return;
    }
    fill(tile);
    if (!tile->query.error)
        find_scale(tile);
}

struct tile *tile_read(struct log_reader *logs, const struct filter *filter,
                       const struct tile_request *request)
{
    struct tile *tile = query_new(sizeof *tile, logs, filter);
    if (!tile)
        return NULL;
    tile->outcome = TILE_ABSENT;
    tile->id.text = span_of("");
    struct arrays *arrays = arrays_read(logs, filter, &request->form);
    if (arrays)
        (request->first_nan ? choose_by_nan : choose_by_label)(tile, arrays, request);
    tile->query.has_lines = arrays && arrays->query.has_lines;
    int error = arrays ? query_free(&arrays->query) : errno;
    tile->query.error = error ? error : tile->query.error;
    if (tile->outcome == TILE_FOUND && !tile->query.error)
        rebuild(tile, request);
    return query_result(&tile->query);
}
