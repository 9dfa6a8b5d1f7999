#include "tile.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>

#include "steps.h"

/* One block's share of an array, or one launch's if the array is per thread. arrays_read() keeps
 * nothing for a thread or an element, which makes it several times faster than tile_read(). */
struct array_part {
    uint64_t began;                    /* Orders the parts by their first lines, from 1. */
    uint64_t finite, nans, infinities; /* No struct spread: a tally cannot align long double. */
    double least, most;
    bool has_reals;
    struct bounds bounds;

    /* The lines of the element at `lowest` tell how often the array was printed, and by how many
     * threads at once. */
    uint32_t lowest[PLACE_SIZE];
    uint64_t lowest_lines;
    uint64_t thread, thread_lines; /* The lowest thread that printed `lowest`, and how often. */
};

struct array_total {
    struct array_row row;
    struct bounds bounds;
    uint64_t began, place, launch; /* `place` and `launch` are those of the latest part. */
    uint32_t rank;
};

void spread_add(struct spread *spread, struct number number)
{
    spread->has_reals |= !number.is_integer;
    if (!isfinite(number.value)) {
        ++*(isnan(number.value) ? &spread->nans : &spread->infinities);
        return;
    }
    if (!spread->finite || number.value < spread->least)
        spread->least = number.value;
    if (!spread->finite++ || number.value > spread->most)
        spread->most = number.value;
}

static void count_lowest(struct array_part *part, const uint32_t place[PLACE_SIZE], uint64_t lines,
                         uint64_t thread, uint64_t thread_lines)
{
    int order = part->lowest_lines ? place_compare(place, part->lowest, PLACE_SIZE) : -1;
    if (order > 0)
        return;
    memcpy(part->lowest, place, sizeof part->lowest);
    part->lowest_lines = (order ? 0 : part->lowest_lines) + lines;
    if (order || thread < part->thread) {
        part->thread = thread;
        part->thread_lines = 0;
    }
    part->thread_lines += thread == part->thread ? thread_lines : 0;
}

static void count_finite(struct array_part *part, uint64_t count, double least, double most)
{
    if (count && (!part->finite || least < part->least))
        part->least = least;
    if (count && (!part->finite || most > part->most))
        part->most = most;
    part->finite += count;
}

static void combine(void *earlier, const void *later)
{
    struct array_part *part = earlier;
    const struct array_part *more = later;
    count_finite(part, more->finite, more->least, more->most);
    part->nans += more->nans;
    part->infinities += more->infinities;
    part->has_reals |= more->has_reals;
    bounds_add(&part->bounds, more->bounds.low);
    bounds_add(&part->bounds, more->bounds.high);
    count_lowest(part, more->lowest, more->lowest_lines, more->thread, more->thread_lines);
}

static void add_element(struct array_part *part, const struct element *element,
                        const uint32_t thread[3])
{
    struct number number = number_parse(element->digits);
    double value = (double)number.value;
    count_finite(part, isfinite(value) != 0, value, value);
    part->nans += isnan(value) != 0;
    part->infinities += isinf(value) != 0;
    part->has_reals |= !number.is_integer;
    uint32_t place[PLACE_SIZE];
    place_of(element, place);
    bounds_add(&part->bounds, place);
    count_lowest(part, place, 1, (uint64_t)thread[2] << 40 | (uint64_t)thread[1] << 20 | thread[0],
                 1);
}

/* The key names the array first and then the part, so that an array's parts sort together. */
static struct array_part *find_part(struct query *query, const struct log_record *record,
                                    const struct element *element)
{
    struct buffer *key = &query->key;
    buffer_clear(key);
    key_put_text(key, record->entry.id.kernel);
    key_put_text(key, element->label);
    key_put_number(key, 2 * element->rank + element->per_thread);
    key_put_number(key, record->process->place);
    key_put_number(key, record->entry.id.number);
    for (int axis = BLOCK_AXES; !element->per_thread && axis--;)
        key_put_number(key, element->block[axis]);
    return query_tally(query);
}

/* What find_part() last made its key from. A warp's lines come together, and can share
 * one lookup. */
struct latest_part {
    struct array_part *part;
    const struct log_process *process;
    uint64_t launch;
    size_t kernel_size;
    struct element element; /* Only the label's size is valid; its bytes are in the key. */
};

