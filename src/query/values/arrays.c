#include "arrays.h"

#include <errno.h>
#include <math.h>

#include "elements.h"

/* The NaNs of some elements of one launch. A zeroed struct has seen none. */
struct nans {
    uint64_t microseconds, serial; /* Of the earliest. */
    uint64_t step;                 /* With `place` and `location`, the lowest. */
    uint32_t place[PLACE_SIZE];
    struct location location;
};

/* One launch's share of an array, or one block's if the array is indexed. */
struct array_part {
    uint64_t began; /* The `serial` of its first line. */
    struct spread spread;
    struct bounds bounds;
    struct nans nans;
    bool has_block;

    /* The first element, the lowest thread that printed it, and how often that thread did. */
    uint32_t first[PLACE_SIZE];
    uint64_t thread, prints;
};

struct array_lister {
    struct query *query;

    /* The latest element's launch and block, and serial numbers for them. */
    const struct log_process *process;
    uint64_t launch;
    struct buffer kernel;
    uint32_t block[3];
    uint64_t launch_scope, block_scope;
};

/* Takes the earlier of the times. Returns whether `step` and `place` are now the lowest, in which
 * case the caller sets `location`. */
static inline bool add_nan(struct nans *nans, uint64_t microseconds, uint64_t serial, uint64_t step,
                           const uint32_t place[PLACE_SIZE])
{
    if (!nans->step || is_earlier(microseconds, serial, nans->microseconds, nans->serial)) {
        nans->microseconds = microseconds;
        nans->serial = serial;
    }
    if (nans->step && (step != nans->step ? step > nans->step
                                          : place_compare(place, nans->place, PLACE_SIZE) >= 0))
        return false;
    nans->step = step;
    memcpy(nans->place, place, sizeof nans->place);
    return true;
}

static void merge_nans(struct nans *nans, const struct nans *more)
{
    if (more->step && add_nan(nans, more->microseconds, more->serial, more->step, more->place))
        nans->location = more->location;
}

static inline void count_prints(struct array_part *part, const uint32_t place[PLACE_SIZE],
                                uint64_t thread, uint64_t prints)
{
    int order = part->prints ? place_compare(place, part->first, PLACE_SIZE) : -1;
    if (order < 0 || (!order && thread < part->thread)) {
        memcpy(part->first, place, sizeof part->first);
        part->thread = thread;
        part->prints = prints;
    } else if (!order && thread == part->thread) {
        part->prints += prints;
    }
}

static void combine(void *earlier, const void *later)
{
    struct array_part *part = earlier;
    const struct array_part *more = later;
    part->began = part->began && part->began < more->began ? part->began : more->began;
    part->has_block |= more->has_block;
    spread_merge(&part->spread, &more->spread);
    bounds_merge(&part->bounds, &more->bounds);
    merge_nans(&part->nans, &more->nans);
    count_prints(part, more->first, more->thread, more->prints);
}

/* A number that changes with the element's launch, and for an indexed array also with its block. */
static uint64_t scope_of(struct array_lister *lister, const struct element *element)
{
    if (element->process != lister->process || element->id.number != lister->launch ||
        !span_equal(element->id.kernel, query_span(lister->query, &lister->kernel))) {
        lister->process = element->process;
        lister->launch = element->id.number;
        span_assign(&lister->kernel, element->id.kernel);
        lister->launch_scope = ++lister->block_scope;
    }
    if (memcmp(element->block, lister->block, sizeof lister->block) != 0) {
        memcpy(lister->block, element->block, sizeof lister->block);
        lister->block_scope++;
    }
    return is_indexed(element->array.layout) ? lister->block_scope : lister->launch_scope;
}

/* The key names the array first and then the part, so that an array's parts sort together. NULL if
 * memory ran out. */
static struct array_part *part_of(struct array_lister *lister, const struct element *element)
{
    struct query *query = lister->query;
    uint64_t hash = element->array_hash + scope_of(lister, element) * UINT64_C(0x9e3779b97f4a7c15);
    struct array_part *part = tally_find(&query->tally, hash);
    if (part)
        return part;
    buffer_clear(&query->key);
    key_put_text(&query->key, element->id.kernel);
    key_put_array(&query->key, &element->array);
    key_put_number(&query->key, element->process->place);
    key_put_number(&query->key, element->id.number);
    for (int axis = 3; is_indexed(element->array.layout) && axis--;)
        key_put_number(&query->key, element->block[axis]);
    return tally_add(&query->tally, hash, query_span(query, &query->key));
}

static void add_element(void *lister, const struct element *element)
{
    struct array_part *part = element->passes ? part_of(lister, element) : NULL;
    if (!part)
        return;
    if (!element->is_counted)
        spread_add(&part->spread, &element->number);
    bool is_nan = isnan(element->number.value);
    if (element->is_inner && part->began && !is_nan)
        return; /* The ends of its row give the bounds and the first element. */
    uint32_t place[PLACE_SIZE];
    place_of(element, place);
    part->began = part->began && part->began < element->serial ? part->began : element->serial;
    part->has_block |= element->has_block;
    bounds_add(&part->bounds, place, PLACE_INDEX + element->array.rank);
    count_prints(part, place, thread_number(element->thread), 1);
    if (is_nan &&
        add_nan(&part->nans, element->microseconds, element->serial, element->step, place))
        part->nans.location = location_of(element);
}

