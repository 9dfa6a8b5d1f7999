#include "arrays.h"

#include <errno.h>

#include "cli/args/reading.h"
#include "cli/verbs/tile.h"

enum {
    ARRAYS_DRAWN = 32,
    MOST_FRAMES = 64,         /* Frames of one array. */
    ALL_BLOCKS_LIMIT = 16384, /* Elements in a frame that stacks all blocks. */
    ONE_BLOCK_LIMIT = 65536,  /* Elements in a frame of a single block. */
    LONGEST_VALUE = 44,       /* Bytes that an element takes in a frame, at most. */
    /* The search for frames stops after this many launches in a row lack all arrays. */
    MOST_MISSES = 4,
};

/* Work is counted in values read. Lists and frames may each take LEAST_WORK, and one more for every
 * LINES_PER_WORK lines of the logs. Unpacking BYTES_PER_WORK bytes takes as long as reading a
 * value.
 */
enum { LEAST_WORK = 100000, LINES_PER_WORK = 32, BYTES_PER_WORK = 512 };

struct drawn_array {
    struct array_row row;
    const struct kept *line; /* Names the log, the launch and the block at which frames start. */
    size_t frames, room;     /* `room` is what is left of the array's share of the budget. */
};

struct array_writer {
    struct page *page;
    struct sample *sample;
    struct tile *nan; /* NULL if no line has a NaN. */
    struct drawn_array arrays[ARRAYS_DRAWN];
    size_t count;
    uint64_t found;           /* Arrays that are worth drawing, those past ARRAYS_DRAWN included. */
    uint64_t launches_listed; /* Of a sample, the launches that were searched for arrays. */
    bool skipped_blocks, skipped_long_part;
    uint64_t values_read;
};

static uint64_t work_done(const struct array_writer *writer)
{
    return writer->values_read + progress_counters()->text_bytes / BYTES_PER_WORK;
}

static uint64_t work_allowed(const struct array_writer *writer)
{
    return LEAST_WORK + writer->sample->lines / LINES_PER_WORK;
}

/* Returns an analysis's result, or NULL if it met too many numbers. Exits on any other failure. */
static void *unless_too_many(struct array_writer *writer, void *result)
{
    if (result || errno != E2BIG)
        return need_result(result);
    writer->values_read += SAMPLE_NUMBERS;
    return NULL;
}

static struct tile *find_first_nan(struct array_writer *writer, struct sample_part *part)
{
    struct sample *sample = writer->sample;
    struct tile_request request = {.first_nan = true, .element_limit = 1};
    struct tile *nan;
    do {
        if (sample_find(sample, sample->nan, sample->nan->entry.id.number, part) != SAMPLE_FOUND)
            return NULL;
        nan = unless_too_many(writer, tile_read(sample->query.logs, &part->filter, &request));
    } while (!nan && sample_narrow(sample, part->bytes));
    if (!nan)
        return NULL;
    if (nan->process)
        return nan;
    free_result(&nan->query);
    return NULL;
}

/* Where its block is too long to read for values, the first NaN is told by its line alone. */
static void write_first_nan(struct array_writer *writer)
{
    const struct kept *line = writer->sample->nan;
    struct json *json = &writer->page->json;
    struct sample_part part;
    page_section(writer->page, "nan", BUDGET_ARRAYS);
    if (!line)
        return;
    writer->nan = find_first_nan(writer, &part);
    json_open(json, NULL, '{');
    json_number(json, "log", line->process->place);
    json_id(json, &line->entry.id);
    json_number(json, "position", writer->sample->nan_position);
    json_triple(json, "only_block", part.block, part.is_one_block);
    if (writer->nan)
        tile_json(json, "tile", writer->nan, true);
    json_close(json, '}');
    page_add_row(writer->page);
}

static void write_hidden_nan(struct page *page, const struct kept *line)
{
    struct json *json = &page->json;
    page_section(page, "hidden_nan", BUDGET_ARRAYS);
    if (!line)
        return;
    json_open(json, NULL, '{');
    json_number(json, "log", line->process->place);
    json_id(json, &line->entry.id);
    json_triple(json, "block", line->entry.block, line->entry.has_block);
    json_close(json, '}');
    page_add_row(page);
}

/* Choosing the arrays. */

static bool is_of_nan_kernel(const struct array_writer *writer, const struct array_row *row)
{
    return writer->nan && span_equal(writer->nan->id.kernel, row->kernel);
}

static bool holds_nan(const struct array_writer *writer, const struct array_row *row)
{
    return is_of_nan_kernel(writer, row) && array_id_equal(&writer->nan->array, &row->id);
}

