/* Tells the recorder of a launch, and which grid ids can be its. */
#ifndef CUSCRIBE_LAUNCH_H
#define CUSCRIBE_LAUNCH_H

#include "queue.h"
#include "ring_setup.h"
#include "units.h"

struct launch {
    struct queue queue;
    uint64_t event; /* 0 if it is not being recorded. */
    bool can_print;
    bool lacks_marker;
    struct ring *turn_ring; /* Where it holds a turn, if it does. */
    uint64_t turn;
};

/* False if the stream is being captured, so that nothing runs, or if nothing is being recorded. */
bool launch_find_queue(struct launch *launch, CUstream stream, bool per_thread, bool can_print);

/* Binds the kernel's module in the context if it can print. */
struct launch_shape launch_shape_of(struct context *context, struct kernel kernel,
                                    const unsigned grid[3], const unsigned block[3]);

/* Posts the launch's event, which has all but its context, stream and time. */
void launch_announce(struct launch *launch, struct event_launch *event, const void *shapes,
                     size_t size);

/* Queues a marker with the launch's ticket. */
void launch_mark(struct launch *launch, const struct ring *ring);

/* `launch` starts zeroed. */
void launch_begin(struct launch *launch, const void *handle, const unsigned grid[3],
                  const unsigned block[3], CUstream stream, bool per_thread);
void launch_end(const struct launch *launch, CUresult result);

#endif
