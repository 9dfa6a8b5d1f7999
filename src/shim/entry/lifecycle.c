#include "lifecycle.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "environment/locate.h"
#include "environment/secrets.h"
#include "protocol/channel.h"
#include "protocol/run_socket.h"
#include "protocol/timing.h"
#include "protocol/version.h"
#include "protocol/warning.h"
#include "shim/buffers/brackets.h"
#include "shim/cuda/driver.h"
#include "shim/cuda/linker.h"
#include "shim/cuda/loader.h"
#include "shim/progress/core_abort.h"
#include "shim/progress/monitor.h"
#include "shim/progress/sync.h"
#include "shim/session/echo.h"

/* NVIDIA's tools wrap clone, exec and posix_spawn to follow children, and their wrappers do not
 * survive a shared address space. __clone is libc's inner name, which they leave alone. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

enum { STACK_SIZE = 64 * 1024 };

struct spawn_plan {
    char tool[PATH_MAX];
    char channel[16];
    char **environment;
    char *stacks;
    bool must_linger;
    int error;
    pid_t watched;
};

static char library_path[PATH_MAX];

/* Call at start-up, because our library's path may be relative to a folder that the program later
 * leaves. */
static void spawn_remember_library(void)
{
    Dl_info info;
    if (!dladdr(library_path, &info) || !realpath(info.dli_fname, library_path))
        *library_path = '\0';
}

/* The recorder must not inherit LD_PRELOAD, which would load the application's preloads into it,
 * ours included. */
static char **environment_without_preloads(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++)
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            kept[to++] = environ[from];
    return kept;
}

/* Whether an orphaned recorder would become this process's own child, as under a subreaper or PID
 * 1. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

/* become_recorder() is not instrumented: after the exec, ASan's poisoning of its frame would stay
 * in the heap that it shared with us. */
__attribute__((no_sanitize("address"))) static int become_recorder(void *argument)
{
    static char verb[] = RECORDER_VERB;
    struct spawn_plan *plan = argument;
    char *words[] = {plan->tool, verb, plan->channel, NULL};
    syscall(SYS_execve, plan->tool, words, plan->environment);
    plan->error = errno;
    return EXIT_FAILURE;
}

/* The intermediate process. A clone with no exit signal is hidden from wait(), but an exec would
 * undo that. So this clone starts the recorder as its own child, and then leaves it an orphan or,
 * with `must_linger`, stays as its parent. */
static int run_intermediate(void *argument)
{
    struct spawn_plan *plan = argument;
    syscall(SYS_setsid);
    pid_t recorder =
        __clone(become_recorder, plan->stacks + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, plan);
    if (recorder < 0)
        plan->error = errno;
    plan->watched = recorder;
    if (plan->must_linger && !plan->error) {
        descriptors_close_from(0);
        syscall(SYS_wait4, recorder, NULL, 0, NULL);
    }
    return EXIT_SUCCESS;
}

static int start_intermediate(struct spawn_plan *plan)
{
    /* An intermediate process that lingers must not share our memory, or it would hold the GPU
     * after our exit. */
    int flags = plan->must_linger ? 0 : CLONE_VM | CLONE_VFORK;
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t child = __clone(run_intermediate, plan->stacks + (size_t)2 * STACK_SIZE, flags, plan);
    int error = child < 0 ? errno : plan->error;
    if (plan->must_linger)
        plan->watched = child;
    else if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return error;
}

/* Starts the recorder so that the application gets no SIGCHLD and its wait() finds no child.
 * Returns NULL, or why that failed. `*watched` is a process that ends when the recorder does. */
static const char *spawn_recorder(int channel_id, pid_t *watched)
{
    struct spawn_plan plan = {.must_linger = adopts_orphans()};
    if (!locate_tool(library_path, plan.tool))
        return "the cuscribe program is not beside " LIBRARY_NAME;
    snprintf(plan.channel, sizeof plan.channel, "%d", channel_id);
    plan.environment = environment_without_preloads();
    plan.stacks = malloc((size_t)2 * STACK_SIZE);
    int error = plan.environment && plan.stacks ? start_intermediate(&plan) : ENOMEM;
    *watched = plan.watched;
    free(plan.stacks);
    free(plan.environment);
    return error ? strerror(error) : NULL;
}

static pid_t owner;
static char first_folder[PATH_MAX];

static void describe_command(char *command, size_t size)
{
    struct buffer given = {0}, words = {0};
    process_find(getpid(), "cmdline", "", &given);
    secrets_mask(&words, span_of_buffer(&given));
    buffer_free(&given);
    for (size_t at = 0; at + 1 < words.size && at + 1 < size; at++)
        command[at] = (char)(words.data[at] ? words.data[at] : ' ');
    buffer_free(&words);
}

/* A relative log folder is taken from `first_folder`, the working directory at start-up, wherever
 * the program has moved since. */
static void anchor_log_folder(struct options *options)
{
    const char *given = getenv(OPTIONS_DIR_VARIABLE);
    char anchored[PATH_MAX];
    given = given && *given ? given : OPTIONS_DEFAULT_DIR;
    if (*first_folder && *given != '/' &&
        snprintf(anchored, sizeof anchored, "%s/%s", first_folder, given) < PATH_MAX)
        memcpy(options->dir, anchored, sizeof anchored);
}

/* No call gives the driver's release, but its file is named as in libcuda.so.580.178.04. */
static void find_driver_release(char *release, size_t size)
{
    static const char prefix[] = "/libcuda.so.";
    const struct link_map *library = loader_object_at(driver_symbol("cuInit"));
    char *path = library ? realpath(library->l_name, NULL) : NULL;
    const char *name = path ? strrchr(path, '/') : "";
    /* WSL's libcuda.so.1.1 has no release in its name. */
    if (span_starts_with(span_of(name), prefix) && strspn(name + strlen(prefix), "0123456789") > 1)
        snprintf(release, size, "%s", name + strlen(prefix));
    free(path);
}

