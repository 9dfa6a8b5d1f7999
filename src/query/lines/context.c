#include "context.h"

#include <errno.h>

#include "lines.h"

enum { THREAD_BITS = 1 << 23 };

struct context_window {
    struct query *query;
    const struct context_request *request;
    struct kept *before[CONTEXT_LIMIT]; /* A circular buffer, indexed by `held`. */
    uint64_t held;                      /* The thread's lines since the last one emitted. */
    uint32_t owed;                      /* Lines still to emit after the last match. */
    bool is_new_thread;
};

static uint64_t thread_bit(const struct log_record *record)
{
    const struct log_entry *line = &record->entry;
    uint64_t hash = span_hash(line->id.text, record->process->place);
    hash = table_hash(line->block, sizeof line->block, hash);
    return table_hash(line->thread, sizeof line->thread, hash) % THREAD_BITS;
}

/* Sorting is slow, so a first pass sets a bit for each thread that has a match, and only those
 * threads' lines are sorted. If two threads share a bit, that costs only time. */
static void sort_matching_threads(struct query *query)
{
    uint8_t *bitmap = query_alloc(query, THREAD_BITS / 8);
    const struct log_record *record;
    while (bitmap && (record = query_next_line(query)))
        bitmap[thread_bit(record) / 8] |= (uint8_t)(1 << thread_bit(record) % 8);
    struct log_filter tags = query->filter.tags;
    tags.needle = span_of("");
    query_restart(query, tags);
    while (bitmap && !query->error && (record = log_reader_next(query->logs))) {
        uint64_t bit = thread_bit(record);
        if (!record->entry.note && bitmap[bit / 8] >> bit % 8 & 1)
            lines_add(query, record, false, false);
    }
}

static void give_match(struct context_window *window, const struct log_record *match)
{
    const struct context_request *request = window->request;
    uint64_t first = window->held > request->lines ? window->held - request->lines : 0;
    bool after_gap = first || window->is_new_thread;
    for (uint64_t i = first; i < window->held; i++, after_gap = false) {
        const struct kept *line = window->before[i % request->lines];
        request->emit(request->context, &(struct log_record){line->entry, .process = line->process},
                      after_gap);
    }
    request->emit(request->context, match, after_gap);
    window->held = 0;
    window->owed = request->lines;
    window->is_new_thread = false;
}

static void pass_by(struct context_window *window, const struct log_record *record)
{
    const struct context_request *request = window->request;
    if (window->owed) {
        window->owed--;
        request->emit(request->context, record, false);
        return;
    }
    if (request->lines)
        query_replace(window->query, &window->before[window->held % request->lines], record);
    window->held++;
}

void context_lines(struct query *query, const struct context_request *request)
{
    struct context_window window = {query, .request = request};
    struct sorter *sorter = &query->sorter;
    uint64_t left = request->matches;
    sort_matching_threads(query);
    buffer_clear(&query->key);
    while ((left || window.owed) && sorter_take(sorter)) {
        if (!span_equal(sorter->key, query_span(query, &query->key))) {
            span_assign(&query->key, sorter->key);
            window.held = window.owed = 0;
            window.is_new_thread = true;
        }
        struct log_record record;
        uint64_t place = lines_unpack(&sorter->key, sorter->value, &record.entry);
        record.process = log_reader_process(query->logs, place);
        bool matches = left && pattern_matches(query->filter.text, record.entry.text);
        left -= matches;
        (matches ? give_match : pass_by)(&window, &record);
    }
    if (query->filter.text->failed)
        query->error = ENOMEM;
}
