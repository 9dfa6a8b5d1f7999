/* Gathers the logs that the inputs name, and merges their records. */
#include "reader.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/heap.h"
#include "folder.h"

enum {
    POLL_MICROSECONDS = 100000,
    MERGE_MEMORY = 96 << 20, /* For the text that all merged logs hold at one time. */
    SMALLEST_SHARE = 8 << 10,
    AMPLE_SHARE = 1 << 20, /* A log with this much memory can hold whole members. */
};

struct log_reader {
    struct log_inputs inputs;
    struct folder *folders;
    size_t folder_count;
    struct cursor_list cursors;
    process_list processes;
    uint64_t origin; /* The start of the earliest log, from which all times count. */
    bool failed, lacked_memory;

    struct matcher matcher;
    struct heap ready; /* The cursors that have a record. */
    size_t begun;      /* How many cursors have been asked for their first record. */
};

static int by_rank_then_start(const void *left, const void *right)
{
    const struct log_process *a = (*(struct log_cursor *const *)left)->feed.process;
    const struct log_process *b = (*(struct log_cursor *const *)right)->feed.process;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

static bool is_earlier(const void *left, const void *right)
{
    const struct log_record *a = &((const struct log_cursor *)left)->record;
    const struct log_record *b = &((const struct log_cursor *)right)->record;
    if (a->entry.microseconds != b->entry.microseconds)
        return a->entry.microseconds < b->entry.microseconds;
    return a->process->place < b->process->place;
}

static void set_label(const process_list *list, struct log_process *process)
{
    bool rank_is_unique = process->rank != LOG_NO_RANK;
    for (size_t i = 0; rank_is_unique && i < list->count; i++)
        rank_is_unique = list->items[i] == process || list->items[i]->rank != process->rank;
    struct buffer label = {0};
    struct span pid = log_field(&process->head, KEY_PID);
    if (process->rank != LOG_NO_RANK)
        buffer_printf(&label, rank_is_unique ? "rank%d" : "rank%d.", process->rank);
    if (!rank_is_unique && pid.size)
        buffer_printf(&label, "pid%.*s", SPAN_ARGS(pid));
    else if (!rank_is_unique)
        buffer_printf(&label, "log%zu", process->place + 1);
    process->label = strdup(buffer_string(&label));
    buffer_free(&label);
}

static void set_labels(struct log_reader *reader)
{
    const process_list *list = &reader->processes;
    for (size_t i = 0; i < list->count; i++) {
        struct log_process *process = list->items[i];
        bool others_may_come = reader->inputs.on_idle && reader->folder_count;
        if (!process->label &&
            (list->count > 1 || (others_may_come && process->rank != LOG_NO_RANK)))
            set_label(list, process);
    }
}

static bool adopt(struct log_reader *reader, struct log_cursor *cursor)
{
    struct log_process *process = cursor->feed.process;
    const struct ranges *ranks = &reader->inputs.ranks;
    uint64_t rank = (uint64_t)process->rank;
    if (ranks->count && (process->rank == LOG_NO_RANK || !ranges_overlap(ranks, rank, rank)))
        return false;
    const process_list *earlier = &reader->processes;
    const struct log_process *last = earlier->count ? earlier->items[earlier->count - 1] : NULL;
    process->rank_key = last && last->rank == process->rank ? last->rank_key + 1 : (rank + 1) << 32;
    process->shift = process->start > reader->origin ? process->start - reader->origin : 0;
    cursor->feed.growing =
        reader->inputs.on_idle && cursor->feed.segment.may_grow && cursor->feed.segment.indexed;
    bool added = process_list_add(&reader->processes, process);
    cursor->is_adopted = added;
    if (!added)
        problem_report(cursor->problems, cursor->path, strerror(ENOMEM));
    reader->cursors.unopened += !added;
    reader->failed |= !added;
    return added;
}

static void share_memory(struct cursor_list *cursors)
{
    struct rlimit limit;
    size_t memory = MERGE_MEMORY;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 2 < memory)
        memory = limit.rlim_cur / 2;
    for (size_t i = 0; i < cursors->count; i++) {
        size_t share = memory / cursors->count;
        if (share < AMPLE_SHARE)
            cursors->items[i]->feed.share = share > SMALLEST_SHARE ? share : SMALLEST_SHARE;
    }
}

/* Sorts, filters and labels the cursors from `first` on. The origin of time is found before --rank
 * leaves logs out, so that times do not depend on which ranks are read. */
static bool adopt_new(struct log_reader *reader, size_t first)
{
    struct cursor_list *cursors = &reader->cursors;
    size_t count = cursors->count;
    if (count == first)
        return true;
    for (size_t i = first; i < count; i++) {
        struct log_process *process = cursors->items[i]->feed.process;
        process->place = i;
        if (!first && process->start && (!reader->origin || process->start < reader->origin))
            reader->origin = process->start;
    }
    qsort(cursors->items + first, count - first, sizeof(struct log_cursor *), by_rank_then_start);
    cursors->count = first;
    for (size_t i = first; i < count; i++) {
        if (adopt(reader, cursors->items[i]))
            cursors->items[cursors->count++] = cursors->items[i];
        else
            cursor_free(cursors->items[i]);
    }
    set_labels(reader);
    if (reader->inputs.merge)
        share_memory(cursors);
    void **items = reallocarray(reader->ready.items, count, sizeof *items);
    reader->ready.items = items ? items : reader->ready.items;
    if (!items)
        problem_report(cursors->problems, "reading", strerror(ENOMEM));
    reader->failed |= !items;
    return items;
}

