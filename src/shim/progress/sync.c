#include "sync.h"

#include <stdio.h>

#include "core_abort.h"
#include "protocol/timing.h"
#include "shim/code/binding.h"
#include "shim/context/rings.h"
#include "shim/context/streams.h"
#include "shim/session/echo.h"
#include "threads.h"

static atomic_bool has_fifo_text;

void sync_expect_echo(void)
{
    has_fifo_text = true;
}

static void flush_through(uint64_t event, enum echo_effort effort)
{
    const struct channel *channel = session_channel();
    thread_end_wait();
    if (!channel || (channel->options.echo == ECHO_OFF && !channel->ends_with_application))
        return;
    bool has_text = has_fifo_text && atomic_exchange(&has_fifo_text, false);
    if (has_text || rings_await_echo())
        echo_await(event ? event : POST(EVENT_SYNC, &(struct event_sync){0}), effort);
    else
        echo_flush(effort);
}

void sync_flush(void)
{
    flush_through(0, ECHO_ALL);
}

/* Posts the ring's counters, which only device memory has. */
static void post_counters(struct cuda_context *context, bool is_idle)
{
    struct ring *ring = context->ring;
    if (!ring || context->has_faulted || !(is_idle || ring->state.filters))
        return;
    struct ring_counters counters;
    struct saved_context saved = driver_enter(context->handle);
    bool is_read = ring_read_device(ring, &counters, ring->state.counters,
                                    offsetof(struct ring_counters, sites),
                                    is_idle ? PROBE_TIMEOUT : OWN_STREAM_TIMEOUT);
    driver_leave(saved);
    struct event_counters event = {context->id, is_read && is_idle, !is_read && ring->state.filters,
                                   .head = is_read ? counters.head : 0};
    for (size_t i = 0; is_read && i < FILTER_COUNTERS; i++)
        event.filtered += counters.filtered[i];
    POST(EVENT_COUNTERS, &event);
}

/* A launch raises `last_printing_launch` and then reads `printing_stream`, and this function does
 * the reverse. So of two threads that race, at least one sees the other, and no launch is
 * forgotten. */
static void clear_printing_launches(struct cuda_context *context, const struct event_sync *wait)
{
    uint64_t stream = context->printing_stream;
    bool covers_them =
        wait->scope == SYNC_CONTEXT || (wait->scope == SYNC_STREAM && wait->stream == stream);
    if (covers_them && context->last_printing_launch <= wait->through &&
        atomic_compare_exchange_strong(&context->printing_stream, &stream, 0) &&
        context->last_printing_launch > wait->through)
        context->printing_stream = SEVERAL_STREAMS;
}

/* Posts `event` as an EVENT_SYNC of the context, and returns its number. */
static uint64_t post_sync(struct cuda_context *context, struct event_sync event)
{
    context = context->owner;
    event.context = context->id;
    if (context->printing_stream) {
        post_counters(context, false);
        clear_printing_launches(context, &event);
    }
    return POST(EVENT_SYNC, &event);
}

void sync_note_printing_launch(const struct stream_ref *target, uint64_t event)
{
    struct cuda_context *context = target->context->owner;
    for (uint64_t last = context->last_printing_launch;
         last < event &&
         !atomic_compare_exchange_weak(&context->last_printing_launch, &last, event);)
        ;
    for (uint64_t stream = context->printing_stream;
         stream != target->key && stream != SEVERAL_STREAMS &&
         !atomic_compare_exchange_weak(&context->printing_stream, &stream,
                                       stream ? SEVERAL_STREAMS : target->key);)
        ;
}

bool sync_has_printing_launch(void)
{
    const struct cuda_context *context = contexts_first();
    while (context && !context->printing_stream)
        context = context->next;
    return context != NULL;
}

/* A query leaves text in the driver's FIFO, whose launches must stay in flight to claim that text.
 * So a query is reported only if it can end launches that print to the ring. */
static bool is_query_useful(const struct cuda_context *owner, uint64_t stream)
{
    uint64_t printing = owner && !owner->has_used_fifo ? owner->printing_stream : 0;
    return printing && (printing == stream || printing == SEVERAL_STREAMS);
}

void sync_reached(struct cuda_context *context, struct event_sync proof)
{
    struct cuda_context *owner = context ? context->owner : NULL;
    if (proof.is_query && !is_query_useful(owner, proof.stream))
        return;
    if (proof.scope == SYNC_CONTEXT && context != owner)
        proof.scope = SYNC_NOTHING; /* A wait for a green context says nothing of its primary. */
    bool matters = owner && (proof.scope != SYNC_NOTHING || owner->printing_stream);
    flush_through(matters ? post_sync(owner, proof) : 0,
                  proof.is_query ? ECHO_UNTIL_BLOCKED : ECHO_ALL);
}

/* A launch that cannot print is posted only after the driver has it, and may be the one that
 * faulted, so open launch calls are awaited first. `lock` makes a second thread wait for the report
 * too, before it returns the error to an application that may abort. */
void sync_report_fault(struct cuda_context *context, CUresult result, const char *call)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct event_error event = {.context = context->id, .code = result};
    snprintf(event.error, sizeof event.error, "%s", driver_error_name(result));
    snprintf(event.call, sizeof event.call, "%s", call ? call : "");
    pthread_mutex_lock(&lock);
    if (!context->has_faulted) {
        streams_await_calls(context, FAULT_REPORT_DELAY);
        context->fault_event = POST(EVENT_ERROR, &event);
        context->has_faulted = true;
    }
    pthread_mutex_unlock(&lock);
    echo_await(context->fault_event, call ? ECHO_ALL : ECHO_NONE);
}

