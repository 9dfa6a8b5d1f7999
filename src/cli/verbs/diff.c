/* cuscribe diff: the first launch and thread at which two runs printed something different. */
#include <stdlib.h>
#include <sys/stat.h>

#include "cli/args/no_match.h"
#include "cli/args/reading.h"
#include "cli/render/array.h"
#include "query/diff/diff.h"

enum {
    FLAG_TOLERANCE = FLAG_OWN,
    FLAG_ATOL,
    FLAG_RTOL,
    FLAG_IGNORE_ADDRESSES,
    FLAG_ELEMENTS,
    FLAG_LAUNCH_A,
    FLAG_LAUNCH_B
};

struct comparison {
    struct reading sides[SIDES];
    struct tolerance tolerance;
    bool by_element;
    struct reading launches[SIDES]; /* Only for the parsed values of --launch-a and --launch-b. */
    bool by_launch;
};

/* Whether every log was recorded with --exact, and so holds its floats in full. */
static bool is_exact(const struct comparison *comparison)
{
    const struct log_process *process;
    for (int which = 0; which < SIDES; which++)
        for (size_t i = 0; (process = log_reader_process(comparison->sides[which].logs, i)); i++)
            if (!log_field_number(&process->head, KEY_EXACT))
                return false;
    return true;
}

static void json_first(struct json *json, const struct difference *first)
{
    const struct kept *place = first->lines[!first->lines[0]];
    json_open(json, "first", '{');
    json_process(json, place->process);
    json_id(json, &place->entry.id);
    json_triple(json, "block", place->entry.block, place->entry.has_block);
    json_triple(json, "thread", place->entry.thread, place->entry.has_thread);
    json_number(json, "line", first->nth);
    json_line_object(json, "a", first->lines[0] ? &first->lines[0]->entry : NULL);
    json_line_object(json, "b", first->lines[1] ? &first->lines[1]->entry : NULL);
    json_close(json, '}');
}

static void json_diff(struct json *json, const struct diff *diff, bool exact)
{
    json_open(json, NULL, '{');
    json_bool(json, "same", !diff->first.nth);
    json_number(json, "launches", diff->launches.all);
    json_number(json, "differing_launches", diff->launches.differing);
    json_number(json, "threads", diff->threads.all);
    json_number(json, "differing_threads", diff->threads.differing);
    if (diff->first.nth)
        json_first(json, &diff->first);
    else
        json_null(json, "first");
    json_bool(json, "exact", exact);
    json_close(json, '}');
}

static void print_first(FILE *out, const struct difference *first)
{
    const struct kept *place = first->lines[!first->lines[0]];
    fprintf(out, "first difference: ");
    print_label(out, place->process);
    print_id(out, &place->entry.id);
    if (place->entry.has_thread)
        fprintf(out, " b(%s) t(%s), the thread's line %s\n", words_triple(place->entry.block).text,
                words_triple(place->entry.thread).text, words_number(first->nth).text);
    else
        fprintf(out, ", among lines with no thread, in order of text\n");
    for (int which = 0; which < SIDES; which++) {
        const struct kept *line = first->lines[which];
        fprintf(out, "%s%c ", style(which ? STYLE_GOOD : STYLE_BAD), which ? '+' : '-');
        if (line)
            fprintf(out, "%.*s%s| %.*s", SPAN_ARGS(line->entry.site),
                    line->entry.site.size ? " " : "", SPAN_ARGS(line->entry.text));
        else
            fprintf(out, "(no such line)");
        fprintf(out, "%s\n", style(STYLE_PLAIN));
    }
}

static void print_sides(FILE *out, const struct comparison *comparison, const uint64_t lines[SIDES])
{
    for (int which = 0; which < SIDES; which++) {
        const struct reading *side = &comparison->sides[which];
        const struct log_filter *tags = &side->filter.tags;
        fprintf(out, "%s %s%s", which ? "+++" : "---", log_reader_process(side->logs, 0)->path,
                log_reader_process(side->logs, 1) ? " and the rest of its run" : "");
        if (comparison->by_launch)
            fprintf(out, " %s#%" PRIu64, tags->kernels ? tags->kernels : "",
                    tags->launches.ranges[0].low);
        fprintf(out, ": %s\n", words_count(lines[which], "line").text);
    }
    if (!is_exact(comparison))
        fprintf(out, "compared the printed digits; `cuscribe run --exact` logs floats in full\n");
}

