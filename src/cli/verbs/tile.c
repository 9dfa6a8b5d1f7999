/* cuscribe tile: lists the arrays that a run printed, or shows one. */
#include "tile.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/args/reading.h"
#include "cli/render/array.h"
#include "cli/render/caller.h"
#include "cli/render/npy.h"
#include "log/read/folder.h"

enum {
    FLAG_LABEL = FLAG_OWN,
    FLAG_SITE,
    FLAG_NTH,
    FLAG_INDICES,
    FLAG_FIELD,
    FLAG_STEP,
    FLAG_ALL_BLOCKS,
    FLAG_FIRST_NAN,
    FLAG_VIEW
};

struct tile_options {
    struct tile_request request;
    enum array_view view;
    const char *output;
};

static void json_spread(struct json *json, const struct spread *spread)
{
    json_value(json, "min", spread->least, spread->finite, !spread->has_reals);
    json_value(json, "max", spread->most, spread->finite, !spread->has_reals);
    json_number(json, "nan", spread->nans);
    json_number(json, "inf", spread->infinities);
}

static void json_shape(struct json *json, const struct shape *shape)
{
    json_open(json, "shape", '[');
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        json_number(json, NULL, shape->axes[axis].size);
    json_close(json, ']');
    json_open(json, "axes", '[');
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        json_string(json, NULL, shape->axes[axis].name);
    json_close(json, ']');
    json_open(json, "origin", '[');
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        json_number(json, NULL, shape->axes[axis].first);
    json_close(json, ']');
}

static void json_array_id(struct json *json, const struct array_id *array)
{
    static const char *const layouts[] = {
        [LAYOUT_THREADS] = "threads", [LAYOUT_LINES] = "lines",     [LAYOUT_ROWS] = "rows",
        [LAYOUT_TENSOR] = "tensor",   [LAYOUT_INDICES] = "indices", [LAYOUT_BLOCKS] = "blocks",
    };
    json_text(json, "label", array->label);
    json_name(json, "site", array->site);
    json_string(json, "layout", layouts[array->layout]);
    if (array->field)
        json_number(json, "field", array->field);
    else
        json_null(json, "field");
}

void tile_json_array(struct json *json, const struct array_row *row)
{
    json_array_id(json, &row->id);
    json_name(json, "kernel", row->kernel);
    json_shape(json, &row->shape);
    json_number(json, "launches", row->launches);
    json_number(json, "prints", row->prints);
    json_spread(json, &row->spread);
}

static void json_list(struct json *json, struct arrays *arrays)
{
    json_open(json, NULL, '{');
    json_open(json, "arrays", '[');
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        if (!array_is_listed(&row))
            continue;
        json_open(json, NULL, '{');
        tile_json_array(json, &row);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void print_count(FILE *out, uint64_t count, enum style nonzero_style)
{
    print_styled(out, count ? nonzero_style : STYLE_DIM, " %9s", words_number(count).text);
}

static void print_list(FILE *out, struct arrays *arrays)
{
    print_styled(out, STYLE_BOLD, "%-12s %9s %12s %12s %9s %9s  %s", "shape", "printed", "min",
                 "max", "NaN", "inf", "kernel: label");
    putc('\n', out);
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        const struct spread *spread = &row.spread;
        if (!array_is_listed(&row))
            continue;
        fprintf(out, "%-12s %9s %12s %12s", words_shape(&row.shape).text,
                words_number(row.prints).text,
                spread->finite ? words_value(spread->least, !spread->has_reals).text : "-",
                spread->finite ? words_value(spread->most, !spread->has_reals).text : "-");
        print_count(out, spread->nans, STYLE_BAD);
        print_count(out, spread->infinities, STYLE_WARNING);
        fprintf(out, "  %.*s: ", SPAN_ARGS(row.kernel));
        print_styled(out, STYLE_NAME, "%.*s", SPAN_ARGS(row.id.label));
        if (!row.id.is_last_field)
            fprintf(out, " (field %" PRIu32 ")", row.id.field);
        if (row.id.site.size)
            print_styled(out, STYLE_DIM, "  %.*s", SPAN_ARGS(row.id.site));
        putc('\n', out);
    }
}

