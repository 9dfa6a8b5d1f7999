#include "asserts.h"

enum { ASSERT_LIMIT = 256, THREAD_LIMIT = 1 << 15 };

static uint64_t hash_span(struct span text, uint64_t seed)
{
    return table_hash(text.data, text.size, seed);
}

static uint64_t thread_key(const struct log_process *process, const struct log_entry *entry,
                           struct span launch)
{
    uint64_t hash =
        table_hash(entry->block, sizeof entry->block, hash_span(launch, process->place));
    return table_hash(entry->thread, sizeof entry->thread, hash);
}

static struct failed_assert *find_or_add(struct query *query, struct asserts *asserts,
                                         const struct log_record *record)
{
    static const enum log_key fields[] = {KEY_ID, KEY_FILE, KEY_LINE, KEY_TEXT};
    uint64_t key = record->process->place;
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++)
        key = hash_span(log_field(&record->entry, fields[i]), key);
    struct failed_assert *failed = table_get(&query->items, key);
    if (failed || asserts->count == ASSERT_LIMIT ||
        !(failed = query_item(query, key, sizeof *failed)))
        return failed;
    failed->note = query_keep(query, record);
    *(asserts->count++ ? &asserts->latest->next : &asserts->first) = failed;
    return asserts->latest = failed;
}

void asserts_add_note(struct query *query, struct asserts *asserts, size_t *threads,
                      const struct log_record *record)
{
    const struct log_entry *note = &record->entry;
    struct failed_assert *failed = find_or_add(query, asserts, record);
    if (!failed) {
        asserts->left_out++;
        return;
    }
    struct log_entry place = {0};
    place.has_block = log_parse_triple(log_field(note, KEY_BLOCK), place.block);
    place.has_thread = log_parse_triple(log_field(note, KEY_THREAD), place.thread);
    repeats_add(&failed->repeats, &place);

    uint64_t key =
        thread_key(record->process, &place, note->id.number ? note->id.text : span_of(""));
    if (!place.has_thread || *threads == THREAD_LIMIT || table_get(&query->items, key))
        return;
    ++*threads;
    struct asserting_thread *thread = query_item(query, key, sizeof *thread);
    *(failed->first ? &failed->latest->next : &failed->first) = thread;
    failed->latest = thread;
}

/* Where the assert's launch is not known, a line of any launch counts; it shows its own tag. */
void asserts_add_line(struct query *query, const struct log_record *record)
{
    const struct log_entry *line = &record->entry;
    struct asserting_thread *thread =
        table_get(&query->items, thread_key(record->process, line, line->id.text));
    if (!thread)
        thread = table_get(&query->items, thread_key(record->process, line, span_of("")));
    if (!thread || !line->has_thread)
        return;
    last_line_add(&thread->last, line);
    if (thread->last.microseconds == line->microseconds &&
        !(thread->launch && span_equal(thread->launch->entry.id.text, line->id.text)))
        query_replace(query, &thread->launch, record);
}
