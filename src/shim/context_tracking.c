#include "context_tracking.h"

#include <stdio.h>

#include "protocol/timing.h"
#include "protocol/warning.h"
#include "shim/buffers/kernels.h"
#include "shim/code/binding.h"
#include "shim/code/stack_limit.h"
#include "shim/context/rings.h"
#include "shim/cuda/fault_queue.h"
#include "shim/cuda/warp_errors.h"
#include "shim/progress/checkpoints.h"
#include "shim/progress/core_abort.h"
#include "shim/progress/threads.h"
#include "shim/session/echo.h"

/* The strings say why the process cannot hear of page faults and of warp errors, or are NULL. */
struct deafness {
    const char *no_fault_queue, *no_warp_errors;
};

/* Only the first call does any work, and it must hold no lock. */
static struct deafness listen_for_faults(void)
{
    return (struct deafness){fault_queue_open(), warp_errors_listen()};
}

static void announce(const struct cuda_context *context)
{
    struct event_context event = {
        context->id,   (uint32_t)context->device, driver_device_sm(context->device),
        context->fifo, context->stock_fifo,       .fault_queue_id = fault_queue_id};
    struct deafness why = listen_for_faults();
    snprintf(event.no_fault_queue, EVENT_NAME_SIZE, "%s",
             why.no_fault_queue ? why.no_fault_queue : "");
    snprintf(event.no_warp_errors, EVENT_NAME_SIZE, "%s",
             why.no_warp_errors ? why.no_warp_errors : "");
    driver.cuDeviceGetName(event.gpu, sizeof event.gpu, context->device);
    trace("context %u on %s, sm_%u: FIFO of %zu bytes", context->id, event.gpu, event.sm,
          context->fifo);
    POST(EVENT_CONTEXT, &event);
}

/* The driver fixes the FIFO's size at the first launch that can print or assert, so the FIFO is
 * enlarged as soon as a context is seen. */
static void enlarge_fifo(struct cuda_context *context, size_t floor)
{
    driver.cuCtxGetLimit(&context->stock_fifo, CU_LIMIT_PRINTF_FIFO_SIZE);
    if (context->stock_fifo < floor)
        driver.cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, floor);
    driver.cuCtxGetLimit(&context->fifo, CU_LIMIT_PRINTF_FIFO_SIZE);
}

static struct cuda_context *track(CUcontext handle)
{
    unsigned long long id;
    struct channel *channel = handle && session_is_open() ? session_channel() : NULL;
    if (!channel || !context_driver_id(handle, &id))
        return NULL;
    struct cuda_context facts = {.driver_id = id};
    struct saved_context saved = driver_enter(handle);
    bool is_live = driver.cuCtxGetDevice(&facts.device) == CUDA_SUCCESS;
    if (is_live)
        enlarge_fifo(&facts, channel->options.fifo_size);
    if (!is_live || driver.cuEventCreate(&facts.fault_probe, CU_EVENT_DISABLE_TIMING))
        facts.fault_probe = NULL;
    driver_leave(saved);
    if (is_live)
        listen_for_faults();

    struct cuda_context *context = is_live ? contexts_add(handle, &facts, announce) : NULL;
    if (is_live && !context)
        session_note_no_memory();
    /* A dump names a graph's node by its grid id, and only a ring's probes find those. */
    bool needs_grid_ids = context && core_abort_prepare() && channel->options.engine != ENGINE_FIFO;
    if (context)
        stack_limit_fit(context);
    /* Make the ring now: at a launch, a kernel that waits for the host may be in the way. */
    if ((needs_grid_ids || modules_have_grafted_library()) && context_hold(context)) {
        ring_of(context);
        context_release(context);
    }
    return context;
}

struct cuda_context *context_of(CUcontext handle)
{
    struct cuda_context *context = context_known(handle);
    return context ? context : track(handle);
}

struct cuda_context *context_verified(CUcontext handle)
{
    struct context_life life = context_life_of(handle);
    if (life.context && !life.context->owner->has_faulted &&
        context_was_replaced(life.context, handle))
        context_close(life);
    return context_of(handle);
}