static int list_arrays(struct reading *reading, const struct line_form *form)
{
    struct arrays *arrays = need_result(arrays_read(reading->logs, &reading->filter, form));
    if (reading->wants_json)
        json_list(&reading->json, arrays);
    else if (arrays->listed)
        print_list(reading->out, arrays);
    else
        output_warn("no line that passes the filters holds %s",
                    form->field ? "that field" : "a number");
    int status = reading_warn(reading, &arrays->query);
    return reading_close(reading, &arrays->query, arrays->listed ? status : EXIT_FINDING);
}

/* Writes the flat array as nested lists: before each element it opens a list for every axis that
 * starts there, and after it closes those that end there. */
static void json_values(struct json *json, const struct tile *tile)
{
    const struct shape *shape = &tile->shape;
    const char *key = "values";
    for (uint64_t position = 0; position < tile->count; position++) {
        uint64_t span = tile->count;
        for (uint32_t axis = 0; axis < shape->rank; span /= shape->axes[axis++].size, key = NULL)
            if (position % span == 0)
                json_open(json, key, '[');
        json_value(json, key, tile->values[position], tile->states[position],
                   !tile->spread.has_reals);
        span = tile->count;
        for (uint32_t axis = 0; axis < shape->rank; span /= shape->axes[axis++].size)
            if ((position + 1) % span == 0)
                json_close(json, ']');
    }
}

void tile_json(struct json *json, const char *key, const struct tile *tile, bool is_first_nan)
{
    json_open(json, key, '{');
    json_array_id(json, &tile->array);
    json_id(json, &tile->id);
    json_process(json, tile->process);
    json_triple(json, "block", tile->location.block,
                tile->location.has_block && (!tile->over_blocks || is_first_nan));
    json_number(json, "step", tile->step);
    if (is_first_nan) {
        json_location(json, &tile->location);
        json_caller(json, &tile->caller);
    }
    if (tile->outcome == TILE_FOUND) {
        json_number(json, "steps", tile->steps);
        json_shape(json, &tile->shape);
        json_spread(json, &tile->spread);
        json_open(json, "scale", '[');
        for (int end = 0; end < 2; end++)
            json_value(json, NULL, tile->scale[end], tile->spread.finite, !tile->spread.has_reals);
        json_close(json, ']');
        json_number(json, "missing", tile->missing);
        json_number(json, "disagreeing", tile->disputed);
        json_values(json, tile);
    }
    json_close(json, '}');
}

static void print_origin(FILE *out, const struct tile *tile, bool with_block)
{
    print_styled(out, STYLE_BOLD, "%.*s", SPAN_ARGS(tile->array.label));
    if (tile->array.field)
        fprintf(out, " (field %" PRIu32 ")", tile->array.field);
    fprintf(out, " in ");
    print_label(out, tile->process);
    print_id(out, &tile->id);
    if (with_block)
        print_block(out, &tile->location);
}

static void print_first_nan(FILE *out, const struct tile *tile)
{
    print_styled(out, STYLE_BAD, "first NaN: ");
    print_origin(out, tile, true);
    fprintf(out, " step %" PRIu64 " %s\n", tile->step, words_location(&tile->location).text);
    print_caller(out, &tile->caller, false);
}

static void print_heading(FILE *out, const struct tile *tile)
{
    const struct spread *spread = &tile->spread;
    print_origin(out, tile, !tile->over_blocks);
    fprintf(out, " step %" PRIu64 " of %" PRIu64 ": %s", tile->step, tile->steps,
            words_shape(&tile->shape).text);
    for (uint32_t axis = 0; axis < tile->shape.rank; axis++) {
        if (!tile->shape.axes[axis].name && tile->shape.axes[axis].first) {
            fprintf(out, " from %s", words_position(&tile->shape, 0, tile->shape.rank).text);
            break;
        }
    }
    if (spread->finite)
        fprintf(out, ", %s to %s", words_value(spread->least, !spread->has_reals).text,
                words_value(spread->most, !spread->has_reals).text);
    if (spread->nans)
        print_styled(out, STYLE_BAD, ", %s NaN", words_number(spread->nans).text);
    if (spread->infinities)
        print_styled(out, STYLE_WARNING, ", %s inf", words_number(spread->infinities).text);
    if (tile->missing)
        fprintf(out, ", %s not printed", words_number(tile->missing).text);
    putc('\n', out);
}

