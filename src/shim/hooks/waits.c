/* The hooks of waits and queries, for contexts, streams and CUDA events. After these calls a
 * program expects to have seen its output. */
#include "waits.h"

#include <stdlib.h>

#include "rows.h"
#include "shim/context_tracking.h"
#include "shim/progress/sync.h"
#include "shim/progress/threads.h"
#include "shim/session/session.h"

CUresult wait_forward(const struct hooked_call *call, const struct cuda_context *context,
                      uint64_t stream, uint64_t *through)
{
    thread_begin_wait(context, stream);
    uint64_t last_event = session_last_event();
    CUresult result = call_forward(call);
    thread_end_wait();
    *through = result == CUDA_SUCCESS ? last_event : 0;
    return result;
}

CUresult wait_for_stream(const struct hooked_call *call, const struct stream_ref *target,
                         CUstream stream)
{
    uint64_t through;
    CUresult result = wait_forward(call, target->context, target->key, &through);
    if (through) {
        struct stream_ref sure = stream_resolve(stream, call->per_thread, true);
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
static CUresult wait_in(const struct hooked_call *call, CUcontext handle, enum sync_scope scope)
{
    if (!handle && scope == SYNC_CONTEXT)
        driver.cuCtxGetCurrent(&handle);
    const struct cuda_context *context = context_known(handle);
    uint64_t through;
    CUresult result = wait_forward(call, context && context->owner == context ? context : NULL,
                                   ALL_STREAMS, &through);
    if (through)
        report_in_context(handle, scope, through);
    return result;
}

CUresult on_context_wait(const struct hooked_call *call)
{
    return wait_in(call, NULL, SYNC_CONTEXT);
}

CUresult on_context_wait_v2(const struct hooked_call *call)
{
    return wait_in(call, call->args[0], SYNC_CONTEXT);
}

CUresult on_stream_wait(const struct hooked_call *call)
{
    struct stream_ref target = stream_resolve(call->args[0], call->per_thread, false);
    return wait_for_stream(call, &target, call->args[0]);
}

CUresult on_stream_query(const struct hooked_call *call)
{
    uint64_t through = session_last_event();
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && through) {
        struct stream_ref target = stream_resolve(call->args[0], call->per_thread, true);
        sync_reached(target.context, stream_proof(target.key, through, true));
    }
    return result;
}

/* on_flush_point() handles calls such as cuMemFree, at which stock CUDA prints its FIFO. Such a
 * call may have waited, but not provably for any launch. */
CUresult on_flush_point(const struct hooked_call *call)
{
    return wait_in(call, NULL, SYNC_NOTHING);
}

/* on_possible_flush() handles calls at which stock CUDA prints its FIFO only in some cases, such as
 * a memset of host memory. We always flush, but post no flush point for `check --stock` to count
 * on. */
CUresult on_possible_flush(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    sync_flush();
    return result;
}

/* A call of plain_rows.h matters only if it fails or blocks, which hook_run() sees. */
CUresult on_plain(const struct hooked_call *call)
{
    return call_forward(call);
}

/* Where a CUDA event was recorded: many frameworks learn from events that their launches have
 * ended. Kept only if a launch that can print was in flight. */
struct event_record {
    struct stream_ref target;
    uint32_t context_id;
    uint64_t through;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table records;

/* Stores `record` for `event`, and takes ownership of it. NULL forgets the event. */
static void store_record(CUevent event, struct event_record *record)
{
    pthread_mutex_lock(&lock);
    free(table_remove(&records, (uintptr_t)event));
    if (record && !table_put(&records, (uintptr_t)event, record))
        free(record);
    pthread_mutex_unlock(&lock);
}

/* cuEventRecord(event, stream, ...) */
CUresult on_event_record(const struct hooked_call *call)
{
    CUstream stream = call->args[1];
    uint64_t through = session_last_event();
    CUresult result = call_forward(call);
    struct stream_ref target = {0};
    if (result == CUDA_SUCCESS && sync_has_printing_launch() &&
        !stream_is_capturing(stream, call->per_thread, true))
        target = stream_resolve(stream, call->per_thread, true);
    struct event_record *record = target.context ? malloc(sizeof *record) : NULL;
    if (record)
        *record = (struct event_record){target, target.context->id, through};
    store_record(call->args[0], record);
    return result;
}

CUresult on_event_destroy(const struct hooked_call *call)
{
    store_record(call->args[0], NULL);
    return call_forward(call);
}

/* Call record_of() before the wait, since another thread may record `event` anew meanwhile. */
static struct event_record record_of(CUevent event)
{
    pthread_mutex_lock(&lock);
    const struct event_record *known = table_get(&records, (uintptr_t)event);
    struct event_record record = known ? *known : (struct event_record){0};
    pthread_mutex_unlock(&lock);
    if (record.target.context && record.target.context->id != record.context_id)
        record.target.context = NULL;
    return record;
}

CUresult on_event_wait(const struct hooked_call *call)
{
    struct event_record record = record_of(call->args[0]);
    uint64_t through;
    CUresult result = wait_forward(call, NULL, 0, &through);
    if (through && record.target.context)
        sync_reached(record.target.context, stream_proof(record.target.key, record.through, false));
    else if (through)
        report_in_context(NULL, SYNC_NOTHING, through);
    return result;
}

CUresult on_event_query(const struct hooked_call *call)
{
    struct event_record record = record_of(call->args[0]);
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        sync_reached(record.target.context, stream_proof(record.target.key, record.through, true));
    return result;
}
