/*
 * A ring is made when code that can print is loaded, because a failure can then still leave that
 * code as it was. But frameworks load such code and never run it, and pinning a whole ring takes
 * tens of milliseconds. So only its start is pinned until the first binding, and that part serves
 * alone if the rest cannot be had.
 */
#include "ring_setup.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/random.h>

#include "base/words.h"
#include "echo.h"
#include "image/cubin.h"
#include "linker.h"
#include "probe.h"
#include "protocol/timing.h"
#include "protocol/warning.h"

#define NOT_TAKEN "the recorder did not take the ring"

enum { START_SIZE = 1 << 20 };

static uint64_t size_of(const struct ring *ring)
{
    return (uint64_t)ring->state.mask + 1;
}

static void apply_options(struct tap_state *state, const struct options *options)
{
    uint64_t size = UINT64_C(1) << (63 - __builtin_clzll(options->ring_size));
    state->mask = (uint32_t)(size - 1);
    if (getrandom(&state->salt, sizeof state->salt, GRND_NONBLOCK) != sizeof state->salt)
        state->salt = table_hash(&size, sizeof size, clock_now());
    state->timeout = RECORDER_TIMEOUT;
    state->drops_when_full = options->on_full == ON_FULL_DROP;
    state->filters = options_filter_on_device(options);
    state->watches_strings = options->blame;
    for (int axis = 0; axis < 3; axis++) {
        state->low[axis] = options->block.low[axis];
        state->high[axis] = options->block.high[axis];
        state->low[3 + axis] = options->thread.low[axis];
        state->high[3 + axis] = options->thread.high[axis];
    }
}

/* Not while a probe that we gave up on has yet to write there. */
static void release_memory(const struct ring *ring)
{
    bool is_in_use = ring->stream && driver.cuStreamQuery(ring->stream) == CUDA_ERROR_NOT_READY;
    if (!ring->start_address ||
        (!is_in_use && driver.cuMemHostUnregister(ring->start) == CUDA_SUCCESS))
        shared_detach(ring->start);
    shared_detach(ring->control);
}

/* The driver cannot pin an address twice, and unpinning waits for the GPU: hence two mappings. */
static bool take_memory(struct ring *ring)
{
    size_t size = size_of(ring);
    ring->control = shared_create(RING_DATA_OFFSET + size, &ring->memory_id);
    ring->start = ring->control ? shared_attach(ring->memory_id, RING_DATA_OFFSET + size) : NULL;
    return ring->start &&
           pin_memory(ring->start, RING_DATA_OFFSET + (size < START_SIZE ? size : START_SIZE),
                      &ring->start_address);
}

/* The module and the stream stay until the driver frees them with the context. */
static bool load_own_module(struct ring *ring, const struct buffer *tap)
{
    CUmodule module;
    size_t size;
    return tap && !driver.cuModuleLoadData(&module, tap->data) &&
           !driver.cuModuleGetGlobal_v2(&ring->state.counters, &size, module, TAP_COUNTERS) &&
           !driver.cuModuleGetFunction(&ring->bind, module, TAP_BIND) &&
           !driver.cuModuleGetFunction(&ring->mark, module, TAP_MARKER) &&
           !driver.cuModuleGetFunction(&ring->probes[0], module, TAP_PROBE) &&
           !driver.cuModuleGetFunction(&ring->probes[1], module, TAP_PROBE_TWIN) &&
           !driver.cuStreamCreate(&ring->stream, CU_STREAM_NON_BLOCKING);
}

/* Returns NULL, or why it failed. */
static const char *set_up(struct ring *ring, const struct context *context)
{
    apply_options(&ring->state, &session_channel()->options);
    pthread_mutex_init(&ring->scratch_lock, NULL);
    if (!take_memory(ring))
        return ring->start ? "no pinned memory for the ring"
                           : "no shared memory for the ring; try a smaller --ring-size";
    if (!load_own_module(ring, tap_cubin(driver_device_sm(context->device))))
        return "the driver did not take our device code";

    struct event_ring event = {context->id, ring->memory_id, size_of(ring), ring->state.salt,
                               probe_survey(ring, context->handle)};
    trace("context %u: ring of %" PRIu64 " bytes; grid ids by %s; kernel addresses %s", context->id,
          event.size, ring->grid_count ? "the driver's count" : "markers",
          ring->state.entry_distance ? "found" : "not found");
    const struct stream_path *path = &ring->stream_path;
    if (path->own_block)
        trace("context %u: a stream's grid id is at word %zu behind its word %zu", context->id,
              path->word, path->link);
    if (!echo_await(POST(EVENT_RING, &event), ECHO_NONE) ||
        !__atomic_load_n(&ring->control->heartbeat, __ATOMIC_RELAXED))
        return NOT_TAKEN;
    return NULL;
}

static void make_ring(struct context *context)
{
    struct saved_context saved = driver_enter(context->handle);
    struct ring *ring = calloc(1, sizeof *ring);
    context->no_ring = ring ? set_up(ring, context) : "out of memory";
    if (context->no_ring) {
        if (!session_is_exiting())
            warning("%s: lines get no block or thread, and losses cannot be told",
                    context->no_ring);
        if (ring)
            release_memory(ring);
        free(ring);
    } else {
        context->ring = ring;
    }
    driver_leave(saved);
}

struct ring *ring_of(struct context *context)
{
    context = context->owner;
    if (!context->ring) {
        pthread_mutex_lock(&context->setup_lock);
        if (!context->ring && !context->no_ring && session_is_open())
            make_ring(context);
        pthread_mutex_unlock(&context->setup_lock);
    }
    return context->ring;
}

/* The recorder must know of a smaller size before any record is written. */
static bool open_ring(struct ring *ring, const struct context *context)
{
    uint64_t size = size_of(ring);
    if (size > START_SIZE &&
        !pin_memory(ring->control, RING_DATA_OFFSET + size, &ring->state.control)) {
        if (session_is_exiting())
            return false;
        warning("no pinned memory for a ring of %s: it has %s, so a flood will be slower",
                words_bytes(size).text, words_bytes(START_SIZE).text);
        if (!echo_await(POST(EVENT_RING, (&(struct event_ring){context->id, .size = START_SIZE})),
                        ECHO_NONE))
            return false;
        ring_shrink(ring, size = START_SIZE);
    }
    if (size <= START_SIZE)
        ring->state.control = ring->start_address;
    ring->written = size <= START_SIZE ? (const struct ring_control *)ring->start : ring->control;
    trace("context %u: %" PRIu64 " bytes of the ring are pinned", context->id, size);
    return true;
}

struct ring *ring_opened(struct context *context)
{
    struct ring *ring = ring_of(context);
    if (!ring)
        return NULL;
    context = context->owner;
    pthread_mutex_lock(&context->setup_lock);
    if (!ring->state.control && !context->no_ring) {
        struct saved_context saved = driver_enter(context->handle);
        context->no_ring = open_ring(ring, context) ? NULL : NOT_TAKEN;
        driver_leave(saved);
    }
    bool is_open = ring->state.control;
    pthread_mutex_unlock(&context->setup_lock);
    return is_open ? ring : NULL;
}