/* Says how lines were read that could mean something else, unless a flag has chosen. */
static void print_reading(FILE *out, const struct tile *tile, const struct line_form *form)
{
    const struct array_id *array = &tile->array;
    if (tile->joins_blocks)
        fprintf(out,
                "no two blocks printed the same index, so they are joined; --block picks one\n");
    if (array->layout == LAYOUT_LINES)
        fprintf(out, "the lines name no thread, so they are in the order printed\n");
    if (span_ends_with(array->label, LABEL_ABRIDGED))
        fprintf(out, "`...` hides some values, so these are in the order printed, and their true "
                     "indices are unknown\n");
    if (form->field || form->has_indices)
        return;
    bool is_by_line = array->layout == LAYOUT_THREADS || array->layout == LAYOUT_LINES;
    if (array->layout == LAYOUT_INDICES)
        fprintf(out, "placed by the printed indices; --indices 0 places by block and thread\n");
    else if (array->layout == LAYOUT_ROWS ||
             (is_by_line && array->rank > (array->layout == LAYOUT_LINES)))
        fprintf(out, "read as a row a line; --field N takes only each line's Nth number, and "
                     "--indices N its first N as an index\n");
    else if (is_by_line && array->previous_field)
        fprintf(out, "read with no index; --indices N takes each line's first N numbers as one\n");
}

static void print_remarks(FILE *out, const struct tile *tile)
{
    if (tile->other_site.size)
        fprintf(out, "this is the print at %s; %s has the same label; pick one with --site\n",
                tile->array.site.size ? tile->array.site.data : "an unknown site",
                tile->other_site.data);
    else if (tile->namesakes)
        fprintf(out, "the list has %s with this label; pick one with --nth\n",
                words_count(tile->namesakes, "later array").text);
    if (tile->lines > tile->count - tile->missing && !tile->disputed)
        fprintf(out, "merged from %s, whose copies agree\n", words_count(tile->lines, "line").text);
    if (tile->has_other_blocks)
        fprintf(out, "other blocks printed it too; pick one with --block, or take --all-blocks\n");
    if (tile->has_other_launches)
        fprintf(out, "other launches printed it too; pick one with --launch%s\n",
                tile->process->label ? " and --rank" : "");
}

static void print_disagreement(FILE *out, const struct tile *tile)
{
    fprintf(out, "copies disagree in %s: %s is %s and %s; %s is taken\n",
            words_count(tile->disputed, "element").text,
            words_position(&tile->shape, tile->first_disputed, tile->shape.rank).text,
            words_exact(tile->values[tile->first_disputed], !tile->spread.has_reals).text,
            words_exact(tile->other_value, !tile->spread.has_reals).text,
            isfinite(tile->values[tile->first_disputed]) ? "the lowest thread's" : "the former");
}

static void explain_no_nan(const struct log_reader *logs)
{
    uint64_t skipped = 0;
    const struct log_process *process;
    for (size_t place = 0; (process = log_reader_process(logs, place)); place++)
        skipped += process->health.stray;
    if (skipped)
        output_warn(
            "skipped %s, where a NaN may be; the other lines that pass the filters hold none",
            words_count(skipped, "untagged line").text);
    else
        output_warn("no NaN in the lines that pass the filters");
}

