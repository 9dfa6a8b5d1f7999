#include "sorter.h"

#include <errno.h>
#include <stdlib.h>

#include "base/files.h"

enum { RUN_BUFFER_SIZE = 16 << 10 };

/* Sorted records in a scratch file. Of a long one, only the key is in memory until its turn. */
struct run {
    FILE *file;
    size_t age;
    unsigned level; /* How many merges have gone into it. */
    char *window;
    struct span unread; /* In the window. It begins with the run's first record. */
    char buffer[RUN_BUFFER_SIZE];
};

static bool succeeded(struct sorter *sorter, bool sound)
{
    if (!sound && !*sorter->error)
        *sorter->error = errno ? errno : EIO;
    return sound;
}

static bool had_memory(struct sorter *sorter, bool sound)
{
    if (!sound)
        *sorter->error = ENOMEM;
    return sound;
}

static const char *next_in_memory(struct sorter *sorter)
{
    return pile_take(&sorter->pile);
}

static void free_run(struct run *run)
{
    fclose(run->file);
    free(run->window);
    free(run);
}

/* A new window each time, so that one long record does not leave it large. */
static bool read_more(struct sorter *sorter, struct run *run, size_t needed)
{
    size_t capacity = needed > RUN_BUFFER_SIZE ? needed : RUN_BUFFER_SIZE, size = run->unread.size;
    char *window = malloc(capacity);
    if (!window)
        return had_memory(sorter, false);
    size += fread(span_copy(window, run->unread), 1, capacity - size, run->file);
    free(run->window);
    run->window = window;
    run->unread = (struct span){window, size};
    succeeded(sorter, size >= needed || (!size && feof(run->file)));
    return size >= needed;
}

static inline bool have(struct sorter *sorter, struct run *run, size_t size)
{
    return run->unread.size >= size || read_more(sorter, run, size);
}

static bool read_key(struct sorter *sorter, struct run *run)
{
    size_t header = sizeof(struct sort_header);
    return have(sorter, run, header) &&
           have(sorter, run, header + sort_key_of(run->unread.data).size);
}

static bool run_precedes(const void *left, const void *right)
{
    const struct run *a = left, *b = right;
    int order = span_compare(sort_key_of(a->unread.data), sort_key_of(b->unread.data));
    return order ? order < 0 : a->age < b->age;
}

/* The heap takes over the end of the list of runs, and grows in its place. */
static void begin_merge(struct sorter *sorter, size_t count)
{
    sorter->run_count -= count;
    void **runs = sorter->runs + sorter->run_count;
    sorter->merge = (struct heap){runs, 0, run_precedes};
    sorter->first_is_taken = false;
    for (size_t i = 0; i < count; i++) {
        if (read_key(sorter, runs[i]))
            heap_push(&sorter->merge, runs[i]);
        else
            free_run(runs[i]);
    }
}

static const char *next_merged(struct sorter *sorter)
{
    struct heap *merge = &sorter->merge;
    if (sorter->first_is_taken) {
        struct run *taken = merge->items[0];
        taken->unread = span_from(taken->unread, sort_size_of(taken->unread.data));
        bool exhausted = !read_key(sorter, taken);
        heap_update_first(merge, exhausted);
        if (exhausted)
            free_run(taken);
    }
    if (*sorter->error || !(sorter->first_is_taken = merge->count))
        return NULL;
    struct run *first = merge->items[0];
    return have(sorter, first, sort_size_of(first->unread.data)) ? first->unread.data : NULL;
}

static void write_run(struct sorter *sorter, unsigned level, const char *(*next)(struct sorter *))
{
    struct run *run = calloc(1, sizeof *run);
    if (!run || !(run->file = scratch_file())) {
        *sorter->error = run ? errno : ENOMEM;
        free(run);
        return;
    }
    setvbuf(run->file, run->buffer, _IOFBF, sizeof run->buffer);
    run->age = sorter->runs_made++;
    run->level = level;
    for (const char *record; (record = next(sorter));)
        fwrite_unlocked(record, 1, sort_size_of(record), run->file);
    succeeded(sorter, fflush(run->file) == 0 && !ferror(run->file));
    rewind(run->file);
    if (*sorter->error)
        free_run(run);
    else
        sorter->runs[sorter->run_count++] = run;
}

static bool is_level_full(const struct sorter *sorter, unsigned level)
{
    return sorter->run_count >= SORTER_MERGE_WIDTH &&
           ((const struct run *)sorter->runs[sorter->run_count - SORTER_MERGE_WIDTH])->level ==
               level;
}

static void spill(struct sorter *sorter)
{
    if (had_memory(sorter, pile_sort(&sorter->pile)))
        write_run(sorter, 0, next_in_memory);
    pile_clear(&sorter->pile);
    for (unsigned level = 0; !*sorter->error && is_level_full(sorter, level); level++) {
        begin_merge(sorter, SORTER_MERGE_WIDTH);
        write_run(sorter, level + 1, next_merged);
    }
}

void sorter_add(struct sorter *sorter, struct span key, struct span value)
{
    if (*sorter->error)
        return;
    if (!pile_has_room(&sorter->pile, key, value))
        spill(sorter);
    had_memory(sorter, pile_add(&sorter->pile, key, value));
}

static void begin_draining(struct sorter *sorter)
{
    sorter->draining = true;
    if (!sorter->runs_made) {
        had_memory(sorter, pile_sort(&sorter->pile));
        return;
    }
    spill(sorter);
    pile_free(&sorter->pile);
    if (!*sorter->error)
        begin_merge(sorter, sorter->run_count);
}

static bool move_on(struct sorter *sorter)
{
    const char *record = sorter->runs_made ? next_merged(sorter) : next_in_memory(sorter);
    if (!record)
        return false;
    sorter->key = sort_key_of(record);
    sorter->value =
        (struct span){sorter->key.data + sorter->key.size, sort_header_of(record).value_size};
    return true;
}

bool sorter_peek(struct sorter *sorter)
{
    if (!sorter->draining && !*sorter->error)
        begin_draining(sorter);
    if (!sorter->peeked && !*sorter->error)
        sorter->peeked = move_on(sorter);
    return sorter->peeked && !*sorter->error;
}

bool sorter_take(struct sorter *sorter)
{
    bool found = sorter_peek(sorter);
    sorter->peeked = false;
    return found;
}

bool sorter_seek(struct sorter *sorter, uint64_t number)
{
    for (; sorter_peek(sorter); sorter_take(sorter)) {
        struct span key = sorter->key;
        uint64_t first = key_take_number(&key);
        if (first >= number)
            return first == number;
    }
    return false;
}

void sorter_free(struct sorter *sorter)
{
    for (size_t i = 0; i < sorter->run_count + sorter->merge.count; i++)
        free_run(sorter->runs[i]);
    pile_free(&sorter->pile);
}
