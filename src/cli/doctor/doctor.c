/* `cuscribe doctor`: says whether capture works on this machine, and if not, what to do. */

#include <err.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "cli/args/args.h"
#include "cli/render/json.h"
#include "cli/render/text.h"
#include "cli/run/preload.h"
#include "log/escape.h"
#include "log/read/reader.h"
#include "probe.h"
#include "protocol/locate.h"
#include "protocol/options.h"
#include "protocol/version.h"

enum { POLLS_PER_SECOND = 100, OPEN_FOLDERS = 2 };
enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 86400 };
enum { CUDA_ERROR_STUB_LIBRARY = 34, CUDA_ERROR_NO_DEVICE = 100 };
enum { FLAG_JSON = FLAG_LONG_ONLY, FLAG_NO_SELF_TEST, FLAG_TIMEOUT };

struct self_test {
    uint64_t right_lines;      /* Of PROBE_LINES: there once, with the right text and tag. */
    char failure[SURVEY_TEXT]; /* Empty if it passed. */
};

struct findings {
    char library[PATH_MAX]; /* Empty if it is missing. */
    struct survey survey;
    char survey_failure[SURVEY_TEXT];
    bool tested[SURVEY_MOST_GPUS];
    struct self_test tests[SURVEY_MOST_GPUS];

    /* The first thing that is wrong, or NULL. */
    const char *problem;
    const char *detail;
    const char *advice;
};

static int memory_file(size_t size)
{
    int file = memfd_create("cuscribe-doctor", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, (off_t)size) != 0)
        err(EXIT_USAGE, "cannot create a scratch file");
    return file;
}

static const char *own_path(void)
{
    static char path[PATH_MAX];
    if (!realpath("/proc/self/exe", path))
        err(EXIT_USAGE, "cannot find this program in /proc");
    return path;
}

/* The user's filters or preload would spoil the line count and the FIFO's default size. */
static pid_t start(const char *const *command, int input, int messages)
{
    pid_t pid = fork();
    if (pid < 0)
        err(EXIT_USAGE, "cannot start a process");
    if (pid > 0)
        return pid;
    for (const struct flag *flag = capture_flags; flag->name; flag++)
        unsetenv(flag->variable);
    preload_remove_library();
    dup2(input, STDIN_FILENO);
    dup2(messages, STDERR_FILENO);
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execv(command[0], (char *const *)command);
    err(EXIT_FAILURE, "cannot run %s", command[0]);
}

/* After the kill there is no wait, since a process that is stuck in the driver may never die. */
static bool await(pid_t pid, int seconds, int *status)
{
    for (long polls = 0; polls < (long)seconds * POLLS_PER_SECOND; polls++) {
        if (waitpid(pid, status, WNOHANG) == pid)
            return true;
        usleep(MICROSECONDS_PER_SECOND / POLLS_PER_SECOND);
    }
    kill(pid, SIGKILL);
    return false;
}

static void copy_first_message(int messages, char failure[SURVEY_TEXT])
{
    char text[SURVEY_TEXT] = "";
    if (pread(messages, text, sizeof text - 1, 0) <= 0)
        return;
    const char *said =
        text + (span_starts_with(span_of(text), "cuscribe: ") ? strlen("cuscribe: ") : 0);
    snprintf(failure, SURVEY_TEXT, "%.*s", (int)strcspn(said, "\n"), said);
}

/* False unless it exits 0 in time. Then `failure` says what happened. */
static bool run_probe(const char *const *command, int input, int seconds, char failure[SURVEY_TEXT])
{
    signal(SIGCHLD, SIG_DFL);
    int messages = memory_file(0);
    int status = 0;
    if (!await(start(command, input, messages), seconds, &status)) {
        snprintf(failure, SURVEY_TEXT, "no answer within %d s", seconds);
    } else if (WIFSIGNALED(status)) {
        snprintf(failure, SURVEY_TEXT, "the probe died: %s", strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status)) {
        snprintf(failure, SURVEY_TEXT, "the probe exited with status %d", WEXITSTATUS(status));
        copy_first_message(messages, failure);
    }
    close(messages);
    return !failure[0];
}