static bool is_as_latest(const struct latest_part *latest, const struct buffer *key,
                         const struct log_record *record, const struct element *element)
{
    const struct element *before = &latest->element;
    return latest->part && record->process == latest->process &&
           record->entry.id.number == latest->launch && element->rank == before->rank &&
           element->per_thread == before->per_thread &&
           (element->per_thread || !memcmp(element->block, before->block, sizeof before->block)) &&
           span_equal(record->entry.id.kernel, (struct span){key->data, latest->kernel_size}) &&
           span_equal(element->label,
                      (struct span){key->data + latest->kernel_size + 1, before->label.size});
}

static void add_lines(struct query *query, int field)
{
    struct latest_part latest = {0};
    struct element element;
    uint64_t count = 0;
    for (const struct log_record *record; (record = query_next_line(query));) {
        bool found = element_parse(&record->entry, field, &query->value, &element);
        query_span(query, &query->value);
        if (!found)
            continue;
        if (!is_as_latest(&latest, &query->key, record, &element))
            latest = (struct latest_part){find_part(query, record, &element), record->process,
                                          record->entry.id.number, record->entry.id.kernel.size,
                                          element};
        if (!latest.part)
            return;
        latest.part->began = latest.part->began ? latest.part->began : ++count;
        add_element(latest.part, &element, record->entry.thread);
    }
}

static void add_spread(struct spread *spread, const struct array_part *part)
{
    uint64_t copies = part->lowest_lines / part->thread_lines, finite = spread->finite;
    if (part->finite) {
        spread_add(spread, (struct number){part->least, true});
        spread_add(spread, (struct number){part->most, true});
    }
    spread->finite = finite + (part->finite + copies - 1) / copies;
    spread->nans += (part->nans + copies - 1) / copies;
    spread->infinities += (part->infinities + copies - 1) / copies;
    spread->has_reals |= part->has_reals;
}

/* Parts come by log, launch and block, so a launch's first part is its lowest block. */
static void add_part(struct query *query, struct array_total *total, struct span key,
                     const struct array_part *part)
{
    struct array_row *row = &total->row;
    uint64_t place = key_take_number(&key), launch = key_take_number(&key);
    if (!row->launches) {
        row->process = log_reader_process(query->logs, place);
        row->launch = launch;
        for (int axis = 0; axis < BLOCK_AXES; axis++)
            row->block[axis] = part->lowest[BLOCK_AXES - 1 - axis];
    }
    row->launches += !row->launches || place != total->place || launch != total->launch;
    total->place = place;
    total->launch = launch;
    total->began = total->began && total->began < part->began ? total->began : part->began;
    row->prints += part->thread_lines;
    add_spread(&row->spread, part);
    bounds_add(&total->bounds, part->bounds.low);
    bounds_add(&total->bounds, part->bounds.high);
}

static void file_total(struct arrays *arrays, struct array_total *total, struct span name)
{
    struct query *query = &arrays->query;
    struct element kind = {.per_thread = total->row.per_thread, .rank = total->rank};
    total->row.shape = shape_of(&total->bounds, &kind, false);
    buffer_clear(&query->key);
    key_put_number(&query->key, total->began);
    span_append(&query->key, name);
    sorter_add(&query->sorter, query_span(query, &query->key),
               (struct span){(const char *)&total->row, sizeof total->row});
    arrays->count++;
}

static void add_parts(struct arrays *arrays)
{
    struct query *query = &arrays->query;
    struct array_total total = {0};
    struct span key;
    for (const struct array_part *part; (part = tally_next(&query->tally, &key));) {
        struct span rest = key;
        key_take_text(&rest); /* The kernel. */
        key_take_text(&rest); /* The label. */
        uint64_t kind = key_take_number(&rest);
        struct span name = {key.data, key.size - rest.size};
        if (!total.began || !span_equal(name, query_span(query, &query->value))) {
            if (total.began)
                file_total(arrays, &total, query_span(query, &query->value));
            total = (struct array_total){.row.per_thread = kind % 2, .rank = (uint32_t)kind / 2};
            span_assign(&query->value, name);
        }
        add_part(query, &total, rest, part);
    }
    if (total.began)
        file_total(arrays, &total, query_span(query, &query->value));
}

