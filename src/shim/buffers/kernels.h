/* Our kernels that read the application's buffers (include/buffers.h), as loaded in one context,
 * and the leases under which they read. The caller holds the lock of brackets.c. A call
 * that queues or awaits work must be between driver_enter() and driver_leave(). */
#ifndef CUSCRIBE_SHIM_BUFFERS_KERNELS_H
#define CUSCRIBE_SHIM_BUFFERS_KERNELS_H

#include "base/vector.h"
#include "protocol/buffer_spec.h"
#include "readable.h"

/* A buffer that our kernels may read until it is freed; see struct lease_state. */
struct lease {
    uint32_t id; /* 0 while the slot is unused. */
    uint64_t base, address, size;
    bool is_of_watch; /* It may end before the memory is freed, and so is not shared. */
};

/* A chain orders work across streams: each piece waits for `event`, and then records it anew. */
struct event_chain {
    CUevent event;
    uint64_t capture; /* The id of the stream capture that recorded `event`, or 0. */
    bool is_recorded;
};

/* Work in a capture can wait only for work in the same capture, so each has a chain of its own. */
enum { CAPTURE_CHAINS = 16 };

struct buffer_kernels {
    struct context_life life;
    struct ring *ring; /* NULL if our kernels could not be loaded. */
    CUfunction print, check;
    CUdeviceptr lease_states;
    VECTOR(struct lease) leases;
    struct event_chain running, captured[CAPTURE_CHAINS];
};

/* The kernels of the context's owner, loaded on first use. NULL if that failed, which the log and
 * the user are told. */
struct buffer_kernels *buffer_kernels_of(struct cuda_context *context);

/* As buffer_kernels_of(), but NULL if they have not been loaded. */
struct buffer_kernels *buffer_kernels_known(const struct cuda_context *context);

/* The kernels after `previous`, or with NULL the first, of the contexts that have not ended. */
struct buffer_kernels *buffer_kernels_next(const struct buffer_kernels *previous);

bool buffer_kernels_have_function(CUfunction function);

/* Fills in what `request` says of the ring and the grid, and launches `kernel`. A failure is
 * reported as missed output. */
bool buffer_kernels_launch(const struct buffer_kernels *kernels, CUfunction kernel,
                           struct buffer_request request, CUstream stream);

/* Makes `stream` wait for the work that is in its chain, and returns the chain, or NULL. */
struct event_chain *chain_join(struct buffer_kernels *kernels, CUstream stream, bool is_captured);

/* Adds all that `stream` has by now to `chain`, which may be NULL. */
void chain_extend(struct event_chain *chain, CUstream stream);

/* Returns once all the work in `chain`, which is no capture's, has ended. */
void chain_await(const struct event_chain *chain);

/* Sets the lease in `request`. False if all leases are taken. */
bool lease_begin(struct buffer_kernels *kernels, struct lease lease,
                 struct buffer_request *request);

/* Waits until no kernel of ours reads under the lease, and keeps later ones from reading. */
void lease_end(struct buffer_kernels *kernels, struct lease *lease);

#endif