static int explain_no_array(const struct reading *reading, const struct tile *tile,
                            const struct tile_request *request)
{
    output_flush(reading->out);
    if (tile->outcome == TILE_ABSENT && request->first_nan)
        explain_no_nan(reading->logs);
    else if (tile->outcome == TILE_ABSENT)
        output_warn("no array '%s' in the lines that pass the filters; `cuscribe tile` lists them",
                    request->label);
    else if (tile->outcome == TILE_AMBIGUOUS)
        output_warn("'%s' is in several labels, such as '%s' and '%s'; give one in full",
                    request->label, tile->array.label.data, tile->rival.data);
    else if (tile->outcome == TILE_NO_STEP)
        output_warn("'%s' has no step %" PRIu64 " there; its last is %" PRIu64,
                    tile->array.label.data, tile->step, tile->steps);
    else
        output_warn("'%s' is %s, past the limit of %s elements; narrow it with --block",
                    tile->array.label.data, words_shape(&tile->shape).text,
                    words_number(TILE_ELEMENT_LIMIT).text);
    return tile->outcome == TILE_ABSENT || tile->outcome == TILE_NO_STEP ? EXIT_FINDING
                                                                         : EXIT_USAGE;
}

static int render(struct reading *reading, const struct tile *tile,
                  const struct tile_options *options)
{
    bool has_nan = options->request.first_nan && tile->outcome != TILE_ABSENT;
    if (reading->wants_json && (has_nan || tile->outcome == TILE_FOUND))
        tile_json(&reading->json, NULL, tile, options->request.first_nan);
    else if (has_nan)
        print_first_nan(reading->out, tile);
    if (tile->outcome != TILE_FOUND)
        return explain_no_array(reading, tile, &options->request);
    if (options->output && !npy_write(options->output, tile)) {
        output_warn("cannot write to %s: %s", options->output, strerror(errno));
        return EXIT_USAGE;
    }
    if (!reading->wants_json) {
        print_heading(reading->out, tile);
        if (!options->output)
            print_array(reading->out, tile, options->view);
        print_reading(reading->out, tile, &options->request.form);
        print_remarks(reading->out, tile);
    }
    if (tile->disputed)
        print_disagreement(reading->wants_json ? output_messages() : reading->out, tile);
    return EXIT_SUCCESS;
}

static bool holds_logs(const char *folder)
{
    char pattern[PATH_MAX];
    glob_t found;
    snprintf(pattern, sizeof pattern, "%s/*.log*", folder);
    bool any = glob(pattern, GLOB_NOSORT, NULL, &found) == 0;
    globfree(&found);
    return any;
}

/* Whether the first operand is a log or folder rather than a label. That a file exists is not
 * enough: a label such as `out` or `sum` may also name a folder or program. */
static bool is_input(const char *word)
{
    struct stat status;
    return strcmp(word, "-") == 0 || log_is_log_name(word) || holds_logs(word) ||
           (strpbrk(word, "./") && stat(word, &status) == 0);
}

static void parse_flag(struct tile_options *options, int flag)
{
    struct tile_request *request = &options->request;
    request->all_blocks |= flag == FLAG_ALL_BLOCKS;
    request->first_nan |= flag == FLAG_FIRST_NAN;
    if (flag == FLAG_LABEL) {
        request->label = optarg;
    } else if (flag == FLAG_FIELD) {
        request->form.field = (uint32_t)args_count(1, INT32_MAX);
    } else if (flag == FLAG_INDICES) {
        request->form.has_indices = true;
        request->form.indices = (uint32_t)args_count(0, RANK_LIMIT - 1);
    } else if (flag == FLAG_SITE) {
        request->site = optarg;
    } else if (flag == FLAG_NTH) {
        request->skip = args_count(1, UINT32_MAX) - 1;
    } else if (flag == FLAG_STEP) {
        request->step = args_count(1, UINT32_MAX);
    } else if (flag == FLAG_VIEW) {
        args_expect(array_view_parse(optarg, &options->view), "auto, table or map");
    } else if (flag == 'o') {
        args_expect(span_ends_with(span_of(optarg), ".npy"), "a name that ends in .npy");
        options->output = optarg;
    }
}

