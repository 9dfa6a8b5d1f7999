/* A child process reads the logs, so that nothing in a log or a core dump, and no lack of memory,
 * can change how `run` ends. */
#include "verdict.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cli/args/args.h"
#include "cli/render/text.h"
#include "cli/verbs/last/brief.h"
#include "environment/job.h"
#include "environment/secrets.h"
#include "log/escape.h"
#include "protocol/timing.h"
#include "verdict/closing_line.h"

#define TOLD_FILE ".verdict"

void failed_logs_add(struct failed_logs *failed, const struct process_counts *report)
{
    struct run_totals alone = {0};
    run_totals_add(&alone, report);
    if (!alone.logs || !verdict_of(&alone.sum, (struct circumstances){0}).failure)
        return;
    char *path = strdup(alone.sum.path);
    if (path && !vector_push(&failed->paths, path))
        free(path);
}

void failed_logs_free(struct failed_logs *failed)
{
    VECTOR_EACH (path, &failed->paths)
        free(*path);
    vector_free(&failed->paths);
}

/* The content of TOLD_FILE in the log folder: the latest verdict that a rank has printed. */
struct told_verdict {
    uint64_t run;
    uint64_t time; /* In microseconds since 1970. */
    int32_t rank;
    uint32_t is_hang;
};

/* Under `mpirun cuscribe run` each rank has a `run` of its own. Only the first of them speaks, and
 * again one that has a crash to tell of after a hang. If the file cannot be used, all do. */
static bool claim_the_telling(const struct last_log *log, int32_t rank)
{
    if (rank == JOB_NO_RANK)
        return true;
    const struct log_process *process = log->summary.process;
    struct buffer path = {0};
    size_t folder_size = (size_t)(basename(process->path) - process->path);
    log_unescape(&path, (struct span){process->path, folder_size});
    buffer_puts(&path, TOLD_FILE);
    int file = open(buffer_string(&path), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    buffer_free(&path);
    if (file < 0)
        return true;
    flock(file, LOCK_EX);
    struct told_verdict told, own = {job_run_id(), clock_read(CLOCK_REALTIME) / MICROSECOND, rank,
                                     log->culprit.failure == FAILURE_HANG};
    bool is_told = pread(file, &told, sizeof told, 0) == sizeof told && told.run == own.run &&
                   told.rank != own.rank && told.time >= process->start &&
                   told.is_hang <= own.is_hang;
    if (!is_told)
        (void)!pwrite(file, &own, sizeof own, 0);
    close(file);
    return !is_told;
}

/* Stderr often goes to a CI job's public log, so secrets are masked here as in our own logs. */
static void put_arguments(struct buffer *out, char *const *arguments, char *const *end)
{
    struct buffer plain = {0}, masked = {0};
    for (; *arguments && arguments != end; arguments++)
        buffer_append(&plain, *arguments, strlen(*arguments) + 1);
    secrets_mask(&masked, need_span(&plain));
    for (struct span rest = need_span(&masked); rest.size;) {
        size_t size = strnlen(rest.data, rest.size);
        buffer_puts(out, " ");
        put_shell_word(out, rest.data, size);
        rest = span_from(rest, size + 1);
    }
    buffer_free(&plain);
    buffer_free(&masked);
}

static _Noreturn void write_verdict(const struct failed_logs *failed, char *const *arguments)
{
    struct log_inputs inputs = {failed->paths.items, .count = failed->paths.count};
    struct log_reader *logs = log_reader_open(&inputs);
    const struct last *last = logs ? last_read_first_failure(logs) : NULL;
    struct job job;
    job_describe(&job);
    if (last && last->first_failure && claim_the_telling(last->first_failure, job.rank)) {
        /* One write, so that other ranks' output cannot come between the lines. */
        static char room[BUFSIZ];
        struct buffer flags = {0}, command = {0};
        char *const *operands = args_operands();
        operands -= operands > arguments && strcmp(operands[-1], "--") == 0;
        put_arguments(&flags, arguments, operands);
        put_arguments(&command, operands, NULL);
        struct run_words words = {buffer_string(&flags), buffer_string(&command)};
        color_set("never");
        setvbuf(stderr, room, _IOFBF, sizeof room);
        /* A rank's words lack its launcher's, and would run that rank alone. */
        print_brief(stderr, last, job.rank == JOB_NO_RANK ? &words : NULL);
        fflush(stderr);
    }
    _exit(EXIT_SUCCESS);
}

void verdict_tell(const struct failed_logs *failed, char *const *arguments,
                  struct child *application)
{
    enum { RECHECK_MILLISECONDS = 100 };
    pid_t reader = failed->paths.count ? fork() : -1;
    if (!reader) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        write_verdict(failed, arguments);
    }
    uint64_t deadline = clock_now() + VERDICT_TIMEOUT;
    while (reader > 0 && !waitpid(reader, NULL, WNOHANG)) {
        if (application->interrupted || clock_now() > deadline) {
            kill(reader, SIGKILL);
            return;
        }
        poll(&(struct pollfd){application->signals, POLLIN, 0}, 1, RECHECK_MILLISECONDS);
        child_handle_signals(application);
    }
}
