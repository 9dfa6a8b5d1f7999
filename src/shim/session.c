#include "session.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "driver.h"
#include "echo.h"
#include "hook.h"
#include "hot.h"
#include "process.h"
#include "recorder_spawn.h"
#include "report.h"
#include "ring.h"
#include "settle.h"
#include "sync.h"
#include "version.h"
#include "warning.h"

HOT_DATA struct channel *_Atomic open_channel;
static atomic_bool is_over;
static int channel_id;
static pid_t owner;
static char first_folder[PATH_MAX];

/* Not a mutex, whose release would cost every launch a second atomic operation. */
HOT_DATA static atomic_bool is_posting;
HOT_DATA static _Atomic uint64_t last_event;

/* Guarded by `is_posting`. It spares most posts a look at a line that the recorder writes. */
HOT_DATA static size_t known_room;

/* The heartbeat at which we gave up on the recorder. Nobody waits for it again until it moves. */
static _Atomic uint64_t stalled_heartbeat = UINT64_MAX;

bool session_is_over(void)
{
    return is_over;
}

uint64_t session_last_event(void)
{
    return last_event;
}

static bool is_worth_waiting(struct channel *channel, struct watchdog *watchdog)
{
    uint64_t heartbeat = channel->heartbeat;
    if (heartbeat == stalled_heartbeat)
        return false;
    uint64_t stillness = watchdog_stillness(watchdog, heartbeat);
    bool is_dead = stillness > 50 * MILLISECOND && shared_is_deserted(channel_id);
    if (!is_dead && stillness < RECORDER_PATIENCE_NS)
        return true;
    stalled_heartbeat = heartbeat;
    if (!atomic_exchange(&channel->has_warned_of_stall, true))
        warning(is_dead
                    ? "the recorder died: GPU output from here on is lost"
                    : "the recorder does not respond: GPU output is lost once the ring is full");
    return false;
}

static bool wait_for_room(struct channel *channel, size_t size)
{
    if (known_room < size) {
        size_t used = pipe_used(&channel->events);
        known_room = used < PIPE_SIZE / 2 ? PIPE_SIZE / 2 - used : 0;
    }
    if (known_room >= size) {
        known_room -= size;
        return true;
    }
    known_room = 0;
    bell_ring(&channel->recorder_bell);
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now(); pipe_used(&channel->events) + size > PIPE_SIZE;
         clock_pause(since))
        if (!is_worth_waiting(channel, &watchdog))
            return false;
    return true;
}

/* The head always fits the first frame. */
static bool post_frames(struct channel *channel, struct frame frame, const void *head,
                        size_t head_size, const char *tail, size_t tail_size)
{
    for (size_t sent = 0; !frame.is_last; frame.is_first = false, head_size = 0) {
        size_t part = tail_size - sent < FRAME_LIMIT ? tail_size - sent : FRAME_LIMIT;
        frame.size = (uint32_t)(head_size + part);
        frame.is_last = sent + part == tail_size;
        if (!wait_for_room(channel, sizeof frame + frame.size))
            return false;
        pipe_put(&channel->events,
                 (struct iovec[]){{&frame, sizeof frame},
                                  {(void *)head, head_size},
                                  {part ? (void *)(tail + sent) : NULL, part}},
                 3);
        sent += part;
    }
    return true;
}

uint64_t session_post(enum event_type type, const void *head, size_t head_size, const void *tail,
                      size_t tail_size)
{
    struct channel *channel = open_channel;
    if (!channel)
        return 0;
    for (uint64_t since = 0; atomic_exchange_explicit(&is_posting, true, memory_order_acquire);
         clock_pause(since))
        since = since ? since : clock_now();
    uint64_t number = atomic_load_explicit(&last_event, memory_order_relaxed) + 1;
    struct frame frame = {.number = number, .type = (uint16_t)type, .is_first = true};
    bool is_posted = post_frames(channel, frame, head, head_size, tail, tail_size);
    atomic_store_explicit(&last_event, number, memory_order_release);
    atomic_store_explicit(&is_posting, false, memory_order_release);
    if (!is_posted && (type == EVENT_FIFO_TEXT || type == EVENT_TALLY))
        channel->has_missed_output = true;
    return is_posted ? number : 0;
}