static void describe_process(struct channel *channel)
{
    struct options *options = &channel->options;
    snprintf(channel->version, sizeof channel->version, "%s", CUSCRIBE_VERSION);
    options_from_environment(options);
    anchor_log_folder(options);
    if (options->echo == ECHO_AUTO) {
        int target = options->echo_to == ECHO_TO_STDERR ? STDERR_FILENO : STDOUT_FILENO;
        options->echo = isatty(target) ? ECHO_TERMINAL : ECHO_PLAIN;
    }
    job_describe(&channel->job);
    describe_command(channel->command, sizeof channel->command);
    channel->started = clock_now();
    channel->started_utc = clock_read(CLOCK_REALTIME);
    driver.cuDriverGetVersion(&channel->driver_version);
    find_driver_release(channel->driver_release, sizeof channel->driver_release);
    channel->ends_with_application = getpid() == 1;
}

static bool has_ended(pid_t pid)
{
    struct process process;
    return process_describe(pid, &process) ? process.ended : kill(pid, 0) != 0 && errno == ESRCH;
}

/* Returns NULL, or why there is no recorder. */
static const char *start_recorder(struct channel *channel, int channel_id)
{
    pid_t watched;
    const char *failure = spawn_recorder(channel_id, &watched);
    if (failure)
        return failure;
    shared_prefault(&channel->events, sizeof channel->events); /* While the recorder starts. */
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now(); !channel->heartbeat; clock_pause(since)) {
        uint64_t waited = watchdog_idle_time(&watchdog, 0);
        if (waited > 20 * MILLISECOND && has_ended(watched) && !channel->heartbeat)
            return "it ended at once";
        if (waited > RECORDER_START_TIMEOUT)
            return "it did not answer";
    }
    return channel->heartbeat == CHANNEL_REFUSED ? "it is of another version" : NULL;
}

/* A signal handler may call exit() while its thread is in a hook and holds our locks. The recorder
 * then completes the log by itself, as after _exit. */
static bool may_tidy_up(void)
{
    return session_is_open() && getpid() == owner && !is_in_hook;
}

/* A thread raises `setups` and then reads `exiting_thread`, and exit does the reverse. So at least
 * one of the two sees the other's write. */
static atomic_int setups;
static _Atomic pthread_t exiting_thread;
static _Atomic uint64_t exit_began;

bool lifecycle_begin_setup(void)
{
    setups++;
    if (!exiting_thread || pthread_equal(exiting_thread, pthread_self()))
        return true;
    setups--;
    /* An exit handler may be waiting for this thread, so all holds together are bounded. */
    while (!session_is_exiting() && clock_now() - exit_began < EXIT_SETUP_TIMEOUT)
        clock_pause(exit_began);
    return false;
}

void lifecycle_end_setup(void)
{
    setups--;
}

static void await_setups(void)
{
    if (!may_tidy_up() || exiting_thread)
        return;
    exit_began = clock_now();
    exiting_thread = pthread_self();
    for (uint64_t since = clock_now(); setups && clock_now() - since < EXIT_SETUP_TIMEOUT;)
        clock_pause(since);
}

static void await_kernels(void)
{
    await_setups();
    if (getpid() == owner)
        monitor_stop();
    if (!may_tidy_up())
        return;
    core_abort_if_faulted(CUDA_SUCCESS);
    sync_wait_before_exit();
}

static void close_log(int status, void *unused)
{
    (void)status, (void)unused;
    if (!may_tidy_up())
        return;
    core_abort_if_faulted(CUDA_SUCCESS);
    sync_flush();
    echo_await(session_close(), ECHO_ALL);
}

/*
 * Exit handlers and destructors may still launch kernels, so close_log() must run last. Handlers
 * run in reverse, and a library's with its destructors, so the last to run is the first that
 * belongs to no library. start() calls this too: another library's constructor may start CUDA
 * before ours has run.
 */
__attribute__((constructor)) static void prepare_process(void)
{
    static atomic_bool is_prepared;
    if (atomic_exchange(&is_prepared, true))
        return;
    int saved_errno = errno;
    if (!getcwd(first_folder, sizeof first_folder))
        *first_folder = '\0';
    spawn_remember_library();
    on_exit(close_log, NULL);
    errno = saved_errno;
}

static void start(void)
{
    prepare_process();
    int channel_id;
    struct channel *channel = shared_create(sizeof *channel, &channel_id);
    const char *failure = channel ? NULL : strerror(errno);
    if (channel) {
        describe_process(channel);
        failure = start_recorder(channel, channel_id);
    }
    if (!channel || failure) {
        warning("cannot start the recorder (%s): GPU output is left to CUDA and is not logged",
                failure);
        shared_detach(channel);
        run_socket_tell(RUN_NO_RECORDER);
        session_abandon();
        return;
    }
    trace("recording to %s, with driver %d", channel->options.dir, channel->driver_version);
    owner = getpid();

    /* A forked child has neither the shared memory nor our threads, and CUDA does not work in
     * it. */
    pthread_atfork(NULL, NULL, session_abandon);
    linker_run_before_exit(await_setups);
    echo_start(channel);
    brackets_start(&channel->options);
    session_begin(channel, channel_id);
    monitor_start();

    /* await_kernels() must run before the exit handler, registered by cuInit, that shuts the driver
     * down. */
    atexit(await_kernels);
}

void lifecycle_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int devices;
    if (driver.cuDeviceGetCount(&devices) == CUDA_SUCCESS)
        pthread_once(&once, start);
}
