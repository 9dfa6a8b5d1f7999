/*
 * A ring is made when code that can print is loaded, because a failure can then still leave that
 * code on the FIFO. But frameworks load such code and never run it, and pinning a whole ring takes
 * tens of milliseconds. So only START_SIZE bytes are pinned until the first binding, and they serve
 * as the ring if the rest cannot be pinned.
 */
#include "rings.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "base/thread.h"
#include "base/words.h"
#include "image/cubin.h"
#include "protocol/channel.h"
#include "protocol/timing.h"
#include "protocol/warning.h"
#include "shim/session/echo.h"
#include "tap.h"

/* The scratch area is pinned room for our copies and probes, between the ring's control words and
 * its records. */
enum { RING_SCRATCH_SIZE = 16384, RING_SCRATCH_OFFSET = RING_DATA_OFFSET - RING_SCRATCH_SIZE };

static char *ring_scratch(const struct ring *ring)
{
    return ring->start + RING_SCRATCH_OFFSET;
}

_Static_assert(sizeof(struct ring_control) <= RING_SCRATCH_OFFSET, "no room for the scratch area");

/* Copies land at COPIES_OFFSET in the scratch area, past the probes' results, which may still be on
 * their way. */
enum { COPIES_OFFSET = RING_SCRATCH_SIZE / 2 };

enum { PINNING_SHARES = 4, SMALLEST_SHARE = 1 << 20 };

struct prefault_share {
    char *start;
    size_t size;
    pthread_t thread;
    bool has_thread;
};

static void *prefault_share(void *argument)
{
    const struct prefault_share *share = argument;
    shared_prefault(share->start, share->size);
    return NULL;
}

/* cuMemHostRegister spends nearly all its time faulting the pages in, from the first on. So other
 * threads fault in the later shares of `memory` meanwhile. */
static bool register_memory(char *memory, size_t size)
{
    struct prefault_share shares[PINNING_SHARES] = {0};
    size_t share_size = size / PINNING_SHARES;
    for (size_t i = 1; i < PINNING_SHARES && share_size >= SMALLEST_SHARE; i++) {
        shares[i] = (struct prefault_share){.start = memory + i * share_size, .size = share_size};
        shares[i].has_thread = thread_start_small(&shares[i].thread, prefault_share, &shares[i]);
    }
    CUresult result = driver.cuMemHostRegister_v2(memory, size, CU_MEMHOSTREGISTER_DEVICEMAP);
    for (size_t i = 1; i < PINNING_SHARES; i++)
        if (shares[i].has_thread)
            pthread_join(shares[i].thread, NULL);
    return result == CUDA_SUCCESS;
}

bool pin_memory(void *memory, size_t size, CUdeviceptr *address)
{
    if (!register_memory(memory, size))
        return false;
    if (driver.cuMemHostGetDevicePointer_v2(address, memory, 0) == CUDA_SUCCESS)
        return true;
    driver.cuMemHostUnregister(memory);
    return false;
}

uint64_t ring_probe_grid_id(struct ring *ring)
{
    pthread_mutex_lock(&ring->scratch_lock);
    uint64_t id = probe_grid_id(&ring->prober);
    pthread_mutex_unlock(&ring->scratch_lock);
    return id;
}

/* If the last copy is still stuck behind the application's work, a new one would be too, so none is
 * queued. */
bool ring_read_device(struct ring *ring, void *to, CUdeviceptr from, size_t size, uint64_t timeout)
{
    char *room = ring_scratch(ring) + COPIES_OFFSET;
    pthread_mutex_lock(&ring->scratch_lock);
    bool is_read = (!ring->is_copy_stuck || driver_await_stream(ring->stream, 0)) &&
                   driver.cuMemcpyDtoHAsync_v2(room, from, size, ring->stream) == 0 &&
                   driver_await_stream(ring->stream, timeout);
    ring->is_copy_stuck = !is_read;
    if (is_read)
        memcpy(to, room, size);
    pthread_mutex_unlock(&ring->scratch_lock);
    return is_read;
}

void ring_free(struct cuda_context *context)
{
    struct ring *ring = atomic_exchange(&context->ring, NULL);
    if (ring) {
        shared_detach(ring->control);
        shared_detach(ring->start);
    }
    free(ring);
}

/* Call ring_shrink() only before any module is bound. The store is atomic because awaits_echo() may
 * read the mask meanwhile. */
static void ring_shrink(struct ring *ring, uint64_t size)
{
    __atomic_store_n(&ring->state.mask, (uint32_t)(size - 1), __ATOMIC_RELAXED);
}

/* The next record's first word is read before the tail: that word cannot be overwritten until the
 * tail has moved past it. */
