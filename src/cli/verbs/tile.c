/* cuscribe tile: lists the arrays that a run printed, or shows one. */
#include "tile.h"

#include <err.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/args/reading.h"
#include "cli/render/array.h"
#include "cli/render/npy.h"
#include "log/read/folder.h"

enum { FLAG_LABEL = FLAG_OWN, FLAG_FIELD, FLAG_STEP, FLAG_ALL_BLOCKS, FLAG_FIRST_NAN, FLAG_VIEW };

struct orders {
    struct tile_request request;
    enum array_view view;
    const char *output;
};

static void json_spread(const struct spread *spread)
{
    json_value("min", spread->least, spread->finite, !spread->has_reals);
    json_value("max", spread->most, spread->finite, !spread->has_reals);
    json_number("nan", spread->nans);
    json_number("inf", spread->infinities);
}

static void json_shape(const struct shape *shape)
{
    json_open("shape", '[');
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        json_number(NULL, shape->axes[axis].size);
    json_close(']');
    json_open("axes", '[');
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        json_string(NULL, shape->axes[axis].name);
    json_close(']');
    json_open("origin", '[');
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        json_number(NULL, shape->axes[axis].first);
    json_close(']');
}

void tile_json_array(const struct array_row *row)
{
    json_text("label", row->label);
    json_name("kernel", row->kernel);
    json_shape(&row->shape);
    json_number("launches", row->launches);
    json_number("prints", row->prints);
    json_spread(&row->spread);
}

static void json_list(struct arrays *arrays)
{
    json_open(NULL, '{');
    json_open("arrays", '[');
    for (struct array_row row; arrays_next_row(arrays, &row); json_close('}')) {
        json_open(NULL, '{');
        tile_json_array(&row);
    }
    json_close(']');
    json_close('}');
}

static void print_count(uint64_t count, enum style alarm)
{
    print_styled(count ? alarm : STYLE_DIM, " %9s", words_number(count).text);
}

static void print_list(struct arrays *arrays)
{
    print_styled(STYLE_BOLD, "%-12s %9s %12s %12s %9s %9s  %s", "shape", "printed", "min", "max",
                 "NaN", "inf", "kernel: label");
    putchar('\n');
    for (struct array_row row; arrays_next_row(arrays, &row);) {
        const struct spread *spread = &row.spread;
        printf("%-12s %9s %12s %12s", words_shape(&row.shape).text, words_number(row.prints).text,
               spread->finite ? words_value(spread->least, !spread->has_reals).text : "-",
               spread->finite ? words_value(spread->most, !spread->has_reals).text : "-");
        print_count(spread->nans, STYLE_BAD);
        print_count(spread->infinities, STYLE_WARNING);
        printf("  %.*s: ", SPAN_ARGS(row.kernel));
        print_styled(STYLE_NAME, "%.*s", SPAN_ARGS(row.label));
        putchar('\n');
    }
}

static int list_arrays(struct reading *reading, int field)
{
    struct arrays *arrays = need_result(arrays_read(reading->logs, &reading->filter, field));
    if (reading->json)
        json_list(arrays);
    else if (arrays->count)
        print_list(arrays);
    else
        warnx("no line that passes the filters holds %s", field ? "that field" : "a number");
    int status = reading_warn(reading, &arrays->query);
    return reading_close(reading, &arrays->query, arrays->count ? status : EXIT_FINDING);
}

/* Opens a list for each axis at whose start the element is, and closes those at whose end. */
static void json_values(const struct tile *tile)
{
    const struct shape *shape = &tile->shape;
    const char *key = "values";
    for (uint64_t position = 0; position < tile->count; position++) {
        uint64_t span = tile->count;
        for (uint32_t axis = 0; axis < shape->rank; span /= shape->axes[axis++].size, key = NULL)
            if (position % span == 0)
                json_open(key, '[');
        json_value(key, tile->values[position], tile->states[position], !tile->spread.has_reals);
        span = tile->count;
        for (uint32_t axis = 0; axis < shape->rank; span /= shape->axes[axis++].size)
            if ((position + 1) % span == 0)
                json_close(']');
    }
}

void tile_json(const char *key, const struct tile *tile, bool is_first_nan)
{
    json_open(key, '{');
    json_text("label", tile->label);
    json_id(&tile->id);
    json_process(tile->process);
    json_triple("block", tile->block, !tile->over_blocks || is_first_nan);
    json_number("step", tile->step);
    if (is_first_nan)
        json_element_place(&tile->nan);
    if (tile->outcome == TILE_FOUND) {
        json_number("steps", tile->steps);
        json_shape(&tile->shape);
        json_spread(&tile->spread);
        json_number("missing", tile->missing);
        json_number("disagreeing", tile->disputed);
        json_values(tile);
    }
    json_close('}');
}

static void print_origin(const struct tile *tile, bool with_block)
{
    print_styled(STYLE_BOLD, "%.*s", SPAN_ARGS(tile->label));
    if (tile->field)
        printf(" (field %d)", tile->field);
    printf(" in ");
    print_label(tile->process);
    print_id(&tile->id);
    if (with_block)
        printf(" b(%s)", words_triple(tile->block).text);
}

static void print_first_nan(const struct tile *tile)
{
    print_styled(STYLE_BAD, "first NaN: ");
    print_origin(tile, true);
    printf(" step %" PRIu64 " %s\n", tile->step, words_element_place(&tile->nan).text);
}