static int tile_main(void)
{
    struct reading reading = READING_DEFAULTS;
    struct tile_options options = {0};
    struct tile_request *request = &options.request;
    for (int flag; (flag = reading_next_flag(&reading));)
        parse_flag(&options, flag);
    if (!request->label && *args_operands() && !is_input(*args_operands()))
        request->label = reading_take_operand(&reading);
    bool listing = !request->label && !request->first_nan;
    if (listing && (options.output || request->step || request->all_blocks || options.view ||
                    request->site || request->skip))
        usage_error(
            "--output, --step, --all-blocks, --site, --nth and --view need a LABEL or --first-nan");
    if (request->first_nan && (request->step || request->skip))
        usage_error("--first-nan finds the array and step, so it does not go with --nth or --step");
    if (request->form.field && request->form.field <= request->form.indices)
        usage_error("--field counts the indices too, so it must be more than --indices");
    reading_open(&reading);
    if (listing)
        return list_arrays(&reading, &request->form);
    struct tile *tile = need_result(tile_read(reading.logs, &reading.filter, request));
    int status = render(&reading, tile, &options);
    int damage = reading_warn(&reading, &tile->query);
    return reading_close(&reading, &tile->query, status ? status : damage);
}

static const struct flag own_flags[] = {
    {.id = FLAG_FIRST_NAN,
     .name = "first-nan",
     .help = "Find the earliest NaN, and show the array that holds it."},
    {.id = FLAG_STEP,
     .name = "step",
     .value = "N",
     .help = "The Nth time that the array was printed, as in a loop.",
     .preset = "1"},
    {.id = FLAG_ALL_BLOCKS,
     .name = "all-blocks",
     .help = "Stack the arrays of all blocks that pass the filters."},
    {.id = FLAG_FIELD,
     .name = "field",
     .value = "N",
     .help = "Take the Nth number of each line, over blocks and threads.",
     .preset = "the one that LABEL names, or the last"},
    {.id = FLAG_INDICES,
     .name = "indices",
     .value = "N",
     .help = "Take the first N numbers of each line as its index; 0 for none.",
     .preset = "those in brackets, or after row and col"},
    {.id = FLAG_SITE,
     .name = "site",
     .value = "[FILE:]LINE",
     .help = "The print at this source line, where several have the label."},
    {.id = FLAG_NTH,
     .name = "nth",
     .value = "N",
     .help = "The Nth of the listed arrays that LABEL fits.",
     .preset = "1"},
    {.id = FLAG_LABEL,
     .name = "label",
     .value = "LABEL",
     .help = "The label, where it could be taken for a log or folder."},
    {.id = FLAG_VIEW,
     .name = "view",
     .value = "auto|table|map",
     .help = "How to show the array; auto is a table if that fits the terminal."},
    {.id = 'o', .name = "output", .value = "FILE", .help = "Write the array to FILE.npy."},
    JSON_FLAG("Print one JSON object, with the values in nested lists."),
    COLOR_FLAG,
    {0},
};

const struct verb tile_verb = {
    .name = "tile",
    .operands = "[LABEL] " READING_OPERANDS,
    .summary = "show printed values as an array, or find the first NaN",
    .description =
        "Rebuilds printed arrays: an element a line, as in A[2][3] = 1.5, or a row a line, and "
        "those of Triton, JAX Pallas, TileLang, CuTe and Warp. Of any "
        "other line it takes one number, over blocks and threads. With no LABEL it lists the "
        "arrays. With a label, or a word of one, it shows the first launch, block and step that "
        "pass the filters.\nExits 1 if there is nothing to show or a log is damaged, and 2 if one "
        "cannot be read or the array has over 16,777,216 elements.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe tile", "Which arrays were printed, and which hold a NaN?"},
                 {"cuscribe tile --first-nan", "Where was the first NaN born?"},
                 {"cuscribe tile scores -b 2,0 --step 3", "One block's tile in its third round."},
                 {"cuscribe tile out --all-blocks -o out.npy", "All blocks' tiles, for NumPy."}},
    .main = tile_main,
};
