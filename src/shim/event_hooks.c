/* Hooks on CUDA events, by which many frameworks learn that their launches have ended. */
#include <stdlib.h>

#include "hook.h"
#include "session.h"
#include "sync.h"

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

static void recorded(CUresult result, CUevent event, uint64_t through, CUstream stream,
                     bool per_thread)
{
    struct queue queue = {0};
    if (result == CUDA_SUCCESS && sync_has_printer_in_flight() &&
        !queue_is_capturing(stream, per_thread, true))
        queue = queue_of(stream, per_thread, true);
    struct milestone *milestone = queue.context ? malloc(sizeof *milestone) : NULL;
    if (milestone)
        *milestone = (struct milestone){queue, queue.context->id, through};
    replace(event, milestone);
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

static void after_wait(CUresult result, uint64_t through, const struct milestone *milestone)
{
    if (result == CUDA_SUCCESS && milestone->queue.context) {
        sync_end_unproven(through);
        sync_reached(&milestone->queue, milestone->through, false);
    } else {
        sync_end(result, through, NULL, SYNC_NOTHING);
    }
}

#define LOOK_UP struct milestone milestone = milestone_of(event)
#define NOTE_PLACE uint64_t through = session_last_event()

// clang-format off
HOOK_WITH_TWIN(cuEventRecord, _ptsz, (CUevent event, CUstream stream), (event, stream),
     NOTE_PLACE, recorded(result, event, through, stream, per_thread))
HOOK_WITH_TWIN(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
     (event, stream, flags), NOTE_PLACE, recorded(result, event, through, stream, per_thread))
HOOK_BOTH_VERSIONS(cuEventDestroy, (CUevent event), (event), replace(event, NULL), NOTHING)

HOOK(cuEventSynchronize, (CUevent event), (event),
     LOOK_UP; uint64_t through = sync_begin(), after_wait(result, through, &milestone))
HOOK(cuEventQuery, (CUevent event), (event),
     LOOK_UP, ON_SUCCESS(sync_reached(&milestone.queue, milestone.through, true)))
// clang-format on
