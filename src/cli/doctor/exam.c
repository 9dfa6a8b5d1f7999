#include "exam.h"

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
#include "cli/run/preload.h"
#include "log/read/reader.h"
#include "protocol/options.h"

enum { POLLS_PER_SECOND = 100, OPEN_FOLDERS = 2 };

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

void exam_survey(int seconds, struct survey *survey, char failure[SURVEY_TEXT])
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

void exam_self_test(int gpu, int seconds, struct self_test *test)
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
