/* The calls after which a program expects to have seen its output. */
#include "waits.h"

#include <stdlib.h>

#include "rows.h"
#include "shim/context_tracking.h"
#include "shim/progress/sync.h"
#include "shim/progress/threads.h"
#include "shim/session/session.h"

CUresult wait_forward(const struct call *call, const struct context *context, uint64_t stream,
                      uint64_t *through)
{
    thread_begin_wait(context, stream);
    uint64_t last_event = session_last_event();
    CUresult result = call_forward(call);
    thread_end_wait();
    *through = result == CUDA_SUCCESS ? last_event : 0;
    return result;
}

CUresult wait_for_stream(const struct call *call, const struct queue *queue, CUstream stream)
{
    uint64_t through;
    CUresult result = wait_forward(call, queue->context, queue->key, &through);
    if (through) {
        struct queue sure = queue_of(stream, call->per_thread, true);
        sync_reached(sure.context, stream_proof(sure.key, through, false));
    }
    return result;
}

/* A NULL `handle` stands for the current context. */
static void report_in_context(CUcontext handle, enum sync_scope scope, uint64_t through)
{
    if (!handle)
        driver.cuCtxGetCurrent(&handle);
    sync_reached(context_known(handle),
                 (struct event_sync){.scope = (uint16_t)scope, .through = through});
}

/* A wait for a green context does not cover all the streams of its primary, so it names none. */
static CUresult wait_in(const struct call *call, CUcontext handle, enum sync_scope scope)
{
    if (!handle && scope == SYNC_CONTEXT)
        driver.cuCtxGetCurrent(&handle);
    const struct context *context = context_known(handle);
    uint64_t through;
    CUresult result = wait_forward(call, context && context->owner == context ? context : NULL,
                                   ALL_STREAMS, &through);
    if (through)
        report_in_context(handle, scope, through);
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
    return wait_for_stream(call, &queue, call->args[0]);
}

CUresult on_stream_query(const struct call *call)
{
    uint64_t through = session_last_event();
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && through) {
        struct queue queue = queue_of(call->args[0], call->per_thread, true);
        sync_reached(queue.context, stream_proof(queue.key, through, true));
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

/* Where an event was recorded. Kept only while launches that can print are in flight. */
struct milestone {
    struct queue queue;
    uint32_t context_id;
    uint64_t through;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table milestones;

/* Puts `milestone`, or nothing, in the event's place. */
static void replace(CUevent event, struct milestone *milestone)
{
    pthread_mutex_lock(&lock);
    free(table_remove(&milestones, (uintptr_t)event));
    if (milestone && !table_put(&milestones, (uintptr_t)event, milestone))
        free(milestone);
    pthread_mutex_unlock(&lock);
}

/* (event, stream, ...) */
CUresult on_event_record(const struct call *call)
{
    CUstream stream = call->args[1];
    uint64_t through = session_last_event();
    CUresult result = call_forward(call);
    struct queue queue = {0};
    if (result == CUDA_SUCCESS && sync_has_printer_in_flight() &&
        !queue_is_capturing(stream, call->per_thread, true))
        queue = queue_of(stream, call->per_thread, true);
    struct milestone *milestone = queue.context ? malloc(sizeof *milestone) : NULL;
    if (milestone)
        *milestone = (struct milestone){queue, queue.context->id, through};
    replace(call->args[0], milestone);
    return result;
}

CUresult on_event_destroy(const struct call *call)
{
    replace(call->args[0], NULL);
    return call_forward(call);
}

/* Read before the wait, since another thread may record the event anew meanwhile. */
static struct milestone milestone_of(CUevent event)
{
    pthread_mutex_lock(&lock);
    const struct milestone *known = table_get(&milestones, (uintptr_t)event);
    struct milestone milestone = known ? *known : (struct milestone){0};
    pthread_mutex_unlock(&lock);
    if (milestone.queue.context && milestone.queue.context->id != milestone.context_id)
        milestone.queue.context = NULL;
    return milestone;
}

CUresult on_event_wait(const struct call *call)
{
    struct milestone milestone = milestone_of(call->args[0]);
    uint64_t through;
    CUresult result = wait_forward(call, NULL, 0, &through);
    if (through && milestone.queue.context)
        sync_reached(milestone.queue.context,
                     stream_proof(milestone.queue.key, milestone.through, false));
    else if (through)
        report_in_context(NULL, SYNC_NOTHING, through);
    return result;
}

CUresult on_event_query(const struct call *call)
{
    struct milestone milestone = milestone_of(call->args[0]);
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        sync_reached(milestone.queue.context,
                     stream_proof(milestone.queue.key, milestone.through, true));
    return result;
}