static bool awaits_echo(const struct ring *ring)
{
    uint64_t echoed = __atomic_load_n(&ring->control->echoed, __ATOMIC_ACQUIRE);
    const char *records = (const char *)ring->control + RING_DATA_OFFSET;
    uint32_t mask = __atomic_load_n(&ring->state.mask, __ATOMIC_RELAXED);
    const uint64_t *next = (const uint64_t *)(records + (echoed & mask & ~7U));
    uint64_t word = __atomic_load_n(next, __ATOMIC_ACQUIRE) ^ ring->state.salt;
    return record_state_of(word, echoed) != RING_NOTHING ||
           __atomic_load_n(&ring->control->tail, __ATOMIC_ACQUIRE) != echoed;
}

/* A context that cannot be held may be ending. Its ring cannot be read, and counts as holding
 * output, which is why this walk is no HOLD_EACH_CONTEXT. */
bool rings_await_echo(void)
{
    for (struct cuda_context *context = contexts_first(); context; context = context->next) {
        if (!context->ring)
            continue;
        if (!context_hold(context))
            return true;
        const struct ring *ring = context->ring;
        bool awaits = ring && awaits_echo(ring);
        context_release(context);
        if (awaits)
            return true;
    }
    return false;
}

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

/* The pinned mapping is kept if a probe that we gave up on has yet to write there. */
static void release_memory(const struct ring *ring)
{
    bool is_in_use = ring->stream && driver.cuStreamQuery(ring->stream) == CUDA_ERROR_NOT_READY;
    if (!ring->start_address ||
        (!is_in_use && driver.cuMemHostUnregister(ring->start) == CUDA_SUCCESS))
        shared_detach(ring->start);
    shared_detach(ring->control);
}

/* The ring is mapped twice, because the driver cannot pin an address twice, and unpinning waits for
 * the GPU. */
static bool take_memory(struct ring *ring)
{
    size_t size = size_of(ring);
    ring->control = shared_create(RING_DATA_OFFSET + size, &ring->memory_id);
    ring->start = ring->control ? shared_attach(ring->memory_id, RING_DATA_OFFSET + size) : NULL;
    return ring->start &&
           pin_memory(ring->start, RING_DATA_OFFSET + (size < START_SIZE ? size : START_SIZE),
                      &ring->start_address);
}

/* Our module and our stream stay until the driver frees them with the context. */
static bool load_own_module(struct ring *ring, const struct buffer *tap)
{
    size_t size;
    return tap && !driver.cuModuleLoadData(&ring->module, tap->data) &&
           !driver.cuModuleGetGlobal_v2(&ring->state.counters, &size, ring->module, TAP_COUNTERS) &&
           !driver.cuModuleGetFunction(&ring->bind, ring->module, TAP_BIND) &&
           !driver.cuModuleGetFunction(&ring->marker, ring->module, TAP_MARKER) &&
           !driver.cuModuleGetFunction(&ring->prober.kernels[0], ring->module, TAP_PROBE) &&
           !driver.cuModuleGetFunction(&ring->prober.kernels[1], ring->module, TAP_PROBE_TWIN) &&
           !driver.cuStreamCreate(&ring->stream, CU_STREAM_NON_BLOCKING);
}

/* Returns the GPU's clock less ours. */
static uint64_t run_probes(struct ring *ring, CUcontext context)
{
    ring->prober.stream = ring->stream;
    ring->prober.results = (struct probe *)ring_scratch(ring);
    ring->prober.results_address = ring->start_address + RING_SCRATCH_OFFSET;
    struct probe_findings found = probe_survey(&ring->prober, context);
    ring->grid_count = found.grid_count;
    ring->entry_word = found.entry_word;
    ring->stream_path = found.stream_path;
    ring->state.entry_distance = found.entry_distance;
    return found.clock_offset;
}

/* Returns NULL, or why the ring could not be set up. */
static const char *set_up(struct ring *ring, const struct cuda_context *context)
{
    apply_options(&ring->state, &session_channel()->options);
    pthread_mutex_init(&ring->scratch_lock, NULL);
    if (!take_memory(ring))
        return ring->start ? "no pinned memory for the ring"
                           : "no shared memory for the ring; try a smaller --ring-size";
    if (!load_own_module(ring, tap_cubin(driver_device_sm(context->device))))
        return "the driver did not take our device code";

    struct event_ring event = {context->id, ring->memory_id, size_of(ring), ring->state.salt,
                               run_probes(ring, context->handle)};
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

static void make_ring(struct cuda_context *context)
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

struct ring *ring_of(struct cuda_context *context)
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

/* Pins the whole ring, or else shrinks the ring to its pinned start. The recorder must know of a
 * smaller size before any record is written. */
static bool open_ring(struct ring *ring, const struct cuda_context *context)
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

struct ring *ring_opened(struct cuda_context *context)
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
