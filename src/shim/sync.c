#include "sync.h"

#include <stdio.h>

#include "echo.h"
#include "ring_setup.h"
#include "session.h"

static atomic_bool has_fifo_text;

/* Orders a launch's note of its stream against a wait's clearing of it. */
static pthread_mutex_t printers_lock = PTHREAD_MUTEX_INITIALIZER;

void sync_expect_echo(void)
{
    has_fifo_text = true;
}

static void flush_through(uint64_t event)
{
    struct channel *channel = session_channel();
    if (!channel || channel->options.echo == ECHO_OFF)
        return;
    bool has_text = has_fifo_text && atomic_exchange(&has_fifo_text, false);
    if (has_text || rings_await_echo())
        session_await(event ? event : POST(EVENT_SYNC, &(struct event_sync){0}));
    else
        echo_flush();
}

void sync_flush(void)
{
    flush_through(0);
}

void sync_tally(struct context *context, bool is_idle)
{
    const struct ring *ring = context->ring;
    if (!ring || context->is_broken || !(is_idle || ring->state.filters))
        return;
    uint64_t filtered[FILTER_COUNTERS];
    struct event_tally event = {.context = context->id};
    pthread_mutex_lock(&context->setup_lock);
    struct excursion excursion = driver_enter(context->handle);
    CUdeviceptr counters = ring->state.counters + offsetof(struct ring_counters, filtered);
    bool is_read = ring_copy_from_device(ring, filtered, counters, sizeof filtered);
    for (size_t i = 0; is_read && i < FILTER_COUNTERS; i++)
        event.filtered += filtered[i];
    event.lacks_filtered = !is_read && ring->state.filters;
    event.has_head = is_idle && ring_copy_from_device(ring, &event.head, ring->state.counters,
                                                      sizeof event.head);
    driver_leave(excursion);
    pthread_mutex_unlock(&context->setup_lock);
    POST(EVENT_TALLY, &event);
}

uint64_t sync_post(struct context *context, struct event_sync event)
{
    context = context->owner;
    event.context = context->id;
    if (context->printer_stream) {
        sync_tally(context, false);
        pthread_mutex_lock(&printers_lock);
        bool covers_them = event.scope == SYNC_CONTEXT ||
                           (event.scope == SYNC_STREAM && event.stream == context->printer_stream);
        if (covers_them && context->last_printer <= event.through)
            context->printer_stream = 0;
        pthread_mutex_unlock(&printers_lock);
    }
    return POST(EVENT_SYNC, &event);
}

uint64_t sync_note_printer(const struct queue *queue)
{
    struct context *context = queue->context->owner;
    pthread_mutex_lock(&printers_lock);
    uint64_t through = session_last_event();
    uint64_t earlier = context->printer_stream;
    context->last_printer = through;
    context->printer_stream = !earlier || earlier == queue->key ? queue->key : SEVERAL_STREAMS;
    pthread_mutex_unlock(&printers_lock);
    return through;
}

bool sync_has_printer_in_flight(void)
{
    const struct context *context = contexts_first();
    while (context && !context->printer_stream)
        context = context->next;
    return context != NULL;
}

/* A query leaves text in the driver's FIFO, whose launches must then stay in flight to claim it. */
void sync_reached(const struct queue *queue, uint64_t through, bool is_query)
{
    struct event_sync event = {
        .scope = SYNC_STREAM, .is_query = is_query, .stream = queue->key, .through = through};
    struct context *context = queue->context ? queue->context->owner : NULL;
    uint64_t printing = context && !context->has_used_fifo ? context->printer_stream : 0;
    if (!is_query || (printing && (printing == queue->key || printing == SEVERAL_STREAMS)))
        flush_through(context ? sync_post(context, event) : 0);
}

uint64_t sync_begin(void)
{
    struct channel *channel = session_channel();
    uint64_t through = channel ? session_last_event() : 0;
    if (through)
        channel->waits_begun++;
    return through;
}

/* A wait that began before the session did has nothing to end. */
static bool end_wait(uint64_t through)
{
    struct channel *channel = session_channel();
    if (channel && through)
        channel->waits_ended++;
    return channel && through;
}

void sync_end_unproven(uint64_t through)
{
    end_wait(through);
}

void sync_end_stream(CUresult result, uint64_t through, CUstream stream, bool per_thread)
{
    if (!end_wait(through) || result != CUDA_SUCCESS)
        return;
    struct queue queue = queue_of(stream, per_thread, true);
    sync_reached(&queue, through, false);
}

void sync_end(CUresult result, uint64_t through, CUcontext handle, enum sync_scope scope)
{
    if (!end_wait(through) || result != CUDA_SUCCESS)
        return;
    if (!handle)
        driver.cuCtxGetCurrent(&handle);
    struct context *context = context_known(handle);
    if (context && context->owner != context)
        scope = SYNC_NOTHING; /* Waiting for a green context says nothing of its primary. */
    bool matters = context && (scope != SYNC_NOTHING || context->owner->printer_stream);
    struct event_sync event = {.scope = (uint16_t)scope, .through = through};
    flush_through(matters ? sync_post(context, event) : 0);
}

/* The errors after which a context runs nothing more. */
static bool breaks_context(CUresult result)
{
    static const CUresult fatal[] = {214, 220, 226, 700, 702, 710, 714,
                                     715, 716, 717, 718, 719, 721};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (result == fatal[i])
            return true;
    return false;
}

static void note_broken(struct context *context, CUresult result, const char *call)
{
    if (atomic_exchange(&context->owner->is_broken, true))
        return;
    struct event_error event = {.context = context->id, .code = result};
    snprintf(event.error, sizeof event.error, "%s", driver_error_name(result));
    snprintf(event.call, sizeof event.call, "%s", call);
    session_await(POST(EVENT_ERROR, &event));
}

static CUresult state_of(const struct context *context)
{
    const struct ring *ring = context->ring;
    struct excursion excursion = driver_enter(context->handle);
    CUresult result = driver.cuStreamQuery(ring ? ring->stream : NULL);
    driver_leave(excursion);
    return result;
}

/* The call may have been about a stream or an event of any context, so each is asked itself. */
void sync_note_error(CUresult result, const char *call)
{
    if (!breaks_context(result))
        return;
    for (struct context *context = contexts_first(); context; context = context->next) {
        if (!context->handle || context->owner != context || context->is_broken)
            continue;
        CUresult own = contexts_only() ? result : state_of(context);
        if (breaks_context(own))
            note_broken(context, own, call);
    }
    sync_flush();
}
