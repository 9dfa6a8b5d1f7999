/* `cuscribe run`: starts the application with the library preloaded. */
#include <err.h>
#include <stdlib.h>
#include <time.h>

#include "child.h"
#include "cli/args/args.h"
#include "environment/core_files.h"
#include "environment/job.h"
#include "environment/locate.h"
#include "front.h"
#include "log/run_stamp.h"
#include "own_log.h"
#include "preload.h"
#include "protocol/options.h"
#include "recorders.h"

enum {
    EXPLAIN_AFTER_SECONDS = 3,
    RECHECK_MILLISECONDS = 1000,
    LARGEST_STATUS = 255,
    LONGEST_WAIT = 1000000
};

enum {
    FLAG_ERROR_EXITCODE = FLAG_LONG_ONLY,
    FLAG_CORE,
    FLAG_CORE_AFTER,
    FLAG_FRONT,
    FLAG_NO_FRONT
};

struct run_options {
    int status_for_losses; /* The value of --error-exitcode, or 0. */
    bool core;
    bool front;
    uint32_t core_after;
    char **arguments; /* All words after `run`. */
};

static const struct flag own_flags[] = {
    {.id = FLAG_CORE,
     .name = "core",
     .help = "At a GPU fault, have the driver write a light core dump beside the log, from which "
             "`last` names the kernel and source line. This ends the application."},
    {.id = FLAG_CORE_AFTER,
     .name = "core-after",
     .value = "SECONDS",
     .help = "As --core, and also dump once a wait for the GPU has made no progress for this "
             "long, so that `last` shows where each warp is stuck. This too ends the application.",
     .preset = "never"},
    {.id = FLAG_ERROR_EXITCODE,
     .name = "error-exitcode",
     .value = "STATUS",
     .help = "Exit with this status, from 1 to 255, when the application succeeded but lines were "
             "lost or went unrecorded, or the recorder died.",
     .preset = "none"},
    {.id = FLAG_FRONT,
     .name = "front",
     .help = "Also reach what goes past a preload, such as Taichi, other libraries opened with "
             "RTLD_DEEPBIND and children that replace LD_PRELOAD. It puts a " DRIVER_LIBRARY " of "
             "ours in LD_LIBRARY_PATH, which outranks a driver that a RUNPATH names."},
    {.id = FLAG_NO_FRONT, .name = "no-front", .help = "Undo an earlier --front."},
    {0},
};

static void set_variable(const char *variable, const char *value)
{
    if (setenv(variable, value, 1) != 0)
        err(EXIT_USAGE, "cannot set %s", variable);
}

static void export_flag(const struct flag *flag, const char *value)
{
    const char *all = options_gather(flag, value);
    if (!all)
        err(EXIT_USAGE, "cannot set %s", flag->variable);
    const char *expected = options_check(flag, all);
    if (expected)
        usage_error("bad --%s '%s': expected %s", flag->name, value, expected);
    set_variable(flag->variable, all);
}

static void check_variables(void)
{
    for (const struct flag *flag = capture_flags; flag->name; flag++) {
        const char *value = getenv(flag->variable);
        const char *expected = value && *value ? options_check(flag, value) : NULL;
        if (expected)
            usage_error("bad %s '%s': expected %s", flag->variable, value, expected);
    }
}

/* Exports the capture flags as environment variables, for the library to read, and returns `run`'s
 * own options. */
static struct run_options read_flags(void)
{
    struct run_options own = {.arguments = args_words()};
    for (const struct flag *flag; (flag = args_next_flag());) {
        if (flag->variable)
            export_flag(flag, optarg ? optarg : "on");
        else if (flag->id == FLAG_FRONT || flag->id == FLAG_NO_FRONT)
            own.front = flag->id == FLAG_FRONT;
        else if (flag->id == FLAG_CORE)
            own.core = true;
        else if (flag->id == FLAG_CORE_AFTER)
            own.core_after = args_count(1, LONGEST_WAIT);
        else
            own.status_for_losses = (int)args_count(1, LARGEST_STATUS);
    }
    check_variables();
    if (!*args_operands())
        usage_error("no application given");
    return own;
}

/* Waits for the recorders of processes that have ended: after a kill, a recorder still has its
 * backlog to write. */
