#include "queue.h"

#include "context_life.h"
#include "hot.h"
#include "threads.h"

/* Only the second version takes a green context's stream. */
static CUcontext context_of_stream(CUstream stream)
{
    CUcontext handle = NULL;
    CUgreenCtx green = NULL;
    if ((uintptr_t)stream <= CU_STREAM_PER_THREAD)
        driver.cuCtxGetCurrent(&handle);
    else if (driver.cuStreamGetCtx(stream, &handle) != CUDA_SUCCESS &&
             driver.cuStreamGetCtx_v2(stream, &handle, &green) == CUDA_SUCCESS && green)
        driver.cuCtxFromGreenCtx(&handle, green);
    return handle;
}

struct queue queue_of(CUstream stream, bool per_thread, bool must_be_sure)
{
    struct queue queue = {.stream = queue_stream(stream, per_thread)};
    uintptr_t key = queue.key = (uintptr_t)queue.stream;

    CUcontext handle = NULL;
    if (must_be_sure || !(queue.context = contexts_only()))
        queue.context = context_of(handle = context_of_stream(stream));

    if (key == CU_STREAM_PER_THREAD)
        queue.key = thread_stream_key();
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
