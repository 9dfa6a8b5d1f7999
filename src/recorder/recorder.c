/* The recorder's life: it attaches, polls until the application ends, and closes the log. */
#include "recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"
#include "cores.h"
#include "dispatch.h"
#include "protocol/run_socket.h"
#include "protocol/timing.h"
#include "protocol/version.h"
#include "protocol/warning.h"
#include "readers.h"
#include "waits.h"

struct recorder {
    int channel_id;
    pid_t application;
    bool is_deserted; /* The application is gone. */
    struct intake intake;
    struct barriers barriers;
    struct pipeline pipeline;
    struct waits waits;
    struct readers readers;
    struct cores cores;
};

/* Writes what is held and exits. The log then shows as unfinished. */
static void give_up_if_out_of_memory(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    bool is_out = pipeline->is_out_of_memory || recorder->intake.body.failed;
    for (const struct drain *drain = pipeline->drains; drain; drain = drain->next)
        is_out |= drain->source.reader.copy.failed;
    if (!is_out)
        return;
    warning("the recorder is out of memory: GPU output from here on is lost");
    pipeline->channel->has_warned_of_stall = true;
    output_render(&pipeline->output);
    output_write(&pipeline->output);
    echo_queue_wake(&pipeline->output.echo);
    _exit(EXIT_FAILURE);
}

static void read_events(struct recorder *recorder)
{
    intake_begin(&recorder->intake);
    for (struct event event; intake_next(&recorder->intake, &event);) {
        dispatch(&recorder->barriers, event);
        output_advance(&recorder->pipeline.output);
    }
    give_up_if_out_of_memory(recorder);
}

static bool drain_rings(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    bool has_more = false;
    if (!echo_queue_is_congested(&pipeline->output.echo))
        for (struct drain *drain = pipeline->drains; drain; drain = drain->next)
            has_more |= drain_some(drain, recorder->is_deserted);
    return has_more;
}

/* Lets the application skip asking us, when it synchronises and nothing new has been printed. */
static void publish_echoed(const struct pipeline *pipeline)
{
    if (echo_has_tags(pipeline->options.echo) && joiner_has_open_lines(&pipeline->joiner))
        return;
    for (const struct drain *drain = pipeline->drains; drain; drain = drain->next)
        __atomic_store_n(&drain->source.reader.control->echoed, drain->source.reader.position,
                         __ATOMIC_RELEASE);
}

/* While a ring has a backlog, a line's newline may be in it, however long ago the line began. */
static void expire_open_lines(struct pipeline *pipeline, uint64_t now)
{
    uint64_t read_until = output_time(&pipeline->output, now);
    for (const struct drain *drain = pipeline->drains; drain; drain = drain->next)
        if (joiner_has_open_lines(&pipeline->joiner) && drain->newest_time < read_until &&
            gaps_more_is_coming(&drain->gaps, &drain->source))
            read_until = drain->newest_time;
    joiner_expire(&pipeline->joiner, read_until);
    fifo_text_flush(&pipeline->fifo_text, &pipeline->sink,
                    output_time(&pipeline->output, now - NEWLINE_TIMEOUT));
}

static void do_chores(struct recorder *recorder, uint64_t now)
{
    struct pipeline *pipeline = &recorder->pipeline;
    heart_beat(&pipeline->heart);
    barriers_poll_checkpoints(&recorder->barriers);
    for (struct drain *drain = pipeline->drains; drain; drain = drain->next) {
        struct submission_list strays = {0};
        drain_report_drops(drain);
        if (drain->source.context->printers)
            pipeline_retire(pipeline, drain->source.context, &strays);
    }
    expire_open_lines(pipeline, now);
    if (!recorder->is_deserted && !recorder->cores.has_called)
        cores_watch(&recorder->cores, pipeline,
                    waits_watch(&recorder->waits, pipeline, recorder->intake.last_number));
    echo_queue_missed(&pipeline->output.echo);
    if (!recorder->is_deserted &&
        (recorder->is_deserted = shared_is_deserted(recorder->channel_id)))
        echo_queue_close(&pipeline->output.echo);
    output_write_if_stale(&pipeline->output, now);
}

static bool is_beyond_printing(const struct recorder *recorder, uint64_t quiet_for)
{
    struct process process;
    return quiet_for > AFTER_DEATH_LIMIT ||
           (quiet_for > AFTER_DEATH_QUIET &&
            (!process_describe(recorder->application, &process) || process.ended));
}

static void rest(struct recorder *recorder, uint32_t rings, uint64_t quiet_for)
{
    struct output *output = &recorder->pipeline.output;
    if (quiet_for < POLL_SPIN) {
        sched_yield();
        return;
    }
    echo_queue_wake(&output->echo);
    if (quiet_for > WORKER_IDLE_LIMIT && quiet_for < WORKER_IDLE_LIMIT + SECOND)
        pool_trim(output->pool);
    bool is_awaited = recorder->barriers.first || output->echo.backlog.size;
    uint64_t longest = is_awaited ? MILLISECOND : IDLE_POLL_INTERVAL;
    bell_wait(&recorder->pipeline.channel->recorder_bell, rings,
              quiet_for < longest ? quiet_for : longest);
}

