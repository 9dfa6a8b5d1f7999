#include "suspects.h"

enum { FIRST_CAPACITY = 32 };

enum work_kind work_kind_of(const struct log_entry *inflight)
{
    struct span op = log_field(inflight, KEY_OP);
    if (op.size)
        return span_is(op, "memset") ? WORK_MEMSET : WORK_COPY;
    return log_field(inflight, KEY_NODES).size ? WORK_REPLAY : WORK_LAUNCH;
}

/* A signature ends `NAME<ARGUMENTS>(PARAMETERS)`. It is read from its end, since its return type
 * can hold anything. */
static struct span template_arguments(struct span signature)
{
    size_t end = 0;
    int parentheses = 0, angles = 0;
    for (size_t at = signature.size; at--;) {
        char c = signature.data[at];
        parentheses += (c == ')') - (c == '(');
        if (parentheses || c == '(')
            continue;
        if (!end && c != '>')
            break;
        end = end ? end : at + 1;
        if (!(angles += (c == '>') - (c == '<')))
            return (struct span){signature.data + at, end - at};
    }
    return span_of("");
}

static uint64_t hash_span(struct span text, uint64_t seed)
{
    return text.size ? table_hash(text.data, text.size, seed) : seed + 1;
}

static uint64_t row_key_of(const struct work *work)
{
    static const enum log_key keys[] = {KEY_NAME, KEY_GRID,  KEY_BLOCK,
                                        KEY_OP,   KEY_NODES, KEY_RUNNING};
    uint64_t key = hash_span(work->kernel, 0);
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        key = hash_span(work_field(work, keys[i]), key);
    return key;
}

/* The functions' addresses keep these keys apart from those of the query's other items. */
static const struct work *intern_work(struct query *query, struct span kernel, struct span fields)
{
    uint64_t key = hash_span(fields, hash_span(kernel, (uintptr_t)intern_work));
    struct work *work = query_item(query, key, sizeof *work);
    if (work && !work->fields.data) {
        work->kernel = query_format(query, "%.*s", SPAN_ARGS(kernel));
        work->fields = query_format(query, "%.*s", SPAN_ARGS(fields));
        work->kind = work_kind_of(&(struct log_entry){.text = work->fields});
        work->arguments = template_arguments(work_field(work, KEY_NAME));
        work->row_key = row_key_of(work);
    }
    return work;
}

static const struct span *intern_stream(struct query *query, struct span fields)
{
    uint64_t key = hash_span(fields, (uintptr_t)intern_stream);
    struct span *stream = query_item(query, key, sizeof *stream);
    if (stream && !stream->data)
        *stream = query_format(query, "%.*s", SPAN_ARGS(fields));
    return stream;
}

static void split_fields(struct span fields, struct buffer *of_work, struct buffer *of_stream)
{
    buffer_clear(of_work);
    buffer_clear(of_stream);
    for (struct span rest = fields, key, value; log_take_field(&rest, &key, &value);
         fields = rest) {
        bool is_of_stream = span_equal(key, log_keys[KEY_DEVICE].name) ||
                            span_equal(key, log_keys[KEY_STREAM].name);
        if (!span_equal(key, log_keys[KEY_ID].name))
            buffer_append(is_of_stream ? of_stream : of_work, fields.data, fields.size - rest.size);
    }
}

static bool make_room(struct query *query, struct suspects *suspects)
{
    if (suspects->count < suspects->capacity)
        return true;
    size_t capacity = suspects->capacity ? 2 * suspects->capacity : FIRST_CAPACITY;
    struct suspect *items = query_alloc(query, capacity * sizeof *items);
    if (!items)
        return false;
    if (suspects->count)
        memcpy(items, suspects->items, suspects->count * sizeof *items);
    query_release(query, suspects->items);
    *suspects = (struct suspects){items, suspects->count, capacity};
    return true;
}

void suspects_add(struct query *query, struct suspects *suspects, const struct log_entry *inflight)
{
    split_fields(inflight->text, &query->key, &query->value);
    struct span kernel = inflight->id.kernel.size ? inflight->id.kernel : span_of("?");
    struct suspect added = {intern_work(query, kernel, query_span(query, &query->key)),
                            intern_stream(query, query_span(query, &query->value)),
                            inflight->id.number};
    if (added.work && added.stream && make_room(query, suspects))
        suspects->items[suspects->count++] = added;
}

