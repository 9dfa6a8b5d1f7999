#include "queue.h"

#include "hook.h"
#include "hot.h"

static struct context *context_of_stream(CUstream stream, CUcontext *handle)
{
    if ((uintptr_t)stream > CU_STREAM_PER_THREAD)
        driver.cuStreamGetCtx(stream, handle);
    else
        driver.cuCtxGetCurrent(handle);
    return context_of(*handle);
}

struct queue queue_of(CUstream stream, bool per_thread, bool must_be_sure)
{
    static atomic_uint threads;
    static _Thread_local uint64_t own_key;
    struct queue queue = {.stream = queue_stream(stream, per_thread)};
    uintptr_t key = queue.key = (uintptr_t)queue.stream;

    CUcontext handle = NULL;
    if (must_be_sure || !(queue.context = contexts_only()))
        queue.context = context_of_stream(stream, &handle);

    if (key == CU_STREAM_PER_THREAD)
        queue.key = own_key = own_key ? own_key : 2 * (uint64_t)++threads + 1;
    else if (key == CU_STREAM_LEGACY && queue.context && queue.context->owner != queue.context)
        queue.key = (uintptr_t)handle; /* A green context has a default stream of its own. */
    return queue;
}

HOT_DATA atomic_int open_captures;

bool queue_is_capturing(CUstream stream, bool per_thread, bool must_be_sure)
{
    int capture = 0;
    return (must_be_sure || open_captures) &&
           driver.cuStreamIsCapturing(queue_stream(stream, per_thread), &capture) == CUDA_SUCCESS &&
           capture;
}

/* A capture that ends in an error stays counted, which costs only the question to the driver. */
// clang-format off
HOOK_WITH_TWIN(cuStreamBeginCapture, _ptsz, (CUstream stream), (stream),
     open_captures++, open_captures -= result != CUDA_SUCCESS)
HOOK_WITH_TWIN(cuStreamBeginCapture_v2, _ptsz, (CUstream stream, int mode), (stream, mode),
     open_captures++, open_captures -= result != CUDA_SUCCESS)
HOOK_WITH_TWIN(cuStreamBeginCaptureToGraph, _ptsz,
     (CUstream stream, CUgraph graph, const CUgraphNode *after, const void *edges, size_t count,
      int mode), (stream, graph, after, edges, count, mode),
     open_captures++, open_captures -= result != CUDA_SUCCESS)
HOOK_WITH_TWIN(cuStreamEndCapture, _ptsz, (CUstream stream, CUgraph *graph), (stream, graph),
     NOTHING, open_captures -= result == CUDA_SUCCESS)
// clang-format on
