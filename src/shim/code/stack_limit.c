#include "stack_limit.h"

#include "protocol/warning.h"
#include "shim/session/session.h"

enum { STACK_ALIGNMENT = 16 };

/* `margin` is the size of our vprintf's frame, once a kernel whose stack can grow has been grafted.
 * Each byte costs GPU memory for every thread that can be resident, so other programs get no
 * margin. */
static _Atomic size_t margin;

/* `change_lock` is held to change a stack limit, which the driver does for one thread at a time
 * anyway. */
static pthread_mutex_t change_lock = PTHREAD_MUTEX_INITIALIZER;

static size_t larger(size_t a, size_t b)
{
    return a > b ? a : b;
}

static size_t aligned(size_t size)
{
    return (size + STACK_ALIGNMENT - 1) / STACK_ALIGNMENT * STACK_ALIGNMENT;
}

static size_t driver_limit(void)
{
    size_t limit = 0;
    driver.cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE);
    return limit;
}

/* A `limit` above `our_stack` was raised by the driver for a kernel that we did not see, and so is
 * stock's too. */
size_t stack_limit_on_stock(const struct cuda_context *context, size_t limit)
{
    const struct cuda_context *owner = context->owner;
    return owner->our_stack && limit <= owner->our_stack ? owner->stock_stack : limit;
}

static size_t margin_of(const struct cuda_context *owner)
{
    return owner->lacks_stack_margin ? 0 : margin;
}

/* A refusal is remembered in `lacks_stack_margin`, since each try waits for the GPU. */
static bool raise_limit(struct cuda_context *owner, size_t limit)
{
    CUresult result = driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, limit);
    owner->lacks_stack_margin = result != CUDA_SUCCESS;
    if (result != CUDA_SUCCESS && !driver_error_is_fatal(result) && !session_is_exiting())
        warning("the driver refused a stack limit of %zu bytes (%s): recursion that prints has up "
                "to %zu bytes less room than without cuscribe",
                limit, driver_error_name(result), (size_t)margin);
    return result == CUDA_SUCCESS;
}

/* Updates the limits of `owner`, which is current, for a kernel that needs `stock_need` bytes on
 * stock CUDA and `our_need` with us. */
static void fit(struct cuda_context *owner, size_t stock_need, size_t our_need)
{
    pthread_mutex_lock(&change_lock);
    size_t limit = driver_limit();
    size_t stock = larger(stack_limit_on_stock(owner, limit), aligned(stock_need));
    size_t wanted = aligned(stock + margin_of(owner));
    size_t ours = larger(limit, aligned(our_need));
    owner->stock_stack = stock;
    /* Set before the limit rises, for a thread that reads the limit meanwhile. */
    owner->our_stack = larger(ours, wanted);
    if (margin_of(owner) && ours < wanted && raise_limit(owner, wanted))
        ours = wanted;
    owner->our_stack = ours > stock ? ours : 0;
    trace("context %u: stack limit of %zu bytes, for stock's %zu", owner->id, ours, stock);
    pthread_mutex_unlock(&change_lock);
}

static void fit_context(struct cuda_context *context, size_t stock_need, size_t our_need)
{
    struct cuda_context *owner = context->owner;
    size_t stock = owner->stock_stack;
    if (stock_need <= stock &&
        larger(our_need, stock + margin_of(owner)) <= larger(owner->our_stack, stock))
        return;
    struct saved_context saved = driver_enter(owner->handle);
    fit(owner, stock_need, our_need);
    driver_leave(saved);
}

void stack_limit_note_graft(struct cuda_context *context, const struct graft *graft)
{
    if (!graft->has_growing_stack)
        return;
    margin = larger(margin, graft->added_stack);
    if (context)
        fit_context(context, 0, 0);
}

void stack_limit_fit(struct cuda_context *context)
{
    context->owner->our_stack = context->owner->stock_stack = 0;
    context->owner->lacks_stack_margin = false;
    fit_context(context, 0, 0);
}

void stack_limit_note_kernel(struct cuda_context *context, struct kernel_info kernel,
                             const void *handle)
{
    bool is_grafted = kernel.printing == PRINTS_TO_RING && kernel.module;
    if (!context || (!is_grafted && !context->owner->our_stack))
        return;
    size_t ours = modules_stack_need(kernel, handle, context->device);
    size_t added = is_grafted ? kernel.module->graft.added_stack : 0;
    fit_context(context, ours > added ? ours - added : 0, ours);
}
