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
    MERGE_MEMORY = 96 << 20, /* For the text of all logs. */
    SMALLEST_SHARE = 8 << 10,
    AMPLE_SHARE = 1 << 20, /* Holds a member both packed and unpacked. */
};

struct log_reader {
    struct log_inputs inputs;
    struct folder *folders;
    size_t folder_count;
    struct source_list sources;
    struct process_list processes;
    uint64_t origin; /* The earliest start. */
    bool failed, lacked_memory;

    struct matcher matcher;
    struct heap ready; /* The sources that have a record. */
    size_t begun;      /* How many sources have been asked for one in this round. */
};

static int by_rank_then_start(const void *left, const void *right)
{
    const struct log_process *a = (*(struct source *const *)left)->feed.process;
    const struct log_process *b = (*(struct source *const *)right)->feed.process;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return a->place < b->place ? -1 : 1;
}

static bool is_earlier(const void *left, const void *right)
{
    const struct log_record *a = &((const struct source *)left)->record;
    const struct log_record *b = &((const struct source *)right)->record;
    if (a->entry.microseconds != b->entry.microseconds)
        return a->entry.microseconds < b->entry.microseconds;
    return a->process->place < b->process->place;
}

static void set_label(const struct process_list *list, struct log_process *process)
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
    const struct process_list *list = &reader->processes;
    for (size_t i = 0; i < list->count; i++) {
        struct log_process *process = list->items[i];
        bool others_may_come = reader->inputs.on_idle && reader->folder_count;
        if (!process->label &&
            (list->count > 1 || (others_may_come && process->rank != LOG_NO_RANK)))
            set_label(list, process);
    }
}

static bool adopt(struct log_reader *reader, struct source *source)
{
    struct log_process *process = source->feed.process;
    const struct ranges *ranks = &reader->inputs.ranks;
    uint64_t rank = (uint64_t)process->rank;
    if (ranks->count && (process->rank == LOG_NO_RANK || !ranges_overlap(ranks, rank, rank)))
        return false;
    process->shift = process->start > reader->origin ? process->start - reader->origin : 0;
    source->feed.growing =
        reader->inputs.on_idle && source->feed.segment.may_grow && source->feed.segment.indexed;
    bool added = process_list_add(&reader->processes, process);
    source->processes = added ? &reader->processes : NULL;
    if (!added)
        problem_tell(source->problems, source->path, strerror(ENOMEM));
    reader->sources.unopened += !added;
    reader->failed |= !added;
    return added;
}

static void share_memory(struct source_list *sources)
{
    struct rlimit limit;
    size_t memory = MERGE_MEMORY;
    if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur / 2 < memory)
        memory = limit.rlim_cur / 2;
    for (size_t i = 0; i < sources->count; i++) {
        size_t share = memory / sources->count;
        if (share < AMPLE_SHARE)
            sources->items[i]->feed.share = share > SMALLEST_SHARE ? share : SMALLEST_SHARE;
    }
}

/* Takes on the sources from `first` on. Times have one origin, whatever ranks are read. */
static bool adopt_new(struct log_reader *reader, size_t first)
{
    struct source_list *sources = &reader->sources;
    size_t count = sources->count;
    if (count == first)
        return true;
    for (size_t i = first; i < count; i++) {
        struct log_process *process = sources->items[i]->feed.process;
        process->place = i;
        if (!first && process->start && (!reader->origin || process->start < reader->origin))
            reader->origin = process->start;
    }
    qsort(sources->items + first, count - first, sizeof(struct source *), by_rank_then_start);
    sources->count = first;
    for (size_t i = first; i < count; i++) {
        if (adopt(reader, sources->items[i]))
            sources->items[sources->count++] = sources->items[i];
        else
            source_free(sources->items[i]);
    }
    set_labels(reader);
    if (reader->inputs.merge)
        share_memory(sources);
    void **items = reallocarray(reader->ready.items, count, sizeof *items);
    reader->ready.items = items ? items : reader->ready.items;
    if (!items)
        problem_tell(sources->problems, "reading", strerror(ENOMEM));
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
        return sources_open_tail(&reader->sources, path, inputs->first_member,
                                 inputs->first_offset);
    if (!is_folder)
        return sources_open(&reader->sources, path, false);
    struct folder *folder = &reader->folders[reader->folder_count++];
    *folder = (struct folder){
        .path = path, .run = inputs->run ? strdup(inputs->run) : NULL, .nth_run = inputs->nth_run};
    return folder_open_new(folder, &reader->sources, inputs->on_idle);
}

struct log_reader *log_reader_open(const struct log_inputs *inputs)
{
    struct problem_sink problems = {inputs->on_problem, inputs->context};
    struct log_reader *reader = calloc(1, sizeof *reader);
    if (!reader || !(reader->folders = calloc(inputs->count, sizeof *reader->folders))) {
        problem_tell(problems, "reading", strerror(ENOMEM));
        free(reader);
        return NULL;
    }
    reader->inputs = *inputs;
    reader->sources.problems = problems;
    reader->ready.precedes = is_earlier;
    for (size_t i = 0; i < inputs->count; i++)
        reader->failed |= !open_path(reader, inputs->paths[i]);
    bool any_found = reader->sources.count;
    if (adopt_new(reader, 0) &&
        (reader->sources.count || (inputs->on_idle && reader->folder_count)))
        return reader;
    if (any_found && !reader->sources.count && inputs->ranks.count)
        problem_tell(problems, "--rank", "none of these logs is of such a rank");
    log_reader_close(reader);
    return NULL;
}

