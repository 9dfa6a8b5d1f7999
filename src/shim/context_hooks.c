/* Hooks on the birth and death of contexts, and on their limits. */
#include "contexts.h"
#include "hook.h"
#include "settle.h"

enum { MOST_DEVICES = 256 };

static struct primary {
    _Atomic(CUcontext) handle;
    atomic_int retains;
} primaries[MOST_DEVICES];

static struct primary *primary_of(CUdevice device)
{
    return &primaries[(unsigned)device % MOST_DEVICES];
}

static void created(CUresult result, const CUcontext *handle)
{
    if (result == CUDA_SUCCESS)
        context_verified(*handle);
}

static void retained(CUresult result, const CUcontext *handle, CUdevice device)
{
    if (result != CUDA_SUCCESS)
        return;
    primary_of(device)->handle = *handle;
    primary_of(device)->retains++;
    context_verified(*handle);
}

/* A green context holds on to the primary one, so retaining that once more changes nothing. */
static void green_created(CUresult result, const CUgreenCtx *green, CUdevice device)
{
    CUcontext handle;
    CUcontext primary;
    if (result != CUDA_SUCCESS || driver.cuCtxFromGreenCtx(&handle, *green) != CUDA_SUCCESS ||
        driver.cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS)
        return;
    primary_of(device)->handle = primary;
    struct context *owner = context_verified(primary);
    if (owner)
        context_share(handle, owner);
    driver.cuDevicePrimaryCtxRelease_v2(device);
}

static struct context *before_end(CUcontext handle)
{
    struct context *context = context_known(handle);
    if (context)
        settle_context(context->owner);
    return context;
}

static void attached(CUcontext handle)
{
    struct context *context = context_of(handle);
    if (context)
        context->attachments++;
}

/* The last detach destroys a context; PyCUDA ends its own that way. */
static struct context *before_detach(CUcontext handle)
{
    struct context *context = context_known(handle);
    if (!context || primary_of(context->device)->handle == handle || context->attachments-- > 0)
        return NULL;
    return before_end(handle);
}

static struct context *before_green_end(CUgreenCtx green)
{
    CUcontext handle = NULL;
    return driver.cuCtxFromGreenCtx(&handle, green) == CUDA_SUCCESS ? context_known(handle) : NULL;
}

static void destroyed(CUresult result, struct context *context)
{
    if (result == CUDA_SUCCESS && context)
        context_close(context);
}

static void before_release(CUdevice device)
{
    if (--primary_of(device)->retains <= 0) {
        primary_of(device)->retains = 0;
        before_end(primary_of(device)->handle);
    }
}

static void after_primary_change(CUdevice device)
{
    struct context *context = context_known(primary_of(device)->handle);
    unsigned flags;
    int is_active = 1;
    if (context && driver.cuDevicePrimaryCtxGetState(device, &flags, &is_active) == CUDA_SUCCESS &&
        !is_active)
        context_close(context);
}

static CUresult before_limit(int limit, size_t value)
{
    struct context *context = limit == CU_LIMIT_PRINTF_FIFO_SIZE ? context_current() : NULL;
    return context && context_absorbs_fifo_request(context->owner, value) ? CUDA_SUCCESS
                                                                          : NOT_CALLED;
}

static void after_limit(CUresult result, int limit, size_t value)
{
    struct context *context = limit == CU_LIMIT_PRINTF_FIFO_SIZE ? context_current() : NULL;
    if (result == CUDA_SUCCESS && context && value > context->owner->fifo)
        context_note_fifo(context->owner);
}

// clang-format off
HOOK_BOTH_VERSIONS(cuCtxCreate, (CUcontext *handle, unsigned flags, CUdevice device),
     (handle, flags, device), NOTHING, created(result, handle))
HOOK(cuCtxCreate_v3,
     (CUcontext *handle, void *affinity, int count, unsigned flags, CUdevice device),
     (handle, affinity, count, flags, device), NOTHING, created(result, handle))
HOOK(cuCtxCreate_v4, (CUcontext *handle, void *parameters, unsigned flags, CUdevice device),
     (handle, parameters, flags, device), NOTHING, created(result, handle))
HOOK_BOTH_VERSIONS(cuCtxDestroy, (CUcontext handle), (handle),
     struct context *context = before_end(handle), destroyed(result, context))
HOOK(cuCtxAttach, (CUcontext *handle, unsigned flags), (handle, flags),
     NOTHING, ON_SUCCESS(attached(*handle)))
HOOK(cuCtxDetach, (CUcontext handle), (handle),
     struct context *context = before_detach(handle), destroyed(result, context))

HOOK(cuDevicePrimaryCtxRetain, (CUcontext *handle, CUdevice device), (handle, device),
     NOTHING, retained(result, handle, device))
HOOK_BOTH_VERSIONS(cuDevicePrimaryCtxRelease, (CUdevice device), (device),
     before_release(device), after_primary_change(device))
HOOK_BOTH_VERSIONS(cuDevicePrimaryCtxReset, (CUdevice device), (device),
     struct context *context = before_end(primary_of(device)->handle), destroyed(result, context))

HOOK(cuGreenCtxCreate, (CUgreenCtx *green, void *resources, CUdevice device, unsigned flags),
     (green, resources, device, flags), NOTHING, green_created(result, green, device))
HOOK(cuGreenCtxDestroy, (CUgreenCtx green), (green),
     struct context *context = before_green_end(green), destroyed(result, context))

HOOK(cuCtxSetLimit, (int limit, size_t value), (limit, value),
     result = before_limit(limit, value), after_limit(result, limit, value))
// clang-format on
