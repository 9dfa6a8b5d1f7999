#include "stock.h"

enum { SLOT_SIZE = 256, MIB = 1 << 20 };

#define FIFO_LIMIT (UINT64_C(2) << 30)
#define SLOTS_LIMIT (UINT64_C(1) << 48)

static void combine(void *earlier, const void *later)
{
    struct fifo_usage *sum = earlier;
    const struct fifo_usage *part = later;
    sum->calls += part->calls;
    sum->bytes += part->bytes;
    sum->launches += part->launches;
    sum->fifo = part->fifo ? part->fifo : sum->fifo;
}

static void add_usage(struct query *query, const struct fifo_usage *usage)
{
    struct fifo_usage *sum = query_tally(query);
    if (sum)
        combine(sum, usage);
}

/* Adds an `end` note's usage to its window and to its launch. A window's key is a prefix of its
 * launches' keys, so stock_next_overflow() meets the window's total first. */
static void add_end(struct query *query, const struct log_record *record)
{
    const struct log_entry *note = &record->entry;
    uint64_t slots = log_field_number(note, KEY_SLOTS);
    if (!slots)
        return;
    struct fifo_usage usage = {log_field_number(note, KEY_CALLS),
                               (slots < SLOTS_LIMIT ? slots : SLOTS_LIMIT) * SLOT_SIZE, 1,
                               log_field_number(note, KEY_STOCK_FIFO)};
    buffer_clear(&query->key);
    key_put_number(&query->key, record->process->place);
    key_put_number(&query->key, log_field_number(note, KEY_WINDOW));
    add_usage(query, &usage);
    key_put_id(&query->key, &note->id);
    add_usage(query, &usage);
}

struct stock *stock_read(struct log_reader *logs, const struct filter *filter)
{
    struct query *query = query_new(sizeof(struct stock), logs, filter);
    if (!query)
        return NULL;
    query->tally.value_size = sizeof(struct fifo_usage);
    query->tally.combine = combine;
    return query_result(query);
}

static void add_records(struct query *query)
{
    for (const struct log_record *record; (record = query_next(query));) {
        struct stock_log *log = summary_add(query, sizeof *log, record);
        if (record->entry.note == NOTE_END)
            add_end(query, record);
        else if (log && record->entry.note == NOTE_FORMAT)
            notes_add(query, &log->formats, record);
    }
}

static const char *doubt(const struct summary *summary)
{
    if (summary->verdict.has[FINDING_PLAIN])
        return "plain text tells nothing of launches and calls";
    if (summary->verdict.gravest < FINDING_FIFO)
        return "the log is not complete; see `cuscribe check`";
    if (summary->verdict.has[FINDING_FIFO])
        return "some launches used the driver's FIFO, where calls cannot be counted";
    if (summary->filtered || summary->filtered_more ||
        log_field(&summary->process->head, KEY_KERNEL).size)
        return "capture filters left calls out";
    return NULL;
}

struct stock_log *stock_log(struct stock *stock, size_t place)
{
    if (query_turn_to(&stock->query, place))
        add_records(&stock->query);
    struct stock_log *log = summary_finish(&stock->query, sizeof *log, place);
    if (log)
        log->doubt = doubt(&log->summary);
    return log;
}

/* A power of two with a quarter to spare, for runs that print a little more. 0 if `needed` is more
 * than FIFO_LIMIT. */
static uint64_t recommended_size(uint64_t needed)
{
    uint64_t size = MIB;
    while (size < FIFO_LIMIT && size < needed + needed / 4)
        size *= 2;
    return needed <= size ? size : 0;
}

bool stock_next_overflow(struct stock *stock, struct stock_log *log)
{
    struct span key;
    for (const struct fifo_usage *usage;
         (usage = tally_next_under(&stock->query.tally, log->summary.process->place, &key));) {
        key_take_number(&key);
        if (!key.size) {
            stock->window = *usage;
            log->fullest = usage->bytes > log->fullest.bytes ? *usage : log->fullest;
        } else if (stock->window.bytes > stock->window.fifo) {
            key_take_id(&key, &stock->id);
            stock->launch = *usage;
            log->overflows++;
            return true;
        }
    }
    log->recommended_fifo = recommended_size(log->fullest.bytes);
    return false;
}
