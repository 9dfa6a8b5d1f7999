/* The CUDA contexts of this process. */
#ifndef CUSCRIBE_SHIM_CONTEXT_CONTEXTS_H
#define CUSCRIBE_SHIM_CONTEXT_CONTEXTS_H

#include <pthread.h>
#include <stdatomic.h>

#include "base/table.h"
#include "lifetime.h"
#include "shim/cuda/driver.h"

/* What we keep for one CUDA context. The struct is never freed, only reused, so that the list can
 * be walked without a lock. Another thread may end the context at any time, unless context_hold()
 * keeps it alive. Without that, read only `next` and the atomic fields, and not what they point to.
 */
struct cuda_context {
    struct cuda_context *next;
    struct lifetime lifetime;
    _Atomic(CUcontext) handle;            /* NULL while unused. */
    _Atomic unsigned long long driver_id; /* Changes at a reset, unlike `handle`. */
    _Atomic uint32_t id;                  /* Names the context in events. */
    CUdevice device;
    /* `owner` is the context itself or, for a green context, the primary one that has its
     * modules. */
    struct cuda_context *_Atomic owner;
    size_t fifo;
    size_t stock_fifo;
    atomic_bool has_faulted;
    _Atomic uint64_t fault_event; /* The number of the EVENT_ERROR for that fault. */
    CUevent fault_probe;          /* Queried to learn whether the context has faulted. */
    atomic_int attachments;       /* Calls of cuCtxAttach that no detach has undone. */

    /* `last_printing_launch` is the event number of the newest launch that can print, or 0.
     * `printing_stream` tells where such launches may still run: in the stream with that key, in
     * SEVERAL_STREAMS, or, if 0, nowhere. */
    _Atomic uint64_t last_printing_launch;
    _Atomic uint64_t printing_stream;
    atomic_bool has_used_fifo;
    _Atomic(CUevent) overdue; /* An event behind a launch that --sync gave up on. */

    pthread_mutex_t setup_lock; /* Held while the ring or the checkpoints are made. */
    struct ring *_Atomic ring;
    const char *no_ring; /* Why the ring could not be made, or NULL. */
    struct checkpoint_memory *_Atomic checkpoints;
    atomic_bool lacks_checkpoints;

    /* `our_stack` is the stack limit that the driver has because of our vprintf, and `stock_stack`
     * the one that it would have without us. While the two are equal, `our_stack` is 0 and launches
     * are not looked at, so `stock_stack` can lag behind. See code/stack_limit.h. */
    _Atomic size_t our_stack, stock_stack;
    atomic_bool lacks_stack_margin;

    /* The modules bound in this context, and those whose bind kernel may not have run; see
     * code/binding.c. */
    struct table bindings;
    struct binding *_Atomic first_pending;
};

#define SEVERAL_STREAMS UINT64_MAX

extern struct cuda_context *_Atomic newest_context;

/* The head of the list of all contexts, in use or not. */
static inline struct cuda_context *contexts_first(void)
{
    return newest_context;
}

/* The one guard on a context's life. False if `context` is NULL, unused or ending. Else the
 * driver's context, and all that we keep for it, last until context_release(). A thread that
 * destroys the context waits for that release, so a holder must not call context_verified(),
 * context_current() or context_close(). */
bool context_hold(struct cuda_context *context);

/* Does nothing with NULL. */
void context_release(struct cuda_context *context);

enum context_kinds { WITHOUT_GREEN, WITH_GREEN };

/* Releases `held`, and holds the next context in the list; with NULL, the first. NULL at the end.
 */
struct cuda_context *contexts_hold_next(struct cuda_context *held, enum context_kinds kinds);

/* Runs the loop's body with `each` held. A body that leaves the loop must release `each`. */
// NOLINTBEGIN(bugprone-macro-parentheses): `each` is a declarator.
#define HOLD_EACH_CONTEXT(each, kinds) \
    for (struct cuda_context *each = NULL; (each = contexts_hold_next(each, kinds));)
// NOLINTEND(bugprone-macro-parentheses)

/* Asks the driver for the id behind `handle`; false if that is no live context. Drivers before
 * CUDA 12 have no ids and give 0, so there only our hooks tell of a reset. */
bool context_driver_id(CUcontext handle, unsigned long long *id);

/* Asks the driver whether `handle` now names another context than `context`, as after a reset that
 * no hook saw. */
bool context_was_replaced(const struct cuda_context *context, CUcontext handle);

/* The context in use, if there have never been two at once; else NULL. */
static inline struct cuda_context *contexts_only(void)
{
    struct cuda_context *context = newest_context;
    return context && !context->next && context->handle ? context : NULL;
}

/* One life of a context. Once that life is over, both the struct and the driver's handle may serve
 * another context. */
struct context_life {
    struct cuda_context *context;
    uint32_t number;
};

static inline struct context_life context_current_life(struct cuda_context *context)
{
    return (struct context_life){context, lifetime_current(&context->lifetime)};
}

static inline bool context_life_is_over(struct context_life life)
{
    return lifetime_current(&life.context->lifetime) != life.number;
}

/* These two look `handle` up in the list, and add nothing. The context is NULL if it is not
 * there. */
struct context_life context_life_of(CUcontext handle);
struct cuda_context *context_known(CUcontext handle);

/* Adds a context to the list, with its first values taken from `facts`, unless another thread just
 * has. `announce` is called before any other thread can find the context. NULL if memory ran
 * out. */
struct cuda_context *contexts_add(CUcontext handle, const struct cuda_context *facts,
                                  void (*announce)(const struct cuda_context *context));

#endif
