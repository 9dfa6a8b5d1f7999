/* What a line means depends on the lines that its block printed before, and blocks interleave
 * freely. So the lines are first sorted by block, after which only one block's state is needed at a
 * time. */
#include "elements.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "matrix.h"
#include "query/sort/counter.h"

enum { BATCH_SIZE = 2 << 10, OPEN_BATCHES = 1 << 10, BATCH_INDEX_BITS = 16 };

struct element_reader {
    struct query *query;
    const struct line_form *form;
    enum stepping stepping;
    element_visitor *visit;
    void *context;
    struct line_counts counts;
    uint64_t numbers;

    struct sorter batches;
    struct buffer key; /* Of the block that is being read. */

    struct printed printed;
    struct matrices matrices;
    struct counter steps;  /* Counts each thread's prints of each element. */
    struct counter copies; /* Counts the threads that printed each NaN and infinity. */
    /* How many threads of the block have reached `copies`, up to two; and the first of them. */
    unsigned copiers;
    uint64_t first_copier;
    struct buffer packed;
    struct element element;
};

/* Sorting the lines by block. */

/* A line in a batch is this header, its site and its text. */
struct batched_line {
    uint64_t serial, position, microseconds;
    uint32_t thread[3];
    uint32_t site_size, text_size;
    bool has_thread, ended_by_newline, passes;
    bool has_same_site; /* The site is left out, being that of the line before. */
};

struct batch_owner {
    const struct log_process *process;
    uint64_t launch;
    size_t kernel_size; /* The kernel's name starts the batch's key. */
    bool has_block;
    uint32_t block[3];
};

/* Lines of one block that come close to each other, and are sorted as one record. */
struct line_batch {
    struct batch_owner owner;
    size_t slot; /* In `index`. */
    struct buffer key, lines;
    size_t site_offset, site_size; /* Of the latest site in `lines`. */
};

/* The batches of the blocks that began to print last, in a ring. `index` has a position in it for
 * each hash of an owner, which may be stale. */
struct open_batches {
    uint64_t opened;
    struct line_batch *latest;
    uint16_t index[1 << BATCH_INDEX_BITS];
    struct line_batch ring[OPEN_BATCHES];
};

