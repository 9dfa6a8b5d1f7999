#include "checkpoints.h"

#include <stdlib.h>

#include "protocol/warning.h"
#include "shim/context/rings.h"
#include "shim/cuda/fault_queue.h"
#include "shim/session/echo.h"

/* A blocked stream keeps its checkpoint's slot, and up to MOST_TRIES such slots are stepped
 * over. */
enum { MOST_TRIES = 256 };

/* The driver blocks a launch when its stream holds about four times LONG_QUEUE launches. */
enum { LONG_QUEUE = 256 };

struct checkpoint_memory {
    uint64_t *slots;
    CUdeviceptr address;
    _Atomic uint64_t last_number;
    _Atomic uint64_t awaited[CHECKPOINT_SLOTS];
};

static struct checkpoint_memory *make_checkpoint_memory(const struct cuda_context *context)
{
    struct checkpoint_memory *made = calloc(1, sizeof *made);
    struct event_checkpoints event = {.context = context->id,
                                      .fault_queue_id = watched_faults ? fault_queue_id : -1};
    const size_t size = CHECKPOINT_SLOTS * sizeof *made->slots;
    uint64_t *slots = made ? shared_create(size, &event.memory_id) : NULL;
    if (slots && pin_memory(slots, size, &made->address)) {
        made->slots = slots;
        /* Wait until the recorder has attached: the memory vanishes if we are killed first. */
        echo_await(POST(EVENT_CHECKPOINTS, &event), ECHO_NONE);
        return made;
    }
    trace("context %u: no memory for checkpoints", context->id);
    shared_detach(slots);
    free(made);
    return NULL;
}

static struct checkpoint_memory *checkpoints_of(struct cuda_context *context)
{
    /* Another thread's set-up may be waiting for the GPU, and a checkpoint is not worth that. */
    if (!context->checkpoints && pthread_mutex_trylock(&context->setup_lock) == 0) {
        struct saved_context saved = driver_enter(context->handle);
        if (!context->checkpoints && !context->lacks_checkpoints)
            context->checkpoints = make_checkpoint_memory(context);
        context->lacks_checkpoints = context->checkpoints == NULL;
        driver_leave(saved);
        pthread_mutex_unlock(&context->setup_lock);
    }
    return context->checkpoints;
}

/* Claims a slot whose last checkpoint has been written, and returns the sequence number to write
 * there; 0 if no slot is free. */
static uint64_t take_number(struct checkpoint_memory *checkpoints)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        uint64_t number = ++checkpoints->last_number;
        size_t slot = number % CHECKPOINT_SLOTS;
        if (__atomic_load_n(&checkpoints->slots[slot], __ATOMIC_RELAXED) ==
            checkpoints->awaited[slot]) {
            checkpoints->awaited[slot] = number;
            return number;
        }
    }
    return 0;
}

struct checkpoint checkpoint_queue(const struct stream_ref *target, struct stream_state *stream)
{
    struct cuda_context *context = target->context->owner;
    struct checkpoint_memory *checkpoints =
        context->lacks_checkpoints ? NULL : checkpoints_of(context);
    uint64_t call_counts = stream->call_counts;
    struct checkpoint checkpoint = {checkpoints ? take_number(checkpoints) : 0,
                                    .through = session_last_event()};
    uint64_t before = atomic_exchange(&stream->checkpointed, stream_calls(call_counts));
    stream->marking = marking;
    if (!checkpoint.number)
        return checkpoint;
    CUdeviceptr slot =
        checkpoints->address + checkpoint.number % CHECKPOINT_SLOTS * sizeof(uint64_t);
    struct saved_context saved = driver_enter(target->context->handle);
    CUresult result = driver.cuStreamWriteValue64_v2(target->handle, slot, checkpoint.number, 0);
    driver_leave(saved);
    if (result != CUDA_SUCCESS) {
        trace("context %u: no more checkpoints: %s", context->id, driver_error_name(result));
        context->lacks_checkpoints = true;
        return (struct checkpoint){0};
    }
    if (before / LONG_QUEUE != stream_calls(call_counts) / LONG_QUEUE)
        stream->old_numbers[0] = atomic_exchange(&stream->old_numbers[1], checkpoint.number);
    checkpoint.is_exact = call_counts % STREAM_CALL == 0 && stream->call_counts == call_counts;
    return checkpoint;
}

bool checkpoint_is_far_behind(const struct cuda_context *context, const struct stream_state *stream)
{
    const struct checkpoint_memory *checkpoints = context->checkpoints;
    uint64_t number = stream->old_numbers[0];
    return checkpoints && number &&
           __atomic_load_n(&checkpoints->slots[number % CHECKPOINT_SLOTS], __ATOMIC_RELAXED) <
               number;
}

void checkpoints_free(struct cuda_context *context)
{
    struct checkpoint_memory *checkpoints = atomic_exchange(&context->checkpoints, NULL);
    if (checkpoints)
        shared_detach(checkpoints->slots);
    free(checkpoints);
}
