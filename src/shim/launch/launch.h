/* Tells the recorder of each launch, and which grid ids can be that launch's. */
#ifndef CUSCRIBE_SHIM_LAUNCH_LAUNCH_H
#define CUSCRIBE_SHIM_LAUNCH_LAUNCH_H

#include "shim/buffers/brackets.h"
#include "shim/code/arguments.h"
#include "shim/code/modules.h"
#include "shim/context/rings.h"
#include "shim/context/streams.h"

/* One launch call, from before the driver gets it until it returns. The caller sets the fields
 * ahead of `target` and zeroes the rest. */
struct launch_call {
    const void *handle;
    unsigned shared_bytes;
    bool is_dependent;
    enum operation operation;
    uint64_t bytes;
    struct written_range written;
    struct argument_source arguments;
    unsigned operands;        /* For a copy or a memset, how many addresses `arguments` has. */
    struct stream_ref target; /* Its context is NULL if the launch is not recorded. */
    struct stream_state *stream;
    uint64_t entered; /* What stream_enter() returned, for stream_is_undisturbed(). */
    uint64_t begun;   /* The last event before the driver's call. */
    uint64_t event;
    struct bracket *bracket; /* From bracket_open(). */
    struct checkpoint checkpoint;
    struct launch_shape shape;
    bool can_print;
    /* `is_announced`: posted before the driver's call. Most launches that cannot print are posted
     * after. */
    bool is_announced;
    bool is_captured;
    bool is_first_of_library;
    bool lacks_marker;
    bool is_blocking; /* By CUDA_LAUNCH_BLOCKING. */

    const struct ring *counted_in; /* Set if this ring's `grid_count` tells the grid id. */
    uint64_t ids_after;
    struct launch_lock *lock;
    uint64_t token;
};

/* launch_begin() and launch_end() go around the driver's call that launches one kernel. */
void launch_begin(struct launch_call *launch, const void *handle, const unsigned grid[3],
                  const unsigned block[3], CUstream stream, bool per_thread);
void launch_end(struct launch_call *launch, CUresult result);

/* Call launch_open_bracket() after launch_find_target(), and launch_queue_bracket() last before the
 * driver's call. launch_end() closes the bracket. A bracketed launch counts as one that can print.
 */
void launch_open_bracket(struct launch_call *launch, bool may_have_our_nodes);
void launch_queue_bracket(const struct launch_call *launch);

/* These go around a copy or a memset, after launch_find_target(). Unless it has a bracket, the
 * transfer is posted only if it `may_run`. */
void launch_begin_transfer(struct launch_call *launch);
void launch_end_transfer(struct launch_call *launch, bool may_run);

/* The rest are the steps of launch_begin(), which graphs use too. */

/* Sets `launch->target`. False if the stream is being captured, so that nothing runs, or if its
 * context is unknown. */
bool launch_find_target(struct launch_call *launch, CUstream stream, bool per_thread,
                        bool can_print);

/* Describes a launch of `kernel`. If the kernel can print, this also makes its module's binding in
 * `context`. */
struct launch_shape launch_shape_of(struct cuda_context *context, struct kernel_info kernel,
                                    const unsigned grid[3], const unsigned block[3]);

/* Sets `launch->stream`, and queues what goes ahead of the launch: a checkpoint and bind
 * kernels. */
void launch_prepare_stream(struct launch_call *launch);

/* Posts the launch before the driver gets it. `event` is completed from `launch`. */
void launch_announce(struct launch_call *launch, struct event_launch *event);

/* Queues a marker kernel that carries the number of the launch's event. */
void launch_queue_marker(struct launch_call *launch, const struct ring *ring);

/* The driver's count of grid ids, or NULL if it was not found or has proved wrong. */
const uint64_t *launch_grid_count(const struct ring *ring);

#endif
