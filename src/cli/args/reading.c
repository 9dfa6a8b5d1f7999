#include "reading.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/files.h"
#include "log/escape.h"
#include "log/read/folder.h"
#include "no_match.h"
#include "protocol/options.h"
#include "query/check/missing_ranks.h"
#include "query/lines/lines.h"

enum { FLAG_SINCE = FLAG_SHARED, FLAG_UNTIL, FLAG_RUN };

const struct flag launch_flags[] = {
    {.id = 'k',
     .name = "kernel",
     .value = "GLOBS",
     .help = "Only kernels whose name matches one of these globs, with commas between."},
    {.id = 'l',
     .name = "launch",
     .value = "[KERNEL#]N",
     .help = "Only these launch numbers: 3, 3-5, 3- or 1,7; reduce#3 with the kernel; or last, the "
             "launch that printed last."},
    {0},
};

const struct flag line_flags[] = {
    BLOCK_FLAG,
    {.id = 't',
     .name = "thread",
     .value = "X[,Y[,Z]]",
     .help = "Only these threads, written as for --block."},
    {.id = FLAG_SINCE,
     .name = "since",
     .value = "SECONDS",
     .help = "Only lines from this time on."},
    {.id = FLAG_UNTIL, .name = "until", .value = "SECONDS", .help = "Only lines up to this time."},
    {.id = 'g',
     .name = "grep",
     .value = "PATTERN",
     .help = "Only lines whose text matches this extended regular expression."},
    {.id = 'F', .name = "fixed", .help = "Take the pattern literally."},
    {.id = 'i', .name = "ignore-case", .help = "Let the pattern match either case."},
    {.id = 'v', .name = "invert", .help = "Only lines that the pattern does not match."},
    {0},
};

const struct flag input_flags[] = {
    {.id = 'r', .name = "rank", .value = "RANKS", .help = "Only these ranks: 0, 0-3 or 1,5."},
    {.id = FLAG_RUN,
     .name = "run",
     .value = "ID",
     .help = "Of a folder, read only the run with this id, or `newest` or `previous`.",
     .preset = "all of a folder that is named, and otherwise the newest"},
    {0},
};

/* Raises the limit on open files: past that limit the reader reopens a log for each read, which is
 * slower. */
static void allow_many_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static void print_problem(void *context, const char *path, const char *problem)
{
    (void)context;
    struct buffer printable = {0};
    escape_remainder(&printable, span_of(path));
    output_warn("%s: %s", buffer_string(&printable), problem);
    buffer_free(&printable);
}

static uint64_t parse_time(void)
{
    return (uint64_t)(args_number() * MICROSECONDS_PER_SECOND + 0.5);
}

void reading_parse_launch(struct reading *reading)
{
    char *hash = strrchr(optarg, '#');
    const char *numbers = hash ? hash + 1 : optarg;
    reading->filter.tags.launches.count = 0;
    reading->wants_last = strcmp(numbers, "last") == 0;
    args_expect(reading->wants_last || ranges_parse(numbers, &reading->filter.tags.launches),
                "numbers such as 3, 3-5 or 1,7, or last, or KERNEL#N");
    bool names_kernels = hash && hash > optarg;
    if (names_kernels)
        *hash = '\0';
    reading->filter.tags.kernels = names_kernels ? optarg : reading->kernel_flag;
}

static void parse_run(struct log_inputs *inputs)
{
    inputs->nth_run = strcmp(optarg, "newest") == 0 ? 1 : strcmp(optarg, "previous") == 0 ? 2 : 0;
    inputs->run = inputs->nth_run ? NULL : optarg;
}