/* Whether the array's value follows a mere word, as in `hello from thread {}`. */
static bool follows_word(const struct array_id *array)
{
    struct span label = array->label;
    bool is_after_word = false;
    for (size_t at = 0, field = 0; at < label.size && field < array->field; at++) {
        char c = label.data[at];
        if (span_starts_with(span_from(label, at), LABEL_BLANK)) {
            field++;
            at += strlen(LABEL_BLANK) - 1;
        } else if (c != ' ' && c != ',' && c != '(') { /* So `thread ({},{})` counts too. */
            is_after_word = is_in_word(c);
        }
    }
    return is_after_word;
}

/* `tile` takes any number for an array, but a picture of the numbers in plain text says nothing.
 * Such are the integers in a sentence, and in a file with no tags all that is not laid out as an
 * array. */
static bool is_worth_drawing(const struct array_row *row)
{
    const struct array_id *id = &row->id;
    if (!array_is_listed(row))
        return false;
    if (row->spread.nans || row->spread.infinities ||
        (id->layout != LAYOUT_THREADS && id->layout != LAYOUT_LINES))
        return true;
    return !row->first.process->is_plain && (row->spread.has_reals || !follows_word(id));
}

/* A line like the first of the array. */
static const struct kept *first_line_of(struct query *query, const struct array_row *row)
{
    struct log_record line = {.entry.id = {.kernel = row->kernel, .number = row->first.launch},
                              .entry.has_block = row->first.location.has_block,
                              .process = row->first.process};
    memcpy(line.entry.block, row->first.location.block, sizeof line.entry.block);
    return need_result(query_keep(query, &line));
}

/* Takes the first ARRAYS_DRAWN arrays. If the array with the first NaN comes later, it replaces the
 * last one taken. `line` is NULL if `filter` reads all launches. False if it has too many numbers.
 */
static bool choose_from(struct array_writer *writer, const struct filter *filter,
                        const struct kept *line)
{
    struct query *query = &writer->sample->query;
    struct arrays *arrays =
        unless_too_many(writer, arrays_read(query->logs, filter, &(struct line_form){0}));
    if (!arrays)
        return false;
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        writer->values_read += row.spread.finite + row.spread.nans + row.spread.infinities;
        /* The filter takes a kernel's name for a pattern, which others may match too. */
        if (line && !span_equal(row.kernel, line->entry.id.kernel))
            continue;
        if (!is_worth_drawing(&row) ||
            (writer->found++ >= ARRAYS_DRAWN && !holds_nan(writer, &row)))
            continue;
        row.kernel = query_format(query, "%.*s", SPAN_ARGS(row.kernel));
        row.id.label = query_format(query, "%.*s", SPAN_ARGS(row.id.label));
        row.id.site = query_format(query, "%.*s", SPAN_ARGS(row.id.site));
        writer->count += writer->count < ARRAYS_DRAWN;
        writer->arrays[writer->count - 1] =
            (struct drawn_array){row, .line = line ? line : first_line_of(query, &row)};
    }
    free_result(&arrays->query);
    return true;
}

static void choose_from_launch(struct array_writer *writer, const struct kept *line)
{
    struct sample_part part;
    enum sampling sampling;
    while ((sampling = sample_find(writer->sample, line, line->entry.id.number, &part)) ==
               SAMPLE_FOUND &&
           !choose_from(writer, &part.filter, line)) {
        if (!sample_narrow(writer->sample, part.bytes)) {
            sampling = SAMPLE_TOO_LONG;
            break;
        }
    }
    writer->launches_listed += sampling == SAMPLE_FOUND;
    writer->skipped_blocks |= sampling == SAMPLE_FOUND && part.lacks_blocks;
    writer->skipped_long_part |= sampling == SAMPLE_TOO_LONG && !line->process->is_plain;
}

/* Of long logs, a kernel's arrays are those of one launch: the first NaN's, or else its first. */
static void choose(struct array_writer *writer)
{
    struct sample *sample = writer->sample;
    if (sample_is_everything(sample)) {
        if (choose_from(writer, &sample->query.filter, NULL))
            return;
        sample_narrow(sample, sample->bytes);
    }
    uint64_t limit = work_done(writer) + work_allowed(writer);
    if (writer->nan)
        choose_from_launch(writer, sample->nan);
    for (size_t i = 0; i < sample->kernel_count && work_done(writer) < limit; i++) {
        const struct kept *first = sample->kernels[i].first;
        if (!writer->nan || !span_equal(first->entry.id.kernel, writer->nan->id.kernel))
            choose_from_launch(writer, first);
    }
}

