/* Our kernels that read the application's buffers (include/buffers.h), as loaded in one context,
 * and the leases under which they read. To queue or await work, or to touch a lease, hold the
 * kernels' `lock` and be between driver_enter() and driver_leave(). */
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
    uint64_t stream;  /* The key of the stream that joined last. */
    bool is_recorded;
};

struct watch {
    struct buffer_request request;
    uint32_t spec_number; /* 0 for a watch of Python's. */
    bool is_host_visible;
    bool may_have_alias; /* Its memory may be mapped at a second address too. */
    /* Work that was queued before the watch began, and so is in no chain, may still be running. */
    bool has_earlier_work;
    uint64_t fresh_at; /* The count of doubts (see watches.c) at the last check, or 0. */
};

/* Work in a capture can wait only for work in the same capture, so each has a chain of its own. */
enum { CAPTURE_CHAINS = 16 };

/* Never freed, so that the list can be walked without a lock. */
struct buffer_kernels {
    struct buffer_kernels *next;
    struct context_life life;
    struct ring *ring; /* NULL if our kernels could not be loaded. */
    CUfunction print, check;
    CUdeviceptr lease_states;

    /* Held across the application's call, which may block. So each context has its own: one GPU may
     * be waiting for what another thread has yet to launch on another. */
    pthread_mutex_t lock;
    VECTOR(struct lease) leases;
    VECTOR(struct watch) watches;
    struct event_chain running, captured[CAPTURE_CHAINS];
};

/* The kernels of the context's owner, loaded on first use. NULL if that failed, which the log and
 * the user are told. */
struct buffer_kernels *buffer_kernels_of(struct cuda_context *context);

/* As buffer_kernels_of(), but NULL if they have not been loaded. */
struct buffer_kernels *buffer_kernels_known(const struct cuda_context *context);

/* The kernels after `previous`, or with NULL the first, of the contexts that have not ended. */
struct buffer_kernels *buffer_kernels_next(const struct buffer_kernels *previous);

/* Tells the recorder that the watches of a context have ended with it. */
void buffer_kernels_close(struct context_life life);

bool buffer_kernels_have_function(CUfunction function);

/* The id of the event_buffer that says this, which is posted on first use. 0 if memory ran out. */
uint32_t buffer_describe(const char *label, const char *suffix, const char *site,
                         const struct buffer_shape *shape);

/* The request for as much of a buffer as can be read, with a notice of why that is not all. A
 * misaligned `address` empties `*readable`. */
struct buffer_request buffer_request_for(uint64_t address, const struct buffer_shape *shape,
                                         struct readable *readable);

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

bool has_leases(const struct buffer_kernels *kernels);

/* Waits until no kernel of ours reads under the lease, and keeps later ones from reading. */
void lease_end(struct buffer_kernels *kernels, struct lease *lease);

#endif