/* Adding up the parts, which come by array, log, launch and block. */
struct array_total {
    struct array_row row;
    struct array_part all;

    const struct log_process *process; /* With `number`, the launch of the latest part. */
    uint64_t number;
    struct nans launch_nans;
    uint32_t launch_first[RANK_LIMIT];
    uint64_t launch_prints;
};

static void end_launch(struct array_total *total)
{
    struct array_row *row = &total->row;
    const struct nans *nans = &total->launch_nans;
    if (nans->step && (!row->nan.process || is_earlier(nans->microseconds, nans->serial,
                                                       row->nan_microseconds, row->nan_serial))) {
        row->nan = (struct array_print){total->process, total->number, nans->step, nans->location};
        row->nan_microseconds = nans->microseconds;
        row->nan_serial = nans->serial;
    }
    row->prints += total->launch_prints;
    total->launch_prints = total->launch_nans.step = 0;
}

static void add_part(struct query *query, struct array_total *total, struct span key,
                     const struct array_part *part)
{
    struct array_row *row = &total->row;
    const struct log_process *process = log_reader_process(query->logs, key_take_number(&key));
    uint64_t number = key_take_number(&key);
    if (!row->launches)
        row->first = (struct array_print){
            process, number, 1,
            .location = {part->has_block,
                         .block = {part->first[2], part->first[1], part->first[0]}}};
    if (process != total->process || number != total->number) {
        end_launch(total);
        total->process = process;
        total->number = number;
        row->launches++;
    }
    /* Blocks that print parts of one array add up to one print, and blocks that each print its
     * first element to several. */
    const uint32_t *first = part->first + PLACE_INDEX;
    int order = row->id.layout == LAYOUT_BLOCKS ? 0
                : total->launch_prints ? place_compare(first, total->launch_first, RANK_LIMIT)
                                       : -1;
    if (order <= 0) {
        memcpy(total->launch_first, first, sizeof total->launch_first);
        total->launch_prints = (order ? 0 : total->launch_prints) + part->prints;
    }
    merge_nans(&total->launch_nans, &part->nans);
    combine(&total->all, part);
}

static void file_total(struct arrays *arrays, struct array_total *total)
{
    struct query *query = &arrays->query;
    struct array_row *row = &total->row;
    end_launch(total);
    row->spread = total->all.spread;
    row->shape = shape_of(&total->all.bounds, &row->id, false);
    buffer_clear(&query->key);
    key_put_number(&query->key, total->all.began);
    span_append(&query->key, query_span(query, &query->value));
    buffer_clear(&query->value);
    key_put_sparse(&query->value, row, sizeof *row);
    sorter_add(&query->sorter, query_span(query, &query->key), query_span(query, &query->value));
    arrays->listed += array_is_listed(row);
}

/* `query->value` holds the kernel and the id of the array that is being added up. */
static void add_parts(struct arrays *arrays)
{
    struct query *query = &arrays->query;
    struct array_total total = {0};
    struct span key;
    for (const struct array_part *part; (part = tally_next(&query->tally, &key));) {
        struct span rest = key;
        struct array_id id;
        key_take_text(&rest);
        key_take_array(&rest, &id);
        struct span name = {key.data, key.size - rest.size};
        if (!total.process || !span_equal(name, query_span(query, &query->value))) {
            if (total.process)
                file_total(arrays, &total);
            total = (struct array_total){.row.id = id};
            span_assign(&query->value, name);
        }
        add_part(query, &total, rest, part);
    }
    if (total.process)
        file_total(arrays, &total);
}

struct arrays *arrays_read(struct log_reader *logs, const struct filter *filter,
                           const struct line_form *form)
{
    struct arrays *arrays = query_new(sizeof *arrays, logs, filter);
    if (!arrays)
        return NULL;
    struct query *query = &arrays->query;
    struct array_lister lister = {.query = query};
    query->tally.value_size = sizeof(struct array_part);
    query->tally.combine = combine;
    elements_read(query, filter->tags, form, STEPS_OF_NONFINITE, add_element, &lister);
    buffer_free(&lister.kernel);
    add_parts(arrays);
    return query_result(query);
}

bool arrays_next_row(struct arrays *arrays, struct array_row *row)
{
    struct sorter *rows = &arrays->query.sorter;
    if (!sorter_take(rows))
        return false;
    struct span key = rows->key, value = rows->value;
    key_take_sparse(&value, row, sizeof *row);
    key_take_number(&key); /* When the array began. */
    row->kernel = key_take_text(&key);
    key_take_array(&key, &row->id);
    return true;
}
