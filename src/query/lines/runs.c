#include "runs.h"

#include <stdlib.h>

/* A log with no run id is a run of its own. */
static struct run *run_of(struct runs *runs, const struct log_process *process)
{
    struct span id = log_field(&process->head, KEY_RUN);
    struct run **run =
        query_item(&runs->query, span_hash(id, id.size ? 0 : process->place), sizeof(struct run *));
    if (run && !*run)
        *run = &runs->items[runs->count++];
    return run ? *run : NULL;
}

static void add_log(struct run *run, const struct log_process *process)
{
    if (!run->first || process->start < run->first->start)
        run->first = process;
    if (process->start > run->latest_start)
        run->latest_start = process->start;
    run->logs++;
    run->closed += process->health.closed;
    run->running += process->running && !process->health.closed;
    run->stored_bytes += process->stored_bytes;
}

static int newest_first(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    if (a->latest_start != b->latest_start)
        return a->latest_start < b->latest_start ? 1 : -1;
    return strcmp(a->first->path, b->first->path);
}

struct runs *runs_read(struct log_reader *logs)
{
    struct filter no_lines = FILTER_ALL;
    no_lines.tags.since = UINT64_MAX;
    no_lines.tags.skip_launch_notes = true;
    struct runs *runs = query_new(sizeof *runs, logs, &no_lines);
    if (!runs)
        return NULL;
    size_t count = 0;
    while (log_reader_process(logs, count))
        count++;
    runs->items = query_alloc(&runs->query, (count + 1) * sizeof *runs->items);
    struct run *run;
    for (const struct log_record *record; (record = query_next(&runs->query));)
        if (record->entry.note == NOTE_CLOSE && (run = run_of(runs, record->process)))
            run->lines += log_field_number(&record->entry, KEY_LINES);
    for (size_t place = 0; !runs->query.error && place < count; place++)
        if ((run = run_of(runs, log_reader_process(logs, place))))
            add_log(run, log_reader_process(logs, place));
    if (!runs->query.error && runs->items)
        qsort(runs->items, runs->count, sizeof *runs->items, newest_first);
    return query_result(&runs->query);
}