static void print_heading(const struct tile *tile)
{
    const struct spread *spread = &tile->spread;
    print_origin(tile, !tile->over_blocks);
    printf(" step %" PRIu64 " of %" PRIu64 ": %s", tile->step, tile->steps,
           words_shape(&tile->shape).text);
    if (spread->finite)
        printf(", %s to %s", words_value(spread->least, !spread->has_reals).text,
               words_value(spread->most, !spread->has_reals).text);
    if (spread->nans)
        print_styled(STYLE_BAD, ", %s NaN", words_number(spread->nans).text);
    if (spread->infinities)
        print_styled(STYLE_WARNING, ", %s inf", words_number(spread->infinities).text);
    if (tile->missing)
        printf(", %s not printed", words_number(tile->missing).text);
    putchar('\n');
}

static void print_remarks(const struct tile *tile)
{
    if (tile->lines > tile->count - tile->missing && !tile->disputed)
        printf("merged from %s, whose copies agree\n", words_count(tile->lines, "line").text);
    if (tile->has_other_blocks)
        printf("other blocks printed it too; pick one with --block, or take --all-blocks\n");
    if (tile->has_other_launches)
        printf("other launches printed it too; pick one with --launch%s\n",
               tile->process->label ? " and --rank" : "");
}

static void print_dispute(FILE *to, const struct tile *tile)
{
    fprintf(to, "copies disagree in %s: %s is %s and %s; the lowest thread's is taken\n",
            words_count(tile->disputed, "element").text,
            words_position(&tile->shape, tile->first_disputed, tile->shape.rank).text,
            words_exact(tile->values[tile->first_disputed], !tile->spread.has_reals).text,
            words_exact(tile->other_value, !tile->spread.has_reals).text);
}

static int refuse(const struct tile *tile, const struct tile_request *request)
{
    output_flush();
    if (tile->outcome == TILE_ABSENT && request->first_nan)
        warnx("no NaN in the lines that pass the filters");
    else if (tile->outcome == TILE_ABSENT)
        warnx("no array '%s' in the lines that pass the filters; `cuscribe tile` lists them",
              request->label);
    else if (tile->outcome == TILE_AMBIGUOUS)
        warnx("'%s' is in several labels, such as '%s' and '%s'; give one in full", request->label,
              tile->label.data, tile->rival.data);
    else if (tile->outcome == TILE_NO_STEP)
        warnx("'%s' has no step %" PRIu64 " there; its last is %" PRIu64, tile->label.data,
              tile->step, tile->steps);
    else
        warnx("'%s' is at least %s, past the limit of %s elements; narrow it with --block",
              tile->label.data, words_shape(&tile->shape).text,
              words_number(TILE_ELEMENT_LIMIT).text);
    return tile->outcome == TILE_ABSENT || tile->outcome == TILE_NO_STEP ? EXIT_FINDING
                                                                         : EXIT_USAGE;
}

static int render(const struct tile *tile, const struct orders *orders, bool json)
{
    bool has_nan = orders->request.first_nan && tile->outcome != TILE_ABSENT;
    if (json && (has_nan || tile->outcome == TILE_FOUND))
        tile_json(NULL, tile, orders->request.first_nan);
    else if (has_nan)
        print_first_nan(tile);
    if (tile->outcome != TILE_FOUND)
        return refuse(tile, &orders->request);
    if (orders->output && !npy_write(orders->output, tile)) {
        warn("cannot write to %s", orders->output);
        return EXIT_USAGE;
    }
    if (!json) {
        print_heading(tile);
        if (!orders->output)
            print_array(tile, orders->view);
        print_remarks(tile);
    }
    if (tile->disputed)
        print_dispute(json ? stderr : stdout, tile);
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

/* A label such as `out` or `sum` may well be the name of a folder or program here too. */
static bool is_input(const char *word)
{
    struct stat status;
    return strcmp(word, "-") == 0 || log_is_log_name(word) || holds_logs(word) ||
           (strpbrk(word, "./") && stat(word, &status) == 0);
}

static void take_flag(struct orders *orders, int flag)
{
    struct tile_request *request = &orders->request;
    request->all_blocks |= flag == FLAG_ALL_BLOCKS;
    request->first_nan |= flag == FLAG_FIRST_NAN;
    if (flag == FLAG_LABEL) {
        request->label = optarg;
    } else if (flag == FLAG_FIELD) {
        request->field = (int)args_count(1, INT32_MAX);
    } else if (flag == FLAG_STEP) {
        request->step = args_count(1, UINT32_MAX);
    } else if (flag == FLAG_VIEW) {
        args_expect(array_view_parse(optarg, &orders->view), "auto, table or map");
    } else if (flag == 'o') {
        args_expect(span_ends_with(span_of(optarg), ".npy"), "a name that ends in .npy");
        orders->output = optarg;
    }
}

static int tile_main(void)
{
    struct reading reading = READING_DEFAULTS;
    struct orders orders = {0};
    struct tile_request *request = &orders.request;
    for (int flag; (flag = reading_next_flag(&reading));)
        take_flag(&orders, flag);
    if (!request->label && *args_operands() && !is_input(*args_operands()))
        request->label = reading_take_operand(&reading);
    bool listing = !request->label && !request->first_nan;
    if (listing && (orders.output || request->step || request->all_blocks || orders.view))
        usage_error("--output, --step, --all-blocks and --view need a LABEL or --first-nan");
    if (request->first_nan && request->step)
        usage_error("--first-nan finds the step, so it does not go with --step");
    reading_open(&reading);
    if (listing)
        return list_arrays(&reading, request->field);
    struct tile *tile = need_result(tile_read(reading.logs, &reading.filter, request));
    int status = render(tile, &orders, reading.json);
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
        "Rebuilds the arrays that Triton, JAX Pallas and TileLang print an element a line. Of any "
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
