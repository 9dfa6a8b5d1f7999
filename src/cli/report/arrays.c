#include "arrays.h"

#include "cli/args/reading.h"
#include "cli/verbs/tile.h"

enum {
    ARRAYS_DRAWN = 32,
    MOST_FRAMES = 64,         /* Frames of one array. */
    ALL_BLOCKS_LIMIT = 16384, /* Elements in a frame that stacks all blocks. */
    ONE_BLOCK_LIMIT = 65536,  /* Elements in a frame of a single block. */
    /* The search for frames stops after this many launches in a row lack the array. */
    MOST_MISSES = 4,
};

/* Each frame reads its launch's lines again. To bound the time, all arrays together read about this
 * many bytes of text, in equal shares. */
#define ARRAYS_READ_LIMIT (UINT64_C(600) << 20)

/* The frames of one array, while they are being written. */
struct frame_series {
    struct page *page;
    struct log_reader *logs;
    const struct filter *filter;
    size_t number;
    struct tile_request request;
    bool one_block; /* Frames show only `block`, because all blocks together are too large. */
    uint32_t block[3];
    /* No frame is begun once the page's room is down to `room_floor`, or the text read reaches
     * `read_limit`. */
    size_t frames, room_floor;
    uint64_t read_limit;
};

/* Whether to write another frame. The limits are tested before a frame, so an array can exceed its
 * share by one. */
static bool may_add_frame(const struct frame_series *series)
{
    return !series->frames ||
           (series->frames < MOST_FRAMES && series->page->room > series->room_floor &&
            progress_counters()->text_bytes < series->read_limit);
}

static struct tile *read_frame(const struct frame_series *series, struct filter filter)
{
    for (int axis = 0; series->one_block && axis < 3; axis++)
        filter.tags.block.low[axis] = filter.tags.block.high[axis] = series->block[axis];
    struct tile_request request = series->request;
    request.all_blocks = !series->one_block;
    request.element_limit = series->one_block ? ONE_BLOCK_LIMIT : ALL_BLOCKS_LIMIT;
    return need_result(tile_read(series->logs, &filter, &request));
}

static void write_frame(struct frame_series *series, const struct tile *tile)
{
    struct json *json = &series->page->json;
    json_open(json, NULL, '{');
    json_number(json, "array", series->number);
    json_number(json, "log", tile->process->place);
    json_triple(json, "only_block", series->block, series->one_block);
    tile_json(json, "tile", tile, false);
    json_close(json, '}');
    series->frames += page_add_row(series->page) ? 1 : MOST_FRAMES;
}

/* Writes the frame of one step. Returns how many steps the launch has, or 0 if it lacks this
 * one. */
static uint64_t write_step(struct frame_series *series, const struct filter *filter, uint64_t step)
{
    series->request.step = step;
    struct tile *tile = read_frame(series, *filter);
    if (tile->outcome == TILE_TOO_LARGE && !series->one_block) {
        free_result(&tile->query);
        series->one_block = true;
        tile = read_frame(series, *filter);
    }
    uint64_t steps = tile->outcome == TILE_FOUND ? tile->steps : 0;
    if (steps)
        write_frame(series, tile);
    free_result(&tile->query);
    return steps;
}

/* Writes a launch's frames, outwards from step `middle`, so that the steps that fit are those
 * around it. Returns false if the launch gave no frame. */
static bool write_launch(struct frame_series *series, const struct log_process *process,
                         const struct log_id *id, uint64_t middle)
{
    struct filter filter = *series->filter;
    filter.tags = log_filter_of_launch(filter.tags, process, id);
    uint64_t steps = write_step(series, &filter, middle);
    if (!steps && middle > 1)
        steps = write_step(series, &filter, middle = 1);
    for (uint64_t away = 1; away < steps && may_add_frame(series); away++) {
        if (away < middle)
            write_step(series, &filter, middle - away);
        if (middle + away <= steps && may_add_frame(series))
            write_step(series, &filter, middle + away);
    }
    return steps;
}

