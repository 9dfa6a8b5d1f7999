/* A context's ring, seen from the application: its memory, and our own module and stream. */
#ifndef CUSCRIBE_SHIM_CONTEXT_RINGS_H
#define CUSCRIBE_SHIM_CONTEXT_RINGS_H

#include "contexts.h"
#include "probe.h"
#include "ring.h"
#include "streams.h"

struct ring {
    struct ring_control *control;
    int memory_id;

    /* A second mapping of that memory, of which only the start is pinned; see ring_setup.c. */
    char *start;
    CUdeviceptr start_address;

    /* Whichever mapping the GPU writes through, once the ring is opened. TSan goes by address, so
     * only there does it see that a word of the ring orders two streams. */
    const struct ring_control *written;

    CUstream stream; /* Non-blocking, but it may share a hardware queue with a busy stream. */
    struct stream_state stream_state; /* Of that stream. */
    CUfunction bind;
    CUfunction marker;
    struct prober prober;
    struct tap_state state; /* What each module gets, apart from its own number. */
    pthread_mutex_t scratch_lock;
    bool is_copy_stuck;

    /* What probe_survey() has found in the driver's memory. */
    const uint64_t *grid_count; /* The last grid id that the driver gave out, or NULL. */
    struct stream_path stream_path;

    struct launch_lock
        launch_lock; /* For whatever takes grid ids that only the count or markers tell apart. */
};

/* Makes it on first use. If it gives NULL, the context's `no_ring` says why. */
struct ring *ring_of(struct cuda_context *context);

/* The same, ready for a module to be bound to it. */
struct ring *ring_opened(struct cuda_context *context);

/* Once the driver has destroyed the context. */
void ring_free(struct cuda_context *context);

/* Whether any ring holds output that the recorder has yet to hand over for echo. */
bool rings_await_echo(void);

/* The rest need driver_enter(). */

/* Lets the GPU reach the memory, at `address`. */
bool pin_memory(void *memory, size_t size, CUdeviceptr *address);

/* Launches a probe to learn its grid id, and so uses that id up. 0 if the GPU is too busy. */
uint64_t ring_probe_grid_id(struct ring *ring);

/* Copies up to half of RING_SCRATCH_SIZE, through our own stream. */
bool ring_read_device(struct ring *ring, void *to, CUdeviceptr from, size_t size, uint64_t timeout);

#endif
