#include "sample.h"

#include <errno.h>

#include "cli/args/reading.h"

struct sample *sample_new(struct log_reader *logs, const struct filter *filter, struct trail *trail)
{
    struct sample *sample = query_new(sizeof *sample, logs, filter);
    if (!sample)
        return NULL;
    sample->trail = trail;
    sample->whole_bytes = SAMPLE_WHOLE_BYTES;
    sample->query.filter.most_numbers = SAMPLE_NUMBERS;
    sample->query.filter.tags.shelf = &sample->shelf;
    return sample;
}

static struct sampled_kernel *find_kernel(struct sample *sample, struct span name)
{
    for (size_t i = 0; i < sample->kernel_count; i++)
        if (span_equal(sample->kernels[i].first->entry.id.kernel, name))
            return &sample->kernels[i];
    return NULL;
}

static void add_kernel(struct sample *sample, const struct log_record *line)
{
    if (sample->kernel_count == SAMPLE_KERNELS || find_kernel(sample, line->entry.id.kernel))
        return;
    struct kept *first = query_keep(&sample->query, line);
    if (!first)
        return;
    struct sampled_kernel *kernel = &sample->kernels[sample->kernel_count++];
    kernel->first = first;
    sample->lacks_block = line->entry.has_block ? NULL : kernel;
}

/* A buffer that was printed from the host has no block, and may come before its launch's lines. */
static void find_first_block(struct sample *sample, const struct log_record *line)
{
    struct kept *first = sample->lacks_block->first;
    if (first->process != line->process || !span_equal(first->entry.id.text, line->entry.id.text))
        return;
    first->entry.has_block = true;
    memcpy(first->entry.block, line->entry.block, sizeof first->entry.block);
    sample->lacks_block = NULL;
}

static bool is_before(const struct log_entry *line, const struct kept *other)
{
    return !other || line->microseconds < other->entry.microseconds;
}

void sample_add_hidden_line(struct sample *sample, const struct log_record *line)
{
    if (is_before(&line->entry, sample->nan) && is_before(&line->entry, sample->hidden_nan) &&
        printed_finds_nan(&sample->printed, line->entry.text))
        query_replace(&sample->query, &sample->hidden_nan, line);
}

bool sample_add_line(struct sample *sample, const struct log_record *line)
{
    const struct log_entry *entry = &line->entry;
    sample->lines++;
    sample->bytes += entry->whole.size;
    if (sample->trail->may_be_new)
        add_kernel(sample, line);
    if (sample->lacks_block && entry->has_block)
        find_first_block(sample, line);
    if (!is_before(entry, sample->nan) || !printed_finds_nan(&sample->printed, entry->text))
        return false;
    if (is_before(entry, sample->hidden_nan))
        query_replace(&sample->query, &sample->hidden_nan, NULL);
    query_replace(&sample->query, &sample->nan, line);
    sample->nan_position = line->position;
    return true;
}

static uint64_t key_of(size_t place, struct span kernel, uint64_t launch)
{
    return table_hash(&launch, sizeof launch, span_hash(kernel, place));
}

static bool leads_to_nan(const struct kept *nan, size_t place, const struct log_id *id)
{
    return nan && nan->process->place == place && span_equal(nan->entry.id.kernel, id->kernel) &&
           nan->entry.id.number - id->number < SAMPLE_LAUNCHES;
}

static bool is_among_first(struct sample *sample, size_t place, const struct log_id *id)
{
    struct sampled_kernel *kernel = find_kernel(sample, id->kernel);
    return kernel && kernel->first->process->place == place &&
           id->number >= kernel->first->entry.id.number && kernel->launches++ < SAMPLE_LAUNCHES;
}

void sample_add_launch(struct sample *sample, size_t place, const struct log_id *id,
                       const struct launch_slice *slice)
{
    sample->launches++;
    if (!is_among_first(sample, place, id) && !leads_to_nan(sample->nan, place, id))
        return;
    struct launch_slice *kept =
        query_item(&sample->query, key_of(place, id->kernel, id->number), sizeof *kept);
    if (kept)
        *kept = *slice;
}

void sample_free(struct sample *sample)
{
    const struct printed *printed = &sample->printed;
    if (printed->numbers.failed || printed->text_memory.failed || printed->label_memory.failed)
        sample->query.error = ENOMEM;
    printed_free(&sample->printed);
    shelf_free(&sample->shelf);
    free_result(&sample->query);
}

/* Sets the part's stretch, and returns how many lines the part has. */
static uint64_t locate(struct trail_walk walk, struct sample_part *part)
{
    uint64_t lines = 0;
    for (const struct trail_run *run; (run = trail_next(&walk));) {
        if (part->is_one_block &&
            !(run->has_block && !memcmp(run->block, part->block, sizeof part->block)))
            continue;
        part->stretch.first = lines ? part->stretch.first : run->piece;
        part->stretch.last = run->piece;
        lines += run->lines;
    }
    return lines;
}

enum sampling sample_find(struct sample *sample, const struct kept *line, uint64_t launch,
                          struct sample_part *part)
{
    size_t place = line->process->place;
    struct log_id id = {.kernel = line->entry.id.kernel, .number = launch};
    const struct launch_slice *slice =
        table_get(&sample->query.items, key_of(place, id.kernel, launch));
    *part =
        (struct sample_part){sample->query.filter, .stretch.place = place, .bytes = sample->bytes};
    struct log_filter *tags = &part->filter.tags;
    *tags = log_filter_of_launch(*tags, line->process, &id);
    tags->is_one_launch = launch;
    if (sample_is_everything(sample))
        return SAMPLE_FOUND;
    if (!slice)
        return SAMPLE_ABSENT;
    part->bytes = slice->bytes;
    part->is_one_block = slice->bytes > sample->whole_bytes && line->entry.has_block;
    for (int axis = 0; part->is_one_block && axis < 3; axis++)
        tags->block.low[axis] = tags->block.high[axis] = part->block[axis] =
            line->entry.block[axis];
    uint64_t lines = locate(trail_walk(sample->trail, &id, slice), part);
    part->lacks_blocks = lines < slice->lines;
    /* Steps are counted from a launch's start, so also over lines that the trail lacks. */
    if (!tags->since && tags->until == UINT64_MAX) {
        tags->stretches = &part->stretch;
        tags->stretch_count = 1;
    }
    if (!lines)
        return SAMPLE_ABSENT;
    return lines * (slice->bytes / slice->lines) > SAMPLE_BLOCK_BYTES ? SAMPLE_TOO_LONG
                                                                      : SAMPLE_FOUND;
}

bool sample_narrow(struct sample *sample, uint64_t bytes)
{
    if (bytes > sample->whole_bytes || !bytes)
        return false;
    sample->whole_bytes = bytes / 2;
    return true;
}
