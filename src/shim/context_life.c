#include "context_life.h"

#include "binding.h"
#include "checkpoints.h"
#include "core_abort.h"
#include "echo.h"
#include "protocol/warning.h"
#include "ring_setup.h"
#include "stack_limit.h"
#include "streams.h"

/* Drivers before CUDA 12 have no ids, and there only our hooks tell of a reset. */
static bool identify(CUcontext handle, unsigned long long *id)
{
    *id = 0;
    CUresult result = driver.cuCtxGetId(handle, id);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_FOUND;
}

static void announce(const struct context *context)
{
    struct event_context event = {
        context->id,   (uint32_t)context->device, driver_device_sm(context->device),
        context->fifo, context->stock_fifo,       ""};
    driver.cuDeviceGetName(event.gpu, sizeof event.gpu, context->device);
    trace("context %u on %s, sm_%u: FIFO of %zu bytes", context->id, event.gpu, event.sm,
          context->fifo);
    POST(EVENT_CONTEXT, &event);
}

/* The driver fixes the size at the first launch that can print or assert, so this cannot wait. */
static void enlarge_fifo(struct context *context, size_t floor)
{
    driver.cuCtxGetLimit(&context->stock_fifo, CU_LIMIT_PRINTF_FIFO_SIZE);
    if (context->stock_fifo < floor)
        driver.cuCtxSetLimit(CU_LIMIT_PRINTF_FIFO_SIZE, floor);
    driver.cuCtxGetLimit(&context->fifo, CU_LIMIT_PRINTF_FIFO_SIZE);
}

static struct context *take_on(CUcontext handle)
{
    struct context facts = {0};
    struct channel *channel = handle ? session_channel() : NULL;
    if (!channel || !identify(handle, &facts.driver_id))
        return NULL;
    struct borrowing borrowing = driver_enter(handle);
    bool is_live = driver.cuCtxGetDevice(&facts.device) == CUDA_SUCCESS;
    if (is_live)
        enlarge_fifo(&facts, channel->options.fifo_size);
    driver_leave(borrowing);

    struct context *context = is_live ? contexts_enlist(handle, &facts, announce) : NULL;
    if (is_live && !context)
        session_note_no_memory();
    if (context) {
        core_abort_prepare();
        stack_limit_fit(context);
    }
    /* Now, rather than at a launch, when a kernel that waits for the host may be in the way. */
    if (context && units_have_grafted_library())
        ring_of(context);
    return context;
}

struct context *context_of(CUcontext handle)
{
    struct context *context = context_known(handle);
    return context ? context : take_on(handle);
}

struct context *context_verified(CUcontext handle)
{
    struct context *context = context_known(handle);
    unsigned long long id;
    if (context && !context->owner->is_broken && identify(handle, &id) && id != context->driver_id)
        context_close(context, context->id);
    return context_of(handle);
}

struct context *context_current(void)
{
    CUcontext handle = NULL;
    driver.cuCtxGetCurrent(&handle);
    return context_verified(handle);
}

void context_share(CUcontext green, struct context *primary)
{
    struct context facts = {.device = primary->device, .owner = primary};
    struct context *earlier = context_known(green);
    if (earlier)
        context_close(earlier, earlier->id);
    if (identify(green, &facts.driver_id))
        contexts_enlist(green, &facts, NULL);
}

void context_follow_fifo_request(struct context *context)
{
    const struct channel *channel = session_channel();
    size_t stock_fifo = context->stock_fifo;
    if (channel)
        enlarge_fifo(context, channel->options.fifo_size);
    if (context->last_printer) /* Stock CUDA would have refused the request by now. */
        context->stock_fifo = stock_fifo;
    announce(context);
}

void context_close(struct context *context, uint32_t id)
{
    if (!atomic_compare_exchange_strong(&context->open_id, &id, 0))
        return;
    if (context->owner != context) {
        context->handle = NULL;
        return;
    }
    echo_await(POST(EVENT_CONTEXT_GONE, (&(struct event_gone){context->id, 0})), ECHO_ALL);
    for (struct context *green = contexts_first(); green; green = green->next)
        if (green != context && green->owner == context)
            green->handle = NULL;
    bindings_free(context);
    ring_free(context);
    checkpoints_free(context);
    streams_forget_context(context);
    units_forget_context(context);
    context->handle = NULL; /* Only now may the struct serve another context. */
}
