#include "queue.h"

struct queue queue_of(CUstream stream, bool per_thread)
{
    static atomic_uint threads;
    static _Thread_local uint64_t own_key;
    uintptr_t key = (uintptr_t)stream;
    if (!key)
        key = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    struct queue queue = {(CUstream)key, key, NULL}; // NOLINT(performance-no-int-to-ptr)

    CUcontext handle = NULL;
    if (key > CU_STREAM_PER_THREAD)
        driver.cuStreamGetCtx(stream, &handle);
    else
        driver.cuCtxGetCurrent(&handle);
    queue.context = context_of(handle);

    if (key == CU_STREAM_PER_THREAD)
        queue.key = own_key = own_key ? own_key : 2 * (uint64_t)++threads + 1;
    else if (key == CU_STREAM_LEGACY && queue.context && queue.context->owner != queue.context)
        queue.key = (uintptr_t)handle; /* A green context has a default stream of its own. */
    return queue;
}

bool queue_is_capturing(CUstream stream, bool per_thread)
{
    int capture = 0;
    CUstream own = !stream && per_thread ? (CUstream)CU_STREAM_PER_THREAD : stream;
    return driver.cuStreamIsCapturing(own, &capture) == CUDA_SUCCESS && capture;
}
