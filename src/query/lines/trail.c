#include "trail.h"

#include <errno.h>
#include <unistd.h>

#include "base/files.h"

struct trail *trail_new(struct log_reader *logs, const struct filter *filter)
{
    return query_new(sizeof(struct trail), logs, filter);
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

static struct trail_run *run_of(struct trail *trail, const struct log_record *record,
                                struct launch_slice *slice, uint32_t launch)
{
    const struct log_entry *line = &record->entry;
    bool printed_last = slice->lines && slice->last_run + 1 == trail->runs;
    struct trail_run *run = printed_last ? &trail->page[trail->page_count - 1] : NULL;
    if (run && run->piece == record->piece && run->lines < UINT16_MAX &&
        run->has_block == line->has_block && !memcmp(run->block, line->block, sizeof run->block))
        return run;
    if (trail->page_count == TRAIL_PAGE)
        write_page(trail);
    slice->last_run = trail->runs++;
    run = &trail->page[trail->page_count++];
    *run = (struct trail_run){record->piece, launch, .has_block = line->has_block};
    memcpy(run->block, line->block, sizeof run->block);
    return run;
}

void trail_add(struct trail *trail, const struct log_record *record, bool matches)
{
    const struct log_entry *line = &record->entry;
    if (line->note) {
        timeline_add(&trail->query, record);
        return;
    }
    uint64_t launch = timeline_hash(&line->id);
    struct launch_slice *slice = timeline_slice(&trail->query, record, launch);
    if (!slice)
        return;
    trail->may_be_new = !slice->lines;
    if (trail->may_be_new) {
        slice->first = line->microseconds;
        slice->first_run = trail->runs;
    }
    struct trail_run *run = run_of(trail, record, slice, (uint32_t)launch);
    run->lines++;
    run->matches += matches;
    slice->lines++;
    slice->bytes += line->whole.size;
    slice->first = line->microseconds < slice->first ? line->microseconds : slice->first;
    slice->last = line->microseconds > slice->last ? line->microseconds : slice->last;
}

void trail_end(struct trail *trail)
{
    if (trail->file)
        write_page(trail);
}

void trail_close(struct trail *trail)
{
    if (trail->file)
        fclose(trail->file);
}

struct trail_walk trail_walk(struct trail *trail, const struct log_id *id,
                             const struct launch_slice *slice)
{
    return (struct trail_walk){trail, (uint32_t)timeline_hash(id), slice->first_run,
                               slice->last_run};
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