static void start_progress(struct log_reader *reader, struct log_progress *progress)
{
    uint64_t total = 0;
    for (size_t i = 0; i < reader->sources.count; i++) {
        struct feed *feed = &reader->sources.items[i]->feed;
        feed->progress = progress;
        total += feed->segment.end - feed->segment.begin;
    }
    progress->passes += !progress->passes || progress->done;
    progress->done = 0;
    progress->total = total;
}

/* A merge would need a thread and a second member for each of its logs. */
static bool should_read_ahead(const struct log_reader *reader)
{
    cpu_set_t cores;
    bool has_one_core = sched_getaffinity(0, sizeof cores, &cores) == 0 && CPU_COUNT(&cores) == 1;
    return !has_one_core && !reader->inputs.on_idle &&
           (!reader->inputs.merge || reader->sources.count == 1);
}

void log_reader_start(struct log_reader *reader, const struct log_filter *filter)
{
    matcher_set(&reader->matcher, filter);
    reader->ready.count = reader->begun = 0;
    if (reader->inputs.progress)
        start_progress(reader, reader->inputs.progress);
    bool reads_ahead = should_read_ahead(reader);
    for (size_t i = 0; i < reader->sources.count; i++) {
        source_rewind(reader->sources.items[i]);
        reader->sources.items[i]->feed.reads_ahead = reads_ahead;
    }
}

static bool is_awaited(const struct source *source)
{
    return source->feed.growing && !source->feed.process->health.closed && !source->failed;
}

static bool open_new_logs(struct log_reader *reader)
{
    size_t known = reader->sources.count;
    for (size_t i = 0; i < reader->folder_count; i++)
        reader->failed |= !folder_open_new(&reader->folders[i], &reader->sources, true);
    return adopt_new(reader, known);
}

/* Starts another round over the sources. False if none of them can have more. */
static bool wait_for_more(struct log_reader *reader)
{
    struct source_list *sources = &reader->sources;
    size_t known = sources->count;
    if (!reader->inputs.on_idle || !open_new_logs(reader))
        return false;
    bool awaited = !known || sources->count > known;
    for (size_t i = 0; i < known; i++)
        awaited |= is_awaited(sources->items[i]);
    if (!awaited || !reader->inputs.on_idle(reader->inputs.context))
        return false;
    usleep(POLL_MICROSECONDS);
    for (size_t i = 0; i < sources->count; i++)
        if (is_awaited(sources->items[i]))
            feed_refresh(&sources->items[i]->feed, sources->items[i]->path);
    reader->begun = 0;
    return true;
}

static bool advance(struct log_reader *reader, struct source *source)
{
    if (source_advance(source, &reader->matcher))
        return true;
    reader->lacked_memory |= source->feed.cache.error == ENOMEM;
    return false;
}

/* Plain text may hold lines that grep took from any log. */
static bool is_of_another_log(const struct log_reader *reader, const struct source *source)
{
    const struct log_process *wanted = reader->matcher.filter.process;
    return wanted && source->feed.segment.indexed && source->feed.process != wanted;
}

static void begin_sources(struct log_reader *reader)
{
    while (reader->begun < reader->sources.count && !reader->lacked_memory &&
           (reader->inputs.merge || !reader->ready.count)) {
        struct source *source = reader->sources.items[reader->begun++];
        if (!is_of_another_log(reader, source) && advance(reader, source))
            heap_push(&reader->ready, source);
    }
}

const struct log_record *log_reader_next(struct log_reader *reader)
{
    struct heap *ready = &reader->ready;
    if (ready->count) {
        struct source *first = ready->items[0];
        bool has_more = advance(reader, first);
        if (has_more && ready->count == 1)
            return &first->record;
        heap_update_first(ready, !has_more);
    }
    do
        begin_sources(reader);
    while (!ready->count && !reader->lacked_memory && wait_for_more(reader));
    return ready->count && !reader->lacked_memory ? &((struct source *)ready->items[0])->record
                                                  : NULL;
}

const struct log_process *log_reader_process(const struct log_reader *reader, size_t place)
{
    return place < reader->processes.count ? reader->processes.items[place] : NULL;
}

void log_reader_focus(struct log_reader *reader, uint64_t lines)
{
    for (size_t i = 0; i < reader->sources.count; i++) {
        struct feed *feed = &reader->sources.items[i]->feed;
        free(feed->focus);
        feed->focus =
            feed->segment.indexed ? focus_on_tail(&feed->cache, feed->segment.begin, lines) : NULL;
        buffer_free(&feed->cache.bytes);
    }
}

/* Processes past the sources are those of lines that grep picked, which have no index. */
void log_reader_widen_focus(struct log_reader *reader, size_t place, const struct log_id *id)
{
    struct feed *feed = place < reader->sources.count ? &reader->sources.items[place]->feed : NULL;
    if (feed && feed->focus && !(id && focus_add(feed->focus, id))) {
        free(feed->focus);
        feed->focus = NULL;
    }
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
    return reader->sources.unopened;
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
    for (size_t i = 0; i < reader->sources.count; i++)
        sound &= !reader->sources.items[i]->failed;
    for (size_t i = 0; i < reader->folder_count; i++)
        folder_free(&reader->folders[i]);
    sources_free(&reader->sources);
    process_list_free(&reader->processes);
    matcher_free(&reader->matcher);
    free(reader->ready.items);
    free(reader->folders);
    free(reader);
    return sound;
}
