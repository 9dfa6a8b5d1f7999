#include "sorter.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>

#include "base/files.h"

/* The report fills several sorters at once, and all of them must fit the readers' bound. */
enum { SORT_BUFFER_SIZE = 8 << 20, RUN_BUFFER_SIZE = 16 << 10 };

/* A record is this header, the key and the value, both in memory and in a scratch file. */
struct sort_header {
    uint32_t key_size, value_size;
};

/* Sorted records in a scratch file. Of a long record, only the key is read until the merge gives
 * that record out, so that many runs of long records still fit in memory. */
struct sorted_run {
    FILE *file;
    size_t serial;  /* Breaks ties between equal keys, which keeps the sort stable. */
    unsigned level; /* How many merges the run's records have been through. */
    off_t mark;     /* Where the run's next record lay at sorter_mark(). */
    char *window;
    struct span unread; /* The part of `window` from the run's next record on. */
    char buffer[RUN_BUFFER_SIZE];
};

static struct sort_header header_of(const char *record)
{
    struct sort_header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static struct span key_of(const char *record)
{
    return (struct span){record + sizeof(struct sort_header), header_of(record).key_size};
}

static size_t size_of(const char *record)
{
    struct sort_header header = header_of(record);
    return sizeof header + header.key_size + header.value_size;
}

static bool succeeded(struct sorter *sorter, bool is_ok)
{
    if (!is_ok && !*sorter->error)
        *sorter->error = errno ? errno : EIO;
    return is_ok;
}

/* The offsets count twice, since sorting takes a copy of them. */
static bool has_room(const struct sorter *sorter, size_t record_size)
{
    size_t offsets_size = sorter->offsets.count * sizeof *sorter->offsets.items;
    return sorter->records.size + record_size + 2 * offsets_size <= SORT_BUFFER_SIZE;
}

/* As span_compare(), but eight bytes at a time. Keys are short, and a call of memcmp() for each
 * pair would make `show --sort` and `diff` a quarter slower. */
static inline int compare_keys(struct span a, struct span b)
{
    size_t size = a.size < b.size ? a.size : b.size;
    uint64_t word_a, word_b;
    if (size < sizeof word_a)
        return span_compare(a, b);
    for (size_t at = 0, last = size - sizeof word_a;; at += sizeof word_a) {
        at = at < last ? at : last;
        memcpy(&word_a, a.data + at, sizeof word_a);
        memcpy(&word_b, b.data + at, sizeof word_b);
        if (word_a != word_b)
            return be64toh(word_a) < be64toh(word_b) ? -1 : 1;
        if (at == last)
            return (a.size > b.size) - (a.size < b.size);
    }
}

static inline bool is_below(const char *records, uint32_t a, uint32_t b)
{
    return compare_keys(key_of(records + a), key_of(records + b)) < 0;
}

/* A stable merge sort, with `spare` as room for half of `offsets`. Unlike qsort_r(), it takes one
 * comparison for each record that came in order, as most do. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of `count`. */
static void merge_sort(const char *records, uint32_t *offsets, size_t count, uint32_t *spare)
{
    if (count < 2)
        return;
    size_t half = count / 2;
    merge_sort(records, offsets, half, spare);
    merge_sort(records, offsets + half, count - half, spare);
    if (!is_below(records, offsets[half], offsets[half - 1]))
        return;
    memcpy(spare, offsets, half * sizeof *offsets);
    for (size_t left = 0, right = half, to = 0; left < half; to++) {
        bool takes_right = right < count && is_below(records, offsets[right], spare[left]);
        offsets[to] = takes_right ? offsets[right++] : spare[left++];
    }
}

static void sort_in_memory(struct sorter *sorter)
{
    size_t count = sorter->offsets.count;
    uint32_t *spare = malloc((count / 2 + 1) * sizeof *spare);
    if (sorter_had_memory(sorter, spare))
        merge_sort(sorter->records.data, sorter->offsets.items, count, spare);
    free(spare);
}

static const char *next_in_memory(struct sorter *sorter)
{
    if (sorter->offsets_taken == sorter->offsets.count)
        return NULL;
    return sorter->records.data + sorter->offsets.items[sorter->offsets_taken++];
}

static void free_sort_buffer(struct sorter *sorter)
{
    buffer_free(&sorter->records);
    vector_free(&sorter->offsets);
}

static void free_run(struct sorted_run *run)
{
    fclose(run->file);
    free(run->window);
    free(run);
}

/* read_more() replaces the window, so that one long record does not leave the window large. */
static bool read_more(struct sorter *sorter, struct sorted_run *run, size_t needed)
{
    size_t capacity = needed > RUN_BUFFER_SIZE ? needed : RUN_BUFFER_SIZE, size = run->unread.size;
    char *window = malloc(capacity);
    if (!window)
        return sorter_had_memory(sorter, false);
    size += fread(span_copy(window, run->unread), 1, capacity - size, run->file);
    free(run->window);
    run->window = window;
    run->unread = (struct span){window, size};
    succeeded(sorter, size >= needed || (!size && feof(run->file)));
    return size >= needed;
}

static inline bool have(struct sorter *sorter, struct sorted_run *run, size_t size)
{
    return run->unread.size >= size || read_more(sorter, run, size);
}

static bool read_key(struct sorter *sorter, struct sorted_run *run)
{
    size_t header = sizeof(struct sort_header);
    return have(sorter, run, header) && have(sorter, run, header + key_of(run->unread.data).size);
}

static bool run_precedes(const void *left, const void *right)
{
    const struct sorted_run *a = left, *b = right;
    int order = compare_keys(key_of(a->unread.data), key_of(b->unread.data));
    return order ? order < 0 : a->serial < b->serial;
}

/* Starts merging the last `count` runs. The heap is built in place, in their slots of `runs`. */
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
        struct sorted_run *taken = merge->items[0];
        taken->unread = span_from(taken->unread, size_of(taken->unread.data));
        bool exhausted = !read_key(sorter, taken);
        heap_update_first(merge, exhausted);
        if (exhausted && sorter->marked_runs)
            merge->items[merge->count] = taken;
        else if (exhausted)
            free_run(taken);
    }
    if (*sorter->error || !(sorter->first_is_taken = merge->count))
        return NULL;
    struct sorted_run *first = merge->items[0];
    return have(sorter, first, size_of(first->unread.data)) ? first->unread.data : NULL;
}