static void write_list(struct array_writer *writer)
{
    struct json *json = &writer->page->json;
    page_section(writer->page, "array_search", BUDGET_ARRAYS);
    json_open(json, NULL, '{');
    json_number(json, "found", writer->found);
    json_bool(json, "skips_launches",
              !sample_is_everything(writer->sample) &&
                  writer->launches_listed < writer->sample->launches);
    json_bool(json, "skips_blocks", writer->skipped_blocks);
    json_bool(json, "met_long_part", writer->skipped_long_part);
    json_close(json, '}');
    page_add_row(writer->page);
    page_section(writer->page, "arrays", BUDGET_ARRAYS);
    for (size_t i = 0; i < writer->count; i++) {
        json_open(json, NULL, '{');
        json_number(json, "array", i);
        json_bool(json, "has_first_nan", holds_nan(writer, &writer->arrays[i].row));
        tile_json_array(json, &writer->arrays[i].row);
        json_close(json, '}');
        page_add_row(writer->page);
    }
}

/* Writing the frames. */

/* Arrays of one kernel whose frames start at one launch, so that they can be read together. */
struct frame_series {
    struct drawn_array *arrays[ARRAYS_DRAWN];
    struct tile_subject subjects[ARRAYS_DRAWN];
    size_t count;
    const struct kept *line;
    bool starts_at_nan;
};

/* The limits are tested before a frame, so an array can exceed its share by one. */
static bool wants_frame(const struct drawn_array *array)
{
    return array->frames < MOST_FRAMES && array->room;
}

/* Selects all blocks of a print, or one if all are too many, or a window on that one. A block that
 * prints `A[2500][t]` would be lost among the empty rows before its own, so those are trimmed. */
static void select_print(struct tile *tile, size_t subject, uint64_t step,
                         const struct sample_part *part)
{
    tile_select(tile, subject, step, TILE_ALL_BLOCKS);
    if (tile->count > ALL_BLOCKS_LIMIT || part->lacks_blocks)
        tile_trim(tile);
    if (tile->count <= ALL_BLOCKS_LIMIT)
        return;
    tile_select(tile, subject, step, TILE_ONE_BLOCK);
    tile_trim(tile);
    tile_crop(tile, ONE_BLOCK_LIMIT);
}

/* Writes the position of each element's line, as pairs: a difference from the element before, and
 * how many elements in a row have it. A missing element repeats the position before it. */
static void json_sources(struct json *json, const struct tile *tile)
{
    uint64_t latest = 0, repeats = 0;
    int64_t difference = 0;
    json_open(json, "sources", '[');
    for (uint64_t at = 0; at <= tile->count; at++, repeats++) {
        uint64_t source = at < tile->count && tile->states[at] ? tile->sources[at] : latest;
        if (repeats && (at == tile->count || (int64_t)(source - latest) != difference)) {
            json_signed(json, NULL, difference);
            json_number(json, NULL, repeats);
            repeats = 0;
        }
        difference = (int64_t)(source - latest);
        latest = source;
    }
    json_close(json, ']');
}

static void write_frame(struct array_writer *writer, struct drawn_array *array,
                        const struct tile *tile, const struct sample_part *part)
{
    struct page *page = writer->page;
    struct json *json = &page->json;
    size_t room = page->room;
    json_open(json, NULL, '{');
    json_number(json, "array", (size_t)(array - writer->arrays));
    json_number(json, "log", tile->process->place);
    json_triple(json, "only_block", part->is_one_block ? part->block : tile->location.block,
                part->lacks_blocks || tile->has_other_blocks);
    json_bool(json, "is_window", tile->is_cropped);
    tile_json(json, "tile", tile, false);
    json_sources(json, tile);
    json_close(json, '}');
    size_t size = page_add_row(page) ? room - page->room : SIZE_MAX;
    array->room -= size < array->room ? size : array->room;
    array->frames++;
}

/* Writes an array's steps in one launch. It starts so shortly before step `middle` that this one is
 * sure to fit. Returns false if the launch lacks the array. */
static bool write_steps(struct array_writer *writer, struct drawn_array *array, struct tile *tile,
                        size_t subject, uint64_t middle, const struct sample_part *part)
{
    select_print(tile, subject, middle, part);
    uint64_t steps = tile->steps, last = tile->batch.last_step;
    middle = middle < steps ? middle : steps;
    uint64_t after = steps - middle < MOST_FRAMES / 2 ? steps - middle : MOST_FRAMES / 2;
    uint64_t before = MOST_FRAMES - 1 - after;
    uint64_t fitting = tile->count ? array->room / LONGEST_VALUE / tile->count : 0;
    before = fitting < before ? fitting : before;
    uint64_t step =
        tile->batch.first_step + before < middle ? middle - before : tile->batch.first_step;
    for (; step <= steps && step <= last && (step <= middle || wants_frame(array)); step++) {
        select_print(tile, subject, step, part);
        tile_fill(tile);
        if (tile->outcome == TILE_FOUND && !tile->query.error)
            write_frame(writer, array, tile, part);
    }
    return steps;
}

