#include "milestones.h"

enum list { NOTICES, LAUNCHES };

struct milestones_log {
    uint64_t first, last; /* Times of the log's first and last lines. */
    bool has_lines;
    uint64_t notices[2];  /* Counts of errors, and of all other notices. */
    uint64_t last_notice; /* A hash of the latest notice's type and launch. */
};

struct milestones *milestones_new(struct log_reader *logs, const struct filter *filter)
{
    return query_new(sizeof(struct milestones), logs, filter);
}

static bool is_error(enum log_note type)
{
    return type == NOTE_ERROR || type == NOTE_ASSERT || type == NOTE_LAUNCH_FAILED ||
           type == NOTE_LOAD_FAILED;
}

static bool is_notice(enum log_note type)
{
    return is_error(type) || type == NOTE_LOST || type == NOTE_CUT || type == NOTE_INFLIGHT ||
           type == NOTE_RESUMED;
}

/* Queues a notice for sorting. Each thread that fails an assert has a note, but a launch's
 * consecutive asserts become one notice. */
static void add_notice(struct milestones *milestones, struct milestones_log *log,
                       const struct log_record *record)
{
    struct query *query = &milestones->query;
    const struct log_entry *note = &record->entry;
    uint64_t hash = note->id.text.size
                        ? table_hash(note->id.text.data, note->id.text.size, note->note)
                        : note->note;
    if (note->note == NOTE_ASSERT && hash == log->last_notice)
        return;
    log->last_notice = hash;
    milestones->notices++;
    bool is_minor = !is_error(note->note);
    buffer_clear(&query->key);
    key_put_number(&query->key, NOTICES);
    key_put_number(&query->key, log->notices[is_minor]++);
    key_put_number(&query->key, is_minor);
    key_put_number(&query->key, record->process->place);
    key_put_number(&query->key, note->microseconds);
    sorter_add(&query->sorter, query_span(query, &query->key), note->whole);
}

void milestones_add(struct milestones *milestones, const struct log_record *record)
{
    const struct log_entry *entry = &record->entry;
    if (record->process != milestones->process)
        milestones->log =
            query_item(&milestones->query, record->process->place, sizeof *milestones->log);
    milestones->process = record->process;
    struct milestones_log *log = milestones->log;
    if (!log)
        return;
    if (is_notice(entry->note))
        add_notice(milestones, log, record);
    if (entry->note)
        return;
    if (!log->has_lines || entry->microseconds < log->first)
        log->first = entry->microseconds;
    if (entry->microseconds > log->last)
        log->last = entry->microseconds;
    log->has_lines = true;
}

/* Advances `check` to the launch `id`, and returns its status. One forward scan is enough: `check`
 * and the timeline both order launches by log, kernel and number, and `check` has all that the
 * timeline has. */
static enum finding status_of(struct check *check, const struct summary *log,
                              const struct log_id *id)
{
    for (struct checked_launch row; check_next_launch(check, log, &row);)
        if (row.id.number == id->number && span_equal(row.id.kernel, id->kernel))
            return row.status;
    return FINDING_UNCERTAIN;
}

static void add_launch(struct query *query, const struct ranked_launch *row)
{
    const struct milestones_log *log = query_item(query, row->place, sizeof *log);
    if (!log)
        return;
    uint64_t from_start = row->slice.first - log->first, from_end = log->last - row->slice.last;
    bool lacks_output = row->status == FINDING_LOST || row->status == FINDING_CUT ||
                        row->status == FINDING_INTERRUPTED;
    buffer_clear(&query->key);
    key_put_number(&query->key, LAUNCHES);
    key_put_number(&query->key, from_end && !lacks_output);
    key_put_number(&query->key, from_start < from_end ? from_start : from_end);
    key_put_id(&query->key, &row->id);
    sorter_add(&query->sorter, query_span(query, &query->key),
               (struct span){(const char *)row, sizeof *row});
}

void milestones_add_launch(struct milestones *milestones, struct check *check,
                           const struct summary *log, struct ranked_launch row)
{
    row.status = status_of(check, log, &row.id);
    add_launch(&milestones->query, &row);
    milestones->launches++;
}

/* Takes the next record of `list` from the sorter. `*key` is what follows the three numbers that
 * ranked the record. */
static bool take(struct sorter *sorter, enum list list, struct span *key)
{
    if (!sorter_seek(sorter, list) || !sorter_take(sorter))
        return false;
    *key = sorter->key;
    for (int part = 0; part < 3; part++)
        key_take_number(key);
    return true;
}

bool milestones_next_notice(struct milestones *milestones, struct log_record *notice)
{
    struct query *query = &milestones->query;
    for (struct span key; take(&query->sorter, NOTICES, &key);) {
        if (!log_parse(query->sorter.value, &notice->entry))
            continue;
        notice->process = log_reader_process(query->logs, key_take_number(&key));
        notice->entry.microseconds = key_take_number(&key);
        return true;
    }
    return false;
}

bool milestones_next_launch(struct milestones *milestones, struct ranked_launch *row)
{
    struct sorter *sorter = &milestones->query.sorter;
    struct span key;
    if (!take(sorter, LAUNCHES, &key))
        return false;
    memcpy(row, sorter->value.data, sizeof *row);
    key_take_id(&key, &row->id);
    return true;
}
