#include "hangs.h"

#include "protocol/timing.h"
#include "recorder/output/launch_notes.h"

/* For how long a thread has been stalled: by any work on the GPU, and by one running launch. */
struct stall {
    uint64_t by_anything;
    uint64_t by_launch;
};

static uint64_t longer(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* Whether every launch has an end event, so that a launch still in the ledger is known not to have
 * ended. */
static bool knows_ends(const struct channel *channel)
{
    return channel->follows_every_launch && !channel->lacks_end_events;
}

/* Advances `hangs->clock` only if the shim's monitor thread has made a round, which proves that the
 * process is running and that end events are being polled. In a process with no monitor the clock
 * always advances. */
static void tick(struct hang_watch *hangs, struct pipeline *pipeline)
{
    const uint64_t longest_step = 3 * MONITOR_IDLE_INTERVAL;
    uint64_t rounds = pipeline->channel->monitor_rounds;
    if (rounds && rounds == hangs->monitor_rounds)
        return;
    uint64_t now = clock_now();
    uint64_t step = now - hangs->ticked_at;
    if (!echo_queue_is_congested(&pipeline->output.echo))
        hangs->clock += step < longest_step ? step : longest_step;
    hangs->ticked_at = now;
    hangs->monitor_rounds = rounds;
}

/* Updates each stream's `is_stalled`. Returns a number that changes whenever the stalled streams or
 * their positions do. */
static uint64_t follow_streams(const struct hang_watch *hangs, const struct ledger *ledger)
{
    uint64_t stalled = 0;
    const struct context *context;
    LIST_FOREACH (context, &ledger->contexts, link) {
        size_t cursor = 0;
        for (struct stream *stream; (stream = table_next(&context->streams, &cursor));) {
            const struct submission *head = stream_head(stream);
            uint64_t position =
                head ? 2 * head->event + submission_has_started(head, context->checkpoints) : 0;
            if (position != stream->position)
                stream->moved_at = hangs->clock;
            stream->position = position;
            stream->is_stalled = hangs->clock - stream->moved_at >= LONG_WAIT;
            stalled += stream->is_stalled ? position : 0;
        }
    }
    return stalled;
}

/* Returns whether the thread is in the same call as at the last check, or is still polling a busy
 * GPU. */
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
    uint64_t progress;  /* Changes when any of that work starts or ends. */
    bool is_unfinished; /* Some of that work is proven not to have ended. */
    bool has_running;   /* A launch is at the head of its stream, and has not ended. */
    /* The one stream that the thread waits for stands at a callback or a memory operation, which
     * explains the wait without any kernel. */
    bool is_explained;
    uint64_t awaited_since; /* When the oldest such launch that the thread waits for started. */
};

static void add_to_backlog(struct backlog *backlog, const struct context *context,
                           const struct stream *stream, bool is_awaited, bool is_end_known)
{
    const struct submission *head = stream_head(stream);
    backlog->progress += stream->position;
    backlog->is_unfinished |= is_end_known || !STAILQ_EMPTY(&stream->checkpoints);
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
    const struct context *each;
    LIST_FOREACH (each, &pipeline->ledger.contexts, link) {
        size_t cursor = 0;
        for (const struct stream *stream; (stream = table_next(&each->streams, &cursor));) {
            const struct submission *head = stream_head(stream);
            bool is_awaited =
                each->id == thread->context &&
                (awaited == ALL_STREAMS || awaited == table_current_key(&each->streams, cursor));
            if (head && head->event <= through)
                add_to_backlog(&backlog, each, stream, is_awaited, knows_ends(pipeline->channel));
            backlog.is_explained |=
                head && is_awaited && awaited != ALL_STREAMS &&
                (head->operation == OPERATION_MEMORY || head->operation == OPERATION_CALLBACK);
        }
    }
    return backlog;
}

static struct stall stall_of(const struct pipeline *pipeline, const struct thread_state *thread,
                             struct thread_wait *wait, uint64_t clock, uint64_t last_event)
{
    bool is_polling;
    bool was_open = wait->is_open;
    if (!(wait->is_open = follow_thread(wait, thread, clock, &is_polling)))
        return (struct stall){0};
    if (!was_open) {
        wait->since = wait->progressed_at = clock;
        wait->through = last_event;
    }
    struct backlog backlog = backlog_of(pipeline, thread, wait->through);
    if (backlog.progress != wait->progress)
        wait->progressed_at = clock;
    wait->progress = backlog.progress;

    uint64_t idle = clock - wait->progressed_at;
    struct stall stall = {.by_launch = backlog.has_running && !backlog.is_explained ? idle : 0};
    if (backlog.awaited_since != UINT64_MAX)
        stall.by_launch = clock - longer(backlog.awaited_since, wait->since);

    /* Count the idle time only if the thread is waiting for the GPU. Other calls can be slow by
     * themselves, as when the driver compiles PTX. */
    bool is_for_gpu = is_polling || thread->activity == ACTIVITY_WAIT || backlog.is_unfinished;
    stall.by_anything = longer(stall.by_launch, is_for_gpu ? idle : 0);
    return stall;
}

static struct stall longest_stall(struct hang_watch *hangs, const struct pipeline *pipeline,
                                  uint64_t last_event)
{
    struct stall longest = {0};
    const struct channel *channel = pipeline->channel;
    for (size_t i = 0; i < channel->thread_count && i < MOST_WATCHED_THREADS; i++) {
        struct stall own =
            stall_of(pipeline, &channel->threads[i], &hangs->threads[i], hangs->clock, last_event);
        longest.by_anything = longer(longest.by_anything, own.by_anything);
        longest.by_launch = longer(longest.by_launch, own.by_launch);
    }
    return longest;
}

static uint64_t check(struct hang_watch *hangs, struct pipeline *pipeline, uint64_t last_event)
{
    uint64_t position = follow_streams(hangs, &pipeline->ledger);
    struct stall stall = longest_stall(hangs, pipeline, last_event);
    bool is_long = stall.by_anything >= LONG_WAIT;
    if (hangs->is_noted && (!is_long || position != hangs->noted_position)) {
        output_note(&pipeline->output, NOTE_RESUMED, NULL);
        hangs->is_noted = false;
    }
    if (is_long && !hangs->is_noted) {
        note_stalled(&pipeline->output, &pipeline->ledger, knows_ends(pipeline->channel));
        hangs->is_noted = true;
        hangs->noted_position = position;
    }
    return stall.by_launch;
}

uint64_t hangs_watch(struct hang_watch *hangs, struct pipeline *pipeline, uint64_t last_event)
{
    tick(hangs, pipeline);
    return check(hangs, pipeline, last_event);
}

bool hangs_end(struct hang_watch *hangs, struct pipeline *pipeline, uint64_t last_event)
{
    if (hangs->is_noted)
        check(hangs, pipeline, last_event);
    return hangs->is_noted;
}
