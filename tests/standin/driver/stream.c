/* The calls on streams and events. Only waits and host functions flush the FIFO. */
#include "base/table.h"
#include "internal.h"

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER_CONTEXT(context);
    *stream = stream_new(context, !(flags & CU_STREAM_NON_BLOCKING));
    return CUDA_SUCCESS;
}

CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority)
{
    CUcontext context;
    TRY(cuCtxFromGreenCtx(&context, green));
    ENTER();
    *stream = stream_new(context, false);
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    ENTER_STREAM(stream);
    stream->is_destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    ENTER();
    TRY(check_new_driver());
    TRY(resolve_stream(&stream));
    *context = stream->context->home;
    *green = *context == stream->context ? NULL : (CUgreenCtx)stream->context->opaque;
    return CUDA_SUCCESS;
}

/* As cuda.h 12.9 has it. */
CUresult cuStreamGetCtx(CUstream stream, CUcontext *context)
{
    ENTER();
    TRY(resolve_stream(&stream));
    if (stream->context->home != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    *context = stream->context;
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER_STREAM(stream);
    TRY(check_capture(stream));
    return has_passed(moment(stream->context, stream)) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER();
    TRY(resolve_stream(&stream));
    TRY(check_capture(stream));
    return synchronize(moment(stream->context, stream));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    ENTER_STREAM(stream);
    enqueue(stream, (struct work){.kind = WORK_WAIT, .awaited = *event});
    return CUDA_SUCCESS;
}

CUresult cuStreamAddCallback(CUstream stream, stream_callback *callback, void *argument,
                             unsigned flags)
{
    ENTER_STREAM(stream);
    if (stream->capture)
        return check_capture(stream);
    enqueue(stream, (struct work){.kind = WORK_CALL, .callback = callback, .to = argument});
    return CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream stream, host_function *function, void *argument)
{
    ENTER_STREAM(stream);
    submit(stream, (struct work){.kind = WORK_CALL, .host_function = function, .to = argument},
           NULL);
    return CUDA_SUCCESS;
}

static pthread_mutex_t events_lock = PTHREAD_MUTEX_INITIALIZER;
static struct table event_contexts; /* By the event's address. */

void events_destroy(CUcontext context)
{
    pthread_mutex_lock(&events_lock);
    size_t cursor = 0;
    for (CUcontext each; (each = table_next(&event_contexts, &cursor));)
        if (each == context) {
            free((void *)table_current_key(&event_contexts, cursor));
            table_remove_current(&event_contexts, &cursor);
        }
    pthread_mutex_unlock(&events_lock);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    ENTER_CONTEXT(context);
    await_loads();
    *event = allocate(sizeof **event);
    (*event)->context = context;
    pthread_mutex_lock(&events_lock);
    table_put(&event_contexts, (uintptr_t)*event, context);
    pthread_mutex_unlock(&events_lock);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event)
{
    ENTER();
    await_loads();
    pthread_mutex_lock(&events_lock);
    if (table_remove(&event_contexts, (uintptr_t)event))
        free(event);
    pthread_mutex_unlock(&events_lock);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER_STREAM(stream);
    if (event->context->home != stream->context->home)
        return CUDA_ERROR_INVALID_HANDLE;
    enqueue(stream, (struct work){.kind = WORK_NOTHING});
    *event = moment(event->context, stream);
    return CUDA_SUCCESS;
}

CUresult cuCtxRecordEvent(CUcontext context, CUevent event)
{
    ENTER();
    TRY(check_new_driver());
    TRY(check_context(context));
    *event = moment(context, NULL);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER();
    TRY(check_context(event->context));
    TRY(check_capture(NULL));
    return has_passed(*event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER();
    TRY(check_capture(NULL));
    return synchronize(*event);
}

FORWARD(cuLaunchHostFunc_v2,
        (CUstream stream, host_function *function, void *argument, unsigned mode),
        cuLaunchHostFunc(stream, function, argument))
FORWARD(cuStreamQuery_ptsz, (CUstream stream), cuStreamQuery(per_thread(stream)))
FORWARD(cuStreamSynchronize_ptsz, (CUstream stream), cuStreamSynchronize(per_thread(stream)))
FORWARD(cuEventRecord_ptsz, (CUevent event, CUstream stream),
        cuEventRecord(event, per_thread(stream)))
FORWARD(cuStreamAddCallback_ptsz,
        (CUstream stream, stream_callback *callback, void *argument, unsigned flags),
        cuStreamAddCallback(per_thread(stream), callback, argument, flags))
FORWARD(cuLaunchHostFunc_ptsz, (CUstream stream, host_function *function, void *argument),
        cuLaunchHostFunc(per_thread(stream), function, argument))
