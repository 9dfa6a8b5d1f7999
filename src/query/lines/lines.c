#include "lines.h"

#include <errno.h>
#include <stdlib.h>

enum {
    TEXT_IN_KEY = 256,
    MEMORY_LIMIT = 16 << 20,
    GROUP_OVERHEAD = 64, /* The bytes that malloc() and the table add to each group. */
};

/* Lines from the driver's FIFO have no thread to sort by, so they sort by their text. A hash stands
 * for the text past TEXT_IN_KEY, to keep keys short. */
static void put_text_order(struct buffer *key, struct span text)
{
    key_put_text(key, (struct span){text.data, text.size < TEXT_IN_KEY ? text.size : TEXT_IN_KEY});
    key_put_number(key, span_hash(text, 0));
}

void lines_add(struct query *query, const struct log_record *record, bool by_rank, bool by_text)
{
    struct buffer *key = &query->key, *value = &query->value;
    const struct log_entry *line = &record->entry;
    const struct log_process *process = record->process;
    struct log_id id = filter_id(&query->filter, &line->id);
    key_start_launch(key, by_rank ? process->rank_key : process->place, &id);
    key_put_index(key, line->block, line->has_block);
    key_put_index(key, line->thread, line->has_thread);
    if (by_text && !line->has_thread)
        put_text_order(key, line->text);
    buffer_clear(value);
    key_put_number(value, line->microseconds);
    key_put_number(value, line->ended_by_newline);
    key_put_text(value, line->site);
    span_append(value, line->text);
    sorter_add(&query->sorter, query_span(query, key), query_span(query, value));
}

void lines_sort(struct query *query, bool by_rank, bool by_text)
{
    for (const struct log_record *record; (record = query_next_line(query));)
        lines_add(query, record, by_rank, by_text);
}

uint64_t lines_last_launch(struct query *query, struct buffer *kernel)
{
    uint64_t latest = 0, number = 0;
    for (const struct log_record *record; (record = query_next_line(query));) {
        if (record->entry.microseconds < latest)
            continue;
        latest = record->entry.microseconds;
        number = record->entry.id.number;
        span_assign(kernel, record->entry.id.kernel);
        query_span(query, kernel);
    }
    return number;
}

uint64_t lines_unpack(struct span *key, struct span value, struct log_entry *line)
{
    *line = (struct log_entry){.whole = span_of("")};
    uint64_t process = key_take_number(key);
    key_take_id(key, &line->id);
    line->has_block = key_take_index(key, line->block);
    line->has_thread = key_take_index(key, line->thread);
    line->microseconds = key_take_number(&value);
    line->ended_by_newline = key_take_number(&value);
    line->site = key_take_text(&value);
    line->text = value;
    return process;
}

struct fold_group {
    STAILQ_ENTRY(fold_group) link;
    uint64_t hash;
    size_t memory;
    struct log_record first;
    struct repeats repeats;
    char texts[];
};

static uint64_t hash_of(const struct log_record *record)
{
    const struct log_entry *line = &record->entry;
    uint64_t hash = table_hash(&line->id.number, sizeof line->id.number, record->process->place);
    hash = span_hash(line->id.kernel, hash);
    hash = span_hash(line->site, hash + line->ended_by_newline);
    return span_hash(line->text, hash + line->has_block);
}

static void emit_oldest(struct fold *fold)
{
    struct fold_group *group = STAILQ_FIRST(&fold->by_age);
    fold->emit(fold->context, &group->first, &group->repeats);
    table_remove(&fold->groups, group->hash);
    fold->memory -= group->memory;
    STAILQ_REMOVE_HEAD(&fold->by_age, link);
    free(group);
}

static struct fold_group *add_group(struct fold *fold, const struct log_record *record,
                                    uint64_t hash)
{
    size_t size = sizeof(struct fold_group) + log_texts_size(&record->entry);
    while (!STAILQ_EMPTY(&fold->by_age) && fold->memory + size > MEMORY_LIMIT)
        emit_oldest(fold);
    struct fold_group *group = malloc(size);
    if (!group || !table_put(&fold->groups, hash, group)) {
        free(group);
        fold->query->error = ENOMEM;
        return NULL;
    }
    *group = (struct fold_group){.hash = hash, .memory = size + GROUP_OVERHEAD, .first = *record};
    log_move_texts(&group->first.entry, group->texts);
    QUEUE_APPEND(&fold->by_age, group);
    fold->memory += group->memory;
    return group;
}

void fold_add(struct fold *fold, const struct log_record *record)
{
    uint64_t hash = hash_of(record);
    struct fold_group *group = table_get(&fold->groups, hash);
    if (!group || !span_equal(group->first.entry.text, record->entry.text))
        group = add_group(fold, record, hash);
    if (group)
        repeats_add(&group->repeats, &record->entry);
}

void fold_flush(struct fold *fold)
{
    while (!STAILQ_EMPTY(&fold->by_age))
        emit_oldest(fold);
    table_free(&fold->groups, NULL);
}