static void wait_for_logs(struct child *child, struct recorders *recorders, bool quiet)
{
    time_t explain_at = time(NULL) + EXPLAIN_AFTER_SECONDS;
    bool explained = quiet;
    recorders_serve(recorders, child->signals, 0);
    while (recorders_are_finishing(recorders) && !child->interrupted) {
        if (!explained && time(NULL) >= explain_at) {
            warnx("waiting for the log to be completed; Ctrl-C leaves that to the background");
            explained = true;
        }
        recorders_serve(recorders, child->signals, RECHECK_MILLISECONDS);
        child_handle_signals(child);
    }
}

/* Removes the stamp files of earlier runs from `folder`. This run's stamp goes too only if the
 * run left a log there; otherwise it tells readers that the latest run has no log. */
static void remove_run_stamps(const char *folder, struct run_stamp own,
                              const struct run_totals *totals)
{
    bool has_log = strncmp(totals->sum.path, folder, strlen(folder)) == 0;
    if (own.start)
        run_stamps_remove(folder, has_log ? own.start + 1 : own.start);
}

static int supervise(char **command, const struct options *options, const struct run_options *own)
{
    run_socket_tell(RUN_NESTED); /* Before recorders_new() replaces an outer run's address. */
    struct recorders *recorders = recorders_new();
    if (!recorders)
        err(EXIT_USAGE, "cannot listen for reports");
    struct run_stamp stamp = run_stamp_create(options->dir, job_run_id());
    struct child child;
    int failure = child_start(&child, command);
    while (!failure && !child.ended) {
        recorders_serve(recorders, child.signals, RECHECK_MILLISECONDS);
        child_handle_signals(&child);
    }
    wait_for_logs(&child, recorders, options->quiet);
    struct run_totals totals;
    struct failed_logs failed;
    unlogged_list unlogged;
    recorders_close(recorders, &totals, &failed, &unlogged);
    own_logs_for_losses(options, &unlogged, &totals);
    vector_free(&unlogged);
    remove_run_stamps(options->dir, stamp, &totals);
    if (!options->quiet && !child.interrupted)
        verdict_tell(&failed, own->arguments, &child);
    failed_logs_free(&failed);
    if (failure)
        return failure;

    totals.bypass = totals.reports ? NULL : preload_obstacle(command[0]);
    totals.suggests_front = !own->front;
    own_log_if_idle(options, command[0], &child, &totals);
    closing_line_print(&totals, options->quiet);
    int status = child_pass_on_status(&child);
    return status == 0 && run_totals_has_losses(&totals) ? own->status_for_losses : status;
}

static int run_main(void)
{
    struct run_options own = read_flags();
    struct options options;
    options_from_environment(&options);
    set_variable(OPTIONS_DIR_VARIABLE, options.dir);
    const char *obstacle =
        own.core || own.core_after ? core_request(options.dir, own.core_after) : NULL;
    if (obstacle)
        usage_error("cannot ask for core dumps: %s", obstacle);
    front_remove_from_path();
    if (own.front)
        front_add_to_path();
    if (!preload_library())
        return EXIT_USAGE;
    if (options.blame)
        preload_register_with_nvtx();
    return supervise(args_operands(), &options, &own);
}

const struct verb run_verb = {
    .name = "run",
    .operands = "[--] APP [ARG...]",
    .summary = "run a program and record what its kernels print",
    .description =
        "Runs APP, and records each line that it or any process it starts prints from the GPU, "
        "with kernel, block and thread, in one gzip log per process. A closing line on stderr "
        "gives lines, losses and the log, or says why there is no output. After a GPU fault, a "
        "failed "
        "assert or a hang, what is known of its cause comes above that line.\n"
        "Signals are passed on, and run ends with the application's own status or signal. It exits "
        "2 for a bad option, 126 if APP cannot be run and 127 if it is not found.\n"
        "A SIZE is a whole number of bytes, or of K, M, G or T, which are powers of 1024.",
    .flags = {capture_flags, own_flags},
    .examples = {{"cuscribe run ./app input.dat",
                  "Record everything that app prints from the GPU."},
                 {"cuscribe run --echo=off --block=0 --thread=0-31 python train.py",
                  "Keep only the first warp of the first block, and only in the log."},
                 {"mpirun -n 4 cuscribe run --name=rank%r ./app", "Write one log for each rank."},
                 {"cuscribe run --quiet --error-exitcode=3 ctest",
                  "Fail a CI job if any line was lost."}},
    .takes_command = true,
    .main = run_main,
};