static void print_diff(FILE *out, const struct diff *diff)
{
    if (!diff->first.nth) {
        print_styled(out, STYLE_GOOD, "no difference");
        fprintf(out, " in %s\n", words_count(diff->launches.all, "launch").text);
        return;
    }
    print_first(out, &diff->first);
    fprintf(out, "differences in %s of %s, and in %s of their threads\n",
            words_number(diff->launches.differing).text,
            words_count(diff->launches.all, "launch").text,
            words_number(diff->threads.differing).text);
}

static void json_elements(struct json *json, const struct diff_elements *diff, bool exact)
{
    const struct element_difference *first = &diff->first;
    json_open(json, NULL, '{');
    json_bool(json, "same", !diff->arrays.differing);
    json_number(json, "arrays", diff->arrays.all);
    json_number(json, "differing_arrays", diff->arrays.differing);
    json_number(json, "elements", diff->elements.all);
    json_number(json, "differing_elements", diff->elements.differing);
    json_number(json, "other_lines", diff->other_lines[0] + diff->other_lines[1]);
    if (diff->arrays.differing) {
        json_open(json, "first", '{');
        json_process(json, first->process);
        json_id(json, &first->id);
        json_text(json, "label", first->label);
        json_triple(json, "block", first->location.block, first->location.has_block);
        json_number(json, "step", first->step);
        json_location(json, &first->location);
        json_name(json, "a", first->texts[0]);
        json_name(json, "b", first->texts[1]);
        json_close(json, '}');
    } else {
        json_null(json, "first");
    }
    json_bool(json, "exact", exact);
    json_close(json, '}');
}

static void print_first_element(FILE *out, const struct element_difference *first)
{
    fprintf(out, "first difference: %.*s in ", SPAN_ARGS(first->label));
    print_label(out, first->process);
    print_id(out, &first->id);
    print_block(out, &first->location);
    fprintf(out, " step %" PRIu64 " %s\n", first->step, words_location(&first->location).text);
    for (int which = 0; which < SIDES; which++) {
        struct span text =
            first->texts[which].size ? first->texts[which] : span_of("(not printed)");
        print_styled(out, which ? STYLE_GOOD : STYLE_BAD, "%c %.*s", which ? '+' : '-',
                     SPAN_ARGS(text));
        putc('\n', out);
    }
}

static void print_elements(FILE *out, const struct diff_elements *diff)
{
    if (diff->arrays.differing) {
        print_first_element(out, &diff->first);
        fprintf(out, "differences in %s of %s, and in %s of %s\n",
                words_number(diff->arrays.differing).text,
                words_count(diff->arrays.all, "array").text,
                words_number(diff->elements.differing).text,
                words_count(diff->elements.all, "element").text);
    } else {
        print_styled(out, STYLE_GOOD, "no difference");
        fprintf(out, " in %s of %s\n", words_count(diff->elements.all, "element").text,
                words_count(diff->arrays.all, "array").text);
    }
}

static void parse_launch(struct reading *launch)
{
    reading_parse_launch(launch);
    const struct ranges *numbers = &launch->filter.tags.launches;
    args_expect(launch->wants_last || (numbers->count == 1 && numbers->ranges[0].low &&
                                       numbers->ranges[0].low == numbers->ranges[0].high),
                "one launch: N, KERNEL#N or last");
}

static bool names_launch(const struct reading *reading)
{
    return reading->wants_last || reading->filter.tags.launches.count;
}

