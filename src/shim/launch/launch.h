/* Tells the recorder of a launch, and which grid ids can be its. */
#ifndef CUSCRIBE_SHIM_LAUNCH_LAUNCH_H
#define CUSCRIBE_SHIM_LAUNCH_LAUNCH_H

#include "shim/code/modules.h"
#include "shim/context/rings.h"
#include "shim/context/streams.h"

/* Starts zeroed, but for the fields ahead of `queue`. */
struct launch_call {
    const void *handle;
    unsigned shared_bytes;
    bool is_dependent;
    enum operation operation;
    uint64_t bytes;
    struct stream_ref target; /* With no context if the launch is not being recorded. */
    struct stream_state *stream;
    uint64_t entered; /* See stream_enter(). */
    uint64_t event;
    struct checkpoint checkpoint;
    struct launch_shape shape;
    bool can_print;
    bool is_announced; /* Before the call. One that cannot print mostly is after it. */
    bool is_captured;
    bool is_first_of_library;
    bool lacks_marker;
    bool is_blocking; /* By CUDA_LAUNCH_BLOCKING. */

    const struct ring *counted_in; /* The ring, if the driver's count tells its grid id. */
    uint64_t ids_after;
    struct launch_lock *lock;
    uint64_t token;
};

/* Around the driver's call that launches one kernel. */
void launch_begin(struct launch_call *launch, const void *handle, const unsigned grid[3],
                  const unsigned block[3], CUstream stream, bool per_thread);
void launch_end(struct launch_call *launch, CUresult result);

/* Around a copy or a memset whose queue has been found. It is posted if it `may_run`. */
void launch_begin_transfer(struct launch_call *launch);
void launch_end_transfer(struct launch_call *launch, bool may_run);

/* The parts of launch_begin(), for graphs. */

/* False if the stream is being captured, so that nothing runs, or if its context is unknown. */
bool launch_find_target(struct launch_call *launch, CUstream stream, bool per_thread,
                        bool can_print);

/* Sees to the binding of the kernel's module in the context, if it can print. */
struct launch_shape launch_shape_of(struct cuda_context *context, struct kernel_info kernel,
                                    const unsigned grid[3], const unsigned block[3]);

/* Finds the stream, and queues what goes ahead of the launch: a checkpoint and bindings. */
void launch_prepare_stream(struct launch_call *launch);

/* Posts the event, which has all but its context, stream and time. */
void launch_announce(struct launch_call *launch, struct event_launch *event);

/* Queues a marker with the launch's ticket. */
void launch_queue_marker(struct launch_call *launch, const struct ring *ring);

/* The driver's count of grid ids, or NULL if it was not found or has proved wrong. */
const uint64_t *launch_grid_count(const struct ring *ring);

#endif
