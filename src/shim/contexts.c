#include "contexts.h"

#include <stdlib.h>

#include "binding.h"
#include "hot.h"
#include "ring_setup.h"
#include "session.h"
#include "units.h"

HOT_DATA struct context *_Atomic newest_context;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t last_id;

struct context *contexts_any(void)
{
    struct context *context = newest_context;
    while (context && !context->handle)
        context = context->next;
    return context;
}

struct context *context_known(CUcontext handle)
{
    struct context *context = handle ? newest_context : NULL;
    while (context && context->handle != handle)
        context = context->next;
    return context;
}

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

static struct context *unused_context(void)
{
    struct context *context = newest_context;
    while (context && context->handle)
        context = context->next;
    if (context || !(context = calloc(1, sizeof *context)))
        return context;
    pthread_mutex_init(&context->setup_lock, NULL);
    context->next = newest_context;
    newest_context = context;
    return context;
}

/* Lists the context unless another thread just has. Others find it once the handle is stored. */
static struct context *enlist(CUcontext handle, const struct context *facts)
{
    pthread_mutex_lock(&list_lock);
    struct context *context = context_known(handle);
    if (!context && (context = unused_context())) {
        context->driver_id = facts->driver_id;
        context->device = facts->device;
        context->fifo = facts->fifo;
        context->stock_fifo = facts->stock_fifo;
        context->owner = facts->owner ? facts->owner : context;
        context->id = facts->owner ? facts->owner->id : ++last_id;
        context->is_broken = false;
        context->attachments = 0;
        context->last_printer = context->printer_stream = 0;
        context->has_used_fifo = false;
        context->overdue = NULL;
        context->no_ring = NULL;
        if (!facts->owner)
            announce(context);
        context->handle = handle;
    }
    pthread_mutex_unlock(&list_lock);
    return context;
}

static struct context *take_on(CUcontext handle)
{
    struct context facts = {0};
    struct channel *channel = handle ? session_open() : NULL;
    if (!channel || !identify(handle, &facts.driver_id))
        return NULL;
    struct excursion excursion = driver_enter(handle);
    bool is_live = driver.cuCtxGetDevice(&facts.device) == CUDA_SUCCESS;
    if (is_live)
        enlarge_fifo(&facts, channel->options.fifo_size);
    driver_leave(excursion);

    struct context *context = is_live ? enlist(handle, &facts) : NULL;
    if (is_live && !context)
        session_note_no_memory();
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
        context_close(context);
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
        context_close(earlier);
    if (identify(green, &facts.driver_id))
        enlist(green, &facts);
}

bool context_absorbs_fifo_request(struct context *context, size_t size)
{
    if (size > context->fifo)
        return false;
    if (!context->last_printer) /* After that, stock CUDA would have refused. */
        context->stock_fifo = size;
    announce(context);
    return true;
}

void context_note_fifo(struct context *context)
{
    driver.cuCtxGetLimit(&context->fifo, CU_LIMIT_PRINTF_FIFO_SIZE);
    context->stock_fifo = context->fifo;
    announce(context);
}

void context_close(struct context *context)
{
    pthread_mutex_lock(&context->setup_lock);
    if (context->handle && context->owner == context) {
        session_await(POST(EVENT_CONTEXT_GONE, (&(struct event_gone){context->id, 0})));
        bindings_free(context);
        ring_free(context);
        units_forget_context(context);
        for (struct context *green = newest_context; green; green = green->next)
            if (green != context && green->owner == context)
                green->handle = NULL;
    }
    context->handle = NULL;
    pthread_mutex_unlock(&context->setup_lock);
}