static void parse_flags(struct comparison *comparison)
{
    struct tolerance *tolerance = &comparison->tolerance;
    for (int flag; (flag = reading_next_flag(&comparison->sides[0]));) {
        if (flag == FLAG_ATOL || flag == FLAG_TOLERANCE)
            tolerance->absolute = args_number();
        if (flag == FLAG_RTOL || flag == FLAG_TOLERANCE)
            tolerance->relative = args_number();
        if (flag == FLAG_LAUNCH_A || flag == FLAG_LAUNCH_B)
            parse_launch(&comparison->launches[flag == FLAG_LAUNCH_B]);
        tolerance->for_numbers |= flag == FLAG_ATOL || flag == FLAG_RTOL || flag == FLAG_TOLERANCE;
        tolerance->ignore_addresses |= flag == FLAG_IGNORE_ADDRESSES;
        comparison->by_element |= flag == FLAG_ELEMENTS;
    }
    comparison->by_launch = names_launch(&comparison->launches[0]);
    if (comparison->by_launch != names_launch(&comparison->launches[1]))
        usage_error("--launch-a and --launch-b go together");
    if (comparison->by_launch && names_launch(&comparison->sides[0]))
        usage_error("--launch does not go with --launch-a and --launch-b");
}

/* Narrows one side's filter to its --launch-a or --launch-b. If only one of those flags names a
 * kernel, both sides take that kernel. */
static void narrow_to_launch(struct comparison *comparison, int which)
{
    struct reading *side = &comparison->sides[which];
    const struct log_filter *own = &comparison->launches[which].filter.tags,
                            *other = &comparison->launches[!which].filter.tags;
    side->wants_last = comparison->launches[which].wants_last;
    side->filter.tags.launches = own->launches;
    if (own->kernels || other->kernels)
        side->filter.tags.kernels = own->kernels ? own->kernels : other->kernels;
}

/* Lines are matched by launch, so both launches get one alias: the first launch's number, and also
 * its kernel's name if the two kernels differ. */
static void pair_launches(struct reading sides[SIDES])
{
    const char *a = sides[0].filter.tags.kernels, *b = sides[1].filter.tags.kernels;
    if (!a != !b)
        sides[0].filter.tags.kernels = sides[1].filter.tags.kernels = a ? a : b;
    struct log_id alias = {.number = sides[0].filter.tags.launches.ranges[0].low};
    if (a && b && strcmp(a, b) != 0)
        alias.kernel = span_of(a);
    sides[0].filter.alias = sides[1].filter.alias = alias;
}

static void open_sides(struct comparison *comparison)
{
    struct reading *sides = comparison->sides;
    struct log_inputs given = sides[0].inputs;
    struct stat status;
    bool one_run = given.count == 1 && comparison->by_launch;
    bool one_folder =
        given.count == 1 && !one_run &&
        (stat(given.paths[0], &status) != 0 ? given.folder_expected : S_ISDIR(status.st_mode));
    if (given.count != SIDES && !one_folder && !one_run)
        usage_error("expected two logs or folders, or one folder with two runs");
    if (one_folder && given.run)
        usage_error("--run needs two folders");
    if (one_run && strcmp(given.paths[0], "-") == 0)
        usage_error("two launches of one log need a file, since it is read twice");
    sides[1] = sides[0];
    for (int which = 0; which < SIDES; which++) {
        struct log_inputs *inputs = &sides[which].inputs;
        inputs->count = 1;
        inputs->paths += given.count == SIDES ? which : 0;
        if (one_folder || !given.nth_run)
            inputs->nth_run = one_folder && !which ? 2 : 1;
        if (comparison->by_launch)
            narrow_to_launch(comparison, which);
        reading_open(&sides[which]);
    }
    if (comparison->by_launch)
        pair_launches(sides);
}

/* Prints the `---` and `+++` lines. Exits if the filters or the chosen launches leave no line of
 * either side, which is more likely a typing error than an agreement. */
static void print_heading(const struct comparison *comparison, const uint64_t lines[SIDES])
{
    if (comparison->by_launch && !lines[0] && !lines[1])
        output_fail("neither of those launches has a line to compare");
    const struct reading *side = &comparison->sides[0];
    if (!lines[0] && !lines[1] &&
        no_match_explain(side->logs, &side->filter, side->kernel_flag, true))
        output_fail("the filters leave nothing to compare");
    if (!side->wants_json)
        print_sides(side->out, comparison, lines);
}

/* Compares the sides and prints the outcome. Sets `*differs`, and returns the analysis for the
 * caller to free. */