static bool parse_shared_flag(struct reading *reading, int id)
{
    struct log_filter *tags = &reading->filter.tags;
    if (id == FLAG_JSON)
        reading->wants_json = true;
    else if (id == FLAG_COLOR)
        args_expect(color_set(optarg), "auto, always or never");
    else if (id == 'k')
        tags->kernels = reading->kernel_flag = optarg;
    else if (id == 'l')
        reading_parse_launch(reading);
    else if (id == 'b' || id == 't')
        args_expect(selector_parse(optarg, id == 'b' ? &tags->block : &tags->thread),
                    "an index such as 2,1,0 or 0-31 or *,3");
    else if (id == FLAG_SINCE || id == FLAG_UNTIL)
        *(id == FLAG_SINCE ? &tags->since : &tags->until) = parse_time();
    else if (id == 'g')
        reading->pattern.source = optarg;
    else if (id == 'F')
        reading->pattern.fixed = true;
    else if (id == 'i')
        reading->pattern.ignore_case = true;
    else if (id == 'v')
        reading->pattern.invert = true;
    else if (id == 'r')
        args_expect(ranges_parse(optarg, &reading->inputs.ranks), "numbers such as 0, 0-3 or 1,5");
    else if (id == FLAG_RUN)
        parse_run(&reading->inputs);
    else
        return false;
    return true;
}

static void set_input_paths(struct log_inputs *inputs, char **operands)
{
    static char default_folder[] = OPTIONS_DEFAULT_DIR;
    static char *folder;
    inputs->count = 0;
    for (inputs->paths = operands; inputs->paths[inputs->count];)
        inputs->count++;
    if (inputs->count)
        return;
    folder = getenv(OPTIONS_DIR_VARIABLE);
    if (!folder || !*folder)
        folder = default_folder;
    inputs->paths = &folder;
    inputs->count = 1;
    inputs->folder_expected = true;
    if (!inputs->run && !inputs->nth_run)
        inputs->nth_run = 1;
}

int reading_next_flag(struct reading *reading)
{
    for (const struct flag *flag; (flag = args_next_flag());)
        if (!parse_shared_flag(reading, flag->id))
            return flag->id;
    struct pattern *pattern = &reading->pattern;
    if (!pattern->source && (pattern->fixed || pattern->ignore_case || pattern->invert))
        usage_error("--fixed, --ignore-case and --invert need --grep PATTERN");
    const char *problem = pattern->source ? pattern_compile(reading->filter.text = pattern) : NULL;
    if (problem)
        usage_error("bad --grep '%s': %s", pattern->source, problem);
    set_input_paths(&reading->inputs, args_operands());
    return 0;
}

const char *reading_take_operand(struct reading *reading)
{
    set_input_paths(&reading->inputs, args_operands() + 1);
    return *args_operands();
}

static bool is_an_input(const struct log_inputs *inputs, const char *output)
{
    for (size_t i = 0; i < inputs->count; i++) {
        const char *path = strcmp(inputs->paths[i], "-") == 0 ? "/dev/stdin" : inputs->paths[i];
        if (is_same_file(path, output))
            return true;
    }
    return false;
}

static void refuse_to_overwrite_log(const struct log_inputs *inputs, const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        (is_an_input(inputs, path) || log_is_log_name(basename(path))))
        usage_error("--output '%s' would overwrite a log", path);
}

/* Points file descriptor 1 at `path`, so that the stream from output_start() writes there. */
static void redirect_stdout(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, DEFFILEMODE);
    if (fd < 0 || dup2(fd, STDOUT_FILENO) < 0)
        output_fail("cannot write to %s: %s", path, strerror(errno));
    if (fd != STDOUT_FILENO)
        close(fd);
}

static void pick_last_launch(struct reading *reading)
{
    struct log_filter *tags = &reading->filter.tags;
    struct filter of_kernels = FILTER_ALL;
    of_kernels.tags.kernels = tags->kernels;
    struct query *query = need_result(query_new(sizeof *query, reading->logs, &of_kernels));
    uint64_t number = lines_last_launch(query, &reading->last_kernel);
    free_result(query);
    if (reading->last_kernel.size) {
        tags->kernels = buffer_string(&reading->last_kernel);
        tags->launches = (struct ranges){1, {{number, number}}};
    }
}

