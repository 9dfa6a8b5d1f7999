/* The timeline, and the grids of as many of its launches as there is room and time for. */
#include "cli/verbs/check.h"
#include "cli/verbs/map.h"
#include "page.h"
#include "sections.h"

enum { MAP_COLUMNS = 64, MAP_ROWS = 64 };

/* Each map reads its launch again. No more are begun after this many bytes of text. */
#define MAPS_WORK (UINT64_C(1) << 30)

void want_map(struct report_work *work, const struct log_process *process, const struct log_id *id)
{
    if (work->wanted_count == MAPS_MOST || !id->number)
        return;
    for (size_t i = 0; i < work->wanted_count; i++) {
        const struct kept *other = work->wanted[i];
        if (other->process == process && other->entry.id.number == id->number &&
            span_equal(other->entry.id.kernel, id->kernel))
            return;
    }
    struct log_record name = {.entry.id = *id, .process = process};
    if ((work->wanted[work->wanted_count] = query_keep(&work->milestones->query, &name)))
        work->wanted_count++;
}

static void write_mark(const struct log_record *mark)
{
    json_open(NULL, '{');
    json_number("log", mark->process->place);
    json_note(&mark->entry);
    json_close('}');
    page_add_row();
}

static bool write_launch(const struct ranked_launch *row)
{
    const struct launch_slice *slice = &row->slice;
    json_open(NULL, '{');
    json_number("log", row->place);
    json_id(&row->id);
    json_string("status", check_status_name(row->status));
    json_number("lines", slice->lines);
    json_seconds("first", slice->first);
    json_seconds("last", slice->last);
    json_triple("grid", slice->grid, slice->has_shape);
    json_string("stream", slice->stream);
    json_number("device", slice->device);
    json_close('}');
    return page_add_row();
}

void write_timeline(struct report_work *work)
{
    page_section("marks", ROOM_MARKS);
    for (struct log_record mark; milestones_next_mark(work->milestones, &mark);)
        write_mark(&mark);
    page_section("launches", ROOM_LAUNCHES);
    for (struct ranked_launch row;
         milestones_next_launch(work->milestones, &row) && write_launch(&row);)
        want_map(work, log_reader_process(work->reading->logs, row.place), &row.id);
}

static void write_map(struct report_work *work, const struct kept *launch, struct pattern *text)
{
    struct filter filter = work->filter;
    filter.tags = log_filter_of_launch(filter.tags, launch->process, &launch->entry.id);
    filter.text = text;
    struct map *map = need_result(map_read(work->reading->logs, &filter));
    const char *problem = map->launch ? map_count(map, MAP_COLUMNS, MAP_ROWS) : NULL;
    json_open(NULL, '{');
    json_number("log", launch->process->place);
    json_id(&launch->entry.id);
    json_string("of", text ? "matches" : "lines");
    json_string("problem", problem);
    if (map->launch && !problem)
        map_json("map", map);
    json_close('}');
    page_add_row();
    report_free(&map->query);
}

void write_maps(struct report_work *work)
{
    const struct log_progress *progress = work->reading->inputs.progress;
    uint64_t limit = progress->text_bytes + MAPS_WORK;
    page_section("maps", ROOM_MAPS);
    for (size_t i = 0; i < work->wanted_count && progress->text_bytes < limit; i++) {
        write_map(work, work->wanted[i], NULL);
        if (work->reading->filter.text)
            write_map(work, work->wanted[i], work->reading->filter.text);
    }
}