struct cuda_context *context_current(void)
{
    CUcontext handle = NULL;
    driver.cuCtxGetCurrent(&handle);
    return context_verified(handle);
}

/* Another thread may have suspended the context for a release that proves not to be the last, so a
 * hold is tried until CONTEXT_END_TIMEOUT. */
struct cuda_context *context_hold_current(void)
{
    struct watchdog watchdog = {0};
    struct cuda_context *context;
    for (uint64_t since = 0; (context = context_current()) && !context_hold(context);) {
        if (watchdog_idle_time(&watchdog, 0) > CONTEXT_END_TIMEOUT)
            return NULL;
        clock_pause(since = since ? since : clock_now());
    }
    return context;
}

/* Of the two versions of cuStreamGetCtx, only the second takes a green context's stream. */
static CUcontext context_of_stream(CUstream stream)
{
    CUcontext handle = NULL;
    CUgreenCtx green = NULL;
    if ((uintptr_t)stream <= CU_STREAM_PER_THREAD)
        driver.cuCtxGetCurrent(&handle);
    else if (driver.cuStreamGetCtx(stream, &handle) != CUDA_SUCCESS &&
             driver.cuStreamGetCtx_v2(stream, &handle, &green) == CUDA_SUCCESS && green)
        driver.cuCtxFromGreenCtx(&handle, green);
    return handle;
}

struct stream_ref stream_resolve(CUstream stream, bool per_thread, bool must_be_sure)
{
    struct stream_ref target = {.handle = stream_handle(stream, per_thread)};
    target.key = thread_stream_key(target.handle);

    CUcontext handle = NULL;
    if (must_be_sure || !(target.context = contexts_only()))
        target.context = context_of(handle = context_of_stream(stream));

    if (target.key == CU_STREAM_LEGACY && target.context && target.context->owner != target.context)
        target.key = (uintptr_t)handle; /* A green context has its own default stream. */
    return target;
}

void context_created(CUcontext handle)
{
    context_close(context_life_of(handle));
    context_of(handle);
}

void context_add_green(CUcontext green, struct cuda_context *primary)
{
    unsigned long long id;
    context_close(context_life_of(green));
    if (context_driver_id(green, &id))
        contexts_add(
            green,
            &(struct cuda_context){.driver_id = id, .device = primary->device, .owner = primary},
            NULL);
}

void context_follow_fifo_request(struct cuda_context *context)
{
    const struct channel *channel = session_channel();
    size_t stock_fifo = context->stock_fifo;
    if (channel)
        enlarge_fifo(context, channel->options.fifo_size);
    /* Stock CUDA refuses the request after a launch that can print. */
    if (context->last_printing_launch)
        context->stock_fifo = stock_fifo;
    announce(context);
}

void context_suspend(struct context_life life)
{
    if (life.context)
        lifetime_suspend(&life.context->lifetime, life.number);
}

/* A primary context that seems to live on may have ended, and been made anew for another thread. */
void context_resume(struct context_life life)
{
    if (life.context && context_was_replaced(life.context, life.context->handle))
        context_close(life);
    else if (life.context)
        lifetime_resume(&life.context->lifetime, life.number);
}

static void close_greens(const struct cuda_context *primary)
{
    for (struct cuda_context *each = contexts_first(); each; each = each->next) {
        uint32_t number = lifetime_current(&each->lifetime);
        if (each->owner == primary && lifetime_end(&each->lifetime, number))
            each->handle = NULL;
    }
}

void context_close(struct context_life life)
{
    struct cuda_context *context = life.context;
    if (!context || !lifetime_end(&context->lifetime, life.number))
        return;
    if (context->owner != context) {
        context->handle = NULL;
        return;
    }
    echo_await(POST(EVENT_CONTEXT_GONE, (&(struct event_gone){context->id, 0})), ECHO_ALL);
    close_greens(context);
    context->printing_stream = 0;
    buffer_kernels_close(life);
    bindings_free(context);
    ring_free(context);
    checkpoints_free(context);
    streams_forget_context(context);
    modules_forget_context(context);
    context->handle = NULL; /* Last, since a NULL handle frees the struct for reuse. */
}
