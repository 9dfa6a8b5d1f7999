/* Stream capture: one stream at a time, always in global mode. */
#include "internal.h"

static CUstream capturing;
static bool is_spoiled;
static uint64_t captures;
static _Thread_local int thread_mode;

void submit(CUstream stream, struct work work, const struct kernel_node *launch)
{
    CUgraph graph = stream->capture;
    if (graph) {
        CUgraphNode last = graph->count ? &graph->nodes[graph->count - 1] : NULL;
        graph_add(graph, &last, last != NULL, work, launch);
        return;
    }
    if (capturing && capturing->is_blocking && stream->is_legacy)
        is_spoiled = true;
    if (work.kind != WORK_COPY && work.kind != WORK_CALL)
        work.grid_id = next_grid_id(stream->context->device);
    if (work.kind == WORK_KERNEL && !has_quirk("no-stream-ids"))
        stream->words[STREAM_GRID_LINK][STREAM_GRID_WORD] = work.grid_id;
    if (work.kind == WORK_KERNEL && strcmp(work.function->name, TAP_PROBE) == 0)
        stream->shares_queue = has_quirk("shared-queue");
    enqueue(stream, work);
}

CUresult check_capture(CUstream stream)
{
    if (!capturing || (stream != capturing && thread_mode == CU_STREAM_CAPTURE_MODE_RELAXED))
        return CUDA_SUCCESS;
    is_spoiled = true;
    return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

CUresult cuThreadExchangeStreamCaptureMode(int *mode)
{
    int old = thread_mode;
    thread_mode = *mode;
    *mode = old;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, int *status)
{
    ENTER_STREAM(stream);
    *status = stream->capture != NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v2(CUstream stream, int *status, uint64_t *id, CUgraph *graph,
                                   const CUgraphNode **last, size_t *count)
{
    static CUgraphNode newest;
    ENTER_STREAM(stream);
    *status = stream->capture != NULL;
    *count = stream->capture && stream->capture->count;
    newest = *count ? &stream->capture->nodes[stream->capture->count - 1] : NULL;
    *last = &newest;
    if (id)
        *id = captures;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCaptureInfo_v3(CUstream stream, int *status, uint64_t *id, CUgraph *graph,
                                   const CUgraphNode **last, const void **edges, size_t *count)
{
    return has_quirk("old-driver")
               ? CUDA_ERROR_NOT_FOUND
               : cuStreamGetCaptureInfo_v2(stream, status, id, graph, last, count);
}

static bool begin_capture(CUstream stream)
{
    if (capturing || stream->is_legacy)
        return false;
    capturing = stream;
    captures++;
    is_spoiled = false;
    return true;
}

CUresult cuStreamBeginCapture_v2(CUstream stream, int mode)
{
    ENTER_STREAM(stream);
    return begin_capture(stream) ? cuGraphCreate(&stream->capture, 0)
                                 : CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
}

/* The launches that follow replace the graph's nodes. */
CUresult cuStreamBeginRecaptureToGraph(CUstream stream, int mode, CUgraph graph, void *callback,
                                       void *argument)
{
    ENTER_STREAM(stream);
    if (!begin_capture(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    graph->count = 0;
    stream->capture = graph;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph)
{
    ENTER_STREAM(stream);
    *graph = stream->capture;
    stream->capture = NULL;
    capturing = NULL;
    return is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}
