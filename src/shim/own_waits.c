#include "own_waits.h"

#include "binding.h"
#include "core_abort.h"
#include "echo.h"
#include "protocol/timing.h"
#include "rings.h"
#include "sync.h"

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

/* Launches behind one that outlasted our timeout would each outlast it too. */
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
        result = await_event(context, event, SYNC_OPTION_TIMEOUT, SYNC_OPTION_TIMEOUT);
    if (result == CUDA_SUCCESS)
        echo_await(sync_post(context, (struct event_sync){.scope = SYNC_STREAM,
                                                          .to_disk = true,
                                                          .stream = queue->key,
                                                          .through = through}),
                   ECHO_ALL);
    if (result == CUDA_ERROR_NOT_READY)
        event = atomic_exchange(&context->overdue, event);
    if (event)
        driver.cuEventDestroy_v2(event);
}

void own_wait_for_launch(const struct queue *queue, uint64_t through)
{
    struct saved_context saved = driver_enter(queue->context->handle);
    await_output(queue, through);
    driver_leave(saved);
}

/* Before CUDA 12.5, an event can cover no more than the blocking streams. */
static void await_context(struct context *context, uint64_t limit)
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
    else if (await_event(context, event, EXIT_QUIET_TIMEOUT, limit) == CUDA_SUCCESS)
        sync_post(context, sync);
    driver.cuEventDestroy_v2(event);
}

static void settle(struct context *context, bool may_block)
{
    if (context->is_broken)
        return;
    struct saved_context saved = driver_enter(context->handle);
    await_context(context, context->printer_stream ? EXIT_TIMEOUT : EXIT_FAULT_TIMEOUT);
    driver_leave(saved);
    if (!context->last_printer || context->is_broken)
        return;
    bool is_idle = !context->printer_stream;
    sync_tally(context, is_idle);
    if (is_idle)
        bindings_count_unbound(context, may_block);
}

/* The call that ends the context is about to wait for all its work anyway. */
void own_wait_for_context(struct context *context)
{
    settle(context, true);
}

void own_wait_before_exit(void)
{
    HOLD_EACH_CONTEXT (context, WITHOUT_GREEN)
        settle(context, false);
    sync_flush();
}