static bool open_path(struct log_reader *reader, const char *path)
{
    const struct log_inputs *inputs = &reader->inputs;
    struct stat status;
    bool is_folder = stat(path, &status) == 0 ? S_ISDIR(status.st_mode) && strcmp(path, "-") != 0
                                              : inputs->folder_expected;
    if (!is_folder && inputs->first_member)
        return cursors_open_tail(&reader->cursors, path, inputs->first_member,
                                 inputs->first_offset);
    if (!is_folder)
        return cursors_open(&reader->cursors, path, false);
    struct folder *folder = &reader->folders[reader->folder_count++];
    *folder = (struct folder){
        .path = path, .run = inputs->run ? strdup(inputs->run) : NULL, .nth_run = inputs->nth_run};
    return folder_open_new(folder, &reader->cursors, inputs->on_idle);
}

struct log_reader *log_reader_open(const struct log_inputs *inputs)
{
    struct problem_sink problems = {inputs->on_problem, inputs->context};
    struct log_reader *reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->folders = calloc(inputs->count, sizeof *reader->folders))) {
        problem_report(problems, "reading", strerror(ENOMEM));
        free(reader);
        return NULL;
    }
    reader->inputs = *inputs;
    reader->cursors.problems = problems;
    reader->cursors.expects_ranks = inputs->ranks.count;
    reader->ready.precedes = is_earlier;
    for (size_t i = 0; i < inputs->count; i++)
        reader->failed |= !open_path(reader, inputs->paths[i]);
    bool any_found = reader->cursors.count;
    if (adopt_new(reader, 0) &&
        (reader->cursors.count || (inputs->on_idle && reader->folder_count)))
        return reader;
    if (any_found && !reader->cursors.count && inputs->ranks.count)
        problem_report(problems, "--rank", "none of these logs is of such a rank");
    log_reader_close(reader);
    return NULL;
}

static void start_progress(struct log_reader *reader, struct log_progress *progress)
{
    uint64_t total = 0;
    for (size_t i = 0; i < reader->cursors.count; i++) {
        struct feed *feed = &reader->cursors.items[i]->feed;
        feed->progress = progress;
        feed->progress_start = total;
        total += feed->segment.end - feed->segment.begin;
    }
    progress->passes += !progress->passes || progress->done;
    progress->done = 0;
    progress->total = total;
}

/* A merge of several logs does not read ahead: it would need a thread and a second member
 * for each. */
static bool should_read_ahead(const struct log_reader *reader)
{
    cpu_set_t cores;
    bool has_one_core = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1;
    return !has_one_core && !reader->inputs.on_idle &&
           (!reader->inputs.merge || reader->cursors.count == 1);
}

/* An analysis may take thousands of logs in turn, so this must not visit the others. Its progress
 * shows as a part of the pass over all logs. */
static void start_one(struct log_reader *reader, size_t place)
{
    for (size_t i = 0; i < reader->ready.count; i++)
        cursor_rewind(reader->ready.items[i]);
    struct log_cursor *cursor = reader->cursors.items[reader->begun = place];
    cursor_rewind(cursor);
    cursor->feed.reads_ahead = should_read_ahead(reader);
    if (cursor->feed.progress)
        cursor->feed.progress->done = cursor->feed.progress_start;
}

static void start_all(struct log_reader *reader)
{
    reader->begun = 0;
    if (reader->inputs.progress)
        start_progress(reader, reader->inputs.progress);
    bool reads_ahead = should_read_ahead(reader);
    for (size_t i = 0; i < reader->cursors.count; i++) {
        cursor_rewind(reader->cursors.items[i]);
        reader->cursors.items[i]->feed.reads_ahead = reads_ahead;
    }
}

void log_reader_start(struct log_reader *reader, const struct log_filter *filter)
{
    matcher_set(&reader->matcher, filter);
    if (filter->process)
        start_one(reader, filter->process->place);
    else
        start_all(reader);
    reader->ready.count = 0;
}

static bool is_awaited(const struct log_cursor *cursor)
{
    return cursor->feed.growing && !cursor->feed.process->health.closed && !cursor->failed;
}

static bool open_new_logs(struct log_reader *reader)
{
    size_t known = reader->cursors.count;
    for (size_t i = 0; i < reader->folder_count; i++)
        reader->failed |= !folder_open_new(&reader->folders[i], &reader->cursors, true);
    return adopt_new(reader, known);
}