/* A query of any CUDA event returns its context's sticky error. `fault_probe` is never recorded, so
 * waiting for it takes no time, and makes the driver print the asserts that failed. A context that
 * had faulted before we saw it has no such event. */
CUresult sync_ask_for_fault(struct cuda_context *context)
{
    struct saved_context saved = driver_enter(context->handle);
    size_t limit;
    CUresult result = context->fault_probe ? driver.cuEventQuery(context->fault_probe)
                                           : driver.cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE);
    if (context->fault_probe && driver_error_is_fatal(result))
        driver.cuEventSynchronize(context->fault_probe);
    driver_leave(saved);
    return driver_error_is_fatal(result) ? result : CUDA_SUCCESS;
}

/* The failed call may have been about a stream or an event of any context, so each context is
 * asked. */
void sync_note_error(CUresult result, const char *call)
{
    if (!driver_error_is_fatal(result))
        return;
    HOLD_EACH_CONTEXT (context, WITHOUT_GREEN) {
        if (context->has_faulted)
            continue;
        CUresult own = contexts_only() ? result : sync_ask_for_fault(context);
        if (own != CUDA_SUCCESS)
            sync_report_fault(context, own, call);
    }
    sync_flush();
}

/* Polls `event`, since the driver's own waits have no timeout. Gives up after `limit`, or once the
 * ring has had no output for `quiet`. */
static CUresult await_event(const struct cuda_context *context, CUevent event, uint64_t quiet,
                            uint64_t limit)
{
    struct watchdog output = {0};
    struct watchdog overall = {0};
    for (uint64_t since = clock_now();; clock_pause(since)) {
        CUresult result = driver.cuEventQuery(event);
        if (result != CUDA_ERROR_NOT_READY) {
            driver.cuEventSynchronize(event); /* Makes the driver print its FIFO. */
            core_abort_if_faulted(result);
            sync_note_error(result, NULL);
            return result;
        }
        const struct ring *ring = context->ring;
        uint64_t tail = ring ? __atomic_load_n(&ring->control->tail, __ATOMIC_RELAXED) : 0;
        if (watchdog_idle_time(&output, tail) > quiet || watchdog_idle_time(&overall, 0) > limit)
            return result;
    }
}

/* Whether a launch that --sync gave up on is still running. A wait for any later launch would then
 * time out too. */
static bool is_behind_overdue_launch(struct cuda_context *context)
{
    CUevent overdue = atomic_exchange(&context->overdue, NULL);
    bool is_running = overdue && driver.cuEventQuery(overdue) == CUDA_ERROR_NOT_READY;
    if (is_running)
        overdue = atomic_exchange(&context->overdue, overdue);
    if (overdue)
        driver.cuEventDestroy_v2(overdue);
    return is_running;
}

static void await_output(const struct stream_ref *target, uint64_t through)
{
    struct cuda_context *context = target->context->owner;
    CUevent event;
    if (is_behind_overdue_launch(context) || driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
        return;
    CUresult result = driver.cuEventRecord(event, target->handle);
    if (result == CUDA_SUCCESS)
        result = await_event(context, event, SYNC_OPTION_TIMEOUT, SYNC_OPTION_TIMEOUT);
    if (result == CUDA_SUCCESS)
        echo_await(post_sync(context, (struct event_sync){.scope = SYNC_STREAM,
                                                          .to_disk = true,
                                                          .stream = target->key,
                                                          .through = through}),
                   ECHO_ALL);
    if (result == CUDA_ERROR_NOT_READY)
        event = atomic_exchange(&context->overdue, event);
    if (event)
        driver.cuEventDestroy_v2(event);
}

void sync_wait_for_launch(const struct stream_ref *target, uint64_t through)
{
    struct saved_context saved = driver_enter(target->context->handle);
    await_output(target, through);
    driver_leave(saved);
}

/* Before CUDA 12.5 there is no cuCtxRecordEvent, and an event in the legacy stream covers only the
 * blocking streams. */
static void await_context(struct cuda_context *context, uint64_t quiet, uint64_t limit)
{
    CUevent event;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS) {
        sync_note_error(result, NULL);
        return;
    }
    struct event_sync sync = {.scope = SYNC_CONTEXT, .through = session_last_event()};
    result = driver.cuCtxRecordEvent(context->handle, event);
    if (result == CUDA_ERROR_NOT_FOUND) {
        sync = (struct event_sync){
            .scope = SYNC_STREAM, .stream = STREAM_LEGACY, .through = sync.through};
        result = driver.cuEventRecord(event, NULL);
    }
    if (result != CUDA_SUCCESS)
        sync_note_error(result, NULL);
    else if (await_event(context, event, quiet, limit) == CUDA_SUCCESS)
        post_sync(context, sync);
    driver.cuEventDestroy_v2(event);
}

void sync_wait_for_context(struct cuda_context *context, enum context_ending ending)
{
    if (context->has_faulted)
        return;
    struct saved_context saved = driver_enter(context->handle);
    if (ending == ENDING_BY_DESTROY)
        await_context(context, EXIT_TIMEOUT, EXIT_TIMEOUT);
    else
        await_context(context, EXIT_QUIET_TIMEOUT,
                      context->printing_stream ? EXIT_TIMEOUT : EXIT_FAULT_TIMEOUT);
    driver_leave(saved);
    if (!context->last_printing_launch || context->has_faulted)
        return;
    bool is_idle = !context->printing_stream;
    post_counters(context, is_idle);
    if (is_idle)
        bindings_count_unbound(context, ending != ENDING_BY_EXIT);
}

void sync_wait_before_exit(void)
{
    HOLD_EACH_CONTEXT (context, WITHOUT_GREEN)
        sync_wait_for_context(context, ENDING_BY_EXIT);
    sync_flush();
}
