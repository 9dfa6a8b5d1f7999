#include "steps.h"

#include <errno.h>

void steps_start(struct steps *steps, struct log_filter tags)
{
    tags.since = 0;
    tags.until = UINT64_MAX;
    tags.needle = span_of("");
    tags.skip_launch_notes = true;
    query_restart(steps->query, tags);
}

bool steps_read(struct steps *steps, struct element *element)
{
    struct query *query = steps->query;
    while (!query->error && (steps->record = log_reader_next(query->logs))) {
        if (steps->record->entry.note)
            continue;
        bool found = element_parse(&steps->record->entry, steps->field, &steps->label, element);
        query_span(query, &steps->label);
        if (found)
            return true;
        steps->other_lines++;
    }
    buffer_free(&steps->label);
    return false;
}

static bool passes(struct query *query, const struct log_entry *line)
{
    const struct filter *filter = &query->filter;
    bool matches = !filter->text || pattern_matches(filter->text, line->text);
    if (filter->text && filter->text->failed)
        query->error = ENOMEM;
    return matches && line->microseconds >= filter->tags.since &&
           line->microseconds <= filter->tags.until;
}

static void put_index(struct buffer *to, const struct element *element)
{
    for (uint32_t axis = 0; axis < element->rank; axis++)
        key_put_number(to, element->index[axis]);
}

/* A line from the driver's FIFO has no thread. Its index goes into the key instead, so that each
 * repeat of an index counts as a step. */
void steps_keep(struct steps *steps, const struct element *element, uint64_t process)
{
    struct query *query = steps->query;
    struct buffer *key = &query->key, *value = &query->value;
    const struct log_entry *line = &steps->record->entry;
    struct log_id id = filter_id(&query->filter, &line->id);
    key_start_launch(key, process, &id);
    key_put_text(key, element->label);
    key_put_number(key, 2 * element->rank + element->per_thread);
    key_put_index(key, element->block, true);
    key_put_index(key, line->thread, line->has_thread);
    if (!line->has_thread)
        put_index(key, element);
    buffer_clear(value);
    put_index(value, element);
    key_put_number(value, passes(query, line));
    key_put_number(value, line->microseconds);
    key_put_text(value, element->digits);
    span_append(value, element->per_thread ? line->text : element->digits);
    sorter_add(&query->sorter, query_span(query, key), query_span(query, value));
}

/* Fills in `stepped` but for its step. Returns whether the element's line passed the filter. */
static bool unpack(struct span key, struct span value, struct stepped *stepped)
{
    struct element *element = &stepped->element;
    *stepped = (struct stepped){.process = key_take_number(&key)};
    key_take_id(&key, &stepped->id);
    element->label = key_take_text(&key);
    uint64_t kind = key_take_number(&key);
    element->per_thread = kind % 2;
    element->rank = (uint32_t)kind / 2;
    key_take_index(&key, element->block);
    for (uint32_t axis = 0; axis < element->rank; axis++)
        element->index[axis] = (uint32_t)key_take_number(&value);
    bool passed = key_take_number(&value);
    stepped->microseconds = key_take_number(&value);
    element->digits = key_take_text(&value);
    stepped->text = value;
    return passed;
}

bool steps_next(struct steps *steps, struct stepped *stepped)
{
    struct query *query = steps->query;
    struct sorter *sorter = &query->sorter;
    while (sorter_take(sorter)) {
        bool passed = unpack(sorter->key, sorter->value, stepped);
        if (!steps->step || !span_equal(sorter->key, query_span(query, &query->key))) {
            span_assign(&query->key, sorter->key);
            memcpy(steps->first, stepped->element.index, sizeof steps->first);
            steps->step = 0;
        }
        steps->step += !memcmp(steps->first, stepped->element.index, sizeof steps->first);
        stepped->step = steps->step;
        if (passed)
            return true;
    }
    return false;
}
