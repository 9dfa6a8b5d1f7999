/* A context's ring, from the application's side: its memory, and our own module and stream. */
#ifndef CUSCRIBE_SHIM_CONTEXT_RINGS_H
#define CUSCRIBE_SHIM_CONTEXT_RINGS_H

#include "contexts.h"
#include "probe.h"
#include "ring.h"
#include "streams.h"

struct ring {
    struct ring_control *control;
    int memory_id;

    /* `start` is a second mapping of the ring's memory, with only its first MiB of records pinned.
     * Pinning the whole ring takes 14 ms, and frameworks load code that can print and never run it.
     */
    char *start;
    CUdeviceptr start_address;

    /* `written` is whichever mapping the GPU writes through, once the ring is opened. TSan goes by
     * address, so only in that mapping does it see that a word of the ring orders two streams. */
    const struct ring_control *written;

    /* Our own `stream` is non-blocking, but may share a hardware queue with a busy stream. */
    CUstream stream;
    struct stream_state stream_state;
    CUmodule module;
    CUfunction bind;
    CUfunction marker;
    struct prober prober;
    struct tap_state state; /* What binding copies to each module, with the module's id added. */
    pthread_mutex_t scratch_lock;
    bool is_copy_stuck;

    /* What probe_survey() has found in the driver's memory. */
    const uint64_t *grid_count; /* The last grid id that the driver gave out, or NULL. */
    size_t entry_word;
    struct stream_path stream_path;

    /* `launch_lock` is for launches and instantiations whose grid ids only `grid_count` or
     * markers tell apart. */
    struct launch_lock launch_lock;
};

/* The context's ring, made on first use. After NULL, the context's `no_ring` says why. */
struct ring *ring_of(struct cuda_context *context);

/* ring_of(), with the whole ring pinned, so that a module can be bound to it. */
struct ring *ring_opened(struct cuda_context *context);

/* Call ring_free() once the driver has destroyed the context. */
void ring_free(struct cuda_context *context);

/* Whether any ring holds output that the recorder has yet to hand over for echo. */
bool rings_await_echo(void);

/* Call the functions below between driver_enter() and driver_leave(). */

/* Pins `memory`, and sets `*address` to where the GPU reaches it. */
bool pin_memory(void *memory, size_t size, CUdeviceptr *address);

/* Launches a probe to learn its grid id, and so uses that id up. 0 if the GPU is too busy. */
uint64_t ring_probe_grid_id(struct ring *ring);

/* Copies up to 8 KiB from the GPU through our own stream. False if that takes longer than
 * `timeout`. */
bool ring_read_device(struct ring *ring, void *to, CUdeviceptr from, size_t size, uint64_t timeout);

#endif
