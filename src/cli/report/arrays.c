#include "arrays.h"

#include "cli/args/reading.h"
#include "cli/verbs/tile.h"

enum {
    ARRAYS_DRAWN = 32,
    FRAMES_MOST = 64,        /* Of one array. */
    ALL_BLOCKS_MOST = 16384, /* Elements in a frame of all blocks, */
    ONE_BLOCK_MOST = 65536,  /* and in that of one. */
    SILENT_LAUNCHES = 4,     /* After so many in a row that lack an array, no more are tried. */
};

/* Each frame reads its launch again. An array gets its share of this many bytes of text. */
#define ARRAYS_WORK (UINT64_C(600) << 20)

struct film {
    struct page *page;
    struct log_reader *logs;
    const struct filter *filter;
    size_t number;
    struct tile_request request;
    bool one_block; /* All blocks together are too much for a frame. */
    uint32_t block[3];
    size_t frames, room_floor;
    uint64_t work_limit;
};

/* It may exceed its share by one frame. */
static bool may_go_on(const struct film *film)
{
    return !film->frames || (film->frames < FRAMES_MOST && film->page->room > film->room_floor &&
                             progress_counters()->text_bytes < film->work_limit);
}

static struct tile *read_frame(const struct film *film, struct filter filter)
{
    for (int axis = 0; film->one_block && axis < 3; axis++)
        filter.tags.block.low[axis] = filter.tags.block.high[axis] = film->block[axis];
    struct tile_request request = film->request;
    request.all_blocks = !film->one_block;
    request.element_limit = film->one_block ? ONE_BLOCK_MOST : ALL_BLOCKS_MOST;
    return need_result(tile_read(film->logs, &filter, &request));
}

static void write_frame(struct film *film, const struct tile *tile)
{
    struct json *json = &film->page->json;
    json_open(json, NULL, '{');
    json_number(json, "array", film->number);
    json_number(json, "log", tile->process->place);
    json_triple(json, "only_block", film->block, film->one_block);
    tile_json(json, "tile", tile, false);
    json_close(json, '}');
    film->frames += page_add_row(film->page) ? 1 : FRAMES_MOST;
}

/* Returns how many steps the launch has, or 0 if it gave no frame. */
static uint64_t write_step(struct film *film, const struct filter *filter, uint64_t step)
{
    film->request.step = step;
    struct tile *tile = read_frame(film, *filter);
    if (tile->outcome == TILE_TOO_LARGE && !film->one_block) {
        free_result(&tile->query);
        film->one_block = true;
        tile = read_frame(film, *filter);
    }
    uint64_t steps = tile->outcome == TILE_FOUND ? tile->steps : 0;
    if (steps)
        write_frame(film, tile);
    free_result(&tile->query);
    return steps;
}

/* Works outwards from one step, so that the steps that fit are those around it. */
static bool write_launch(struct film *film, const struct log_process *process,
                         const struct log_id *id, uint64_t middle)
{
    struct filter filter = *film->filter;
    filter.tags = log_filter_of_launch(filter.tags, process, id);
    uint64_t steps = write_step(film, &filter, middle);
    if (!steps && middle > 1)
        steps = write_step(film, &filter, middle = 1);
    for (uint64_t away = 1; away < steps && may_go_on(film); away++) {
        if (away < middle)
            write_step(film, &filter, middle - away);
        if (middle + away <= steps && may_go_on(film))
            write_step(film, &filter, middle + away);
    }
    return steps;
}

/* From the first NaN's launch backwards, if it is of this kernel; or from the first forwards. */
static void write_film(struct film *film, const struct array_row *row, const struct tile *nan)
{
    bool at_nan = nan->process && span_equal(nan->id.kernel, row->kernel);
    const struct log_process *process = at_nan ? nan->process : row->process;
    struct log_id id = {.kernel = row->kernel, .number = at_nan ? nan->id.number : row->launch};
    memcpy(film->block, at_nan ? nan->block : row->block, sizeof film->block);
    if (at_nan && span_equal(nan->label, row->label))
        film->request.field = nan->field;
    uint64_t found = write_launch(film, process, &id, at_nan ? nan->step : 1);
    for (unsigned silent = 0;
         found < row->launches && silent < SILENT_LAUNCHES && may_go_on(film);) {
        if (at_nan && id.number <= 1)
            break;
        id.number = at_nan ? id.number - 1 : id.number + 1;
        bool has_array = write_launch(film, process, &id, 1);
        found += has_array;
        silent = has_array ? 0 : silent + 1;
    }
    if (!film->frames && at_nan)
        write_launch(film, row->process,
                     &(struct log_id){.kernel = row->kernel, .number = row->launch}, 1);
}

static bool holds_nan(const struct array_row *row, const struct tile *nan)
{
    return nan->process && span_equal(nan->id.kernel, row->kernel) &&
           span_equal(nan->label, row->label);
}

/* Keeps the first few rows, and that of the first NaN in place of the last if need be. */
static size_t choose(struct arrays *arrays, const struct tile *nan,
                     struct array_row chosen[ARRAYS_DRAWN])
{
    size_t count = 0;
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        if (count == ARRAYS_DRAWN && !holds_nan(&row, nan))
            continue;
        row.kernel = query_format(&arrays->query, "%.*s", SPAN_ARGS(row.kernel));
        row.label = query_format(&arrays->query, "%.*s", SPAN_ARGS(row.label));
        count += count < ARRAYS_DRAWN;
        chosen[count - 1] = row;
    }
    return count;
}

static void write_list(struct page *page, const struct array_row *rows, size_t count,
                       uint64_t total)
{
    struct json *json = &page->json;
    page_section(page, "arrays", ROOM_ARRAYS);
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_number(json, "array", i);
        json_number(json, "total", total);
        tile_json_array(json, &rows[i]);
        json_close(json, '}');
        page_add_row(page);
    }
}

void write_arrays(struct page *page, struct log_reader *logs, const struct filter *filter,
                  const struct tile *nan)
{
    struct arrays *arrays = need_result(arrays_read(logs, filter, FIELD_LAST));
    struct array_row rows[ARRAYS_DRAWN];
    size_t count = choose(arrays, nan, rows), start = 0;
    write_list(page, rows, count, arrays->count);
    for (size_t i = 0; i < count; i++)
        start = holds_nan(&rows[i], nan) ? i : start;
    page_section(page, "frames", ROOM_TILES);
    for (size_t done = 0; done < count; done++) {
        size_t number = (start + done) % count;
        struct film film = {
            .page = page,
            .logs = logs,
            .filter = filter,
            .number = number,
            .request = {.label = rows[number].label.data},
            .room_floor = page->room - page->room / (count - done),
            .work_limit = progress_counters()->text_bytes + ARRAYS_WORK / count,
        };
        write_film(&film, &rows[number], nan);
    }
    free_result(&arrays->query);
}