/* Writes an array's frames. If the array's kernel printed the first NaN, they go backwards from
 * that NaN's launch; otherwise forwards from the array's first launch. */
static void write_series(struct frame_series *series, const struct array_row *row,
                         const struct tile *nan)
{
    bool at_nan = nan->process && span_equal(nan->id.kernel, row->kernel);
    const struct log_process *process = at_nan ? nan->process : row->first.process;
    struct log_id id = {.kernel = row->kernel,
                        .number = at_nan ? nan->id.number : row->first.launch};
    memcpy(series->block, at_nan ? nan->location.block : row->first.location.block,
           sizeof series->block);
    uint64_t found = write_launch(series, process, &id, at_nan ? nan->step : 1);
    for (unsigned misses = 0;
         found < row->launches && misses < MOST_MISSES && may_add_frame(series);) {
        if (at_nan && id.number <= 1)
            break;
        id.number = at_nan ? id.number - 1 : id.number + 1;
        bool has_array = write_launch(series, process, &id, 1);
        found += has_array;
        misses = has_array ? 0 : misses + 1;
    }
    if (!series->frames && at_nan)
        write_launch(series, row->first.process,
                     &(struct log_id){.kernel = row->kernel, .number = row->first.launch}, 1);
}

static bool holds_nan(const struct array_row *row, const struct tile *nan)
{
    return nan->process && span_equal(nan->id.kernel, row->kernel) &&
           array_id_equal(&nan->array, &row->id);
}

/* Chooses the first ARRAYS_DRAWN arrays, and returns their count. If the array with the first NaN
 * comes later, it replaces the last one chosen. */
static size_t choose(struct arrays *arrays, const struct tile *nan,
                     struct array_row chosen[ARRAYS_DRAWN])
{
    size_t count = 0;
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        if (!array_is_listed(&row) || (count == ARRAYS_DRAWN && !holds_nan(&row, nan)))
            continue;
        row.kernel = query_format(&arrays->query, "%.*s", SPAN_ARGS(row.kernel));
        row.id.label = query_format(&arrays->query, "%.*s", SPAN_ARGS(row.id.label));
        row.id.site = query_format(&arrays->query, "%.*s", SPAN_ARGS(row.id.site));
        count += count < ARRAYS_DRAWN;
        chosen[count - 1] = row;
    }
    return count;
}

static void write_list(struct page *page, const struct array_row *rows, size_t count,
                       uint64_t total, const struct tile *nan)
{
    struct json *json = &page->json;
    page_section(page, "arrays", BUDGET_ARRAYS);
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_number(json, "array", i);
        json_number(json, "total", total);
        json_bool(json, "has_first_nan", holds_nan(&rows[i], nan));
        tile_json_array(json, &rows[i]);
        json_close(json, '}');
        page_add_row(page);
    }
}

void write_arrays(struct page *page, struct log_reader *logs, const struct filter *filter,
                  const struct tile *nan)
{
    struct arrays *arrays = need_result(arrays_read(logs, filter, &(struct line_form){0}));
    struct array_row rows[ARRAYS_DRAWN];
    size_t count = choose(arrays, nan, rows), start = 0;
    write_list(page, rows, count, arrays->listed, nan);
    for (size_t i = 0; i < count; i++)
        start = holds_nan(&rows[i], nan) ? i : start;
    page_section(page, "frames", BUDGET_FRAMES);
    for (size_t done = 0; done < count; done++) {
        size_t number = (start + done) % count;
        struct frame_series series = {
            .page = page,
            .logs = logs,
            .filter = filter,
            .number = number,
            .request = {.array = &rows[number].id},
            .room_floor = page->room - page->room / (count - done),
            .read_limit = progress_counters()->text_bytes + ARRAYS_READ_LIMIT / count,
        };
        write_series(&series, &rows[number], nan);
    }
    free_result(&arrays->query);
}
