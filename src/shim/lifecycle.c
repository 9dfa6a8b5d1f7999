#include "lifecycle.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "core_abort.h"
#include "driver.h"
#include "echo.h"
#include "environment/secrets.h"
#include "monitor.h"
#include "own_waits.h"
#include "protocol/run_socket.h"
#include "protocol/timing.h"
#include "protocol/version.h"
#include "protocol/warning.h"
#include "recorder_spawn.h"
#include "sync.h"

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

/* A relative folder means what it meant at start-up, wherever the program has moved since. */
static void anchor_log_folder(struct options *options)
{
    const char *given = getenv(OPTIONS_DIR_VARIABLE);
    char anchored[PATH_MAX];
    given = given && *given ? given : OPTIONS_DEFAULT_DIR;
    if (*first_folder && *given != '/' &&
        snprintf(anchored, sizeof anchored, "%s/%s", first_folder, given) < PATH_MAX)
        memcpy(options->dir, anchored, sizeof anchored);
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
    shared_prefault(&channel->events, sizeof channel->events); /* While it starts. */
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

static void await_kernels(void)
{
    if (getpid() == owner)
        monitor_stop();
    if (!may_tidy_up())
        return;
    core_abort_if_faulted(CUDA_SUCCESS);
    own_wait_before_exit();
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

/* Exit handlers and destructors may still launch kernels. Handlers run in reverse, and a library's
 * with its destructors, so the one to run last is the first that belongs to no library. Another
 * library's constructor may start CUDA before ours has run. */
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
        close(
            run_socket_connect(getpid())); /* `cuscribe run` counts this as a recorder that died. */
        session_abandon();
        return;
    }
    trace("recording to %s, with driver %d", channel->options.dir, channel->driver_version);
    owner = getpid();

    /* A fork has neither the shared memory nor our thread, and CUDA does not work in it. */
    pthread_atfork(NULL, NULL, session_abandon);
    echo_start(channel);
    session_begin(channel, channel_id);
    monitor_start();

    /* This comes before the handler with which cuInit ends the driver. */
    atexit(await_kernels);
}

void lifecycle_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int devices;
    if (driver.cuDeviceGetCount(&devices) == CUDA_SUCCESS)
        pthread_once(&once, start);
}