/* Returns false if the launch has none of the arrays that want frames. */
static bool write_launch(struct array_writer *writer, const struct frame_series *series,
                         uint64_t launch, uint64_t middle)
{
    struct sample_part part;
    if (sample_find(writer->sample, series->line, launch, &part) != SAMPLE_FOUND)
        return false;
    struct log_id id = {span_of(""), series->line->entry.id.kernel, launch};
    struct tile_batch batch = {series->subjects,
                               series->count,
                               middle > MOST_FRAMES ? middle - MOST_FRAMES + 1 : 1,
                               middle + MOST_FRAMES - 1,
                               .all_blocks = true,
                               .names_lines = true};
    struct tile *tile =
        unless_too_many(writer, tile_gather(writer->sample->query.logs, &part.filter,
                                            series->line->process, &id, &batch));
    if (!tile)
        return false;
    bool found = false;
    for (size_t i = 0; i < series->count; i++)
        if (wants_frame(series->arrays[i]))
            found |= write_steps(writer, series->arrays[i], tile, i, middle, &part);
    writer->values_read += tile->values_read;
    free_result(&tile->query);
    return found;
}

static bool series_wants_frame(const struct frame_series *series)
{
    for (size_t i = 0; i < series->count; i++)
        if (wants_frame(series->arrays[i]))
            return true;
    return false;
}

/* Reads the launches on one side of the series' first, until the work done reaches `limit`. */
static void write_side(struct array_writer *writer, const struct frame_series *series,
                       bool goes_back, uint64_t limit)
{
    uint64_t launch = series->line->entry.id.number;
    for (unsigned misses = 0; misses < MOST_MISSES && launch > goes_back &&
                              series_wants_frame(series) && work_done(writer) < limit;) {
        launch = goes_back ? launch - 1 : launch + 1;
        misses = write_launch(writer, series, launch, 1) ? 0 : misses + 1;
    }
}

/* What led to a NaN matters more than what followed, so that comes first. */
static void write_series(struct array_writer *writer, const struct frame_series *series,
                         uint64_t limit)
{
    write_launch(writer, series, series->line->entry.id.number,
                 series->starts_at_nan ? writer->nan->step : 1);
    if (series->starts_at_nan)
        write_side(writer, series, true, limit);
    write_side(writer, series, false, limit);
}

static void add_to_series(struct frame_series *series, struct drawn_array *array,
                          const struct location *location)
{
    series->arrays[series->count] = array;
    series->subjects[series->count++] = (struct tile_subject){array->row.id, *location};
}

/* The arrays of the first NaN's kernel start at that NaN's launch. Its own array comes
 * first, since the budget may run out. */
static void write_nan_series(struct array_writer *writer, uint64_t limit)
{
    struct frame_series series = {.line = writer->sample->nan, .starts_at_nan = true};
    for (int own = 1; own >= 0; own--)
        for (struct drawn_array *each = writer->arrays; each < writer->arrays + writer->count;
             each++)
            if (is_of_nan_kernel(writer, &each->row) && holds_nan(writer, &each->row) == own)
                add_to_series(&series, each, &writer->nan->location);
    if (series.count)
        write_series(writer, &series, limit);
}

static bool start_together(const struct kept *a, const struct kept *b)
{
    return a->process == b->process && a->entry.id.number == b->entry.id.number &&
           span_equal(a->entry.id.kernel, b->entry.id.kernel);
}

/* Arrays that have no frame by their turn go forwards from their first launch. Each series gets an
 * equal share of the work that is left. */
static void write_frames(struct array_writer *writer)
{
    struct drawn_array *const end = writer->arrays + writer->count;
    uint64_t limit = work_done(writer) + work_allowed(writer);
    page_section(writer->page, "frames", BUDGET_FRAMES);
    for (struct drawn_array *each = writer->arrays; each < end; each++)
        each->room = BUDGET_FRAMES / writer->count;
    if (writer->nan)
        write_nan_series(writer, limit);
    for (struct drawn_array *first = writer->arrays; first < end; first++) {
        struct frame_series series = {.line = first->line};
        for (struct drawn_array *each = first; each < end; each++) {
            if (each->line && series.line && !each->frames &&
                start_together(each->line, series.line)) {
                add_to_series(&series, each, &each->row.first.location);
                each->line = NULL;
            }
        }
        uint64_t done = work_done(writer), left = limit > done ? limit - done : 0;
        if (series.count)
            write_series(writer, &series, done + left * series.count / (size_t)(end - first));
    }
}

void write_arrays(struct page *page, struct sample *sample)
{
    struct array_writer writer = {.page = page, .sample = sample};
    write_first_nan(&writer);
    write_hidden_nan(page, sample->hidden_nan);
    choose(&writer);
    write_list(&writer);
    write_frames(&writer);
    if (writer.nan)
        free_result(&writer.nan->query);
}
