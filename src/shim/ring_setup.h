/* A context's ring, seen from the application: its memory, and our own module and stream. */
#ifndef CUSCRIBE_RING_SETUP_H
#define CUSCRIBE_RING_SETUP_H

#include "contexts.h"
#include "ring.h"

struct ring {
    struct ring_control *control;
    CUstream stream; /* Non-blocking, so that our work neither waits for nor delays any other. */
    CUfunction mark;
    CUfunction probes[2];
    struct tap_state state;                /* What each module gets, apart from its own number. */
    const volatile uint64_t *grid_counter; /* The last grid id that the driver gave, or NULL. */

    /* Threads take turns at launches that can print, so that grid ids tell them apart. */
    _Atomic uint64_t next_turn;
    _Atomic uint64_t current_turn;
    atomic_uint launchers;
};

/* Pinned room for our copies and probes, between the ring's control words and its records. */
enum { RING_SCRATCH_SIZE = 16384, RING_SCRATCH_OFFSET = RING_DATA_OFFSET - RING_SCRATCH_SIZE };

/* Makes the ring on first use. If it gives NULL, the context's `no_ring` says why. */
struct ring *ring_of(struct context *context);

/* Once the driver has destroyed the context. */
void ring_free(struct context *context);

/* Whether any ring holds output that the recorder has yet to hand over for echo. */
bool rings_await_echo(void);

/* These need the context's setup lock and driver_enter(). They fail rather than wait for long. */
bool ring_wait(const struct ring *ring);
bool ring_copy_to_device(const struct ring *ring, CUdeviceptr to, const void *from, size_t size);
bool ring_copy_from_device(const struct ring *ring, void *to, CUdeviceptr from, size_t size);

/* Gives a module's TAP_STATE this ring and the module's number. */
bool ring_write_state(const struct ring *ring, CUdeviceptr state, uint32_t module);

#endif
