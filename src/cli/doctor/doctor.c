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
#include "environment/locate.h"
#include "log/escape.h"
#include "log/read/reader.h"
#include "probe.h"
#include "protocol/options.h"
#include "protocol/version.h"

enum { POLLS_PER_SECOND = 100, OPEN_FOLDERS = 2 };
enum { DEFAULT_SECONDS = 60, MOST_SECONDS = 86400 };
enum { CUDA_ERROR_STUB_LIBRARY = 34, CUDA_ERROR_NO_DEVICE = 100 };
enum { FLAG_JSON = FLAG_LONG_ONLY, FLAG_NO_SELF_TEST, FLAG_TIMEOUT };

struct self_test {
    /* How many of the PROBE_LINES lines are in the log with the right text and tag. */
    uint64_t right_lines;
    char failure[PROBE_TEXT_SIZE]; /* Empty if the self-test passed. */

    /* From the `gpu` note: why a fault would lack its page, or its instruction; or empty. No fault
     * is tried, since the kernel logs one as an Xid error, on which clusters drain the node. */
    bool has_gpu_note;
    char no_pages[PROBE_TEXT_SIZE], no_instructions[PROBE_TEXT_SIZE];
};

struct diagnosis {
    char library[PATH_MAX]; /* Empty if libcuscribe.so is missing. */
    struct driver_info driver;
    char probe_failure[PROBE_TEXT_SIZE];
    bool tested[PROBE_MOST_GPUS];
    struct self_test tests[PROBE_MOST_GPUS];

