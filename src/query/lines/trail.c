#include "trail.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"

struct trail *trail_new(struct log_reader *logs, const struct filter *filter)
{
    return query_new(sizeof(struct trail), logs, filter);
}

static uint32_t hash_of(const struct log_id *id)
{
    return (uint32_t)table_hash(&id->number, sizeof id->number, span_hash(id->kernel, 0));
}

static void write_page(struct trail *trail)
{
    if (!trail->file)
        trail->file = scratch_file();
    if (!trail->file ||
        fwrite(trail->page, sizeof *trail->page, trail->page_count, trail->file) <
            trail->page_count ||
        fflush(trail->file) != 0)
        trail->query.error = errno;
    trail->page_start += trail->page_count;
    trail->page_count = 0;
}

static void end_part(struct trail *trail)
{
    if (!trail->part.lines)
        return;
    struct log_id id = {.kernel = query_span(&trail->query, &trail->kernel),
                        .number = trail->number};
    trail->part.last_run = trail->runs - 1;
    timeline_add_part(&trail->query, trail->process->place, &id, &trail->part);
    trail->part.lines = 0;
}

static void start_part(struct trail *trail, const struct log_record *record)
{
    end_part(trail);
    trail->process = record->process;
    span_assign(&trail->kernel, record->entry.id.kernel);
    trail->number = record->entry.id.number;
    trail->launch = hash_of(&record->entry.id);
    trail->part = (struct launch_slice){.first = UINT64_MAX, .first_run = trail->runs};
}

static struct trail_run *run_of(struct trail *trail, const struct log_record *record)
{
    const struct log_entry *line = &record->entry;
    struct trail_run *run = trail->part.lines ? &trail->page[trail->page_count - 1] : NULL;
    if (run && run->piece == record->piece && run->lines < UINT16_MAX &&
        run->has_block == line->has_block && !memcmp(run->block, line->block, sizeof run->block))
        return run;
    if (trail->page_count == TRAIL_PAGE)
        write_page(trail);
    trail->runs++;
    run = &trail->page[trail->page_count++];
    *run = (struct trail_run){record->piece, trail->launch, .has_block = line->has_block};
    memcpy(run->block, line->block, sizeof run->block);
    return run;
}

void trail_add(struct trail *trail, const struct log_record *record, bool matches)
{
    const struct log_entry *line = &record->entry;
    struct launch_slice *part = &trail->part;
    if (line->note) {
        timeline_add(&trail->query, record);
        return;
    }
    if (record->process != trail->process || line->id.number != trail->number ||
        !span_equal(line->id.kernel, span_of_buffer(&trail->kernel)))
        start_part(trail, record);
    struct trail_run *run = run_of(trail, record);
    run->lines++;
    run->matches += matches;
    part->lines++;
    part->bytes += line->whole.size;
    part->first = line->microseconds < part->first ? line->microseconds : part->first;
    part->last = line->microseconds > part->last ? line->microseconds : part->last;
}

void trail_end(struct trail *trail)
{
    end_part(trail);
    if (trail->file)
        write_page(trail);
}

void trail_close(struct trail *trail)
{
    if (trail->file)
        fclose(trail->file);
    buffer_free(&trail->kernel);
}

struct trail_walk trail_walk(struct trail *trail, const struct log_id *id,
                             const struct launch_slice *slice)
{
    return (struct trail_walk){trail, hash_of(id), slice->first_run, slice->last_run};
}

static bool read_page(struct trail *trail, uint64_t start)
{
    ssize_t size = pread(fileno(trail->file), trail->page, sizeof trail->page,
                         (off_t)(start * sizeof *trail->page));
    trail->page_start = start;
    trail->page_count = size < 0 ? 0 : (size_t)size / sizeof *trail->page;
    if (!trail->page_count)
        trail->query.error = size < 0 ? errno : EIO;
    return trail->page_count;
}

const struct trail_run *trail_next(struct trail_walk *walk)
{
    struct trail *trail = walk->trail;
    while (walk->next <= walk->last && !trail->query.error) {
        if (walk->next - trail->page_start >= trail->page_count && !read_page(trail, walk->next))
            break;
        const struct trail_run *run = &trail->page[walk->next++ - trail->page_start];
        trail->runs_read++;
        if (run->launch == walk->launch)
            return run;
    }
    return NULL;
}