HOT_CODE uint64_t session_try_post_launch(const struct event_launch *event,
                                          const struct launch_shape *shape)
{
    struct message {
        struct frame frame;
        struct event_launch event;
        struct launch_shape shape;
    };
    struct channel *channel = open_channel;
    if (!channel || atomic_exchange_explicit(&is_posting, true, memory_order_acquire))
        return 0;
    uint64_t number = 0;
    const size_t size = sizeof(struct message);
    char *message = known_room >= size ? pipe_place(&channel->events, size) : NULL;
    if (message) {
        number = atomic_load_explicit(&last_event, memory_order_relaxed) + 1;
        struct frame frame = {number, sizeof *event + sizeof *shape, EVENT_LAUNCH, true, true};
        memcpy(message, &frame, sizeof frame);
        memcpy(message + offsetof(struct message, event), event, sizeof *event);
        memcpy(message + offsetof(struct message, shape), shape, sizeof *shape);
        pipe_publish(&channel->events, size);
        known_room -= size;
        atomic_store_explicit(&last_event, number, memory_order_release);
    }
    atomic_store_explicit(&is_posting, false, memory_order_release);
    return number;
}

void session_note_no_memory(void)
{
    static atomic_bool has_noted;
    if (atomic_exchange(&has_noted, true))
        return;
    warning("out of memory in the application: the log may lack output");
    struct channel *channel = open_channel;
    if (channel)
        channel->has_missed_output = true;
}

bool session_await(uint64_t event)
{
    /* An answer from a recorder that is awake comes sooner than a sleep could end. */
    const uint64_t spin = 100 * MICROSECOND;
    struct channel *channel = open_channel;
    if (!channel || !event)
        return false;
    bell_ring(&channel->recorder_bell);
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now();;) {
        uint32_t rings = channel->settled_bell.rings;
        if (channel->settled >= event)
            break;
        if (clock_now() - since < spin) {
            clock_pause(since);
            continue;
        }
        if (!is_worth_waiting(channel, &watchdog))
            return false;
        echo_pump(); /* The echo thread cannot, if our caller has locked stdout. */
        bell_wait(&channel->settled_bell, rings, 10 * MILLISECOND);
    }
    echo_flush();
    return true;
}

static void describe_command(char *command, size_t size)
{
    struct buffer words = {0};
    process_find(getpid(), "cmdline", "", &words);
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
        options->echo = isatty(target) ? ECHO_TAGGED : ECHO_PLAIN;
    }
    job_describe(&channel->job);
    describe_command(channel->command, sizeof channel->command);
    channel->started = clock_now();
    channel->started_utc = clock_read(CLOCK_REALTIME);
    driver.cuDriverGetVersion(&channel->driver_version);
}

/* Returns NULL, or why there is no recorder. */
static const char *start_recorder(struct channel *channel)
{
    const char *failure = spawn_recorder(channel_id);
    if (failure)
        return failure;
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now(); !channel->heartbeat; clock_pause(since))
        if (watchdog_stillness(&watchdog, 0) > 4 * RECORDER_PATIENCE_NS)
            return "it did not answer";
    return channel->heartbeat == CHANNEL_REFUSED ? "it is of another version" : NULL;
}

/* A fork has neither the shared memory nor our thread, and CUDA does not work in it. */
static void forget_session(void)
{
    is_over = true;
    open_channel = NULL;
}

/* A signal handler may call exit() while its thread is in a hook and holds our locks. The recorder
 * then completes the log by itself, as after _exit. */
static bool may_tidy_up(void)
{
    return open_channel && getpid() == owner && !hook_is_inside;
}

static void drain_at_exit(void)
{
    if (may_tidy_up())
        settle_before_exit();
}

static void start(void)
{
    struct channel *channel = shared_create(sizeof *channel, &channel_id);
    const char *failure = channel ? NULL : strerror(errno);
    if (channel) {
        describe_process(channel);
        failure = start_recorder(channel);
    }
    if (failure) {
        warning("cannot start the recorder (%s): GPU output is left to CUDA and is not logged",
                failure);
        shared_detach(channel);
        close(report_begin(getpid())); /* `cuscribe run` counts this as a recorder that died. */
        is_over = true;
        return;
    }
    shared_prefault(&channel->events, sizeof channel->events);
    owner = getpid();
    pthread_atfork(NULL, NULL, forget_session);
    echo_start(channel);
    open_channel = channel;

    /* Handlers run in reverse, so this comes before the one with which cuInit ends the driver. */
    atexit(drain_at_exit);
}

struct channel *session_open(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    int devices;
    if (!open_channel && driver.cuDeviceGetCount(&devices) == CUDA_SUCCESS)
        pthread_once(&once, start);
    return open_channel;
}

__attribute__((constructor)) static void remember_folder(void)
{
    int saved_errno = errno;
    if (!getcwd(first_folder, sizeof first_folder))
        *first_folder = '\0';
    errno = saved_errno;
}

/* Later than drain_at_exit(), because other exit handlers may still launch kernels. */
__attribute__((destructor)) static void close_log(void)
{
    if (!may_tidy_up())
        return;
    sync_flush();
    session_await(session_post(EVENT_EXIT, NULL, 0, NULL, 0));
    forget_session();
}
