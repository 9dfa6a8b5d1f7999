/* The recorder's event loop: it attaches to the channel, polls for events and records until the
 * application ends, and closes the log. */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "base/thread.h"
#include "cores.h"
#include "dumped_launch.h"
#include "hangs.h"
#include "intake.h"
#include "log/live.h"
#include "log/write/file.h"
#include "protocol/run_socket.h"
#include "protocol/timing.h"
#include "protocol/version.h"
#include "protocol/warning.h"
#include "specs.h"

enum { RETRY_MILLISECONDS = 50 };

/* A reader of a running log connects to the log's socket (log/live.h), and waits until the
 * file is up to date. A thread accepts one reader at a time, and wakes the main thread to
 * answer. */
struct readers {
    struct channel *channel;
    int listener;
    atomic_bool is_waiting;
    sem_t answer;
};

struct recorder {
    int channel_id;
    pid_t application;
    bool application_is_gone;
    struct intake intake;
    struct barriers barriers;
    struct pipeline pipeline;
    struct hang_watch hangs;
    struct readers readers;
    struct cores cores;
};

/* If an essential allocation has failed, writes the pending output and exits. The log then lacks
 * its `close` note, and so shows as unfinished. */
static void give_up_if_out_of_memory(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    bool is_out = pipeline->is_out_of_memory || recorder->intake.body.failed;
    const struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link)
        is_out |= drain->reader.copy.failed;
    if (!is_out)
        return;
    warning("the recorder is out of memory: GPU output from here on is lost");
    pipeline->channel->has_warned_of_stall = true;
    output_render(&pipeline->output);
    output_write(&pipeline->output);
    echo_queue_wake(&pipeline->output.echo);
    _exit(EXIT_FAILURE);
}

static void *accept_readers(void *argument)
{
    struct readers *readers = argument;
    for (;;) {
        int reader = accept4(readers->listener, NULL, NULL, SOCK_CLOEXEC);
        if (reader < 0) {
            /* accept4() may lack descriptors or memory only for a moment, and the reader stays in
             * the socket's backlog meanwhile. */
            poll(NULL, 0, RETRY_MILLISECONDS);
            continue;
        }
        readers->is_waiting = true;
        bell_ring(&readers->channel->recorder_bell);
        TEMP_FAILURE_RETRY(sem_wait(&readers->answer));
        close(reader);
    }
    return NULL;
}

/* If the socket or the thread cannot be had, readers sleep for DISTANT_WRITER_DELAY instead. */
static void readers_start(struct readers *readers, struct pipeline *pipeline)
{
    readers->channel = pipeline->channel;
    readers->listener = log_listen_for_readers(log_file_describe(pipeline->output.file).key);
    if (readers->listener < 0)
        return;
    sem_init(&readers->answer, 0, 0);
    if (!thread_start_small(NULL, accept_readers, readers))
        close(readers->listener);
}

static void readers_answer(struct readers *readers, struct barriers *barriers)
{
    if (!barriers->owes_reader)
        return;
    barriers->owes_reader = false;
    output_render(&barriers->pipeline->output);
    output_write(&barriers->pipeline->output);
    sem_post(&readers->answer);
}

static void read_events(struct recorder *recorder)
{
    intake_read(&recorder->intake, &recorder->barriers);
    give_up_if_out_of_memory(recorder);
}

static bool drain_rings(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    bool has_more = false;
    struct drain *drain;
    if (!echo_queue_is_congested(&pipeline->output.echo))
        LIST_FOREACH (drain, &pipeline->drains, link)
            has_more |= drain_some(drain, recorder->application_is_gone);
    return has_more;
}

/* Publishes how far each ring has been echoed, so that a synchronising call need not wait for the
 * recorder if nothing was printed since. */
static void publish_echoed(const struct pipeline *pipeline)
{
    if (echo_has_tags(pipeline->options.echo) && joiner_has_open_lines(&pipeline->joiner))
        return;
    const struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link)
        __atomic_store_n(&drain->reader.control->echoed, drain->reader.position, __ATOMIC_RELEASE);
}

/* Logs the lines that have lacked their newline for NEWLINE_TIMEOUT. While a ring has unread
 * records, the newline may be among them, so time counts only up to the last record read. */
static void expire_open_lines(struct pipeline *pipeline, uint64_t now)
{
    uint64_t read_until = output_time(&pipeline->output, now);
    const struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link)
        if (joiner_has_open_lines(&pipeline->joiner) && drain->newest_time < read_until &&
            drain_expects_more(drain))
            read_until = drain->newest_time;
    joiner_expire(&pipeline->joiner, read_until);
    fifo_text_flush(&pipeline->fifo_text, &pipeline->sink,
                    output_time(&pipeline->output, now - NEWLINE_TIMEOUT));
}