static inline uint64_t mix(uint64_t hash, uint64_t number)
{
    hash = (hash ^ number) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

static bool passes(struct query *query, const struct log_entry *line)
{
    const struct filter *filter = &query->filter;
    bool matches = !filter->text || pattern_matches(filter->text, line->text);
    if (filter->text && filter->text->failed)
        query->error = ENOMEM;
    return matches && log_filter_has_time(&filter->tags, line->microseconds);
}

static void file_batch(struct element_reader *reader, struct line_batch *batch)
{
    if (batch->lines.size || batch->lines.failed)
        sorter_add(&reader->batches, query_span(reader->query, &batch->key),
                   query_span(reader->query, &batch->lines));
    if (batch->lines.capacity > 2 * BATCH_SIZE) /* Long lines must not leave every batch large. */
        buffer_free(&batch->lines);
    buffer_clear(&batch->lines);
}

static void close_batch(struct element_reader *reader, struct line_batch *batch)
{
    file_batch(reader, batch);
    buffer_free(&batch->key);
    buffer_free(&batch->lines);
    batch->owner.process = NULL;
}

static inline bool is_batch_of(const struct line_batch *batch, const struct batch_owner *owner,
                               struct span kernel)
{
    return owner->process == batch->owner.process && owner->launch == batch->owner.launch &&
           owner->has_block == batch->owner.has_block &&
           !memcmp(owner->block, batch->owner.block, sizeof owner->block) && batch->key.data &&
           !batch->key.failed &&
           span_equal(kernel, (struct span){batch->key.data, batch->owner.kernel_size});
}

static struct line_batch *batch_of(struct element_reader *reader, struct open_batches *open,
                                   const struct batch_owner *owner, struct span kernel)
{
    if (is_batch_of(open->latest, owner, kernel))
        return open->latest;
    if (open->latest->key.capacity > BATCH_SIZE) /* Too long a name to keep in every batch. */
        close_batch(reader, open->latest);
    uint64_t hash = mix(span_hash(kernel, owner->launch), thread_number(owner->block));
    size_t slot = table_index(hash, BATCH_INDEX_BITS);
    uint16_t *at = &open->index[slot];
    struct line_batch *batch = &open->ring[*at];
    if (!is_batch_of(batch, owner, kernel)) {
        /* A batch that is no longer found must be filed before its owner's next one. */
        if (batch->slot == slot)
            file_batch(reader, batch);
        *at = open->opened++ % OPEN_BATCHES;
        batch = &open->ring[*at];
        file_batch(reader, batch);
        batch->owner = *owner;
        batch->slot = slot;
        buffer_clear(&batch->key);
        key_put_text(&batch->key, kernel);
        key_put_number(&batch->key, owner->process->place);
        key_put_number(&batch->key, owner->launch);
        key_put_index(&batch->key, owner->block, owner->has_block);
    }
    return open->latest = batch;
}

static void batch_line(struct element_reader *reader, struct line_batch *batch,
                       const struct log_record *record, uint64_t serial)
{
    const struct log_entry *line = &record->entry;
    struct buffer *lines = &batch->lines;
    struct batched_line header = {
        .serial = serial,
        .position = record->position,
        .microseconds = line->microseconds,
        .thread = {line->thread[0], line->thread[1], line->thread[2]},
        .text_size = (uint32_t)line->text.size,
        .has_thread = line->has_thread,
        .ended_by_newline = line->ended_by_newline,
        .passes = passes(reader->query, line),
        .has_same_site =
            lines->size && span_equal(line->site, (struct span){lines->data + batch->site_offset,
                                                                batch->site_size}),
    };
    header.site_size = header.has_same_site ? 0 : (uint32_t)line->site.size;
    char *to = buffer_reserve(lines, sizeof header + header.site_size + header.text_size);
    if (!to)
        return;
    to = mempcpy(to, &header, sizeof header);
    if (!header.has_same_site) {
        batch->site_offset = (size_t)(to - lines->data);
        batch->site_size = line->site.size;
        to = span_copy(to, line->site);
    }
    lines->size = (size_t)(span_copy(to, line->text) - lines->data);
    if (lines->size >= BATCH_SIZE + batch->key.size)
        file_batch(reader, batch);
}

/* The filter of blocks applies here and not in the log's reader, since a line with no tag can state
 * its block. */
static void sort_lines(struct element_reader *reader, struct log_filter tags)
{
    struct query *query = reader->query;
    const struct selector blocks = tags.block;
    bool by_block = !selector_matches_all(&blocks);
    tags.block = SELECTOR_ALL;
    tags.since = 0;
    tags.until = UINT64_MAX;
    tags.needle = span_of("");
    tags.skip_launch_notes = true;
    query_restart(query, tags);

    struct open_batches *open = calloc(1, sizeof *open);
    if (!sorter_had_memory(&reader->batches, open))
        return;
    open->latest = open->ring;
    uint64_t serial = 0;
    for (const struct log_record *record;
         !query->error && (record = log_reader_next(query->logs));) {
        const struct log_entry *line = &record->entry;
        if (line->note)
            continue;
        struct batch_owner next = {record->process, line->id.number, line->id.kernel.size,
                                   .block = {line->block[0], line->block[1], line->block[2]}};
        next.has_block = printed_block(line->text, next.block) || line->has_block;
        if (by_block && !(next.has_block && selector_matches(&blocks, next.block)))
            continue;
        batch_line(reader, batch_of(reader, open, &next, line->id.kernel), record, ++serial);
    }
    for (size_t i = 0; i < OPEN_BATCHES; i++)
        close_batch(reader, &open->ring[(open->opened + i) % OPEN_BATCHES]);
    free(open);
    if (log_reader_lacked_memory(query->logs))
        query->error = ENOMEM;
}

/* Numbering the steps, and finding the copies. */

/* A key for the element and `more`. Neighbours in a row get neighbouring keys, so that deferred
 * elements tend to come sorted. */
static inline uint64_t element_key(const struct element *element, uint64_t more)
{
    uint32_t last = element->array.rank ? element->array.rank - 1 : 0;
    uint64_t hash = mix(element->array_hash, more);
    for (uint32_t axis = 0; axis < last; axis++)
        hash = mix(hash, element->index[axis]);
    return hash + element->index[last];
}

/* As counter_add(), but it defers the element itself. */
static inline uint64_t count_or_defer(struct element_reader *reader, struct counter *counter,
                                      uint64_t key, const struct element *element)
{
    uint64_t count = counter_add(counter, key);
    if (!count) {
        buffer_clear(&reader->packed);
        element_pack(&reader->packed, element);
        counter_defer(counter, key, query_span(reader->query, &reader->packed));
    }
    return count;
}

/* A thread prints each step of an element once. So until a second thread comes, every copy is the
 * first, and need not wait for its count. */
static uint64_t count_copy(struct element_reader *reader, uint64_t key,
                           const struct element *element)
{
    uint64_t thread = thread_number(element->thread);
    if (!reader->copiers)
        reader->first_copier = thread;
    reader->copiers = reader->copiers > 1 || thread != reader->first_copier ? 2 : 1;
    if (reader->copiers > 1)
        return count_or_defer(reader, &reader->copies, key, element);
    counter_pass(&reader->copies, key);
    return 1;
}

static void give(struct element_reader *reader, struct element *element, uint64_t step)
{
    element->step = step;
    if (element->array.layout == LAYOUT_LINES) {
        element->index[0] = (uint32_t)(step - 1);
        element->step = 1;
    }
    uint64_t copy = 1;
    bool may_have_copies = is_indexed(element->array.layout) && element->has_thread;
    if (may_have_copies && element->passes && !isfinite(element->number.value)) {
        uint64_t key = element_key(element, 2 * step + (isnan(element->number.value) ? 0u : 1u));
        copy = count_copy(reader, key, element);
    }
    element->is_counted = copy > 1;
    if (copy)
        reader->visit(reader->context, element);
}

static void give_with_step(struct element_reader *reader, struct element *element)
{
    uint64_t key = element_key(element, thread_number(element->thread));
    if (reader->stepping == STEPS_OF_NONFINITE && isfinite(element->number.value) &&
        element->array.layout != LAYOUT_LINES) {
        counter_pass(&reader->steps, key);
        give(reader, element, 0);
        return;
    }
    uint64_t step = count_or_defer(reader, &reader->steps, key, element);
    if (step)
        give(reader, element, step);
}

static void finish_block(struct element_reader *reader)
{
    struct element *element = &reader->element;
    struct span packed;
    for (uint64_t step; (step = counter_next(&reader->steps, &packed));) {
        element_unpack(packed, element);
        give(reader, element, step);
    }
    for (uint64_t copy; (copy = counter_next(&reader->copies, &packed));) {
        element_unpack(packed, element);
        element->is_counted = copy > 1;
        reader->visit(reader->context, element);
    }
}

/* Reading a block's lines. */

static inline uint64_t name_hash(const struct array_id *array)
{
    return span_hash(array->label, array->site.size ? span_hash(array->site, 0) : 0);
}

static inline void set_array_hash(struct element *element, uint64_t name)
{
    const struct array_id *array = &element->array;
    element->array_hash = mix(
        name, (uint64_t)array->field << 32 | (uint64_t)array->previous_field << 9 |
                  (uint64_t)array->is_last_field << 8 | array->rank << 4 | (uint32_t)array->layout);
}

static inline void set_value(struct element *element, struct span digits)
{
    element->digits = digits;
    number_read(digits, &element->number);
}

static void read_matrix_row(struct element_reader *reader, const struct matrix_row *row)
{
    struct element *element = &reader->element;
    element->array = row->array;
    element->compared_text = span_of("");
    memcpy(element->index, row->index, sizeof element->index);
    set_array_hash(element, name_hash(&row->array));
    for (size_t i = 0, count = reader->printed.numbers.count; i < count; i++) {
        element->is_inner = i && i + 1 < count;
        set_value(element, reader->printed.numbers.items[i].digits);
        give(reader, element, row->step);
        element->index[row->column_axis]++;
    }
}

static bool is_plain(const struct printed *printed)
{
    VECTOR_EACH (number, &printed->numbers)
        if (number->rank)
            return false;
    return !printed->has_index && printed->row + printed->is_bare >= printed->numbers.count;
}

/* The whole line if it has neither an index nor a row. After a name and an index, all from the
 * value on, since the label lacks what follows it. */
static struct span compared_text(const struct printed *printed, struct span line)
{
    if (is_plain(printed))
        return line;
    size_t count = printed->numbers.count;
    if (!printed->is_named || !printed->numbers.items[0].rank || printed->row < count)
        return span_of("");
    const char *value = printed->numbers.items[count - 1].digits.data;
    return span_from(printed->text, (size_t)(value - printed->text.data));
}

/* Each value takes the index that came last before it. Returns whether the line held a value. */
static bool read_values(struct element_reader *reader, const struct log_entry *line)
{
    const struct printed *printed = &reader->printed;
    struct element *element = &reader->element;
    struct array_id *array = &element->array;
    size_t count = printed->numbers.count, only = reader->form->field;
    size_t row = printed->row + 1 < count ? printed->row : count;
    enum layout layout = printed->has_index    ? LAYOUT_BLOCKS
                         : element->has_thread ? LAYOUT_THREADS
                                               : LAYOUT_LINES;
    uint32_t index[RANK_LIMIT] = {0},
             rank = printed->has_index ? printed->rank : !element->has_thread;
    for (uint32_t axis = 0; printed->has_index && axis < rank; axis++)
        index[axis] = printed->index[axis];
    *array = (struct array_id){printed->label, .site = line->site};
    element->compared_text = compared_text(printed, line->text);
    uint64_t name = name_hash(array);
    bool found = false;
    for (size_t i = 0; i < count; i++) {
        const struct printed_number *number = &printed->numbers.items[i];
        if (number->is_operand)
            continue;
        if (number->rank) {
            layout = LAYOUT_INDICES;
            rank = number->rank;
            memset(index + rank, 0, (RANK_LIMIT - rank) * sizeof *index);
            index[number->axis] = number->index;
        } else if (!only || only == i + 1) {
            if (i <= row) {
                array->layout = layout;
                array->rank = rank + (i == row);
                array->previous_field = array->field;
                array->field = printed->is_named ? 0 : (uint32_t)i + 1;
                array->is_last_field = only || i == row || i + 1 == count;
                set_array_hash(element, name);
            }
            memcpy(element->index, index, sizeof index);
            if (i >= row)
                element->index[rank] = (uint32_t)(i - row);
            element->is_inner = i > row && i + 1 < count && layout != LAYOUT_LINES && !only;
            set_value(element, number->digits);
            give_with_step(reader, element);
            found = true;
        }
    }
    return found;
}

/* The line is a copy of its like in the block, so it does not matter how many threads print it.
 * CuTe's heading is taken without its address. */
static void read_words(struct element_reader *reader, const struct log_entry *line)
{
    const struct printed *printed = &reader->printed;
    struct element *element = &reader->element;
    struct span text = printed->cute_shape.size || !printed->text.size ? printed->text : line->text;
    if (!text.size)
        return;
    element->array = (struct array_id){text, span_of(""), LAYOUT_BLOCKS, .is_last_field = true};
    memset(element->index, 0, sizeof element->index);
    element->compared_text = text;
    set_array_hash(element, name_hash(&element->array));
    set_value(element, span_of("0"));
    give(reader, element, 1);
}

static void read_line(struct element_reader *reader, const struct log_entry *line)
{
    struct printed *printed = &reader->printed;
    struct element *element = &reader->element;
    if (!printed_parse(printed, line->text, reader->form) || reader->matrices.failed) {
        reader->query->error = ENOMEM;
        return;
    }
    uint64_t most = reader->query->filter.most_numbers;
    if (most && (reader->numbers += printed->numbers.count) > most) {
        reader->query->error = E2BIG;
        return;
    }
    element->has_thread = printed->has_thread || line->has_thread;
    memcpy(element->thread, printed->has_thread ? printed->thread : line->thread,
           sizeof element->thread);
    struct matrix_row row;
    bool is_row = matrices_add(&reader->matrices, line, element->serial, printed, &row);
    if (is_row)
        read_matrix_row(reader, &row);
    bool has_values = is_row || (printed->numbers.count && read_values(reader, line));
    if (!has_values && reader->form->keeps_words)
        read_words(reader, line);
    *(has_values ? &reader->counts.with_values : &reader->counts.others) += element->passes;
}

static void read_batch(struct element_reader *reader, struct span batch)
{
    struct element *element = &reader->element;
    struct log_entry line = {0};
    for (struct batched_line header; span_read(batch, 0, &header, sizeof header);) {
        batch = span_from(batch, sizeof header);
        if (!header.has_same_site)
            line.site = (struct span){batch.data, header.site_size};
        line.text = (struct span){batch.data + header.site_size, header.text_size};
        batch = span_from(batch, (size_t)header.site_size + header.text_size);
        line.has_thread = header.has_thread;
        line.ended_by_newline = header.ended_by_newline;
        memcpy(line.thread, header.thread, sizeof line.thread);
        element->serial = header.serial;
        element->position = header.position;
        element->microseconds = header.microseconds;
        element->passes = header.passes;
        read_line(reader, &line);
    }
}

static void start_block(struct element_reader *reader, struct span key)
{
    struct element *element = &reader->element;
    if (!span_assign(&reader->key, key)) {
        reader->query->error = ENOMEM;
        return;
    }
    key = span_of_buffer(&reader->key);
    element->id = (struct log_id){span_of(""), .kernel = key_take_text(&key)};
    element->process = log_reader_process(reader->query->logs, key_take_number(&key));
    element->id.number = key_take_number(&key);
    element->has_block = key_take_index(&key, element->block);
    matrices_start_block(&reader->matrices);
    reader->copiers = 0;
}

static void read_blocks(struct element_reader *reader)
{
    struct sorter *batches = &reader->batches;
    while (sorter_peek(batches)) {
        start_block(reader, batches->key);
        while (sorter_peek(batches) && span_equal(batches->key, span_of_buffer(&reader->key)) &&
               sorter_take(batches))
            read_batch(reader, batches->value);
        finish_block(reader);
    }
}

struct line_counts elements_read(struct query *query, struct log_filter tags,
                                 const struct line_form *form, enum stepping stepping,
                                 element_visitor *visit, void *context)
{
    struct element_reader reader = {
        .query = query,
        .form = form,
        .stepping = stepping,
        .visit = visit,
        .context = context,
        .batches.error = &query->error,
        .steps.waiting.error = &query->error,
        .copies.waiting.error = &query->error,
    };
    sort_lines(&reader, tags);
    read_blocks(&reader);
    if (reader.matrices.failed)
        query->error = ENOMEM;
    sorter_free(&reader.batches);
    buffer_free(&reader.key);
    buffer_free(&reader.packed);
    printed_free(&reader.printed);
    matrices_free(&reader.matrices);
    counter_free(&reader.steps);
    counter_free(&reader.copies);
    query->has_lines |= reader.counts.with_values || reader.counts.others;
    return reader.counts;
}
