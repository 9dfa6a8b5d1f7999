#include "query.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

enum { NOTES_LIMIT = 128 << 10, NOTES_LIMIT_OF_ALL_LOGS = 1 << 20 };

_Static_assert(NOTE_COUNT <= 64, "struct notes has a bit for each type");

void *query_new(size_t size, struct log_reader *logs, const struct filter *filter)
{
    struct query *query = calloc(1, size);
    if (!query) {
        errno = ENOMEM;
        return NULL;
    }
    query->logs = logs;
    query->filter = *filter;
    query->sorter.error = query->tally.sorter.error = &query->error;
    if (filter->text)
        query->filter.tags.needle = pattern_needle(filter->text);
    query_restart(query, query->filter.tags);
    return query;
}

static void free_working_space(struct query *query)
{
    table_free(&query->items, free);
    tally_free(&query->tally);
    sorter_free(&query->sorter);
}

int query_free(struct query *query)
{
    int error = query->error;
    free_working_space(query);
    buffer_free(&query->key);
    buffer_free(&query->value);
    free(query);
    return error;
}

void *query_result(struct query *query)
{
    if (!query->error)
        return query;
    errno = query_free(query);
    return NULL;
}

void query_restart(struct query *query, struct log_filter tags)
{
    log_reader_start(query->logs, &tags);
}

void query_restart_for_notes(struct query *query)
{
    struct log_filter notes = LOG_FILTER_ALL;
    notes.process = query->filter.tags.process;
    notes.since = UINT64_MAX;
    notes.skip_launch_notes = true;
    query_restart(query, notes);
}

bool query_turn_to(struct query *query, size_t place)
{
    const struct log_process *process = log_reader_process(query->logs, place);
    if (!process || query->error)
        return false;
    free_working_space(query);
    query->sorter = (struct sorter){.error = &query->error};
    query->tally = (struct tally){query->tally.value_size, query->tally.combine,
                                  .sorter.error = &query->error};
    query->filter.tags.process = process;
    query_restart(query, query->filter.tags);
    return true;
}

const struct log_record *query_next(struct query *query)
{
    struct pattern *text = query->filter.text;
    for (const struct log_record *record;
         !query->error && (record = log_reader_next(query->logs));) {
        if (record->entry.note)
            return record;
        bool matches = !text || pattern_matches(text, record->entry.text);
        if (text && text->failed) {
            query->error = ENOMEM;
        } else if (matches) {
            query->has_lines = true;
            return record;
        }
    }
    if (log_reader_lacked_memory(query->logs))
        query->error = ENOMEM;
    return NULL;
}

const struct log_record *query_next_line(struct query *query)
{
    const struct log_record *record;
    do
        record = query_next(query);
    while (record && record->entry.note);
    return record;
}

/* The memory is filed in `items` under its own address, where query_free() finds it. */
static void *adopt(struct query *query, void *memory)
{
    if (memory && table_put(&query->items, (uintptr_t)memory, memory))
        return memory;
    free(memory);
    query->error = ENOMEM;
    return NULL;
}

void *query_alloc(struct query *query, size_t size)
{
    return adopt(query, calloc(1, size));
}

void *query_alloc_uncleared(struct query *query, size_t size)
{
    return adopt(query, malloc(size));
}

void query_release(struct query *query, const void *memory)
{
    if (memory)
        free(table_remove(&query->items, (uintptr_t)memory));
}

void *query_grow(struct query *query, const void *memory, size_t used, size_t size)
{
    void *grown = query_alloc(query, size);
    if (!grown)
        return NULL;
    if (used)
        memcpy(grown, memory, used);
    query_release(query, memory);
    return grown;
}

void *query_item(struct query *query, uint64_t key, size_t size)
{
    void *item = table_ensure(&query->items, key, size);
    if (!item)
        query->error = ENOMEM;
    return item;
}

struct span query_span(struct query *query, const struct buffer *buffer)
{
    if (buffer->failed)
        query->error = ENOMEM;
    return span_of_buffer(buffer);
}

struct span query_format(struct query *query, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    int size = vsnprintf(NULL, 0, format, args);
    va_end(args);
    char *text = size < 0 ? NULL : query_alloc(query, (size_t)size + 1);
    if (!text)
        return span_of("");
    va_start(args, format);
    vsnprintf(text, (size_t)size + 1, format, args);
    va_end(args);
    return (struct span){text, (size_t)size};
}

void *query_tally(struct query *query)
{
    return tally_at(&query->tally, query_span(query, &query->key));
}

struct kept *query_keep(struct query *query, const struct log_record *record)
{
    struct kept *kept = query_alloc(query, sizeof *kept + log_texts_size(&record->entry));
    if (kept) {
        kept->process = record->process;
        kept->entry = record->entry;
        log_move_texts(&kept->entry, kept->texts);
    }
    return kept;
}

void query_replace(struct query *query, struct kept **kept, const struct log_record *record)
{
    query_release(query, *kept);
    *kept = record ? query_keep(query, record) : NULL;
}

void notes_add(struct query *query, struct notes *notes, const struct log_record *note)
{
    size_t logs = query->filter.tags.process ? 1 : log_reader_count(query->logs);
    bool is_full = notes->bytes > NOTES_LIMIT || notes->bytes * logs > NOTES_LIMIT_OF_ALL_LOGS;
    uint64_t type = UINT64_C(1) << note->entry.note;
    struct kept *kept = is_full && notes->kept_types & type ? NULL : query_keep(query, note);
    *(kept ? &notes->kept_types : &notes->dropped_types) |= type;
    if (!kept)
        return;
    QUEUE_APPEND(&notes->list, kept);
    notes->count++;
    notes->bytes += note->entry.whole.size + 1;
}

const struct log_entry *notes_find(const struct notes *notes, enum log_note type)
{
    QUEUE_EACH (kept, &notes->list)
        if (kept->entry.note == type)
            return &kept->entry;
    return NULL;
}