static void do_housekeeping(struct recorder *recorder, uint64_t now)
{
    struct pipeline *pipeline = &recorder->pipeline;
    heartbeat_beat(&pipeline->heartbeat);
    barriers_poll_checkpoints(&recorder->barriers);
    struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link) {
        struct submission_list strays = SUBMISSION_LIST(strays);
        drain_report_drops(drain);
        if (drain->context->printers)
            pipeline_retire(pipeline, drain->context, &strays);
    }
    expire_open_lines(pipeline, now);
    if (!recorder->application_is_gone && !recorder->cores.has_requested)
        cores_watch(&recorder->cores, pipeline,
                    hangs_watch(&recorder->hangs, pipeline, recorder->intake.last_number));
    echo_queue_missed(&pipeline->output.echo);
    if (!recorder->application_is_gone &&
        (recorder->application_is_gone = shared_is_deserted(recorder->channel_id)))
        echo_queue_close(&pipeline->output.echo);
    output_write_if_stale(&pipeline->output, now);
}

/* A kernel runs on for a moment after its process has been killed, and may still print. */
static bool is_gpu_done(const struct recorder *recorder, uint64_t quiet_for)
{
    struct process process;
    return quiet_for > AFTER_DEATH_LIMIT ||
           (quiet_for > AFTER_DEATH_QUIET &&
            (!process_describe(recorder->application, &process) || process.ended));
}

static void idle(struct recorder *recorder, uint32_t rings, uint64_t quiet_for)
{
    struct output *output = &recorder->pipeline.output;
    if (quiet_for < POLL_SPIN) {
        sched_yield();
        return;
    }
    echo_queue_wake(&output->echo);
    if (quiet_for > WORKER_IDLE_LIMIT && quiet_for < WORKER_IDLE_LIMIT + SECOND)
        pool_trim(output->pool);
    bool is_awaited = !STAILQ_EMPTY(&recorder->barriers.queue) || output->echo.backlog.size;
    uint64_t longest = is_awaited ? MILLISECOND : IDLE_POLL_INTERVAL;
    bell_wait(&recorder->pipeline.channel->recorder_bell, rings,
              quiet_for < longest ? quiet_for : longest);
}

static void flush_output(struct pipeline *pipeline, uint64_t now)
{
    output_render(&pipeline->output);
    if (pipeline->channel->ends_with_application)
        output_write(&pipeline->output);
    publish_echoed(pipeline);
    output_write_if_due(&pipeline->output, now);
}

/* Runs the event loop. Returns the number of the application's EVENT_EXIT, or 0 if the application
 * died. */
static uint64_t serve(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    uint64_t last_housekeeping = 0;
    for (uint64_t last_output = clock_now();;) {
        uint32_t rings = pipeline->channel->recorder_bell.rings;
        bool was_gone = recorder->application_is_gone;
        /* A reader is taken before the events are read, so that they include all that it must see.
         */
        bool has_reader =
            recorder->readers.is_waiting && atomic_exchange(&recorder->readers.is_waiting, false);
        read_events(recorder);
        if (has_reader)
            barriers_add(&recorder->barriers,
                         (struct barrier){.type = EVENT_SYNC, .is_for_reader = true}, NULL);
        echo_queue_refill(&pipeline->output.echo);
        bool has_more = drain_rings(recorder);
        uint64_t exit = barriers_pass(&recorder->barriers, false);
        if (exit)
            return exit;
        readers_answer(&recorder->readers, &recorder->barriers);
        /* After barriers_pass(), so that the shim does not wait for the warm-up. */
        has_more |= pipeline_warm_up(pipeline);

        uint64_t now = clock_now();
        if (now - last_housekeeping >= CHORE_INTERVAL) {
            last_housekeeping = now;
            do_housekeeping(recorder, now);
        }
        if (has_more || was_gone != recorder->application_is_gone) {
            last_output = now;
            continue;
        }
        flush_output(pipeline, now);
        if (recorder->application_is_gone && is_gpu_done(recorder, now - last_output))
            return 0;
        idle(recorder, rings, now - last_output);
    }
}

/* Waits until the application has taken all of the echo. Its exit handler writes the echo while it
 * waits for our answer to EVENT_EXIT. */
static void await_echo(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    output_render(&pipeline->output);
    output_write(&pipeline->output);
    for (uint64_t since = clock_now();
         (echo_queue_refill(&pipeline->output.echo) || pipe_used(&pipeline->channel->echo)) &&
         !shared_is_deserted(recorder->channel_id);
         clock_pause(since)) {
        echo_queue_wake(&pipeline->output.echo);
        heartbeat_beat(&pipeline->heartbeat);
    }
}