struct log_reader *reading_open(struct reading *reading)
{
    /* A closed pipe, as in `show | head`, should end the verb quietly, but some parents leave
     * SIGPIPE ignored. */
    signal(SIGPIPE, SIG_DFL);
    allow_many_files();
    reading->inputs.on_problem = print_problem;
    reading->inputs.progress = progress_counters();
    if (reading->output_path)
        refuse_to_overwrite_log(&reading->inputs, reading->output_path);
    reading->out = reading->json.out = output_start(!reading->inputs.on_idle);
    if (!(reading->logs = log_reader_open(&reading->inputs))) {
        if (!reading->inputs.folder_expected)
            args_advise_on_operand(reading->inputs.paths[0]);
        exit(EXIT_USAGE);
    }
    if (reading->wants_last)
        pick_last_launch(reading);
    if (reading->output_path)
        redirect_stdout(reading->output_path);
    return reading->logs;
}

static _Noreturn void fail_analysis(int error)
{
    if (error == ENOMEM)
        output_fail("out of memory");
    output_fail("cannot use a temporary file (see TMPDIR): %s", strerror(error));
}

void *need_result(void *result)
{
    if (!result)
        fail_analysis(errno);
    return result;
}

void free_result(struct query *result)
{
    query_free(need_result(query_result(result)));
}

static const char *log_defect(const struct log_process *process, bool stopped_early)
{
    const struct log_health *health = &process->health;
    if (log_is_damaged(process))
        return "the log is damaged, and some of it was skipped";
    if (health->has_hole)
        return "the text has a hole of NUL bytes, where lines may be missing or cut";
    if (process->is_plain && !health->torn && !health->stray)
        return "plain text, so lines may be the host's, and some may be missing";
    if (health->is_miscounted && process->has_head && !health->stray)
        return "lines were taken out of the log, or added";
    if (health->has_losses)
        return "some output was lost or cut";
    if (!process->running && !stopped_early && !process->unreadable &&
        (health->torn || (process->has_head && !health->closed)))
        return "the log is unfinished";
    return health->stray ? "lines that are not of a log were skipped" : NULL;
}

bool reading_warn_of_missing_ranks(const struct reading *reading)
{
    output_flush(reading->out);
    struct missing_ranks *missing = need_result(missing_ranks_find(reading->logs));
    VECTOR_EACH (run, &missing->runs)
        output_warn("run %.*s: %s; see `cuscribe check`", SPAN_ARGS(run->id),
                    missing_ranks_words(run).text);
    bool any = missing->total;
    missing_ranks_free(missing);
    return any;
}

int reading_warn(const struct reading *reading, const struct query *result)
{
    output_flush(reading->out);
    if (result->error)
        fail_analysis(result->error);
    int status = 0;
    const struct log_process *process;
    const char *warned_path = "", *warned = NULL; /* One file may hold thousands of ranks. */
    for (size_t place = 0; (process = log_reader_process(reading->logs, place)); place++) {
        const char *defect = log_defect(process, reading->stopped_early);
        if (defect && (defect != warned || strcmp(process->path, warned_path) != 0))
            output_warn("%s: %s; see `cuscribe check`", warned_path = process->path,
                        warned = defect);
        if (log_is_damaged(process))
            status = EXIT_FINDING;
    }
    reading_warn_of_missing_ranks(reading);
    return status;
}

int reading_close(struct reading *reading, struct query *result, int status)
{
    output_flush(reading->out);
    bool is_unmatched = result && !result->has_lines && !reading->stopped_early;
    int error = result ? query_free(result) : 0;
    if (error)
        fail_analysis(error);
    /* Under --follow, another pass could wait for more lines. */
    if (is_unmatched)
        no_match_explain(reading->logs, &reading->filter, reading->kernel_flag,
                         !reading->inputs.on_idle);
    if (reading->filter.text == &reading->pattern)
        pattern_free(&reading->pattern);
    buffer_free(&reading->last_kernel);
    if (!status && reading->needs_latest_run && log_reader_lacks_latest_run(reading->logs))
        status = EXIT_FINDING;
    return log_reader_close(reading->logs) ? status : EXIT_USAGE;
}
