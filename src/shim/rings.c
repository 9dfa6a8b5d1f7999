#include "rings.h"

#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "protocol/channel.h"

_Static_assert(sizeof(struct ring_control) <= RING_SCRATCH_OFFSET, "no room for the scratch area");

/* Past the probes' results, which may still be on their way. */
enum { COPIES_OFFSET = RING_SCRATCH_SIZE / 2 };

enum { PINNING_SHARES = 4, SMALLEST_SHARE = 1 << 20 };

struct share {
    char *start;
    size_t size;
    pthread_t thread;
    bool has_thread;
};

static void *prefault_share(void *argument)
{
    const struct share *share = argument;
    shared_prefault(share->start, share->size);
    return NULL;
}

/* Nearly all of the driver's time here goes to faulting the pages in, from the first on. So other
 * threads do that for the later shares meanwhile. */
static bool register_memory(char *memory, size_t size)
{
    struct share shares[PINNING_SHARES] = {0};
    size_t share_size = size / PINNING_SHARES;
    for (size_t i = 1; i < PINNING_SHARES && share_size >= SMALLEST_SHARE; i++) {
        shares[i] = (struct share){.start = memory + i * share_size, .size = share_size};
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

bool ring_wait(const struct ring *ring, uint64_t timeout)
{
    struct watchdog watchdog = {0};
    CUresult result;
    for (uint64_t since = clock_now();
         (result = driver.cuStreamQuery(ring->stream)) == CUDA_ERROR_NOT_READY &&
         watchdog_idle_time(&watchdog, 0) < timeout;)
        clock_pause(since);
    return result == CUDA_SUCCESS;
}

/* If the last copy is still held up behind the application's work, so would this one be. */
bool ring_read_device(struct ring *ring, void *to, CUdeviceptr from, size_t size, uint64_t timeout)
{
    char *room = ring_scratch(ring) + COPIES_OFFSET;
    pthread_mutex_lock(&ring->scratch_lock);
    bool is_read = (!ring->is_held_up || ring_wait(ring, 0)) &&
                   driver.cuMemcpyDtoHAsync_v2(room, from, size, ring->stream) == 0 &&
                   ring_wait(ring, timeout);
    ring->is_held_up = !is_read;
    if (is_read)
        memcpy(to, room, size);
    pthread_mutex_unlock(&ring->scratch_lock);
    return is_read;
}

void ring_free(struct context *context)
{
    struct ring *ring = atomic_exchange(&context->ring, NULL);
    if (ring) {
        shared_detach(ring->control);
        shared_detach(ring->start);
    }
    free(ring);
}

void ring_shrink(struct ring *ring, uint64_t size)
{
    __atomic_store_n(&ring->state.mask, (uint32_t)(size - 1), __ATOMIC_RELAXED);
}

/* The mark is read first: it cannot be overwritten until the tail has moved past it. */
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

/* The ring of a context that may be ending cannot be looked into, and counts as holding output. */
bool rings_await_echo(void)
{
    for (struct context *context = contexts_first(); context; context = context->next) {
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