/* Whether the application ended in a hang. A long wait is no hang if the driver spent it dumping a
 * fault. A dump that we requested always means a hang, although the dump ends the wait. */
static bool has_hung(struct recorder *recorder, bool has_died)
{
    const struct cores *cores = &recorder->cores;
    return cores->has_requested ||
           (hangs_end(&recorder->hangs, &recorder->pipeline, recorder->intake.last_number) &&
            has_died && !cores->has_dump);
}

static void finish(struct recorder *recorder, bool has_died)
{
    struct pipeline *pipeline = &recorder->pipeline;
    read_events(recorder);
    struct drain *drain;
    LIST_FOREACH (drain, &pipeline->drains, link)
        drain_all(drain, has_died);
    while (barriers_pass(&recorder->barriers, true))
        ;
    fifo_text_flush(&pipeline->fifo_text, &pipeline->sink, UINT64_MAX);
    if (has_died)
        first_fault_note(&pipeline->first_fault, &pipeline->sink, NULL, NULL);
    cores_note(&recorder->cores, pipeline);
    if (has_hung(recorder, has_died))
        ledger_count(&pipeline->ledger, COUNTER_HANGS);
    if (has_died && recorder->cores.has_dump)
        note_dumped_launch(pipeline, buffer_string(&recorder->cores.request.file),
                           recorder->cores.has_requested);
    while (!LIST_EMPTY(&pipeline->ledger.contexts))
        pipeline_end_context(pipeline, LIST_FIRST(&pipeline->ledger.contexts),
                             has_died ? END_BY_DEATH : END_BY_EXIT, NULL);
    give_up_if_out_of_memory(recorder);
    if (pipeline->channel->has_missed_output) {
        char why[sizeof pipeline->channel->why_missed] = "";
        memcpy(why, pipeline->channel->why_missed, sizeof why - 1);
        output_note(
            &pipeline->output, NOTE_MISSED,
            FIELDS(field_text(
                KEY_WHY,
                *why ? why : "memory ran out in the application, or the recorder stalled")));
        ledger_count(&pipeline->ledger, COUNTER_MISSED_OUTPUT);
    }
    await_echo(recorder);
    output_close(&pipeline->output, &pipeline->ledger, has_died);
    cores_finish(&recorder->cores, pipeline->ledger.counts.path);
}

/* Makes the recorder outlive the signals that end the application, and closes every inherited file
 * but stderr, so that no pipe is kept open. */
static void detach_from_application(void)
{
    static const int ignored[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGPIPE,
                                  SIGUSR1, SIGUSR2, SIGALRM, SIGXFSZ, SIGTTOU};
    for (size_t i = 0; i < sizeof ignored / sizeof *ignored; i++)
        signal(ignored[i], SIG_IGN);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    prctl(PR_SET_NAME, "cuscribe-record");

    descriptors_close_from(STDERR_FILENO + 1);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    int null;
    while ((null = open("/dev/null", O_RDWR)) >= 0 && null <= STDERR_FILENO)
        ;
    close(null);
}

static struct channel *attach(int channel_id)
{
    struct channel *channel = shared_attach(channel_id, sizeof *channel);
    if (!channel && errno == ENOMEM)
        warning("the recorder is out of memory");
    else if (!channel)
        warning("%s is for the library's own use", RECORDER_VERB);
    else if (strncmp(channel->version, CUSCRIBE_VERSION, sizeof channel->version) == 0)
        return channel;
    else
        channel->heartbeat = CHANNEL_REFUSED;
    return NULL;
}

void recorder_main(const char *channel_id)
{
    detach_from_application();
    struct recorder recorder = {.channel_id = (int)strtol(channel_id, NULL, 10)};
    struct pipeline *pipeline = &recorder.pipeline;
    barriers_init(&recorder.barriers, pipeline);
    struct channel *channel = attach(recorder.channel_id);
    if (!channel || !pipeline_open(pipeline, channel))
        exit(EXIT_FAILURE);
    recorder.application = channel->job.pid;
    core_find_request(recorder.application, &recorder.cores.request);
    channel->follows_every_launch = pipeline->options.blame || recorder.cores.request.seconds;
    recorder.intake.pipe = &channel->events;
    int listener = run_socket_connect(&channel->job);
    readers_start(&recorder.readers, pipeline);
    heartbeat_start(&pipeline->heartbeat, channel);

    uint64_t exit_event = serve(&recorder);
    finish(&recorder, !exit_event);
    specs_finish(pipeline);
    run_socket_finish(listener, &pipeline->ledger.counts, pipeline->options.quiet);
    barriers_answer(&recorder.barriers, exit_event);
    exit(EXIT_SUCCESS);
}
