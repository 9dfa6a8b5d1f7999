/* The birth and death of contexts, and their limits. */
#include "base/clock.h"
#include "rows.h"
#include "shim/context_life.h"
#include "shim/own_waits.h"
#include "shim/stack_limit.h"

enum { MOST_DEVICES = 256 };

static struct primary {
    _Atomic(CUcontext) handle;
    atomic_int retains;
} primaries[MOST_DEVICES];

static struct primary *primary_of(CUdevice device)
{
    return &primaries[(unsigned)device % MOST_DEVICES];
}

/* (&context, ...) */
CUresult on_context_create(const struct call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        context_verified(*(CUcontext *)call->args[0]);
    return result;
}

/* (&context, device) */
CUresult on_primary_retain(const struct call *call)
{
    struct primary *primary = primary_of((CUdevice)call_int(call, 1));
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS) {
        primary->retains++;
        primary->handle = *(CUcontext *)call->args[0];
        context_verified(primary->handle);
    }
    return result;
}

/* (&green, resources, device, ...). A green context holds on to the primary one, so retaining that
 * once more changes nothing. */
CUresult on_green_create(const struct call *call)
{
    CUdevice device = (CUdevice)call_int(call, 2);
    CUcontext handle;
    CUcontext primary;
    CUresult result = call_forward(call);
    if (result != CUDA_SUCCESS || driver.cuCtxFromGreenCtx(&handle, *(CUgreenCtx *)call->args[0]) ||
        driver.cuDevicePrimaryCtxRetain(&primary, device))
        return result;
    primary_of(device)->handle = primary;
    struct context *owner = context_verified(primary);
    if (owner)
        context_share(handle, owner);
    driver.cuDevicePrimaryCtxRelease_v2(device);
    return result;
}

static struct context *before_end(CUcontext handle)
{
    struct context *context = context_known(handle);
    if (context)
        own_wait_for_context(context->owner);
    return context;
}

/* Makes a call that may end the context, and returns the id that it had. */
static uint32_t forward_ending(const struct call *call, struct context *context, CUresult *result)
{
    uint32_t id = context ? context->id : 0;
    if (context)
        context->is_ending = true;
    for (uint64_t since = clock_now(); context && context->pins;)
        clock_pause(since);
    *result = call_forward(call);
    return id;
}

static void after_ending(struct context *context, uint32_t id, bool has_ended)
{
    if (context && has_ended)
        context_close(context, id);
    else if (context)
        context->is_ending = false;
}

static CUresult end(const struct call *call, struct context *context)
{
    CUresult result;
    uint32_t id = forward_ending(call, context, &result);
    after_ending(context, id, result == CUDA_SUCCESS);
    return result;
}

CUresult on_context_destroy(const struct call *call)
{
    return end(call, before_end(call->args[0]));
}

/* (&context, ...) */
CUresult on_context_attach(const struct call *call)
{
    CUresult result = call_forward(call);
    struct context *context = result ? NULL : context_of(*(CUcontext *)call->args[0]);
    if (context)
        context->attachments++;
    return result;
}

/* The last detach destroys a context; PyCUDA ends its own that way. */
CUresult on_context_detach(const struct call *call)
{
    CUcontext handle = call->args[0];
    struct context *context = context_known(handle);
    bool lives_on =
        !context || primary_of(context->device)->handle == handle || context->attachments-- > 0;
    return end(call, lives_on ? NULL : before_end(handle));
}

CUresult on_green_destroy(const struct call *call)
{
    CUcontext handle = NULL;
    driver.cuCtxFromGreenCtx(&handle, call->args[0]);
    return end(call, context_known(handle));
}

CUresult on_primary_reset(const struct call *call)
{
    return end(call, before_end(primary_of((CUdevice)call_int(call, 0))->handle));
}

CUresult on_primary_release(const struct call *call)
{
    CUdevice device = (CUdevice)call_int(call, 0);
    struct primary *primary = primary_of(device);
    if (--primary->retains <= 0) {
        primary->retains = 0;
        before_end(primary->handle);
    }
    struct context *context = context_known(primary->handle);
    CUresult result;
    uint32_t id = forward_ending(call, context, &result);
    unsigned flags;
    int is_active = 1;
    driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active);
    after_ending(context, id, !is_active);
    return result;
}

/* (limit, value) */
CUresult on_set_limit(const struct call *call)
{
    struct context *context = context_current();
    CUresult result = on_flush_point(call);
    if (result == CUDA_SUCCESS && context && call_int(call, 0) == CU_LIMIT_PRINTF_FIFO_SIZE)
        context_follow_fifo_request(context->owner);
    if (result == CUDA_SUCCESS && context && call_int(call, 0) == CU_LIMIT_STACK_SIZE) {
        context->owner->our_stack = 0;
        stack_limit_fit(context);
    }
    return result;
}

/* (&value, limit) */
CUresult on_get_limit(const struct call *call)
{
    size_t *value = call->args[0];
    CUresult result = call_forward(call);
    const struct context *context =
        result == CUDA_SUCCESS && call_int(call, 1) == CU_LIMIT_STACK_SIZE ? context_current() : NULL;
    if (context)
        *value = stack_limit_on_stock(context, *value);
    return result;
}
