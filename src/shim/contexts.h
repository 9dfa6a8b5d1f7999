/* The CUDA contexts of this process. */
#ifndef CUSCRIBE_CONTEXTS_H
#define CUSCRIBE_CONTEXTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/table.h"
#include "driver.h"

/* Never freed, only reused, so that the list can be walked without a lock. */
struct context {
    struct context *next;
    _Atomic(CUcontext) handle;    /* NULL while unused. */
    unsigned long long driver_id; /* A reset keeps the handle and changes this. */
    _Atomic uint32_t id;          /* The recorder's name for it. */
    CUdevice device;
    struct context
        *_Atomic owner; /* Itself, or for a green context the primary that holds its modules. */
    size_t fifo;
    size_t stock_fifo;
    atomic_bool is_broken;
    _Atomic uint32_t open_id; /* Its id, until one thread has begun to close it. */

    /* A thread that asks the driver about another's context takes a pin, and then looks at this. */
    atomic_bool is_ending;
    atomic_uint pins;
    atomic_int attachments; /* By cuCtxAttach. */

    /* Launches that can print and are not known to have ended; see sync.c. */
    _Atomic uint64_t last_printer;   /* An event's number; 0 if there never was one. */
    _Atomic uint64_t printer_stream; /* 0 for none, or SEVERAL_STREAMS. */
    atomic_bool has_used_fifo;
    _Atomic(CUevent) overdue; /* Follows a launch that --sync gave up waiting for. */

    pthread_mutex_t setup_lock; /* Held while the ring or the checkpoints are made. */
    struct ring *_Atomic ring;
    _Atomic(CUstream) own_stream; /* The ring's, for those who may not look into the ring. */
    const char *no_ring;          /* Why making one failed. */
    struct checkpoints *_Atomic checkpoints;
    atomic_bool lacks_checkpoints;

    /* See stack_limit.h. `our_stack` is 0 while the driver's limit is stock's. */
    _Atomic size_t our_stack, stock_stack;

    /* See binding.c. */
    struct table bindings;
    struct binding *_Atomic first_pending;
};

#define SEVERAL_STREAMS UINT64_MAX

extern struct context *_Atomic newest_context;

/* All contexts, in use or not. */
static inline struct context *contexts_first(void)
{
    return newest_context;
}

/* One that is in use, or NULL. */
struct context *contexts_any(void);

/* The context in use, if there have never been two at once; else NULL. */
static inline struct context *contexts_only(void)
{
    struct context *context = newest_context;
    return context && !context->next && context->handle ? context : NULL;
}

/* NULL unless we know the context already. */
struct context *context_known(CUcontext handle);

/* Lists the context, unless another thread just has. `announce` is called before any other thread
 * can find it. NULL if memory ran out. */
struct context *contexts_enlist(CUcontext handle, const struct context *facts,
                                void (*announce)(const struct context *context));

#endif