bool suspects_have(const struct suspects *suspects, enum work_kind kind)
{
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].work->kind == kind)
            return true;
    return false;
}

void suspects_drop(struct suspects *suspects, enum work_kind kind)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].work->kind != kind)
            suspects->items[kept++] = suspects->items[i];
    suspects->count = kept;
}

static bool is_one_kernel(const struct work *work)
{
    return work->kind == WORK_LAUNCH && !span_is(work->kernel, "?");
}

bool suspects_may_run(const struct suspects *suspects, struct span kernel)
{
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        if (is_one_kernel(work) ? span_equal(work->kernel, kernel) : !work_is_transfer(work))
            return true;
    }
    return false;
}

void suspects_keep_kernel(struct suspects *suspects, struct span kernel, struct span signature)
{
    if (!suspects_may_run(suspects, kernel))
        return;
    /* Another machine's demangler may spell a signature otherwise, so it counts only if found. */
    bool is_found = false;
    for (size_t i = 0; i < suspects->count && signature.size && !is_found; i++)
        is_found = span_equal(work_field(suspects->items[i].work, KEY_NAME), signature);
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        struct span own = work_field(work, KEY_NAME);
        bool fits = span_equal(work->kernel, kernel) &&
                    (!is_found || !own.size || span_equal(own, signature));
        if (is_one_kernel(work) ? fits : !work_is_transfer(work))
            suspects->items[kept++] = suspects->items[i];
    }
    if (kept)
        suspects->count = kept;
}

void suspects_keep_launch(struct query *query, struct suspects *suspects, const struct log_id *id)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count && !kept; i++) {
        const struct suspect *each = &suspects->items[i];
        if (is_one_kernel(each->work) && each->number == id->number &&
            span_equal(each->work->kernel, id->kernel))
            suspects->items[kept++] = *each;
    }
    suspects->count = kept;
    if (!kept)
        suspects_add(query, suspects, &(struct log_entry){.id = *id, .text = span_of("")});
}

struct log_id suspects_common_id(const struct suspects *suspects)
{
    const struct suspect *first = suspects->items;
    struct log_id common = {span_of(""), span_of(""), 0};
    if (suspects->count == 1 && (is_one_kernel(first->work) || work_is_transfer(first->work)))
        return suspect_id(first);
    for (size_t i = 0; i < suspects->count; i++)
        if (!is_one_kernel(first[i].work) ||
            !span_equal(first[i].work->kernel, first->work->kernel))
            return common;
    if (suspects->count)
        common.kernel = first->work->kernel;
    return common;
}

static void add_to_rows(struct suspect_rows *rows, const struct suspect *suspect, bool by_stream)
{
    struct suspect_row *row = rows->items, *end = row + rows->count;
    while (row < end && (row->first->work->row_key != suspect->work->row_key ||
                         (by_stream && row->first->stream != suspect->stream)))
        row++;
    if (row == rows->items + MOST_SUSPECT_ROWS) {
        rows->left_out++;
        return;
    }
    if (row == end)
        rows->items[rows->count++] = (struct suspect_row){suspect, .lowest = suspect->number};
    row->count++;
    row->lowest = suspect->number < row->lowest ? suspect->number : row->lowest;
    row->highest = suspect->number > row->highest ? suspect->number : row->highest;
    row->streams_differ |= suspect->stream != row->first->stream;
    row->sizes_differ |= suspect->work != row->first->work;
}

static void fill_rows(const struct suspects *suspects, struct suspect_rows *rows, bool by_stream)
{
    rows->count = rows->left_out = 0;
    for (size_t i = 0; i < suspects->count && !(by_stream && rows->left_out); i++)
        add_to_rows(rows, &suspects->items[i], by_stream);
}

void suspects_fold(const struct suspects *suspects, struct suspect_rows *rows)
{
    fill_rows(suspects, rows, true);
    if (rows->left_out)
        fill_rows(suspects, rows, false);
    for (struct suspect_row *row = rows->items; row < rows->items + rows->count; row++)
        for (size_t i = 0; i < rows->count; i++) {
            const struct work *own = row->first->work, *other = rows->items[i].first->work;
            row->needs_arguments |= span_equal(own->kernel, other->kernel) &&
                                    !span_equal(own->arguments, other->arguments);
        }
}
