/* cuscribe diff: the first launch and thread at which two runs printed something different. */
#include <stdlib.h>
#include <sys/stat.h>

#include "diff_side.h"
#include "diff_text.h"
#include "json.h"
#include "key.h"
#include "line_view.h"
#include "sorter.h"

enum { FLAG_TOLERANCE = FLAG_OWN, FLAG_ATOL, FLAG_RTOL, FLAG_IGNORE_ADDRESSES };
enum { SIDES = 2 };

struct difference {
    bool found;
    uint64_t began;                  /* When its launch first printed: in run A, if it did there. */
    uint64_t nth;                    /* Which of the thread's lines it is, from 1. */
    struct packed_line lines[SIDES]; /* Empty for a side that lacks the line. */
};

struct count {
    uint64_t all, differing;
};

struct diff {
    struct reading readings[SIDES];
    struct side sides[SIDES];
    struct tolerance tolerance;

    struct difference first, in_launch;
    uint64_t launch_began[SIDES];
    struct count launches, threads;
    uint64_t lines[SIDES];
};

/* Fixes the least thread or launch that either side is at. False if both are at their end. */
static bool pick_next(const struct diff *diff, struct span (*part)(const struct packed_line *),
                      struct buffer *picked)
{
    const struct side *a = &diff->sides[0], *b = &diff->sides[1];
    if (!a->has_line && !b->has_line)
        return false;
    bool from_a =
        !b->has_line || (a->has_line && span_compare(part(&a->line), part(&b->line)) <= 0);
    struct span key = part(from_a ? &a->line : &b->line);
    buffer_clear(picked);
    buffer_append(picked, key.data, key.size);
    return true;
}

static bool has_prefix(struct span key, struct span prefix)
{
    return key.size >= prefix.size && memcmp(key.data, prefix.data, prefix.size) == 0;
}

/* The side's line if it is of this thread, or NULL. */
static const struct packed_line *take_note_of(struct diff *diff, int which, struct span thread,
                                              struct log_entry *entry)
{
    const struct side *side = &diff->sides[which];
    if (!side->has_line || !has_prefix(span_of_buffer(&side->line.key), thread))
        return NULL;
    key_unpack_line(need_span(&side->line.key), need_span(&side->line.value), entry);
    if (entry->microseconds < diff->launch_began[which])
        diff->launch_began[which] = entry->microseconds;
    diff->lines[which]++;
    return &side->line;
}

static void compare_thread(struct diff *diff, struct span thread)
{
    bool differs = false;
    for (uint64_t nth = 1;; nth++) {
        struct log_entry a, b;
        const struct packed_line *lines[] = {take_note_of(diff, 0, thread, &a),
                                             take_note_of(diff, 1, thread, &b)};
        if (!lines[0] && !lines[1])
            break;
        differs =
            differs || !lines[0] || !lines[1] || !texts_agree(a.text, b.text, &diff->tolerance);
        bool is_first = differs && !diff->in_launch.found;
        if (is_first) {
            diff->in_launch.found = true;
            diff->in_launch.nth = nth;
        }
        for (int which = 0; which < SIDES; which++) {
            if (is_first)
                packed_copy(&diff->in_launch.lines[which], lines[which]);
            if (lines[which])
                side_advance(&diff->sides[which]);
        }
    }
    diff->threads.all++;
    diff->threads.differing += differs;
}

static void compare_launch(struct diff *diff, struct span launch)
{
    struct buffer thread = {0};
    struct difference *found = &diff->in_launch;
    found->found = false;
    diff->launch_began[0] = diff->launch_began[1] = UINT64_MAX;
    while (pick_next(diff, packed_thread, &thread) && has_prefix(need_span(&thread), launch))
        compare_thread(diff, span_of_buffer(&thread));
    buffer_free(&thread);

    diff->launches.all++;
    diff->launches.differing += found->found;
    found->began = diff->launch_began[diff->launch_began[0] == UINT64_MAX];
    if (found->found && (!diff->first.found || found->began < diff->first.began)) {
        struct difference later = diff->first;
        diff->first = *found;
        *found = later;
    }
}

static void compare(struct diff *diff)
{
    struct side *sides = diff->sides;
    bool several = log_reader_process(diff->readings[0].reader, 1) ||
                   log_reader_process(diff->readings[1].reader, 1);
    bool by_rank =
        several && side_has_distinct_ranks(&sides[0]) && side_has_distinct_ranks(&sides[1]);
    for (int which = 0; which < SIDES; which++) {
        sides[which].by_rank = by_rank;
        side_load(&sides[which]);
    }
    struct buffer launch = {0};
    while (pick_next(diff, packed_launch, &launch))
        compare_launch(diff, need_span(&launch));
    buffer_free(&launch);
}

/* NULL if that side lacks the line. */
static const struct log_process *first_line(const struct diff *diff, int which,
                                            struct log_entry *line)
{
    const struct packed_line *packed = &diff->first.lines[which];
    return packed->key.size ? side_unpack(&diff->sides[which], packed, line) : NULL;
}

static const struct log_process *first_place(const struct diff *diff, struct log_entry *line)
{
    const struct log_process *process = first_line(diff, 0, line);
    return process ? process : first_line(diff, 1, line);
}

