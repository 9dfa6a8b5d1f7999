#include "sync.h"

#include <stdio.h>

#include "binding.h"
#include "echo.h"
#include "ring_setup.h"
#include "session.h"

/* A kernel may be waiting for something that the host will do only when we return. */
#define LAUNCH_PATIENCE_NS (5 * SECOND)
#define SETTLE_QUIET_NS (3 * SECOND)
#define SETTLE_LIMIT_NS (10 * SECOND)

static atomic_bool has_fifo_text;

/* Orders a launch's note of its stream against a wait's clearing of it. */
static pthread_mutex_t printers_lock = PTHREAD_MUTEX_INITIALIZER;

struct queue queue_of(CUstream stream, bool per_thread)
{
    static atomic_uint threads;
    static _Thread_local uint64_t own_key;
    uintptr_t key = (uintptr_t)stream;
    if (!key)
        key = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    struct queue queue = {(CUstream)key, key, NULL}; // NOLINT(performance-no-int-to-ptr)

    CUcontext handle = NULL;
    if (key > CU_STREAM_PER_THREAD)
        driver.cuStreamGetCtx(stream, &handle);
    else
        driver.cuCtxGetCurrent(&handle);
    queue.context = context_of(handle);

    if (key == CU_STREAM_PER_THREAD)
        queue.key = own_key = own_key ? own_key : 2 * (uint64_t)++threads + 1;
    else if (key == CU_STREAM_LEGACY && queue.context && queue.context->owner != queue.context)
        queue.key = (uintptr_t)handle; /* A green context has a default stream of its own. */
    return queue;
}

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

/* Fetches the counts that only device memory has. */
static void tally(struct context *context, bool is_idle)
{
    const struct ring *ring = context->ring;
    if (!ring || context->is_broken || !(is_idle || ring->state.filters))
        return;
    uint64_t filtered[FILTER_COUNTERS];
    struct event_tally event = {.context = context->id};
    pthread_mutex_lock(&context->setup_lock);
    struct excursion excursion = driver_enter(context->handle);
    if (ring_copy_from_device(ring, filtered,
                              ring->state.counters + offsetof(struct ring_counters, filtered),
                              sizeof filtered))
        for (size_t i = 0; i < FILTER_COUNTERS; i++)
            event.filtered += filtered[i];
    event.has_head = is_idle && ring_copy_from_device(ring, &event.head, ring->state.counters,
                                                      sizeof event.head);
    driver_leave(excursion);
    pthread_mutex_unlock(&context->setup_lock);
    POST(EVENT_TALLY, &event);
}