/* Waits for the logs to grow, and starts another round over the cursors. False if none can grow. */
static bool wait_for_more(struct log_reader *reader)
{
    struct cursor_list *cursors = &reader->cursors;
    size_t known = cursors->count;
    if (!reader->inputs.on_idle || !open_new_logs(reader))
        return false;
    bool awaited = !known || cursors->count > known;
    for (size_t i = 0; i < known; i++)
        awaited |= is_awaited(cursors->items[i]);
    if (!awaited || !reader->inputs.on_idle(reader->inputs.context))
        return false;
    usleep(POLL_MICROSECONDS);
    for (size_t i = 0; i < cursors->count; i++)
        if (is_awaited(cursors->items[i]))
            feed_refresh(&cursors->items[i]->feed, cursors->items[i]->path);
    reader->begun = 0;
    return true;
}

static bool advance(struct log_reader *reader, struct log_cursor *cursor)
{
    if (cursor_advance(cursor, &reader->matcher))
        return true;
    reader->lacked_memory |= cursor->feed.cache.error == ENOMEM;
    return false;
}

static void begin_cursors(struct log_reader *reader)
{
    const struct log_process *only = reader->matcher.filter.process;
    size_t end = only ? only->place + 1 : reader->cursors.count;
    while (reader->begun < end && !reader->lacked_memory &&
           (reader->inputs.merge || !reader->ready.count)) {
        struct log_cursor *cursor = reader->cursors.items[reader->begun++];
        if (advance(reader, cursor))
            heap_push(&reader->ready, cursor);
    }
}

const struct log_record *log_reader_next(struct log_reader *reader)
{
    struct heap *ready = &reader->ready;
    if (ready->count) {
        struct log_cursor *first = ready->items[0];
        bool has_more = advance(reader, first);
        if (has_more && ready->count == 1)
            return &first->record;
        heap_update_first(ready, !has_more);
    }
    do
        begin_cursors(reader);
    while (!ready->count && !reader->lacked_memory && wait_for_more(reader));
    return ready->count && !reader->lacked_memory ? &((struct log_cursor *)ready->items[0])->record
                                                  : NULL;
}

const struct log_process *log_reader_process(const struct log_reader *reader, size_t place)
{
    return place < reader->processes.count ? reader->processes.items[place] : NULL;
}

size_t log_reader_count(const struct log_reader *reader)
{
    return reader->processes.count;
}

void log_reader_focus(struct log_reader *reader, size_t place, uint64_t lines)
{
    struct feed *feed = &reader->cursors.items[place]->feed;
    free(feed->focus);
    feed->focus =
        feed->segment.indexed ? focus_on_tail(&feed->cache, feed->segment.begin, lines) : NULL;
    buffer_free(&feed->cache.bytes);
}

void log_reader_widen_focus(struct log_reader *reader, size_t place, const struct log_id *id)
{
    struct feed *feed = place < reader->cursors.count ? &reader->cursors.items[place]->feed : NULL;
    if (feed && feed->focus && !(id && focus_add(feed->focus, id))) {
        free(feed->focus);
        feed->focus = NULL;
    }
}

uint64_t log_reader_focused_lines(struct log_reader *reader, size_t place)
{
    struct feed *feed = &reader->cursors.items[place]->feed;
    uint64_t lines = feed->segment.indexed
                         ? focus_count_lines(feed->focus, &feed->cache, feed->segment.begin)
                         : UINT64_MAX;
    buffer_free(&feed->cache.bytes);
    return lines;
}

void log_reader_save_health(const struct log_reader *reader, struct buffer *saved)
{
    for (size_t i = 0; i < reader->processes.count; i++)
        buffer_append(saved, &reader->processes.items[i]->health, sizeof(struct log_health));
}

void log_reader_restore_health(struct log_reader *reader, struct span saved)
{
    const size_t size = sizeof(struct log_health);
    for (size_t i = 0; i < saved.size / size; i++)
        memcpy(&reader->processes.items[i]->health, saved.data + i * size, size);
}

size_t log_reader_unopened(const struct log_reader *reader)
{
    return reader->cursors.unopened;
}

const struct ranges *log_reader_wanted_ranks(const struct log_reader *reader)
{
    bool is_one_log =
        !reader->folder_count && reader->processes.count == 1 && !reader->inputs.ranks.count;
    return is_one_log ? NULL : &reader->inputs.ranks;
}

bool log_reader_lacks_latest_run(const struct log_reader *reader)
{
    for (size_t i = 0; i < reader->folder_count; i++)
        if (reader->folders[i].lacks_latest_run)
            return true;
    return false;
}

bool log_reader_lacked_memory(const struct log_reader *reader)
{
    return reader->lacked_memory;
}

bool log_reader_close(struct log_reader *reader)
{
    bool sound = !reader->failed;
    for (size_t i = 0; i < reader->cursors.count; i++)
        sound &= !reader->cursors.items[i]->failed;
    for (size_t i = 0; i < reader->folder_count; i++)
        folder_free(&reader->folders[i]);
    cursors_free(&reader->cursors);
    process_list_free(&reader->processes);
    matcher_free(&reader->matcher);
    free(reader->ready.items);
    free(reader->folders);
    free(reader);
    return sound;
}