struct arrays *arrays_read(struct log_reader *logs, const struct filter *filter, int field)
{
    struct filter lines = *filter;
    lines.tags.skip_launch_notes = true;
    struct arrays *arrays = query_new(sizeof *arrays, logs, &lines);
    if (!arrays)
        return NULL;
    arrays->query.tally.value_size = sizeof(struct array_part);
    arrays->query.tally.combine = combine;
    add_lines(&arrays->query, field);
    add_parts(arrays);
    return query_result(&arrays->query);
}

bool arrays_next_row(struct arrays *arrays, struct array_row *row)
{
    struct sorter *rows = &arrays->query.sorter;
    if (!sorter_take(rows))
        return false;
    memcpy(row, rows->value.data, sizeof *row);
    struct span key = rows->key;
    key_take_number(&key); /* The array's `began`. */
    row->kernel = key_take_text(&key);
    row->label = key_take_text(&key);
    return true;
}

enum label_match { MATCH_NONE, MATCH_WORD, MATCH_WHOLE };

struct tile_search {
    struct tile *tile;
    const struct tile_request *request;
    struct element kind; /* Holds only the chosen array's `per_thread` and `rank`. */
    struct bounds bounds;
};

static bool is_word_at(struct span label, const char *start, size_t size)
{
    const char *end = start + size;
    return (start == label.data || !(isalnum((unsigned char)start[-1]) || start[-1] == '_')) &&
           (end == label.data + label.size || !(isalnum((unsigned char)*end) || *end == '_'));
}

/* The offset in `label` at which the whole word `word` ends, or 0 if it is not there. */
static size_t find_word(struct span label, struct span word)
{
    for (size_t at = 0; word.size && at + word.size <= label.size; at++)
        if (!memcmp(label.data + at, word.data, word.size) &&
            is_word_at(label, label.data + at, word.size))
            return at + word.size;
    return 0;
}

static enum label_match match_label(struct span label, const char *wanted)
{
    if (!wanted || span_is(label, wanted))
        return MATCH_WHOLE;
    return find_word(label, span_of(wanted)) ? MATCH_WORD : MATCH_NONE;
}

/* Which number of `label`, from 1, `word` names: the one after it, or else the last. So `sum` gives
 * 2 in `w={} sum={} n={}`, and 1 in `{} sum`. */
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

/* Replaces `*kept` with a copy of `text`. A NUL follows, which log_filter_of_launch() needs. */
static void keep_text(struct query *query, struct span *kept, struct span text)
{
    query_release(query, kept->data);
    char *copy = query_alloc(query, text.size + 1);
    if (copy)
        span_copy(copy, text);
    *kept = copy ? (struct span){copy, text.size} : span_of("");
}

static void choose(struct tile_search *search, const struct array_row *row)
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

static void choose_by_label(struct tile_search *search)
{
    struct tile *tile = search->tile;
    struct arrays *arrays = arrays_read(tile->query.logs, &tile->query.filter, tile->field);
    enum label_match best = MATCH_NONE;
    for (struct array_row row; arrays && arrays_next_row(arrays, &row);) {
        enum label_match match = match_label(row.label, search->request->label);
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

/* Chooses the launch and label of the earliest NaN in time. The block is left to locate_nan(),
 * which goes by step and place, since the block that prints first changes from run to run. */
static void choose_by_nan(struct tile_search *search)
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

static bool is_of_array(const struct tile_search *search, const struct element *element)
{
    return element->per_thread == search->kind.per_thread && element->rank == search->kind.rank &&
           span_equal(element->label, search->tile->label);
}

/* Sorts the array's elements in the chosen launch, and finds its shape. */
static void gather(struct tile_search *search, struct steps *steps, bool all_blocks, uint64_t limit)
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

static void locate_nan(struct tile_search *search)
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

/* Reading one launch skips members, and so misses their damage. So the logs' health is saved, and
 * restored afterwards. */
static void rebuild(struct tile_search *search)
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
    if (search->request->first_nan)
        tile->caller = callers_of_printer(&tile->query, tile->process, &tile->id);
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
    struct tile_search search = {tile, .request = request};
    (request->first_nan ? choose_by_nan : choose_by_label)(&search);
    if (tile->outcome == TILE_FOUND && !tile->query.error)
        rebuild(&search);
    return query_result(&tile->query);
}