static void exam_survey(int seconds, struct survey *survey, char failure[SURVEY_TEXT])
{
    int file = memory_file(sizeof *survey);
    run_probe((const char *[]){own_path(), PROBE_VERB, PROBE_SURVEY, NULL}, file, seconds, failure);
    if (pread(file, survey, sizeof *survey, 0) != (ssize_t)sizeof *survey)
        err(EXIT_USAGE, "cannot read the survey");
    close(file);
}

/* Whether the tag is what the thread printed, and this is that thread's first line. */
static bool is_right(const struct log_entry *line, bool seen[PROBE_BLOCKS][PROBE_THREADS])
{
    const uint32_t *block = line->block;
    const uint32_t *thread = line->thread;
    if (!line->has_block || !line->has_thread || !span_is(line->id.text, PROBE_KERNEL "#1") ||
        block[0] >= PROBE_BLOCKS || thread[0] >= PROBE_THREADS ||
        (block[1] | block[2] | thread[1] | thread[2]) || seen[block[0]][thread[0]])
        return false;
    seen[block[0]][thread[0]] = true;
    char expected[64];
    snprintf(expected, sizeof expected, PROBE_FORMAT, (int)block[0], (int)thread[0]);
    return span_is(line->text, expected) && line->ended_by_newline;
}

/* The first failure is kept, since a note explains more than the counts that follow from it. */
static void fail(struct self_test *test, const char *what, struct span why)
{
    if (!test->failure[0])
        snprintf(test->failure, SURVEY_TEXT, "%s%.*s", what, SPAN_ARGS(why));
}

