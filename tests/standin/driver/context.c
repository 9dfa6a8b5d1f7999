/* Created, primary and green contexts. A destroyed one's address is soon used again. */
#include "internal.h"

enum { STACK_DEPTH = 16 };

static CUcontext contexts;
static unsigned long long last_id;
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local unsigned depth;

static CUresult check_alive(CUcontext context)
{
    if (!context)
        return CUDA_ERROR_INVALID_CONTEXT;
    return context->id ? CUDA_SUCCESS : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult check_context(CUcontext context)
{
    TRY(check_alive(context));
    return context->home->error;
}

CUresult current_context(CUcontext *context)
{
    *context = stack[depth];
    return check_context(*context);
}

static void revive(CUcontext context, struct device *device)
{
    context->id = ++last_id;
    context->device = device;
    context->home = context;
    context->error = CUDA_SUCCESS;
    context->fifo.limit = DEFAULT_FIFO_SIZE;
    context->fifo.is_allocated = false;
}

static CUcontext create(struct device *device)
{
    CUcontext context = contexts;
    while (context && (context->id || context == context->device->primary))
        context = context->next;
    if (!context) {
        context = allocate(sizeof *context);
        pthread_mutex_init(&context->fifo.lock, NULL);
        context->next = contexts;
        contexts = context;
    }
    revive(context, device);
    return context;
}

static void destroy(CUcontext context)
{
    if (!context || !context->id)
        return;
    synchronize(moment(context, NULL));
    streams_destroy(context);
    events_destroy(context);
    modules_unload(context, NULL);
    context->id = 0;
}

static CUresult push(CUcontext context)
{
    if (!context || depth + 1 == STACK_DEPTH)
        return CUDA_ERROR_INVALID_VALUE;
    stack[++depth] = context;
    return CUDA_SUCCESS;
}

#define ENTER_DEVICE(found, ordinal) \
    ENTER();                         \
    struct device *found;            \
    TRY(find_device(ordinal, &found))

CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    ENTER_DEVICE(found, device);
    *context = create(found);
    return push(*context);
}

CUresult cuCtxDetach(CUcontext context)
{
    return cuCtxDestroy_v2(context);
}

CUresult cuCtxDestroy_v2(CUcontext context)
{
    ENTER();
    TRY(check_alive(context));
    destroy(context);
    if (stack[depth] == context)
        depth--;
    return CUDA_SUCCESS;
}

/* destroy() gives up the driver's lock while it waits, and no retain may come in between. */
static pthread_mutex_t primary_lock = PTHREAD_MUTEX_INITIALIZER;

static void leave_primary(const int *unused)
{
    pthread_mutex_unlock(&primary_lock);
}

#define ENTER_PRIMARY(found, ordinal)                                                              \
    __attribute__((cleanup(leave_primary), unused)) int lock_ = pthread_mutex_lock(&primary_lock); \
    ENTER_DEVICE(found, ordinal)

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    ENTER_PRIMARY(found, device);
    if (!found->primary)
        found->primary = create(found);
    if (!found->primary->id)
        revive(found->primary, found);
    found->retains++;
    *context = found->primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    ENTER_PRIMARY(found, device);
    if (!found->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!--found->retains)
        destroy(found->primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device)
{
    ENTER_PRIMARY(found, device);
    destroy(found->primary);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    ENTER_DEVICE(found, device);
    *flags = 0;
    *active = found->primary && found->primary->id;
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxCreate(CUgreenCtx *green, void *resources, CUdevice device, unsigned flags)
{
    CUcontext primary;
    TRY(cuDevicePrimaryCtxRetain(&primary, device));
    ENTER();
    CUcontext context = create(primary->device);
    context->home = primary;
    *green = (CUgreenCtx)context->opaque;
    return CUDA_SUCCESS;
}

static CUcontext context_of(CUgreenCtx green)
{
    return (CUcontext)((char *)green - offsetof(struct CUctx_st, opaque));
}

CUresult cuCtxFromGreenCtx(CUcontext *context, CUgreenCtx green)
{
    *context = context_of(green);
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxDestroy(CUgreenCtx green)
{
    CUdevice device = context_of(green)->device->ordinal;
    TRY(cuCtxDestroy_v2(context_of(green)));
    return cuDevicePrimaryCtxRelease_v2(device);
}

CUresult cuCtxGetCurrent(CUcontext *context)
{
    ENTER();
    *context = stack[depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    depth -= depth > 0;
    return context ? push(context) : CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    ENTER();
    return push(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    ENTER();
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = stack[depth];
    depth--;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device)
{
    ENTER();
    TRY(check_alive(stack[depth]));
    *device = stack[depth]->device->ordinal;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id)
{
    ENTER();
    context = context ? context : stack[depth];
    TRY(check_alive(context));
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, int limit)
{
    ENTER_CONTEXT(context);
    *value = limit == CU_LIMIT_PRINTF_FIFO_SIZE ? context->home->fifo.limit : 0;
    return CUDA_SUCCESS;
}

CUresult cuCtxSetLimit(int limit, size_t value)
{
    ENTER_CONTEXT(context);
    if (limit != CU_LIMIT_PRINTF_FIFO_SIZE)
        return CUDA_SUCCESS;
    if (context->home->fifo.is_allocated)
        return CUDA_ERROR_INVALID_VALUE;
    context->home->fifo.limit = value < 1U << 19 ? 1U << 19 : value < 1U << 31 ? value : 1U << 31;
    return CUDA_SUCCESS;
}

CUresult cuCtxSynchronize_v2(CUcontext context)
{
    ENTER();
    context = context ? context : stack[depth];
    TRY(check_alive(context));
    TRY(check_capture(NULL));
    return synchronize(moment(context, NULL));
}

FORWARD(cuCtxSynchronize, (void), cuCtxSynchronize_v2(NULL))
FORWARD(cuDevicePrimaryCtxRelease, (CUdevice device), cuDevicePrimaryCtxRelease_v2(device))
FORWARD(cuDevicePrimaryCtxReset, (CUdevice device), cuDevicePrimaryCtxReset_v2(device))
FORWARD(cuCtxCreate, (CUcontext * context, unsigned flags, CUdevice device),
        cuCtxCreate_v2(context, flags, device))
FORWARD(cuCtxCreate_v3,
        (CUcontext * context, void *affinities, int count, unsigned flags, CUdevice device),
        cuCtxCreate_v2(context, flags, device))
FORWARD(cuCtxCreate_v4, (CUcontext * context, void *parameters, unsigned flags, CUdevice device),
        cuCtxCreate_v2(context, flags, device))
