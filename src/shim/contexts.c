#include "contexts.h"

#include <stdlib.h>

#include "hot.h"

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
    while (context && (context->handle != handle || !context->open_id))
        context = context->next;
    return context;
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

/* Others find it once the handle is stored. */
struct context *contexts_enlist(CUcontext handle, const struct context *facts,
                                void (*announce)(const struct context *context))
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
        context->open_id = context->id;
        context->is_broken = context->is_ending = false;
        context->attachments = 0;
        context->last_printer = context->printer_stream = 0;
        context->has_used_fifo = false;
        context->overdue = NULL;
        context->no_ring = NULL;
        context->own_stream = NULL;
        context->lacks_checkpoints = false;
        context->our_stack = 0;
        if (announce)
            announce(context);
        context->handle = handle;
    }
    pthread_mutex_unlock(&list_lock);
    return context;
}
