/* The hooks that create and destroy contexts, and that set and read their limits. */
#include "rows.h"
#include "shim/buffers/brackets.h"
#include "shim/code/stack_limit.h"
#include "shim/context_tracking.h"
#include "shim/progress/sync.h"

enum { MOST_DEVICES = 256 };

static struct primary_context {
    _Atomic(CUcontext) handle;
    atomic_int retains;
} primaries[MOST_DEVICES];

static struct primary_context *primary_of(CUdevice device)
{
    return &primaries[(unsigned)device % MOST_DEVICES];
}

/* cuCtxCreate(&context, ...) */
CUresult on_context_create(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        context_created(*(CUcontext *)call->args[0]);
    if (result == CUDA_SUCCESS && are_buffers_wanted)
        brackets_prepare(context_of(*(CUcontext *)call->args[0]));
    return result;
}

/* cuDevicePrimaryCtxRetain(&context, device) */
CUresult on_primary_retain(const struct hooked_call *call)
{
    struct primary_context *primary = primary_of((CUdevice)call_int(call, 1));
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS) {
        primary->retains++;
        primary->handle = *(CUcontext *)call->args[0];
        struct cuda_context *context = context_verified(primary->handle);
        if (are_buffers_wanted)
            brackets_prepare(context);
    }
    return result;
}

/* cuGreenCtxCreate(&green, resources, device, ...). A green context already retains the primary
 * one, so our retain, which finds the primary's handle, changes nothing. */
CUresult on_green_create(const struct hooked_call *call)
{
    CUdevice device = (CUdevice)call_int(call, 2);
    CUcontext handle;
    CUcontext primary;
    CUresult result = call_forward(call);
    if (result != CUDA_SUCCESS || driver.cuCtxFromGreenCtx(&handle, *(CUgreenCtx *)call->args[0]) ||
        driver.cuDevicePrimaryCtxRetain(&primary, device))
        return result;
    primary_of(device)->handle = primary;
    struct cuda_context *owner = context_verified(primary);
    if (owner)
        context_add_green(handle, owner);
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return result;
}

static void await_launches(struct cuda_context *context, enum context_ending ending)
{
    if (context_hold(context)) {
        sync_wait_for_context(context->owner, ending);
        context_release(context);
    }
}

static CUresult after_ending(struct context_life life, CUresult result)
{
    if (result == CUDA_SUCCESS)
        context_close(life);
    else
        context_resume(life);
    return result;
}

/* Forwards a call that ends the context `handle` if it succeeds. */
static CUresult end(const struct hooked_call *call, CUcontext handle)
{
    struct context_life life = context_life_of(handle);
    await_launches(life.context, ENDING_BY_DESTROY);
    context_suspend(life);
    return after_ending(life, call_forward(call));
}

/*
 * Forwards a call that gives up a reference to the primary context. `counted` is 1 if that
 * reference is among `retains`, and 0 for a green context's. A release that is not the last is made
 * under a hold, so that the last cannot overtake it and other threads can still hold the context.
 */
static CUresult release_primary(const struct hooked_call *call, CUdevice device, int counted)
{
    struct primary_context *primary = primary_of(device);
    struct context_life life = context_life_of(primary->handle);
    bool is_held = context_hold(life.context);
    int retains = atomic_fetch_sub(&primary->retains, counted) - counted;
    if (retains < 0) /* The context was retained past our hooks. */
        primary->retains += counted;
    if (is_held && retains <= 0) {
        sync_wait_for_context(life.context->owner, ENDING_BY_RELEASE);
        context_release(life.context);
        is_held = false;
    }
    if (!is_held)
        context_suspend(life);
    CUresult result = call_forward(call);
    unsigned flags;
    int is_active = 1;
    driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
    if (is_held)
        context_release(life.context);
    if (!is_active)
        context_close(life);
    else if (!is_held)
        context_resume(life);
    return result;
}

CUresult on_context_destroy(const struct hooked_call *call)
{
    return end(call, call->args[0]);
}

/* cuCtxAttach(&context, ...) */
CUresult on_context_attach(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    struct cuda_context *context = result ? NULL : context_of(*(CUcontext *)call->args[0]);
    if (context)
        context->attachments++;
    return result;
}

/* The last cuCtxDetach destroys a context; PyCUDA ends its contexts that way. */
CUresult on_context_detach(const struct hooked_call *call)
{
    CUcontext handle = call->args[0];
    struct cuda_context *context = context_known(handle);
    bool lives_on =
        !context || primary_of(context->device)->handle == handle || context->attachments-- > 0;
    return end(call, lives_on ? NULL : handle);
}

/* The green context that is destroyed may be all that keeps the primary one alive. */
CUresult on_green_destroy(const struct hooked_call *call)
{
    CUcontext handle = NULL;
    driver.cuCtxFromGreenCtx(&handle, call->args[0]);
    struct context_life life = context_life_of(handle);
    if (!life.context)
        return call_forward(call);
    CUdevice device = life.context->device;
    context_suspend(life);
    return after_ending(life, release_primary(call, device, 0));
}

CUresult on_primary_reset(const struct hooked_call *call)
{
    return end(call, primary_of((CUdevice)call_int(call, 0))->handle);
}

CUresult on_primary_release(const struct hooked_call *call)
{
    return release_primary(call, (CUdevice)call_int(call, 0), 1);
}

/* cuCtxSetLimit(limit, value) */
CUresult on_set_limit(const struct hooked_call *call)
{
    struct cuda_context *context = context_current();
    CUresult result = on_flush_point(call);
    if (result == CUDA_SUCCESS && context && call_int(call, 0) == CU_LIMIT_PRINTF_FIFO_SIZE)
        context_follow_fifo_request(context->owner);
    if (result == CUDA_SUCCESS && context && call_int(call, 0) == CU_LIMIT_STACK_SIZE)
        stack_limit_fit(context);
    return result;
}

/* cuCtxGetLimit(&value, limit). The application is told the stack limit that stock CUDA would
 * have. */
CUresult on_get_limit(const struct hooked_call *call)
{
    size_t *value = call->args[0];
    CUresult result = call_forward(call);
    const struct cuda_context *context =
        result == CUDA_SUCCESS && call_int(call, 1) == CU_LIMIT_STACK_SIZE ? context_current()
                                                                           : NULL;
    if (context)
        *value = stack_limit_on_stock(context, *value);
    return result;
}