static void write_run(struct sorter *sorter, unsigned level, const char *(*next)(struct sorter *))
{
    struct sorted_run *run = calloc(1, sizeof *run);
    if (!run || !(run->file = scratch_file())) {
        *sorter->error = run ? errno : ENOMEM;
        free(run);
        return;
    }
    setvbuf(run->file, run->buffer, _IOFBF, sizeof run->buffer);
    run->serial = sorter->runs_made++;
    run->level = level;
    for (const char *record; (record = next(sorter));)
        fwrite_unlocked(record, 1, size_of(record), run->file);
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
           ((const struct sorted_run *)sorter->runs[sorter->run_count - SORTER_MERGE_WIDTH])
                   ->level == level;
}

static void spill(struct sorter *sorter)
{
    sort_in_memory(sorter);
    write_run(sorter, 0, next_in_memory);
    sorter->records.size = sorter->offsets.count = sorter->offsets_taken = 0;
    for (unsigned level = 0; !*sorter->error && is_level_full(sorter, level); level++) {
        begin_merge(sorter, SORTER_MERGE_WIDTH);
        write_run(sorter, level + 1, next_merged);
    }
}

void sorter_add(struct sorter *sorter, struct span key, struct span value)
{
    if (*sorter->error)
        return;
    struct sort_header header = {(uint32_t)key.size, (uint32_t)value.size};
    struct buffer *records = &sorter->records;
    size_t size = sizeof header + key.size + value.size;
    if (!has_room(sorter, size))
        spill(sorter);
    if (!records->capacity) /* Growing would copy, and untouched pages cost nothing. */
        buffer_reserve(records, SORT_BUFFER_SIZE);
    vector_push(&sorter->offsets, (uint32_t)records->size);
    char *to = buffer_reserve(records, size);
    if (!sorter_had_memory(sorter, to && !sorter->offsets.failed && !records->failed))
        return;
    span_copy(span_copy(mempcpy(to, &header, sizeof header), key), value);
    records->size += size;
}

static void begin_draining(struct sorter *sorter)
{
    sorter->draining = true;
    if (!sorter->runs_made) {
        sort_in_memory(sorter);
        return;
    }
    spill(sorter);
    free_sort_buffer(sorter);
    if (!*sorter->error)
        begin_merge(sorter, sorter->run_count);
}

static bool load_next(struct sorter *sorter)
{
    const char *record = sorter->runs_made ? next_merged(sorter) : next_in_memory(sorter);
    if (!record)
        return false;
    sorter->key = key_of(record);
    sorter->value =
        (struct span){sorter->key.data + sorter->key.size, header_of(record).value_size};
    return true;
}

bool sorter_peek(struct sorter *sorter)
{
    if (!sorter->draining && !*sorter->error)
        begin_draining(sorter);
    if (!sorter->peeked && !*sorter->error)
        sorter->peeked = load_next(sorter);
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

void sorter_mark(struct sorter *sorter)
{
    if (!sorter_peek(sorter) && *sorter->error)
        return;
    while (sorter->marked_runs > sorter->merge.count)
        free_run(sorter->runs[--sorter->marked_runs]);
    sorter->marked_runs = sorter->merge.count;
    sorter->marked_offset = sorter->offsets_taken - (sorter->peeked && !sorter->runs_made);
    for (size_t i = 0; i < sorter->marked_runs; i++) {
        struct sorted_run *run = sorter->runs[i];
        run->mark = ftello(run->file) - (off_t)run->unread.size;
    }
}

void sorter_rewind(struct sorter *sorter)
{
    if (*sorter->error)
        return;
    sorter->peeked = sorter->first_is_taken = false;
    sorter->offsets_taken = sorter->marked_offset;
    sorter->merge.count = 0;
    for (size_t i = 0; i < sorter->marked_runs; i++) {
        struct sorted_run *run = sorter->runs[i];
        run->unread.size = 0;
        if (!succeeded(sorter,
                       fseeko(run->file, run->mark, SEEK_SET) == 0 && read_key(sorter, run)))
            return;
        heap_push(&sorter->merge, run);
    }
}

void sorter_free(struct sorter *sorter)
{
    size_t runs = sorter->run_count + sorter->merge.count;
    for (size_t i = 0; i < runs || i < sorter->marked_runs; i++)
        free_run(sorter->runs[i]);
    free_sort_buffer(sorter);
}
