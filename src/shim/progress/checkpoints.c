#include "checkpoints.h"

#include <stdlib.h>

#include "protocol/warning.h"
#include "shim/context/rings.h"
#include "shim/cuda/fault_queue.h"
#include "shim/session/echo.h"

/* Slots that blocked streams hold are stepped over, up to this many. */
enum { MOST_TRIES = 256 };

/* The driver blocks a launch when its stream holds about four times as many. */
enum { LONG_QUEUE = 256 };

struct checkpoints {
    uint64_t *slots;
    CUdeviceptr address;
    _Atomic uint64_t last_ticket;
    _Atomic uint64_t awaited[CHECKPOINT_SLOTS];
};

static struct checkpoints *make(const struct context *context)
{
    struct checkpoints *made = calloc(1, sizeof *made);
    struct event_checkpoints event = {.context = context->id, .fault_queue_id = fault_queue_id};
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

static struct checkpoints *checkpoints_of(struct context *context)
{
    /* Another thread's set-up may be waiting for the GPU, and a checkpoint is not worth that. */
    if (!context->checkpoints && pthread_mutex_trylock(&context->setup_lock) == 0) {
        struct saved_context saved = driver_enter(context->handle);
        if (!context->checkpoints && !context->lacks_checkpoints)
            context->checkpoints = make(context);
        context->lacks_checkpoints = context->checkpoints == NULL;
        driver_leave(saved);
        pthread_mutex_unlock(&context->setup_lock);
    }
    return context->checkpoints;
}

/* 0 if no slot is free. */
static uint64_t take_ticket(struct checkpoints *checkpoints)
{
    for (int tries = 0; tries < MOST_TRIES; tries++) {
        uint64_t ticket = ++checkpoints->last_ticket;
        size_t slot = ticket % CHECKPOINT_SLOTS;
        if (__atomic_load_n(&checkpoints->slots[slot], __ATOMIC_RELAXED) ==
            checkpoints->awaited[slot]) {
            checkpoints->awaited[slot] = ticket;
            return ticket;
        }
    }
    return 0;
}

struct checkpoint checkpoint_queue(const struct queue *queue, struct stream *stream)
{
    struct context *context = queue->context->owner;
    struct checkpoints *checkpoints = context->lacks_checkpoints ? NULL : checkpoints_of(context);
    uint64_t traffic = stream->traffic;
    struct checkpoint checkpoint = {checkpoints ? take_ticket(checkpoints) : 0,
                                    .through = session_last_event()};
    uint64_t before = atomic_exchange(&stream->checkpointed, stream_calls(traffic));
    stream->marking = marking;
    if (!checkpoint.number)
        return checkpoint;
    CUdeviceptr slot =
        checkpoints->address + checkpoint.number % CHECKPOINT_SLOTS * sizeof(uint64_t);
    struct saved_context saved = driver_enter(queue->context->handle);
    CUresult result = driver.cuStreamWriteValue64_v2(queue->stream, slot, checkpoint.number, 0);
    driver_leave(saved);
    if (result != CUDA_SUCCESS) {
        trace("context %u: no more checkpoints: %s", context->id, driver_error_name(result));
        context->lacks_checkpoints = true;
        return (struct checkpoint){0};
    }
    if (before / LONG_QUEUE != stream_calls(traffic) / LONG_QUEUE)
        stream->old_tickets[0] = atomic_exchange(&stream->old_tickets[1], checkpoint.number);
    checkpoint.is_exact = traffic % STREAM_CALL == 0 && stream->traffic == traffic;
    return checkpoint;
}

bool checkpoint_is_far_behind(const struct context *context, const struct stream *stream)
{
    const struct checkpoints *checkpoints = context->checkpoints;
    uint64_t ticket = stream->old_tickets[0];
    return checkpoints && ticket &&
           __atomic_load_n(&checkpoints->slots[ticket % CHECKPOINT_SLOTS], __ATOMIC_RELAXED) <
               ticket;
}

void checkpoints_free(struct context *context)
{
    struct checkpoints *checkpoints = atomic_exchange(&context->checkpoints, NULL);
    if (checkpoints)
        shared_detach(checkpoints->slots);
    free(checkpoints);
}
