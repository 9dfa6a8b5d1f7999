/* cuscribe diff: the first launch and thread at which two runs printed something different. */
#include <stdlib.h>
#include <sys/stat.h>

#include "diff.h"

enum { FLAG_TOLERANCE = FLAG_OWN, FLAG_ATOL, FLAG_RTOL, FLAG_IGNORE_ADDRESSES };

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
    diff_compare(&diff);
    (diff.readings[0].json ? diff_print_json : diff_print_text)(&diff);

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