static void judge_log(const char *folder, struct self_test *test)
{
    char path[PATH_MAX + sizeof "/probe.log.gz"];
    snprintf(path, sizeof path, "%s/probe.log.gz", folder);
    struct log_reader *reader =
        log_reader_open(&(struct log_inputs){.paths = (char *[]){path}, .count = 1});
    if (!reader) {
        fail(test, "the kernel ran, but no log was written", span_of(""));
        return;
    }
    bool seen[PROBE_BLOCKS][PROBE_THREADS] = {{false}};
    uint64_t lines = 0;
    log_reader_start(reader, &LOG_FILTER_ALL);
    for (const struct log_record *record; (record = log_reader_next(reader));) {
        const struct log_entry *entry = &record->entry;
        lines += !entry->note;
        if (!entry->note)
            test->right_lines += is_right(entry, seen);
        else if (entry->note == NOTE_FIFO_MODULE)
            fail(test, "left on the driver's FIFO: ", log_field(entry, KEY_WHY));
        else if (entry->note == NOTE_LOST)
            fail(test, "lines were lost: ", log_field(entry, KEY_WHY));
    }
    const struct log_process *log = log_reader_process(reader, 0);
    if (!log->health.closed || log_is_damaged(log))
        fail(test, "the log is unfinished or damaged", span_of(""));
    if (lines != PROBE_LINES || test->right_lines != PROBE_LINES)
        fail(test, "lines are missing, repeated or wrongly tagged", span_of(""));
    log_reader_close(reader);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

static void exam_self_test(int gpu, int seconds, struct self_test *test)
{
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s/cuscribe-doctor-XXXXXX", temporary_folder());
    if (!mkdtemp(folder))
        err(EXIT_USAGE, "cannot create %s", folder);
    char ordinal[16];
    snprintf(ordinal, sizeof ordinal, "%d", gpu);
    const char *self = own_path();
    const char *command[] = {self,   "run", "--quiet",  "--name=probe", "--dir",
                             folder, self,  PROBE_VERB, ordinal,        NULL};
    if (run_probe(command, STDIN_FILENO, seconds, test->failure))
        judge_log(folder, test);
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void diagnose(struct findings *findings, const char *problem, const char *detail,
                     const char *advice)
{
    if (!findings->problem) {
        findings->problem = problem;
        findings->detail = detail;
        findings->advice = advice;
    }
}

static void diagnose_driver(struct findings *findings)
{
    const struct survey *survey = &findings->survey;
    if (findings->survey_failure[0])
        diagnose(findings, "the driver hangs or crashes", findings->survey_failure,
                 "See whether nvidia-smi answers, and what dmesg says. If the machine is only "
                 "slow, give a longer --timeout.");
    else if (!survey->driver_path[0])
        diagnose(findings, "no CUDA driver", survey->error,
                 "Install NVIDIA's driver, go to a GPU node, or start the container with GPU "
                 "access. Reading logs needs no driver.");
    else if (survey->init_result == CUDA_ERROR_STUB_LIBRARY)
        diagnose(findings, "this libcuda is the toolkit's stub", survey->error,
                 "Take the toolkit's stubs folder out of LD_LIBRARY_PATH.");
    else if (survey->error[0] && survey->init_result != CUDA_ERROR_NO_DEVICE)
        diagnose(
            findings, "the driver does not start", survey->error,
            "See whether nvidia-smi works. After a driver update, the machine needs a reboot.");
    else if (!survey->gpu_count)
        diagnose(findings, "no GPU", survey->error,
                 getenv("CUDA_VISIBLE_DEVICES")
                     ? "CUDA_VISIBLE_DEVICES is set, and may be hiding them."
                     : "Go to a GPU node, or ask the scheduler or the container for a GPU.");
}

static void examine_gpu(struct findings *findings, int index, bool self_test, int seconds)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    struct self_test *test = &findings->tests[index];
    if (gpu->error[0]) {
        diagnose(findings, "a GPU gives no context", gpu->error,
                 "See in nvidia-smi whether it is full, or held by another process.");
    } else if (self_test) {
        findings->tested[index] = true;
        exam_self_test(index, seconds, test);
        if (test->failure[0])
            diagnose(findings, "the self-test failed", test->failure,
                     "Try 'cuscribe run --engine=fifo', and report this with the output of "
                     "'cuscribe doctor --json'.");
    }
}

static void examine(struct findings *findings, bool self_test, int seconds)
{
    if (!locate_library(findings->library)) {
        findings->library[0] = '\0';
        diagnose(findings, LIBRARY_NAME " is missing", "",
                 "Copy the whole of build/ or of the installed tree, not the program alone.");
    }
    exam_survey(seconds, &findings->survey, findings->survey_failure);
    diagnose_driver(findings);
    self_test = self_test && !findings->problem;
    for (int i = 0; i < findings->survey.gpu_count; i++)
        examine_gpu(findings, i, self_test, seconds);
}

/* Paths and the driver's messages may hold any bytes. */
static void print_text(FILE *out, const char *before, const char *text)
{
    struct buffer storage = {0};
    log_escape(&storage, span_of(text));
    fprintf(out, "%s%s", before, buffer_string(&storage));
    buffer_free(&storage);
}

static struct words driver_version(const struct survey *survey)
{
    return survey->driver_version ? words_cuda_version(survey->driver_version) : (struct words){""};
}

static void print_gpu(FILE *out, const struct findings *findings, int index)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    const struct self_test *test = &findings->tests[index];
    fprintf(out, "GPU %-7d", index);
    print_text(out, "", gpu->name);
    fprintf(out, ", sm_%d%d, %d multiprocessors, %s%s\n", gpu->major, gpu->minor,
            gpu->multiprocessors, words_bytes(gpu->memory).text,
            gpu->has_watchdog ? ", with a time limit on kernels" : "");
    if (gpu->error[0])
        fprintf(out, "  context  %s\n", gpu->error);
    if (gpu->fifo)
        fprintf(out, "  FIFO     %s bytes by default\n", words_number(gpu->fifo).text);
    if (findings->tested[index]) {
        print_text(out, "  capture  ", test->failure[0] ? test->failure : "passed");
        fprintf(out, "; %s of %s lines came with the right tag\n",
                words_number(test->right_lines).text, words_number(PROBE_LINES).text);
    }
}

static void doctor_print_text(FILE *out, const struct findings *findings)
{
    const struct survey *survey = &findings->survey;
    fputs("cuscribe   " CUSCRIBE_VERSION, out);
    print_text(out, "\nlibrary    ", findings->library[0] ? findings->library : "not found");
    print_text(out, "\ndriver     ", survey->driver_path[0] ? survey->driver_path : "not found");
    fprintf(out, "%s%s\n", survey->driver_version ? ", for CUDA " : "",
            driver_version(survey).text);
    for (int i = 0; i < survey->gpu_count; i++)
        print_gpu(out, findings, i);
    putc('\n', out);
    if (findings->problem) {
        print_styled(out, STYLE_BAD, "Problem: %s", findings->problem);
        print_text(out, findings->detail[0] ? ": " : "", findings->detail);
        fprintf(out, "\n%s\n", findings->advice);
    } else {
        print_styled(out, STYLE_GOOD, findings->tested[0] ? "Capture works." : "A GPU is there.");
        putc('\n', out);
    }
}

