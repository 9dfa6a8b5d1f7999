#include "package.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "cli/args/reading.h"
#include "protocol/options.h"
#include "query/lines/excerpt.h"
#include "run/front.h"
#include "run/preload.h"

static void parse_capture_flags(struct json *json)
{
    json_open(json, "variables", '{');
    for (const struct flag *flag; (flag = args_next_flag());) {
        const char *value = optarg ? optarg : "on";
        const char *expected = options_check(flag, value);
        args_expect(!expected, expected);
        json_string(json, flag->variable, value);
    }
    json_close(json, '}');
}

/* --start [capture flags] [FOLDER]: checks the flags, and prints their environment variables and
 * the library's path. If there is a driver, it writes a front (see run/front.h) to FOLDER. */
static int start_main(void)
{
    struct front front;
    struct json json = {.out = stdout};
    json_open(&json, NULL, '{');
    parse_capture_flags(&json);
    const char *folder = *args_operands();
    if (!preload_find_library(front.library))
        return EXIT_USAGE;
    if (folder && front_find_driver(&front) && !front_write(&front, folder))
        output_fail("cannot write a front for %s and %s: %s", front.library, front.driver,
                    strerror(errno));
    json_string(&json, "library", front.library);
    json_close(&json, '}');
    output_flush(stdout);
    return EXIT_SUCCESS;
}

static void read_marks(struct table *marks)
{
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;)
        need_result(table_put(marks, strtoull(line, NULL, 10), marks) ? marks : NULL);
    free(line);
}

static void copy_record(const struct log_record *record, FILE *copy)
{
    fwrite(record->entry.whole.data, 1, record->entry.whole.size, copy);
    putc('\n', copy);
}

static void close_copy(FILE *copy, const char *path)
{
    if (copy && ferror(copy) | fclose(copy))
        output_fail("cannot write to '%s': %s", path, strerror(errno));
}

static void copy_records(struct json *json, struct excerpt *excerpt, FILE *copy)
{
    const struct log_entry *head = &log_reader_process(excerpt->query.logs, 0)->head;
    fprintf(copy, "# %.*s time=0.000000%.*s\n", SPAN_ARGS(head->type), SPAN_ARGS(head->text));
    json_open(json, "errors", '[');
    for (const struct log_record *record; (record = excerpt_next(excerpt));) {
        if (record->entry.note == NOTE_HEAD)
            continue;
        copy_record(record, copy);
        if (record->entry.note == NOTE_ERROR)
            json_name(json, NULL, log_field(&record->entry, KEY_NAME));
    }
    json_close(json, ']');
}

/* --excerpt [--member=N --offset=BYTE] --output=FILE LOG: reads capture marks from stdin, one a
 * line. Copies the records of the launches with those marks to FILE as text, and prints counts of
 * the lines. */
static int excerpt_main(void)
{
    struct reading reading = READING_DEFAULTS;
    struct table marks = {0};
    const char *output = "";
    for (int flag; (flag = reading_next_flag(&reading));)
        if (flag == 'o')
            output = optarg;
        else
            *(flag == 'm' ? &reading.inputs.first_member : &reading.inputs.first_offset) =
                strtoull(optarg, NULL, 10);
    read_marks(&marks);
    FILE *copy = fopen(output, "we");
    if (!copy)
        output_fail("cannot write to '%s': %s", output, strerror(errno));
    struct excerpt *excerpt =
        need_result(excerpt_new(reading_open(&reading), &reading.filter, &marks));
    json_open(&reading.json, NULL, '{');
    copy_records(&reading.json, excerpt, copy);
    close_copy(copy, output);
    json_number(&reading.json, "lines", excerpt->lines);
    json_number(&reading.json, "fifo_lines", excerpt->fifo_lines);
    json_number(&reading.json, "lost", excerpt->lost);
    json_number(&reading.json, "cut", excerpt->cut);
    json_bool(&reading.json, "damaged", log_is_damaged(log_reader_process(reading.logs, 0)));
    json_close(&reading.json, '}');
    int status = reading_close(&reading, &excerpt->query, EXIT_SUCCESS);
    table_free(&marks, NULL);
    return status;
}

static const struct flag excerpt_flags[] = {
    {.id = 'm', .name = "member", .value = "N", .help = "The first member to read."},
    {.id = FLAG_OWN, .name = "offset", .value = "BYTE", .help = "Where it is likely to be."},
    {.id = 'o', .name = "output", .value = "FILE", .help = "Where to write."},
    {0},
};

/* --narrow [filters] --output=FOLDER LOG...: copies what passes the filters, as a text file for
 * each log. */
static int narrow_main(void)
{
    struct reading reading = READING_DEFAULTS;
    const char *folder = "";
    while (reading_next_flag(&reading))
        folder = optarg;
    struct query *query =
        need_result(query_new(sizeof *query, reading_open(&reading), &reading.filter));
    const struct log_process *process = NULL;
    char path[PATH_MAX] = "";
    FILE *copy = NULL;
    for (const struct log_record *record; (record = query_next(query));) {
        if (!copy || record->process != process) {
            close_copy(copy, path);
            process = record->process;
            snprintf(path, sizeof path, "%s/%09zu.log", folder, process->place);
            if (!(copy = fopen(path, "ae")))
                output_fail("cannot write to '%s': %s", path, strerror(errno));
            if (!process->has_head && process->rank != LOG_NO_RANK)
                fprintf(copy, "# cuscribe time=0.000000 rank=%d\n", process->rank);
        }
        copy_record(record, copy);
    }
    close_copy(copy, path);
    return reading_close(&reading, query, reading_warn(&reading, query));
}

static const struct flag narrow_flags[] = {
    {.id = 'o', .name = "output", .value = "FOLDER", .help = "Where to write."},
    {0},
};

#define OWN_USE .summary = "for the Python package's own use", .description = ""

static const struct verb verbs[] = {
    {"--start", .operands = "[FOLDER]", OWN_USE, .flags = {capture_flags}, .main = start_main},
    {"--excerpt", .operands = "LOG", OWN_USE, .flags = {excerpt_flags}, .main = excerpt_main},
    {"--narrow", .operands = READING_OPERANDS, OWN_USE,
     .flags = {narrow_flags, launch_flags, line_flags, input_flags}, .main = narrow_main},
};

const struct verb *package_verb(const char *name)
{
    for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
        if (strcmp(verbs[i].name, name) == 0)
            return &verbs[i];
    return NULL;
}
