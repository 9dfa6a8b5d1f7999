#include "contexts.h"

#include <stdlib.h>

#include "shim/hot.h"

HOT_DATA struct cuda_context *_Atomic newest_context;
static pthread_mutex_t list_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t last_id;

bool context_hold(struct cuda_context *context)
{
    if (!context || !lifetime_hold(&context->lifetime))
        return false;
    if (context->owner == context || lifetime_hold(&context->owner->lifetime))
        return true;
    lifetime_release(&context->lifetime);
    return false;
}

void context_release(struct cuda_context *context)
{
    if (!context)
        return;
    if (context->owner != context)
        lifetime_release(&context->owner->lifetime);
    lifetime_release(&context->lifetime);
}

struct cuda_context *contexts_hold_next(struct cuda_context *held, enum context_kinds kinds)
{
    context_release(held);
    for (struct cuda_context *each = held ? held->next : newest_context; each; each = each->next) {
        if (!context_hold(each))
            continue;
        if (kinds == WITH_GREEN || each->owner == each)
            return each;
        context_release(each);
    }
    return NULL;
}

bool context_driver_id(CUcontext handle, unsigned long long *id)
{
    *id = 0;
    CUresult result = driver.cuCtxGetId(handle, id);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_NOT_FOUND;
}

bool context_was_replaced(const struct cuda_context *context, CUcontext handle)
{
    unsigned long long id;
    return handle && context_driver_id(handle, &id) && id != context->driver_id;
}

/* The life's number is read before the handle, so that it is never that of a later life than the
 * handle's. */
struct context_life context_life_of(CUcontext handle)
{
    for (struct cuda_context *each = handle ? newest_context : NULL; each; each = each->next) {
        uint32_t number = lifetime_current(&each->lifetime);
        if (number && each->handle == handle)
            return (struct context_life){each, number};
    }
    return (struct context_life){0};
}

struct cuda_context *context_known(CUcontext handle)
{
    return context_life_of(handle).context;
}

static struct cuda_context *unused_context(void)
{
    struct cuda_context *context = newest_context;
    while (context && context->handle)
        context = context->next;
    if (context || !(context = calloc(1, sizeof *context)))
        return context;
    pthread_mutex_init(&context->setup_lock, NULL);
    context->next = newest_context;
    newest_context = context;
    return context;
}

struct cuda_context *contexts_add(CUcontext handle, const struct cuda_context *facts,
                                  void (*announce)(const struct cuda_context *context))
{
    pthread_mutex_lock(&list_lock);
    struct cuda_context *context = context_known(handle);
    if (!context && (context = unused_context())) {
        context->driver_id = facts->driver_id;
        context->device = facts->device;
        context->fifo = facts->fifo;
        context->stock_fifo = facts->stock_fifo;
        context->owner = facts->owner ? facts->owner : context;
        context->id = facts->owner ? facts->owner->id : ++last_id;
        context->has_faulted = false;
        context->attachments = 0;
        context->last_printing_launch = context->printing_stream = 0;
        context->has_used_fifo = false;
        context->overdue = NULL;
        context->fault_probe = facts->fault_probe;
        context->no_ring = NULL;
        context->lacks_checkpoints = false;
        context->our_stack = context->stock_stack = 0;
        if (announce)
            announce(context);
        context->handle = handle;
        lifetime_begin(&context->lifetime);
    }
    pthread_mutex_unlock(&list_lock);
    return context;
}
