#include "waits.h"

#include "output/in_flight.h"
#include "protocol/timing.h"

/* For how long a thread has been held up: by anything on the GPU, and by one launch. */
struct holdup {
    uint64_t by_anything;
    uint64_t by_launch;
};

static uint64_t longer(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Only then is a launch that the ledger still holds known not to have ended. */
static bool knows_ends(const struct channel *channel)
{
    return channel->follows_every_launch && !channel->lacks_end_events;
}

/* The clock moves only when the shim's monitor has, which is the proof that the process runs and
 * that its end events are being polled. A process that has no monitor gives no such proof. */
static void tick(struct waits *waits, struct pipeline *pipeline)
{
    const uint64_t longest_step = 3 * MONITOR_IDLE_INTERVAL;
    uint64_t rounds = pipeline->channel->monitor_rounds;
    if (rounds && rounds == waits->monitor_rounds)
        return;
    uint64_t now = clock_now();
    uint64_t step = now - waits->ticked_at;
    if (!echo_queue_is_congested(&pipeline->output.echo))
        waits->clock += step < longest_step ? step : longest_step;
    waits->ticked_at = now;
    waits->monitor_rounds = rounds;
}

/* Returns a number that changes when the streams that are stalled do. */
static uint64_t follow_streams(const struct waits *waits, const struct ledger *ledger)
{
    uint64_t stalled = 0;
    for (const struct context *context = ledger->contexts; context; context = context->next) {
        size_t cursor = 0;
        for (struct stream *stream; (stream = table_next(&context->streams, &cursor));) {
            const struct submission *head = stream_head(stream);
            uint64_t position =
                head ? 2 * head->event + submission_has_started(head, context->checkpoints) : 0;
            if (position != stream->position)
                stream->moved_at = waits->clock;
            stream->position = position;
            stream->is_stalled = waits->clock - stream->moved_at >= LONG_WAIT;
            stalled += stream->is_stalled ? position : 0;
        }
    }
    return stalled;
}

/* Returns whether the thread is in the same call as at the last look, or still polls in vain. */
static bool follow_thread(struct thread_wait *wait, const struct thread_state *thread,
                          uint64_t clock, bool *is_polling)
{
    uint64_t calls = thread->calls, advances = thread->advances, polls = thread->unready_polls;
    bool is_in_same_call = thread->activity != ACTIVITY_NONE && calls == wait->calls;
    if (advances != wait->advances)
        wait->polled_at = 0;
    else if (polls != wait->unready_polls)
        wait->polled_at = clock;
    *is_polling = wait->polled_at && clock - wait->polled_at < POLLING_PAUSE;
    wait->calls = calls;
    wait->advances = advances;
    wait->unready_polls = polls;
    return is_in_same_call || *is_polling;
}

/* What is left of the work that was submitted before a wait began. */
struct backlog {
    uint64_t progress;      /* Changes when any of it starts or ends. */
    bool is_unfinished;     /* Some of it is proven not to have ended. */
    bool has_running;       /* A launch is at the head of its stream, and has not ended. */
    uint64_t awaited_since; /* When the oldest such launch that the thread waits for started. */
};

static void add_to_backlog(struct backlog *backlog, const struct context *context,
                           const struct stream *stream, bool is_awaited, bool is_end_known)
{
    const struct submission *head = stream_head(stream);
    backlog->progress += stream->position;
    backlog->is_unfinished |= is_end_known || stream->first_checkpoint;
    if (!is_end_known || head->operation != OPERATION_KERNEL)
        return;

    /* A dependent launch has no checkpoint, so it may still be behind a wait for an event. */
    bool has_started = submission_has_started(head, context->checkpoints);
    backlog->has_running |= has_started || head->is_dependent;
    if (has_started && is_awaited && stream->moved_at < backlog->awaited_since)
        backlog->awaited_since = stream->moved_at;
}

static struct backlog backlog_of(const struct pipeline *pipeline, const struct thread_state *thread,
                                 uint64_t through)
{
    struct backlog backlog = {.awaited_since = UINT64_MAX};
    uint64_t awaited = thread->stream;
    for (const struct context *each = pipeline->ledger.contexts; each; each = each->next) {
        size_t cursor = 0;
        for (const struct stream *stream; (stream = table_next(&each->streams, &cursor));) {
            const struct submission *head = stream_head(stream);
            bool is_awaited =
                each->id == thread->context &&
                (awaited == ALL_STREAMS || awaited == table_current_key(&each->streams, cursor));
            if (head && head->event <= through)
                add_to_backlog(&backlog, each, stream, is_awaited, knows_ends(pipeline->channel));
        }
    }
    return backlog;
}

static struct holdup holdup_of(const struct pipeline *pipeline, const struct thread_state *thread,
                               struct thread_wait *wait, uint64_t clock, uint64_t last_event)
{
    bool is_polling;
    bool was_open = wait->is_open;
    if (!(wait->is_open = follow_thread(wait, thread, clock, &is_polling)))
        return (struct holdup){0};
    if (!was_open) {
        wait->since = wait->progressed_at = clock;
        wait->through = last_event;
    }
    struct backlog backlog = backlog_of(pipeline, thread, wait->through);
    if (backlog.progress != wait->progress)
        wait->progressed_at = clock;
    wait->progress = backlog.progress;

    uint64_t idle = clock - wait->progressed_at;
    struct holdup holdup = {.by_launch = backlog.has_running ? idle : 0};
    if (backlog.awaited_since != UINT64_MAX)
        holdup.by_launch = clock - longer(backlog.awaited_since, wait->since);

    /* Any other call may be slow by itself, as when the driver compiles PTX. */
    bool is_for_gpu = is_polling || thread->activity == ACTIVITY_WAIT || backlog.is_unfinished;
    holdup.by_anything = longer(holdup.by_launch, is_for_gpu ? idle : 0);
    return holdup;
}

static struct holdup longest_holdup(struct waits *waits, const struct pipeline *pipeline,
                                    uint64_t last_event)
{
    struct holdup longest = {0};
    const struct channel *channel = pipeline->channel;
    for (size_t i = 0; i < channel->thread_count && i < MOST_WATCHED_THREADS; i++) {
        struct holdup own =
            holdup_of(pipeline, &channel->threads[i], &waits->threads[i], waits->clock, last_event);
        longest.by_anything = longer(longest.by_anything, own.by_anything);
        longest.by_launch = longer(longest.by_launch, own.by_launch);
    }
    return longest;
}

static uint64_t look(struct waits *waits, struct pipeline *pipeline, uint64_t last_event)
{
    uint64_t position = follow_streams(waits, &pipeline->ledger);
    struct holdup holdup = longest_holdup(waits, pipeline, last_event);
    bool is_long = holdup.by_anything >= LONG_WAIT;
    if (waits->is_noted && (!is_long || position != waits->noted_position)) {
        output_note(&pipeline->output, NOTE_RESUMED, NULL);
        waits->is_noted = false;
    }
    if (is_long && !waits->is_noted) {
        note_holdups(&pipeline->output, &pipeline->ledger, knows_ends(pipeline->channel));
        waits->is_noted = true;
        waits->noted_position = position;
    }
    return holdup.by_launch;
}

uint64_t waits_watch(struct waits *waits, struct pipeline *pipeline, uint64_t last_event)
{
    tick(waits, pipeline);
    return look(waits, pipeline, last_event);
}

bool waits_end(struct waits *waits, struct pipeline *pipeline, uint64_t last_event)
{
    if (waits->is_noted)
        look(waits, pipeline, last_event);
    return waits->is_noted;
}
