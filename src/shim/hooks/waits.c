/* The calls after which a program expects to have seen its output. */
#include "rows.h"
#include "shim/session.h"
#include "shim/sync.h"

/* Waiting for a green context is not waiting for all the streams of its primary. */
static CUresult wait_in(const struct call *call, CUcontext handle, enum sync_scope scope)
{
    if (!handle && scope == SYNC_CONTEXT)
        driver.cuCtxGetCurrent(&handle);
    const struct context *context = context_known(handle);
    uint64_t through =
        sync_begin(context && context->owner == context ? context : NULL, ALL_STREAMS);
    CUresult result = call_forward(call);
    sync_end(result, through, handle, scope);
    return result;
}

CUresult on_context_wait(const struct call *call)
{
    return wait_in(call, NULL, SYNC_CONTEXT);
}

CUresult on_context_wait_v2(const struct call *call)
{
    return wait_in(call, call->args[0], SYNC_CONTEXT);
}

CUresult on_stream_wait(const struct call *call)
{
    struct queue queue = queue_of(call->args[0], call->per_thread, false);
    uint64_t through = sync_begin(queue.context, queue.key);
    CUresult result = call_forward(call);
    sync_end_stream(result, through, call->args[0], call->per_thread);
    return result;
}

CUresult on_stream_query(const struct call *call)
{
    uint64_t through = session_last_event();
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && through) {
        struct queue queue = queue_of(call->args[0], call->per_thread, true);
        sync_reached(&queue, through, true);
    }
    return result;
}

/* Stock CUDA prints its FIFO here. The call may have waited, but not provably for any launch. */
CUresult on_flush_point(const struct call *call)
{
    return wait_in(call, NULL, SYNC_NOTHING);
}

/* Stock CUDA prints its FIFO here only in some cases, such as a memset of host memory. So we flush,
 * but `check --stock` must not count on it. */
CUresult on_possible_flush(const struct call *call)
{
    CUresult result = call_forward(call);
    sync_flush();
    return result;
}

/* Such a call matters only if it fails or blocks, which hook_run() sees. */
CUresult on_plain(const struct call *call)
{
    return call_forward(call);
}