    /* The first problem found, or NULL; the error behind it; and what the user should do. */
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

/* Starts `command` without the user's capture options or a preloaded libcuscribe.so, which would
 * change the line count and the FIFO's default size. */
static pid_t start_probe(const char *const *command, int input, int messages)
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

/* Waits up to `seconds` for the process, and then kills it and returns false. The killed process is
 * not waited for, since one that is stuck in the driver may never die. */
static bool wait_or_kill(pid_t pid, int seconds, int *status)
{
    for (long polls = 0; polls < (long)seconds * POLLS_PER_SECOND; polls++) {
        if (waitpid(pid, status, WNOHANG) == pid)
            return true;
        usleep(MICROSECONDS_PER_SECOND / POLLS_PER_SECOND);
    }
    kill(pid, SIGKILL);
    return false;
}

static void copy_first_message(int messages, char failure[PROBE_TEXT_SIZE])
{
    char text[PROBE_TEXT_SIZE] = "";
    if (pread(messages, text, sizeof text - 1, 0) <= 0)
        return;
    const char *message =
        text + (span_starts_with(span_of(text), "cuscribe: ") ? strlen("cuscribe: ") : 0);
    snprintf(failure, PROBE_TEXT_SIZE, "%.*s", (int)strcspn(message, "\n"), message);
}

/* Returns whether `command` exited 0 within `seconds`. If not, `failure` says what happened. */
static bool run_probe(const char *const *command, int input, int seconds,
                      char failure[PROBE_TEXT_SIZE])
{
    signal(SIGCHLD, SIG_DFL);
    int messages = memory_file(0);
    int status = 0;
    if (!wait_or_kill(start_probe(command, input, messages), seconds, &status)) {
        snprintf(failure, PROBE_TEXT_SIZE, "no answer within %d s", seconds);
    } else if (WIFSIGNALED(status)) {
        snprintf(failure, PROBE_TEXT_SIZE, "the probe died: %s", strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status)) {
        snprintf(failure, PROBE_TEXT_SIZE, "the probe exited with status %d", WEXITSTATUS(status));
        copy_first_message(messages, failure);
    }
    close(messages);
    return !failure[0];
}

static void probe_driver(int seconds, struct driver_info *driver, char failure[PROBE_TEXT_SIZE])
{
    int file = memory_file(sizeof *driver);
    run_probe((const char *[]){own_path(), PROBE_VERB, PROBE_DESCRIBE, NULL}, file, seconds,
              failure);
    if (pread(file, driver, sizeof *driver, 0) != (ssize_t)sizeof *driver)
        err(EXIT_USAGE, "cannot read the probe's answer");
    close(file);
}

/* Whether the line's tag names the block and thread that its text does, and no earlier line was
 * from that thread. */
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

/* Records why the self-test failed. Only the first cause is kept, since a log's note explains more
 * than the wrong counts that follow from it. */
static void fail(struct self_test *test, const char *what, struct span why)
{
    if (!test->failure[0])
        snprintf(test->failure, PROBE_TEXT_SIZE, "%s%.*s", what, SPAN_ARGS(why));
}

static void read_gpu_note(const struct log_entry *note, struct self_test *test)
{
    test->has_gpu_note = true;
    snprintf(test->no_pages, PROBE_TEXT_SIZE, "%.*s", SPAN_ARGS(log_field(note, KEY_NO_PAGES)));
    snprintf(test->no_instructions, PROBE_TEXT_SIZE, "%.*s",
             SPAN_ARGS(log_field(note, KEY_NO_INSTRUCTIONS)));
}

static void check_self_test_log(const char *folder, struct self_test *test)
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
        else if (entry->note == NOTE_GPU)
            read_gpu_note(entry, test);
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

/* Runs the printing probe under `cuscribe run`, and checks its log. */
static void run_self_test(int gpu, int seconds, struct self_test *test)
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
        check_self_test_log(folder, test);
    nftw(folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

static void set_problem(struct diagnosis *diagnosis, const char *problem, const char *detail,
                        const char *advice)
{
    if (!diagnosis->problem) {
        diagnosis->problem = problem;
        diagnosis->detail = detail;
        diagnosis->advice = advice;
    }
}

static void diagnose_driver(struct diagnosis *diagnosis)
{
    const struct driver_info *driver = &diagnosis->driver;
    if (diagnosis->probe_failure[0])
        set_problem(diagnosis, "the driver hangs or crashes", diagnosis->probe_failure,
                    "See whether nvidia-smi answers, and what dmesg says. If the machine is only "
                    "slow, give a longer --timeout.");
    else if (!driver->driver_path[0])
        set_problem(diagnosis, "no CUDA driver", driver->error,
                    "Install NVIDIA's driver, go to a GPU node, or start the container with GPU "
                    "access. Reading logs needs no driver.");
    else if (driver->init_result == CUDA_ERROR_STUB_LIBRARY)
        set_problem(diagnosis, "this libcuda is the toolkit's stub", driver->error,
                    "Take the toolkit's stubs folder out of LD_LIBRARY_PATH.");
    else if (driver->error[0] && driver->init_result != CUDA_ERROR_NO_DEVICE)
        set_problem(
            diagnosis, "the driver does not start", driver->error,
            "See whether nvidia-smi works. After a driver update, the machine needs a reboot.");
    else if (!driver->gpu_count)
        set_problem(diagnosis, "no GPU", driver->error,
                    getenv("CUDA_VISIBLE_DEVICES")
                        ? "CUDA_VISIBLE_DEVICES is set, and may be hiding them."
                        : "Go to a GPU node, or ask the scheduler or the container for a GPU.");
}

static void examine_gpu(struct diagnosis *diagnosis, int index, bool self_test, int seconds)
{
    const struct gpu_info *gpu = &diagnosis->driver.gpus[index];
    struct self_test *test = &diagnosis->tests[index];
    if (gpu->error[0]) {
        set_problem(diagnosis, "a GPU gives no context", gpu->error,
                    "See in nvidia-smi whether it is full, or held by another process.");
    } else if (self_test) {
        diagnosis->tested[index] = true;
        run_self_test(index, seconds, test);
        if (test->failure[0])
            set_problem(diagnosis, "the self-test failed", test->failure,
                        "Try 'cuscribe run --engine=fifo', and report this with the output of "
                        "'cuscribe doctor --json'.");
    }
}

static void examine(struct diagnosis *diagnosis, bool self_test, int seconds)
{
    if (!locate_library(diagnosis->library)) {
        diagnosis->library[0] = '\0';
        set_problem(diagnosis, LIBRARY_NAME " is missing", "",
                    "Copy the whole of build/ or of the installed tree, not the program alone.");
    }
    probe_driver(seconds, &diagnosis->driver, diagnosis->probe_failure);
    diagnose_driver(diagnosis);
    self_test = self_test && !diagnosis->problem;
    for (int i = 0; i < diagnosis->driver.gpu_count; i++)
        examine_gpu(diagnosis, i, self_test, seconds);
}

/* Prints `text` with control characters escaped, since paths and the driver's messages may hold any
 * bytes. */
static void print_escaped(FILE *out, const char *before, const char *text)
{
    struct buffer storage = {0};
    log_escape(&storage, span_of(text));
    fprintf(out, "%s%s", before, buffer_string(&storage));
    buffer_free(&storage);
}

static struct words driver_version(const struct driver_info *driver)
{
    return driver->driver_version ? words_cuda_version(driver->driver_version) : (struct words){""};
}

static void print_fault_source(FILE *out, const char *label, const char *what, const char *why_not)
{
    fprintf(out, "  %-9s%s %s", label, *why_not ? "cannot listen for" : "listening for", what);
    print_escaped(out, *why_not ? ": " : "", why_not);
    putc('\n', out);
}

static void print_gpu(FILE *out, const struct diagnosis *diagnosis, int index)
{
    const struct gpu_info *gpu = &diagnosis->driver.gpus[index];
    const struct self_test *test = &diagnosis->tests[index];
    fprintf(out, "GPU %-7d", index);
    print_escaped(out, "", gpu->name);
    fprintf(out, ", sm_%d%d, %d multiprocessors, %s%s\n", gpu->major, gpu->minor,
            gpu->multiprocessors, words_bytes(gpu->memory).text,
            gpu->has_watchdog ? ", with a time limit on kernels" : "");
    if (gpu->error[0])
        fprintf(out, "  context  %s\n", gpu->error);
    if (gpu->fifo)
        fprintf(out, "  FIFO     %s bytes by default\n", words_number(gpu->fifo).text);
    if (diagnosis->tested[index]) {
        print_escaped(out, "  capture  ", test->failure[0] ? test->failure : "passed");
        fprintf(out, "; %s of %s lines came with the right tag\n",
                words_number(test->right_lines).text, words_number(PROBE_LINES).text);
    }
    if (test->has_gpu_note) {
        print_fault_source(out, "faults", "the page of a wild access", test->no_pages);
        print_fault_source(out, "", "the instruction of a misaligned or out-of-range one",
                           test->no_instructions);
    }
}

static void print_diagnosis(FILE *out, const struct diagnosis *diagnosis)
{
    const struct driver_info *driver = &diagnosis->driver;
    fputs("cuscribe   " CUSCRIBE_VERSION, out);
    print_escaped(out, "\nlibrary    ", diagnosis->library[0] ? diagnosis->library : "not found");
    print_escaped(out, "\ndriver     ", driver->driver_path[0] ? driver->driver_path : "not found");
    fprintf(out, "%s%s\n", driver->driver_version ? ", for CUDA " : "",
            driver_version(driver).text);
    for (int i = 0; i < driver->gpu_count; i++)
        print_gpu(out, diagnosis, i);
    putc('\n', out);
    if (diagnosis->problem) {
        print_styled(out, STYLE_BAD, "Problem: %s", diagnosis->problem);
        print_escaped(out, diagnosis->detail[0] ? ": " : "", diagnosis->detail);
        fprintf(out, "\n%s\n", diagnosis->advice);
    } else {
        print_styled(out, STYLE_GOOD, diagnosis->tested[0] ? "Capture works." : "A GPU is there.");
        putc('\n', out);
    }
}

static void json_gpu(struct json *json, const struct diagnosis *diagnosis, int index)
{
    const struct gpu_info *gpu = &diagnosis->driver.gpus[index];
    const struct self_test *test = &diagnosis->tests[index];
    json_open(json, NULL, '{');
    json_number(json, "device", (uint64_t)index);
    json_string(json, "name", gpu->name);
    json_number(json, "sm", (uint64_t)gpu->major * 10 + (uint64_t)gpu->minor);
    json_number(json, "multiprocessors", (uint64_t)gpu->multiprocessors);
    json_number(json, "memory", gpu->memory);
    json_bool(json, "watchdog", gpu->has_watchdog);
    json_known(json, "fifo", gpu->fifo, gpu->fifo);
    json_string(json, "error", gpu->error);
    if (diagnosis->tested[index]) {
        json_open(json, "self_test", '{');
        json_bool(json, "passed", !test->failure[0]);
        json_number(json, "expected_lines", PROBE_LINES);
        json_number(json, "right_lines", test->right_lines);
        json_string(json, "failure", test->failure);
        json_close(json, '}');
    } else {
        json_null(json, "self_test");
    }
    if (test->has_gpu_note) {
        json_open(json, "faults", '{');
        json_bool(json, "pages", !test->no_pages[0]);
        json_string(json, "no_pages", test->no_pages);
        json_bool(json, "instructions", !test->no_instructions[0]);
        json_string(json, "no_instructions", test->no_instructions);
        json_close(json, '}');
    } else {
        json_null(json, "faults");
    }
    json_close(json, '}');
}

static void json_diagnosis(struct json *json, const struct diagnosis *diagnosis)
{
    json_open(json, NULL, '{');
    json_bool(json, "ok", !diagnosis->problem);
    json_string(json, "problem", diagnosis->problem);
    json_string(json, "detail", diagnosis->detail);
    json_string(json, "advice", diagnosis->advice);
    json_string(json, "version", CUSCRIBE_VERSION);
    json_string(json, "library", diagnosis->library);
    json_string(json, "driver", diagnosis->driver.driver_path);
    json_string(json, "driver_version", driver_version(&diagnosis->driver).text);
    json_open(json, "gpus", '[');
    for (int i = 0; i < diagnosis->driver.gpu_count; i++)
        json_gpu(json, diagnosis, i);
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
    static struct diagnosis diagnosis;
    examine(&diagnosis, self_test, seconds);
    if (wants_json)
        json_diagnosis(&(struct json){.out = stdout}, &diagnosis);
    else
        print_diagnosis(stdout, &diagnosis);
    output_flush(stdout);
    return diagnosis.problem ? EXIT_FINDING : EXIT_SUCCESS;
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
