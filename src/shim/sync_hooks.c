/* Hooks on the calls after which a program expects to have seen its output. */
#include "hook.h"
#include "session.h"
#include "sync.h"

static void after_stream_query(CUresult result, uint64_t through, CUstream stream, bool per_thread)
{
    if (result != CUDA_SUCCESS || !through)
        return;
    struct queue queue = queue_of(stream, per_thread, true);
    sync_reached(&queue, through, true);
}

#define BEGIN uint64_t through = sync_begin()

/* The call has waited for something, but not provably for any launch. */
#define FLUSH_POINT sync_end(result, through, NULL, SYNC_NOTHING)

// clang-format off
HOOK(cuCtxSynchronize, (void), (), BEGIN, sync_end(result, through, NULL, SYNC_CONTEXT))
HOOK(cuCtxSynchronize_v2, (CUcontext context), (context),
     BEGIN, sync_end(result, through, context, SYNC_CONTEXT))
HOOK_WITH_TWIN(cuStreamSynchronize, _ptsz, (CUstream stream), (stream),
     BEGIN, sync_end_stream(result, through, stream, per_thread))
HOOK_WITH_TWIN(cuStreamQuery, _ptsz, (CUstream stream), (stream),
     uint64_t through = session_last_event(),
     after_stream_query(result, through, stream, per_thread))

/* A copy of nothing waits for nothing. */
HOOK_WITH_TWIN(cuMemcpyDtoH_v2, _ptds, (void *to, CUdeviceptr from, size_t size), (to, from, size),
     BEGIN, size ? sync_end_stream(result, through, NULL, per_thread) : FLUSH_POINT)
HOOK_WITH_TWIN(cuMemcpyHtoD_v2, _ptds, (CUdeviceptr to, const void *from, size_t size),
     (to, from, size), BEGIN, FLUSH_POINT)
HOOK_WITH_TWIN(cuMemcpy, _ptds, (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size),
     BEGIN, FLUSH_POINT)
HOOK_WITH_TWIN(cuMemcpy2D_v2, _ptds, (const void *copy), (copy), BEGIN, FLUSH_POINT)
HOOK_WITH_TWIN(cuMemcpy2DUnaligned_v2, _ptds, (const void *copy), (copy), BEGIN, FLUSH_POINT)
HOOK_WITH_TWIN(cuMemcpy3D_v2, _ptds, (const void *copy), (copy), BEGIN, FLUSH_POINT)
HOOK(cuMemFree_v2, (CUdeviceptr memory), (memory), BEGIN, FLUSH_POINT)

/* Into pageable memory this blocks, and so it is where PyTorch meets a hang or an error. */
HOOK_WITH_TWIN(cuMemcpyDtoHAsync_v2, _ptsz,
     (void *to, CUdeviceptr from, size_t size, CUstream stream), (to, from, size, stream),
     BEGIN, sync_end_unproven(through))
// clang-format on
