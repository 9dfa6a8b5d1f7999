#include "show_fold.h"

#include <stdlib.h>

enum {
    MEMORY_LIMIT = 16 << 20,
    GROUP_OVERHEAD = 64, /* In malloc() and in the table. */
};

struct fold_group {
    struct fold_group *next;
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
    hash = table_hash(line->id.kernel.data, line->id.kernel.size, hash);
    hash = table_hash(line->site.data, line->site.size, hash + line->ended_by_newline);
    return table_hash(line->text.data, line->text.size, hash + line->has_block);
}

static void emit_oldest(struct fold *fold)
{
    struct fold_group *group = fold->oldest;
    fold->emit(fold->context, &group->first, &group->repeats);
    table_remove(&fold->groups, group->hash);
    fold->memory -= group->memory;
    fold->oldest = group->next;
    free(group);
}

static char *move_span(char *to, struct span *span)
{
    memcpy(to, span->data, span->size);
    span->data = to;
    return to + span->size;
}

static struct fold_group *add_group(struct fold *fold, const struct log_record *record,
                                    uint64_t hash)
{
    const struct log_entry *line = &record->entry;
    size_t size =
        sizeof(struct fold_group) + line->id.kernel.size + line->site.size + line->text.size;
    while (fold->oldest && fold->memory + size > MEMORY_LIMIT)
        emit_oldest(fold);
    struct fold_group *group = need(malloc(size));
    *group = (struct fold_group){.hash = hash, .memory = size + GROUP_OVERHEAD, .first = *record};
    struct log_entry *kept = &group->first.entry;
    kept->whole = kept->id.text = span_of("");
    move_span(move_span(move_span(group->texts, &kept->id.kernel), &kept->site), &kept->text);

    *(fold->oldest ? &fold->newest->next : &fold->oldest) = group;
    fold->newest = group;
    fold->memory += group->memory;
    return need(table_put(&fold->groups, hash, group) ? group : NULL);
}

void fold_add(struct fold *fold, const struct log_record *record)
{
    uint64_t hash = hash_of(record);
    struct fold_group *group = table_get(&fold->groups, hash);
    if (!group || !span_equal(group->first.entry.text, record->entry.text))
        group = add_group(fold, record, hash);
    repeats_add(&group->repeats, &record->entry);
}

void fold_flush(struct fold *fold)
{
    while (fold->oldest)
        emit_oldest(fold);
    table_free(&fold->groups, NULL);
}
