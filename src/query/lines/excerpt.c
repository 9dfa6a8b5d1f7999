#include "excerpt.h"

enum owner { UNSEEN, OURS, ANOTHERS };

struct excerpt *excerpt_new(struct log_reader *logs, const struct filter *filter,
                            const struct table *marks)
{
    struct excerpt *excerpt = query_new(sizeof *excerpt, logs, filter);
    if (excerpt)
        excerpt->marks = marks;
    return excerpt;
}

static enum owner owner_by_note(const struct excerpt *excerpt, const struct log_entry *launch)
{
    struct span origin = log_field(launch, KEY_ORIGIN);
    if (!span_is(origin, "host") && !span_is(origin, "graph"))
        return OURS;
    return table_get(excerpt->marks, log_field_number(launch, KEY_MARK)) ? OURS : ANOTHERS;
}

/* A `launch` note comes before its launch's lines, so lines of an UNSEEN launch are from before the
 * capture. But an UNSEEN launch's `assert` belongs: a launch that never prints has no such note. */
static bool belongs(struct excerpt *excerpt, const struct log_entry *entry)
{
    if (!entry->id.number)
        return true;
    uint64_t key = span_hash(entry->id.text, 0);
    enum owner *owner = query_item(&excerpt->query, key, sizeof *owner);
    if (!owner)
        return false;
    if (entry->note == NOTE_LAUNCH)
        *owner = owner_by_note(excerpt, entry);
    bool follows_launch_note = !entry->note || entry->note == NOTE_END ||
                               entry->note == NOTE_LOST || entry->note == NOTE_CUT;
    return *owner == OURS || (*owner == UNSEEN && !follows_launch_note);
}

static void count(struct excerpt *excerpt, const struct log_entry *entry)
{
    if (!entry->note) {
        excerpt->lines++;
        excerpt->fifo_lines += log_is_from_fifo(entry);
    } else if (entry->note == NOTE_LOST) {
        excerpt->lost += log_field_number(entry, KEY_CALLS) + log_field_number(entry, KEY_LINES);
    } else if (entry->note == NOTE_CUT) {
        excerpt->cut += log_field_number(entry, KEY_CALLS);
    }
}

const struct log_record *excerpt_next(struct excerpt *excerpt)
{
    const struct log_record *record;
    while ((record = query_next(&excerpt->query)) && !belongs(excerpt, &record->entry))
        ;
    if (record)
        count(excerpt, &record->entry);
    return record;
}
