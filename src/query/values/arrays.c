/* Adds up each block's or launch's part of an array in a tally, and then the parts. Nothing is kept
 * for a thread or an element, which makes this several times faster than tile.c. */
#include "arrays.h"

#include <math.h>

struct part {
    uint64_t began;                    /* Its place among the parts by first line, from 1. */
    uint64_t finite, nans, infinities; /* A spread, at the alignment that the tally gives. */
    double least, most;
    bool has_reals;
    struct bounds bounds;

    /* The lowest element tells how often the array was printed, and by how many threads at once. */
    uint32_t lowest[PLACE_SIZE];
    uint64_t lowest_lines;
    uint64_t thread, thread_lines; /* The lowest thread that printed it, and how often that did. */
};

struct total {
    struct array_row row;
    struct bounds bounds;
    uint64_t began, place, launch; /* The last two are those of the latest part. */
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

static void count_lowest(struct part *part, const uint32_t place[PLACE_SIZE], uint64_t lines,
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

static void count_finite(struct part *part, uint64_t count, double least, double most)
{
    if (count && (!part->finite || least < part->least))
        part->least = least;
    if (count && (!part->finite || most > part->most))
        part->most = most;
    part->finite += count;
}

static void combine(void *earlier, const void *later)
{
    struct part *part = earlier;
    const struct part *more = later;
    count_finite(part, more->finite, more->least, more->most);
    part->nans += more->nans;
    part->infinities += more->infinities;
    part->has_reals |= more->has_reals;
    bounds_add(&part->bounds, more->bounds.low);
    bounds_add(&part->bounds, more->bounds.high);
    count_lowest(part, more->lowest, more->lowest_lines, more->thread, more->thread_lines);
}

static void add_element(struct part *part, const struct element *element, const uint32_t thread[3])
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

/* The key names the array, and after that the part. */
static struct part *find_part(struct query *query, const struct log_record *record,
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

/* What the latest key was made of. A warp's lines come together, and need it made only once. */
struct latest {
    struct part *part;
    const struct log_process *process;
    uint64_t launch;
    size_t kernel_size;
    struct element element; /* Its label's bytes are those in the key. */
};

static bool is_as_latest(const struct latest *latest, const struct buffer *key,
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
    struct latest latest = {0};
    struct element element;
    uint64_t count = 0;
    for (const struct log_record *record; (record = query_next_line(query));) {
        bool found = element_parse(&record->entry, field, &query->value, &element);
        query_span(query, &query->value);
        if (!found)
            continue;
        if (!is_as_latest(&latest, &query->key, record, &element))
            latest =
                (struct latest){find_part(query, record, &element), record->process,
                                record->entry.id.number, record->entry.id.kernel.size, element};
        if (!latest.part)
            return;
        latest.part->began = latest.part->began ? latest.part->began : ++count;
        add_element(latest.part, &element, record->entry.thread);
    }
}

static void add_spread(struct spread *spread, const struct part *part)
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
static void add_part(struct query *query, struct total *total, struct span key,
                     const struct part *part)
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

static void file_total(struct arrays *arrays, struct total *total, struct span name)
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
    struct total total = {0};
    struct span key;
    for (const struct part *part; (part = tally_next(&query->tally, &key));) {
        struct span rest = key;
        key_take_text(&rest); /* The kernel. */
        key_take_text(&rest); /* The label. */
        uint64_t kind = key_take_number(&rest);
        struct span name = {key.data, key.size - rest.size};
        if (!total.began || !span_equal(name, query_span(query, &query->value))) {
            if (total.began)
                file_total(arrays, &total, query_span(query, &query->value));
            total = (struct total){.row.per_thread = kind % 2, .rank = (uint32_t)kind / 2};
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
    arrays->query.tally.value_size = sizeof(struct part);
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
    key_take_number(&key); /* When it began. */
    row->kernel = key_take_text(&key);
    row->label = key_take_text(&key);
    return true;
}