static void json_gpu(struct json *json, const struct findings *findings, int index)
{
    const struct survey_gpu *gpu = &findings->survey.gpus[index];
    const struct self_test *test = &findings->tests[index];
    json_open(json, NULL, '{');
    json_number(json, "device", (uint64_t)index);
    json_string(json, "name", gpu->name);
    json_number(json, "sm", (uint64_t)gpu->major * 10 + (uint64_t)gpu->minor);
    json_number(json, "multiprocessors", (uint64_t)gpu->multiprocessors);
    json_number(json, "memory", gpu->memory);
    json_bool(json, "watchdog", gpu->has_watchdog);
    json_known(json, "fifo", gpu->fifo, gpu->fifo);
    json_string(json, "error", gpu->error);
    if (findings->tested[index]) {
        json_open(json, "self_test", '{');
        json_bool(json, "passed", !test->failure[0]);
        json_number(json, "expected_lines", PROBE_LINES);
        json_number(json, "right_lines", test->right_lines);
        json_string(json, "failure", test->failure);
        json_close(json, '}');
    } else {
        json_null(json, "self_test");
    }
    json_close(json, '}');
}

static void doctor_print_json(struct json *json, const struct findings *findings)
{
    json_open(json, NULL, '{');
    json_bool(json, "ok", !findings->problem);
    json_string(json, "problem", findings->problem);
    json_string(json, "detail", findings->detail);
    json_string(json, "advice", findings->advice);
    json_string(json, "version", CUSCRIBE_VERSION);
    json_string(json, "library", findings->library);
    json_string(json, "driver", findings->survey.driver_path);
    json_string(json, "driver_version", driver_version(&findings->survey).text);
    json_open(json, "gpus", '[');
    for (int i = 0; i < findings->survey.gpu_count; i++)
        json_gpu(json, findings, i);
    json_close(json, ']');
    json_close(json, '}');
}

static int doctor_main(void)
{
    bool wants_json = false;
    bool self_test = true;
    int seconds = DEFAULT_SECONDS;
    for (const struct flag *flag; (flag = args_next_flag());) {
        if (flag->id == FLAG_JSON)
            wants_json = true;
        else if (flag->id == FLAG_NO_SELF_TEST)
            self_test = false;
        else
            seconds = (int)args_count(1, MOST_SECONDS);
    }
    static struct findings findings;
    examine(&findings, self_test, seconds);
    if (wants_json)
        doctor_print_json(&(struct json){.out = stdout}, &findings);
    else
        doctor_print_text(stdout, &findings);
    output_flush(stdout);
    return findings.problem ? EXIT_FINDING : EXIT_SUCCESS;
}

static const struct flag flags[] = {
    {.id = FLAG_JSON, .name = "json", .help = "Print one JSON object."},
    {.id = FLAG_NO_SELF_TEST, .name = "no-self-test", .help = "Launch no kernel."},
    {.id = FLAG_TIMEOUT,
     .name = "timeout",
     .value = "SECONDS",
     .help = "How long to wait for the driver, and for each self-test.",
     .preset = "60"},
    {0},
};

const struct verb doctor_verb = {
    .name = "doctor",
    .summary = "check the driver and the GPUs, and try a capture",
    .description = "Shows the driver, and each GPU with its default printf FIFO. On each GPU it "
                   "then records a kernel that prints more than that FIFO holds, and checks every "
                   "line and tag in the log.\n"
                   "It exits 0 if all is well. Otherwise it says what to do, and exits 1.",
    .flags = {flags},
    .examples = {{"cuscribe doctor", "Check this machine."},
                 {"srun --gpus=1 cuscribe doctor --json", "Check a cluster's GPU node."}},
    .main = doctor_main,
};
