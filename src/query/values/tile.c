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
    uint64_t steps;
    struct bounds *bounds; /* For a matrix, one for each step that is gathered; otherwise one. */
};

/* The element of a print that tile_crop() keeps in sight. */
struct tile_centre {
    bool is_set, is_nan;
    uint32_t place[PLACE_SIZE];
};

struct tile_search {
    struct tile_subject subject;
    struct tile_extent own, all; /* Of the subject's block, and of all blocks. */
    struct tile_centre *centres; /* Of the subject's block, for each gathered step. */
    bool has_other_blocks;
    bool shares_index; /* Two blocks printed the same index. */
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

static void claim_index(struct tile *tile, struct tile_search *search,
                        const struct element *element)
{
    struct index_owner claim = {.is_set = true};
    memcpy(claim.block, element->block, sizeof claim.block);
    uint32_t key[1 + RANK_LIMIT] = {(uint32_t)(search - tile->searches)};
    memcpy(key + 1, element->index, sizeof element->index);
    struct index_owner *owner =
        tally_at(&tile->query.tally,
                 (struct span){(const char *)key, (1 + element->array.rank) * sizeof *key});
    if (owner) {
        combine_owners(owner, &claim);
        search->shares_index |= owner->is_shared;
    }
}

static bool is_gathered(const struct tile_batch *batch, uint64_t step)
{
    return step >= batch->first_step && step <= batch->last_step;
}

/* The prints of a matrix can differ in shape, since each is printed whole. Other arrays have one
 * shape for all steps, so that what a step lacks shows as missing. */
static bool is_matrix(const struct array_id *array)
{
    return array->layout == LAYOUT_ROWS || array->layout == LAYOUT_TENSOR;
}

static void extend(struct tile_extent *extent, const struct tile_batch *batch,
                   const struct element *element, const uint32_t place[PLACE_SIZE])
{
    size_t parts = PLACE_INDEX + element->array.rank;
    if (!is_matrix(&element->array))
        bounds_add(extent->bounds, place, parts);
    else if (is_gathered(batch, element->step))
        bounds_add(&extent->bounds[element->step - batch->first_step], place, parts);
    if (element->passes && element->step > extent->steps)
        extent->steps = element->step;
}

static void offer_centre(struct tile_centre *centre, const uint32_t place[PLACE_SIZE], bool is_nan)
{
    if (centre->is_set &&
        (is_nan != centre->is_nan ? centre->is_nan
                                  : place_compare(place, centre->place, PLACE_SIZE) >= 0))
        return;
    centre->is_set = true;
    centre->is_nan = is_nan;
    memcpy(centre->place, place, sizeof centre->place);
}

/* The number that starts the sort keys of one print. */
static uint64_t print_number(const struct tile *tile, size_t subject, uint64_t step)
{
    const struct tile_batch *batch = &tile->batch;
    return subject * (batch->last_step - batch->first_step + 1) + step - batch->first_step;
}

/* Sorts the elements by print and place, and the copies of each by thread. */
static void gather(void *context, const struct element *element)
{
    struct tile *tile = context;
    struct query *query = &tile->query;
    const struct tile_batch *batch = &tile->batch;
    size_t subject = 0;
    tile->values_read++;
    while (subject < batch->count &&
           !array_id_equal(&element->array, &tile->searches[subject].subject.array))
        subject++;
    if (subject == batch->count || !log_id_equal(&element->id, &tile->id))
        return;
    struct tile_search *search = &tile->searches[subject];
    bool is_own = !memcmp(element->block, search->subject.location.block, sizeof element->block);
    uint32_t place[PLACE_SIZE];
    place_of(element, place);
    extend(&search->all, batch, element, place);
    if (is_own)
        extend(&search->own, batch, element, place);
    search->has_other_blocks |= !is_own;
    /* A buffer of --print-arg or --watch has a site and no block, so none shares its indices. */
    bool is_buffer = !element->has_block && element->array.site.size;
    if (!search->shares_index && element->step == 1 && !is_buffer)
        claim_index(tile, search, element);
    bool may_be_shown = is_own || batch->all_blocks || !search->shares_index;
    if (!is_gathered(batch, element->step) || !element->passes || !may_be_shown)
        return;
    if (is_own)
        offer_centre(&search->centres[element->step - batch->first_step], place,
                     isnan(element->number.value));
    buffer_clear(&query->key);
    key_put_number(&query->key, print_number(tile, subject, element->step));
    for (uint32_t part = 0; part < PLACE_INDEX + element->array.rank; part++)
        key_put_number(&query->key, place[part]);
    key_put_number(&query->key, thread_number(element->thread));
    buffer_clear(&query->value);
    key_put_number(&query->value, batch->names_lines ? element->position : 0);
    span_append(&query->value, element->digits);
    sorter_add(&query->sorter, query_span(query, &query->key), query_span(query, &query->value));
}

/* Which of an element's copies is shown: the one for which this is highest. */
static int alarm_of(long double value)
{
    return isnan(value) ? 2 : isinf(value) != 0;
}

/* `copies` holds the element's earlier copies. Returns whether this copy is now the one shown. */
static bool put_copy(struct tile *tile, uint64_t position, const struct number *number,
                     struct spread *copies)
{
    long double *value = &tile->values[position], other = number->value;
    bool is_shown = tile->states[position] == TILE_MISSING;
    tile->lines++;
    if (is_shown) {
        tile->states[position] = TILE_PRINTED;
        tile->missing--;
        *value = other;
        *copies = (struct spread){0};
    } else if (*value != other && !(isnan(*value) && isnan(other))) {
        is_shown = alarm_of(other) > alarm_of(*value);
        if (is_shown) {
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
    return is_shown;
}

static void fill(struct tile *tile)
{
    struct sorter *sorter = &tile->query.sorter;
    const uint32_t *own = tile->location.block;
    query_release(&tile->query, tile->values);
    query_release(&tile->query, tile->states);
    tile->values = query_alloc(&tile->query, (tile->count + 1) * sizeof *tile->values);
    tile->states = query_alloc(&tile->query, tile->count + 1);
    query_release(&tile->query, tile->sources);
    if (tile->batch.names_lines)
        tile->sources = query_alloc(&tile->query, (tile->count + 1) * sizeof *tile->sources);
    tile->missing = tile->count;
    tile->lines = tile->disputed = 0;
    tile->spread = (struct spread){0};
    for (struct spread copies = {0};
         tile->values && tile->states && sorter_seek(sorter, tile->print) && sorter_take(sorter);) {
        uint32_t place[PLACE_SIZE] = {0};
        struct span key = sorter->key;
        key_take_number(&key);
        for (uint32_t part = 0; part < PLACE_INDEX + tile->array.rank; part++)
            place[part] = (uint32_t)key_take_number(&key);
        if (!tile->over_blocks && place_compare(place, (uint32_t[]){own[2], own[1], own[0]}, 3))
            continue;
        if (tile->is_cropped && !shape_holds(&tile->shape, place))
            continue;
        struct span digits = sorter->value;
        uint64_t line = key_take_number(&digits), position = shape_position(&tile->shape, place);
        struct number number = number_parse(digits);
        if (put_copy(tile, position, &number, &copies) && tile->sources)
            tile->sources[position] = line;
    }
    tile->outcome = tile->lines ? TILE_FOUND : TILE_NO_STEP;
}

static int compare_doubles(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* `samples` has room for SCALE_SAMPLES + 1 values, or for all of the tile's. */
static void find_scale(struct tile *tile, double *samples)
{
    tile->scale[0] = tile->spread.least;
    tile->scale[1] = tile->spread.most;
    /* The stride is odd, so that it does not stay in a few columns of a tile. */
    uint64_t stride = ((tile->count - tile->missing) / SCALE_SAMPLES + 1) | 1, finite = 0;
    size_t count = 0;
    for (uint64_t at = 0; at < tile->count; at++)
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

void tile_fill(struct tile *tile)
{
    fill(tile);
    size_t most = tile->count < SCALE_SAMPLES ? tile->count : SCALE_SAMPLES;
    double *samples = query_alloc(&tile->query, (most + 1) * sizeof *samples);
    if (!tile->query.error)
        find_scale(tile, samples);
    query_release(&tile->query, samples);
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

static void start_searches(struct tile *tile)
{
    const struct tile_batch *batch = &tile->batch;
    struct query *query = &tile->query;
    tile->searches = query_alloc(query, (batch->count + 1) * sizeof *tile->searches);
    for (size_t i = 0; tile->searches && i < batch->count; i++) {
        const struct array_id *array = &batch->subjects[i].array;
        size_t steps = batch->last_step - batch->first_step + 1;
        size_t size = (is_matrix(array) ? steps : 1) * sizeof(struct bounds);
        tile->searches[i] =
            (struct tile_search){batch->subjects[i], .own.bounds = query_alloc(query, size),
                                 .all.bounds = query_alloc(query, size),
                                 .centres = query_alloc(query, steps * sizeof(struct tile_centre)),
                                 .shares_index = array->layout != LAYOUT_INDICES};
    }
}

/* Blocks that share an index may have claimed it on two sides of a spill of the tally. */
static void find_shared_indices(struct tile *tile)
{
    bool is_open = false;
    for (size_t i = 0; i < tile->batch.count; i++)
        is_open |= tile->searches[i].has_other_blocks && !tile->searches[i].shares_index;
    struct span key;
    uint32_t subject;
    for (const struct index_owner *owner; is_open &&
                                          (owner = tally_next(&tile->query.tally, &key)) &&
                                          span_read(key, 0, &subject, sizeof subject);)
        tile->searches[subject].shares_index |= owner->is_shared;
}

/* Reading one launch skips members, and so misses their damage. So the logs' health is saved, and
 * restored afterwards. */
static void read_launch(struct tile *tile, const struct line_form *form, bool with_caller)
{
    struct query *query = &tile->query;
    struct buffer health = {0};
    start_searches(tile);
    if (query->error)
        return;
    query->tally.value_size = sizeof(struct index_owner);
    query->tally.combine = combine_owners;
    log_reader_save_health(query->logs, &health);
    struct log_filter tags = log_filter_of_launch(query->filter.tags, tile->process, &tile->id);
    tags.is_one_launch = tile->id.number;
    struct line_counts counts = elements_read(query, tags, form, STEPS_OF_ALL, gather, tile);
    tile->values_read += counts.others;
    if (with_caller)
        tile->caller = callers_of_printer(query, tile->process, &tile->id);
    log_reader_restore_health(query->logs, query_span(query, &health));
    buffer_free(&health);
    find_shared_indices(tile);
}

static const struct tile_extent *selected_extent(const struct tile *tile)
{
    const struct tile_search *search = &tile->searches[tile->subject];
    return tile->over_blocks ? &search->all : &search->own;
}

static const struct bounds *selected_bounds(const struct tile *tile)
{
    size_t at = is_matrix(&tile->array) ? tile->step - tile->batch.first_step : 0;
    return &selected_extent(tile)->bounds[at];
}

void tile_select(struct tile *tile, size_t subject, uint64_t step, enum tile_blocks blocks)
{
    const struct tile_search *search = &tile->searches[subject];
    tile->array = search->subject.array;
    tile->location = search->subject.location;
    tile->subject = subject;
    tile->step = step;
    tile->print = print_number(tile, subject, step);
    tile->joins_blocks =
        blocks != TILE_ONE_BLOCK && search->has_other_blocks && !search->shares_index;
    tile->over_blocks = blocks == TILE_ALL_BLOCKS || tile->joins_blocks;
    tile->has_other_blocks = search->has_other_blocks && !tile->over_blocks;
    tile->steps = selected_extent(tile)->steps;
    tile->shape = shape_of(selected_bounds(tile), &tile->array,
                           blocks == TILE_ALL_BLOCKS && !tile->joins_blocks);
    tile->count = shape_count(&tile->shape);
    tile->is_cropped = false;
}

void tile_trim(struct tile *tile)
{
    shape_trim(&tile->shape, selected_bounds(tile));
    tile->count = shape_count(&tile->shape);
}

void tile_crop(struct tile *tile, uint64_t limit)
{
    const struct tile_centre *centre =
        &tile->searches[tile->subject].centres[tile->step - tile->batch.first_step];
    tile->is_cropped = tile->count > limit;
    shape_crop(&tile->shape, centre->is_set ? centre->place : selected_bounds(tile)->low, limit);
    tile->count = shape_count(&tile->shape);
}

static void rebuild(struct tile *tile, const struct tile_request *request)
{
    struct tile_subject subject = {tile->array, tile->location};
    bool all_blocks = request->all_blocks || !is_indexed(tile->array.layout);
    tile->batch =
        (struct tile_batch){&subject, 1, tile->step, tile->step, .all_blocks = all_blocks};
    read_launch(tile, &request->form, request->first_nan);
    tile->batch.subjects = NULL;
    if (tile->query.error)
        return;
    tile_select(tile, 0, tile->step, all_blocks ? TILE_ALL_BLOCKS : TILE_JOINED_BLOCKS);
    fit_location(tile);
    if (tile->count > (request->element_limit ? request->element_limit : TILE_ELEMENT_LIMIT))
        tile->outcome = TILE_TOO_LARGE;
    else
        tile_fill(tile);
}

struct tile *tile_gather(struct log_reader *logs, const struct filter *filter,
                         const struct log_process *process, const struct log_id *id,
                         const struct tile_batch *batch)
{
    struct tile *tile = query_new(sizeof *tile, logs, filter);
    if (!tile)
        return NULL;
    tile->process = process;
    tile->id = *id;
    tile->batch = *batch;
    read_launch(tile, &(struct line_form){0}, false);
    return query_result(&tile->query);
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