static uint64_t post_sync(struct context *context, struct event_sync event)
{
    context = context->owner;
    event.context = context->id;
    if (context->printer_stream) {
        tally(context, false);
        pthread_mutex_lock(&printers_lock);
        bool covers_them = event.scope == SYNC_CONTEXT ||
                           (event.scope == SYNC_STREAM && event.stream == context->printer_stream);
        if (covers_them && context->last_printer <= event.through)
            context->printer_stream = 0;
        pthread_mutex_unlock(&printers_lock);
    }
    return POST(EVENT_SYNC, &event);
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
    struct queue queue = queue_of(stream, per_thread);
    struct event_sync event = {.scope = SYNC_STREAM, .stream = queue.key, .through = through};
    flush_through(queue.context ? post_sync(queue.context, event) : 0);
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
    flush_through(matters ? post_sync(context, event) : 0);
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

void sync_note_error(CUresult result, const char *call)
{
    CUcontext handle = NULL;
    if (!breaks_context(result))
        return;
    driver.cuCtxGetCurrent(&handle);
    struct context *context = context_known(handle);
    if (!context || atomic_exchange(&context->owner->is_broken, true)) {
        sync_flush();
        return;
    }
    struct event_error event = {.context = context->id, .code = result};
    snprintf(event.error, sizeof event.error, "%s", driver_error_name(result));
    snprintf(event.call, sizeof event.call, "%s", call);
    session_await(POST(EVENT_ERROR, &event));
}

/* Polls, since the driver's own waits have no time limit. `quiet` ends it sooner, if the ring
 * stands still for that long. */
static CUresult await_event(const struct context *context, CUevent event, uint64_t quiet,
                            uint64_t limit)
{
    struct watchdog output = {0};
    struct watchdog overall = {0};
    for (uint64_t since = clock_now();; clock_pause(since)) {
        CUresult result = driver.cuEventQuery(event);
        if (result != CUDA_ERROR_NOT_READY) {
            driver.cuEventSynchronize(event); /* Makes the driver print its FIFO. */
            sync_note_error(result, "cuEventQuery");
            return result;
        }
        const struct ring *ring = context->ring;
        uint64_t tail = ring ? __atomic_load_n(&ring->control->tail, __ATOMIC_RELAXED) : 0;
        if (watchdog_stillness(&output, tail) > quiet || watchdog_stillness(&overall, 0) > limit)
            return result;
    }
}

/* Launches behind one that outlasted our patience would each outlast it too. */
static bool is_behind_overdue_launch(struct context *context)
{
    CUevent overdue = atomic_exchange(&context->overdue, NULL);
    bool is_running = overdue && driver.cuEventQuery(overdue) == CUDA_ERROR_NOT_READY;
    if (is_running)
        overdue = atomic_exchange(&context->overdue, overdue);
    if (overdue)
        driver.cuEventDestroy_v2(overdue);
    return is_running;
}

static void await_output(const struct queue *queue, uint64_t through)
{
    struct context *context = queue->context->owner;
    CUevent event;
    if (is_behind_overdue_launch(context) || driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
        return;
    CUresult result = driver.cuEventRecord(event, queue->stream);
    if (result == CUDA_SUCCESS)
        result = await_event(context, event, LAUNCH_PATIENCE_NS, LAUNCH_PATIENCE_NS);
    if (result == CUDA_SUCCESS)
        session_await(post_sync(context, (struct event_sync){.scope = SYNC_STREAM,
                                                             .to_disk = true,
                                                             .stream = queue->key,
                                                             .through = through}));
    if (result == CUDA_ERROR_NOT_READY)
        event = atomic_exchange(&context->overdue, event);
    if (event)
        driver.cuEventDestroy_v2(event);
}

void sync_after_printer(const struct queue *queue)
{
    struct context *context = queue->context->owner;
    pthread_mutex_lock(&printers_lock);
    uint64_t through = session_last_event();
    context->last_printer = through;
    uint64_t earlier = context->printer_stream;
    context->printer_stream = !earlier || earlier == queue->key ? queue->key : SEVERAL_STREAMS;
    pthread_mutex_unlock(&printers_lock);

    const struct channel *channel = session_channel();
    if (channel && channel->options.sync) {
        struct excursion excursion = driver_enter(queue->context->handle);
        await_output(queue, through);
        driver_leave(excursion);
    }
}

/* Before CUDA 12.5, an event can cover no more than the blocking streams. */
static void await_context(struct context *context)
{
    CUevent event;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS) {
        sync_note_error(result, "cuEventCreate");
        return;
    }
    struct event_sync sync = {.scope = SYNC_CONTEXT, .through = session_last_event()};
    result = driver.cuCtxRecordEvent(context->handle, event);
    if (result == CUDA_ERROR_NOT_FOUND) {
        sync = (struct event_sync){0, SYNC_STREAM, false, STREAM_LEGACY, sync.through};
        result = driver.cuEventRecord(event, NULL);
    }
    if (result != CUDA_SUCCESS)
        sync_note_error(result, "cuCtxRecordEvent");
    else if (await_event(context, event, SETTLE_QUIET_NS, SETTLE_LIMIT_NS) == CUDA_SUCCESS)
        post_sync(context, sync);
    driver.cuEventDestroy_v2(event);
}

void sync_settle(struct context *context)
{
    if (!context->last_printer || context->is_broken)
        return;
    if (context->printer_stream) {
        struct excursion excursion = driver_enter(context->handle);
        await_context(context);
        driver_leave(excursion);
    }
    bool is_idle = !context->printer_stream;
    tally(context, is_idle);
    if (is_idle)
        bindings_count_unbound(context);
}

void sync_before_exit(void)
{
    for (struct context *context = contexts_first(); context; context = context->next)
        if (context->handle && context->owner == context)
            sync_settle(context);
    sync_flush();
}
