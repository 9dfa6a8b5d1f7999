/* CUDA events, by which many frameworks learn that their launches have ended. */
#include <stdlib.h>

#include "rows.h"
#include "shim/session.h"
#include "shim/sync.h"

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
    uint64_t through = sync_begin(NULL, 0);
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && milestone.queue.context) {
        sync_end_unproven();
        sync_reached(&milestone.queue, milestone.through, false);
    } else {
        sync_end(result, through, NULL, SYNC_NOTHING);
    }
    return result;
}

CUresult on_event_query(const struct call *call)
{
    struct milestone milestone = milestone_of(call->args[0]);
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        sync_reached(&milestone.queue, milestone.through, true);
    return result;
}