static void settle_output(struct pipeline *pipeline, uint64_t now)
{
    output_render(&pipeline->output);
    if (pipeline->channel->ends_with_application)
        output_write(&pipeline->output);
    publish_echoed(pipeline);
    output_write_if_due(&pipeline->output, now);
}

/* Returns the number of the application's EVENT_EXIT, or 0 if it died. */
static uint64_t serve(struct recorder *recorder)
{
    struct pipeline *pipeline = &recorder->pipeline;
    uint64_t last_chores = 0;
    for (uint64_t last_output = clock_now();;) {
        uint32_t rings = pipeline->channel->recorder_bell.rings;
        bool was_deserted = recorder->is_deserted;
        bool has_reader = readers_take_call(&recorder->readers);
        read_events(recorder);
        if (has_reader)
            readers_queue(&recorder->barriers);
        echo_queue_refill(&pipeline->output.echo);
        bool has_more = drain_rings(recorder);
        uint64_t exit = barriers_pass(&recorder->barriers, false);
        if (exit)
            return exit;
        readers_answer(&recorder->readers, &recorder->barriers);
        has_more |= pipeline_warm_up(pipeline); /* After the answer for which the shim waits. */

        uint64_t now = clock_now();
        if (now - last_chores >= CHORE_INTERVAL) {
            last_chores = now;
            do_chores(recorder, now);
        }
        if (has_more || was_deserted != recorder->is_deserted) {
            last_output = now;
            continue;
        }
        settle_output(pipeline, now);
        if (recorder->is_deserted && is_beyond_printing(recorder, now - last_output))
            return 0;
        rest(recorder, rings, now - last_output);
    }
}

/* The application waits for our answer meanwhile, and writes the echo as stdout takes it. */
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
        heart_beat(&pipeline->heart);
    }
}

/* A wait also lasts while the driver dumps a fault, and ends when it dumps a hang. */
static bool has_hung(struct recorder *recorder, bool has_died)
{
    const struct cores *cores = &recorder->cores;
    return cores->has_called ||
           (waits_end(&recorder->waits, &recorder->pipeline, recorder->intake.last_number) &&
            has_died && !cores->has_dump);
}

static void finish(struct recorder *recorder, bool has_died)
{
    struct pipeline *pipeline = &recorder->pipeline;
    read_events(recorder);
    for (struct drain *drain = pipeline->drains; drain; drain = drain->next)
        drain_all(drain, has_died);
    while (barriers_pass(&recorder->barriers, true))
        ;
    fifo_text_flush(&pipeline->fifo_text, &pipeline->sink, UINT64_MAX);
    cores_note(&recorder->cores, pipeline);
    if (has_hung(recorder, has_died))
        ledger_count(&pipeline->ledger, INCIDENT_HANG);
    while (pipeline->ledger.contexts)
        pipeline_end_context(pipeline, pipeline->ledger.contexts,
                             has_died ? END_BY_DEATH : END_BY_EXIT, NULL);
    give_up_if_out_of_memory(recorder);
    if (pipeline->channel->has_missed_output) {
        output_note_why(&pipeline->output, NOTE_FIFO_MODULE,
                        "memory ran out in the application, or the recorder stalled");
        ledger_count(&pipeline->ledger, INCIDENT_MISSED_OUTPUT);
    }
    await_echo(recorder);
    output_close(&pipeline->output, &pipeline->ledger, has_died);
    cores_finish(&recorder->cores, pipeline->ledger.counts.path);
}

/* Whatever ends the application must not end us, and we hold none of its files but stderr. */
static void stand_apart(void)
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
    stand_apart();
    struct recorder recorder = {.channel_id = (int)strtol(channel_id, NULL, 10)};
    struct pipeline *pipeline = recorder.barriers.pipeline = &recorder.pipeline;
    struct channel *channel = attach(recorder.channel_id);
    if (!channel || !pipeline_open(pipeline, channel))
        exit(EXIT_FAILURE);
    recorder.application = channel->job.pid;
    core_find_request(recorder.application, &recorder.cores.request);
    channel->follows_every_launch = pipeline->options.blame || recorder.cores.request.seconds;
    recorder.intake.pipe = &channel->events;
    int listener = run_socket_connect(recorder.application);
    readers_start(&recorder.readers, pipeline);
    heart_start(&pipeline->heart, channel);

    uint64_t exit_event = serve(&recorder);
    finish(&recorder, !exit_event);
    run_socket_finish(listener, &pipeline->ledger.counts, pipeline->options.quiet);
    barriers_answer(&recorder.barriers, exit_event);
    exit(EXIT_SUCCESS);
}