static struct query *compare(struct comparison *comparison, bool *differs)
{
    struct reading *sides = comparison->sides;
    struct log_reader *logs[] = {sides[0].logs, sides[1].logs};
    struct filter filters[] = {sides[0].filter, sides[1].filter};
    if (comparison->by_element) {
        struct diff_elements *diff =
            need_result(diff_elements_read(logs, filters, &comparison->tolerance));
        print_heading(comparison, diff->lines);
        if (sides[0].wants_json)
            json_elements(&sides[0].json, diff, is_exact(comparison));
        else
            print_elements(sides[0].out, diff);
        *differs = diff->arrays.differing;
        return &diff->query;
    }
    struct diff *diff = need_result(diff_read(logs, filters, &comparison->tolerance));
    print_heading(comparison, diff->lines);
    if (sides[0].wants_json)
        json_diff(&sides[0].json, diff, is_exact(comparison));
    else
        print_diff(sides[0].out, diff);
    *differs = diff->first.nth;
    return &diff->query;
}

/* Lines are paired by their tags, so all would differ. */
static void refuse_plain_against_tagged(const struct reading sides[SIDES])
{
    if (log_reader_process(sides[0].logs, 0)->is_plain !=
        log_reader_process(sides[1].logs, 0)->is_plain)
        output_fail(
            "only one side is plain text; make the other so with `cuscribe show --as-printed`");
}

static int diff_main(void)
{
    struct comparison comparison = {.sides = {READING_DEFAULTS}};
    struct reading *sides = comparison.sides;
    parse_flags(&comparison);
    open_sides(&comparison);
    refuse_plain_against_tagged(sides);
    bool differs;
    struct query *result = compare(&comparison, &differs);
    result->has_lines |= differs; /* `result` knows only of the first side's lines. */
    int status = differs ? EXIT_FINDING : EXIT_SUCCESS;
    status |= reading_warn(&sides[0], result);
    status |= reading_warn(&sides[1], result);
    return reading_close(&sides[1], NULL, reading_close(&sides[0], result, status));
}

static const struct flag own_flags[] = {
    {.id = FLAG_ELEMENTS,
     .name = "elements",
     .help = "Compare the arrays that tile lists, by index, whichever threads printed them."},
    {.id = FLAG_LAUNCH_A,
     .name = "launch-a",
     .value = "[KERNEL#]N",
     .help = "Compare this launch with that of --launch-b: in one run, unless two are named."},
    {.id = FLAG_LAUNCH_B, .name = "launch-b", .value = "[KERNEL#]N", .help = "The other launch."},
    {.id = FLAG_ATOL,
     .name = "atol",
     .value = "X",
     .help = "Numbers agree if they differ by X at most."},
    {.id = FLAG_RTOL,
     .name = "rtol",
     .value = "X",
     .help = "Numbers agree if they differ by X times the larger at most."},
    {.id = FLAG_TOLERANCE,
     .name = "tolerance",
     .value = "X",
     .help = "Both --atol X and --rtol X."},
    {.id = FLAG_IGNORE_ADDRESSES,
     .name = "ignore-addresses",
     .help = "Any two numbers that start with 0x agree."},
    JSON_FLAG("Print one JSON object."),
    COLOR_FLAG,
    {0},
};

const struct verb diff_verb = {
    .name = "diff",
    .operands = "[DIR | LOG|DIR|- LOG|DIR|-]",
    .summary = "find where two runs first differ",
    .description =
        "Compares what each thread of each launch printed, whatever the order and times "
        "in which threads ran. A folder stands for its newest run; with one folder, or "
        "no argument, the two newest runs are compared.\nExits 0 if the runs agree, 1 if "
        "they differ or a log is damaged, and 2 if one cannot be read or the filters leave no "
        "line.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe diff", "Did the last run print what the one before did?"},
                 {"cuscribe diff --rtol 1e-5 good/ bad/", "Where do results part, rounding aside?"},
                 {"cuscribe diff --elements", "Did num_warps change any value?"},
                 {"cuscribe diff --launch-a step#1 --launch-b step#2",
                  "Two launches of the last run."}},
    .main = diff_main,
};