static void json_first(const struct diff *diff)
{
    struct log_entry line = {0};
    json_open("first", '{');
    json_process(first_place(diff, &line));
    json_id(&line.id);
    json_triple("block", line.block, line.has_block);
    json_triple("thread", line.thread, line.has_thread);
    json_number("line", diff->first.nth);
    for (int which = 0; which < SIDES; which++) {
        if (first_line(diff, which, &line))
            json_line_object(which ? "b" : "a", &line);
        else
            json_literal(which ? "b" : "a", "null");
    }
    json_close('}');
}

static void report_json(const struct diff *diff)
{
    json_open(NULL, '{');
    json_bool("same", !diff->first.found);
    json_number("launches", diff->launches.all);
    json_number("differing_launches", diff->launches.differing);
    json_number("threads", diff->threads.all);
    json_number("differing_threads", diff->threads.differing);
    if (diff->first.found)
        json_first(diff);
    else
        json_literal("first", "null");
    json_close('}');
}

static void print_first(const struct diff *diff)
{
    struct log_entry line = {0};
    const struct log_process *process = first_place(diff, &line);
    printf("first difference: %s%s", process->label ? process->label : "",
           process->label ? ": " : "");
    print_id(&line.id);
    if (line.has_thread)
        printf(" b(%s) t(%s), the thread's line %s\n", words_triple(line.block).text,
               words_triple(line.thread).text, words_number(diff->first.nth).text);
    else
        printf(", among lines with no thread, in order of text\n");
    for (int which = 0; which < SIDES; which++) {
        printf("%s%c ", style(which ? STYLE_GOOD : STYLE_BAD), which ? '+' : '-');
        if (first_line(diff, which, &line))
            printf("%.*s%s| %.*s", SPAN_ARGS(line.site), line.site.size ? " " : "",
                   SPAN_ARGS(line.text));
        else
            printf("(no such line)");
        printf("%s\n", style(STYLE_PLAIN));
    }
}

static void report_text(const struct diff *diff)
{
    for (int which = 0; which < SIDES; which++) {
        const struct log_reader *reader = diff->readings[which].reader;
        printf("%s %s%s: %s\n", which ? "+++" : "---", log_reader_process(reader, 0)->path,
               log_reader_process(reader, 1) ? " and the rest of its run" : "",
               words_count(diff->lines[which], "line").text);
    }
    if (!diff->first.found) {
        print_styled(STYLE_GOOD, "no difference");
        printf(" in %s\n", words_count(diff->launches.all, "launch").text);
        return;
    }
    print_first(diff);
    printf("differences in %s of %s, and in %s of their threads\n",
           words_number(diff->launches.differing).text,
           words_count(diff->launches.all, "launch").text,
           words_number(diff->threads.differing).text);
}

static void take_flags(struct diff *diff)
{
    struct reading *reading = &diff->readings[0];
    struct tolerance *tolerance = &diff->tolerance;
    for (int flag; (flag = reading_next_flag(reading));) {
        if (flag == FLAG_IGNORE_ADDRESSES)
            tolerance->ignore_addresses = true;
        else if (flag == FLAG_ATOL)
            tolerance->absolute = reading_number(reading, "atol");
        else if (flag == FLAG_RTOL)
            tolerance->relative = reading_number(reading, "rtol");
        else
            tolerance->absolute = tolerance->relative = reading_number(reading, "tolerance");
        tolerance->for_numbers |= flag != FLAG_IGNORE_ADDRESSES;
    }
}

static void open_sides(struct diff *diff)
{
    struct log_inputs given = diff->readings[0].inputs;
    struct stat status;
    bool one_folder =
        given.count == 1 &&
        (stat(given.paths[0], &status) != 0 ? given.folder_expected : S_ISDIR(status.st_mode));
    if (given.count != SIDES && !one_folder)
        verb_usage_error(&diff_verb, "expected two logs or folders, or one folder with two runs");
    if (one_folder && given.run)
        verb_usage_error(&diff_verb, "--run needs two folders");
    diff->readings[1] = diff->readings[0];
    for (int which = 0; which < SIDES; which++) {
        struct log_inputs *inputs = &diff->readings[which].inputs;
        inputs->count = 1;
        inputs->paths += one_folder ? 0 : which;
        if (one_folder || !given.nth_run)
            inputs->nth_run = one_folder && !which ? 2 : 1;
        reading_open(&diff->readings[which]);
        diff->sides[which].reading = &diff->readings[which];
    }
}

static int diff_main(int argc, char **argv)
{
    struct diff diff = {0};
    reading_init(&diff.readings[0], &diff_verb, argc, argv);
    take_flags(&diff);
    open_sides(&diff);
    compare(&diff);
    (diff.readings[0].json ? report_json : report_text)(&diff);

    int status = diff.first.found ? EXIT_FINDING : EXIT_SUCCESS;
    for (int which = 0; which < SIDES; which++) {
        side_free(&diff.sides[which]);
        packed_free(&diff.first.lines[which]);
        packed_free(&diff.in_launch.lines[which]);
        int damage = reading_warn(&diff.readings[which]);
        status = reading_close(&diff.readings[which], status ? status : damage);
    }
    return status;
}

static const struct flag own_flags[] = {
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
        "they differ or a log is damaged, and 2 if one cannot be read.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples =
        (const struct example[]){
            {"cuscribe diff", "Did the last run print what the one before did?"},
            {"cuscribe diff --rtol 1e-5 good/ bad/", "Where do results part, rounding aside?"},
            {0},
        },
    .main = diff_main,
};
