#include "launch.h"

#include <stdio.h>
#include <stdlib.h>

#include "binding.h"
#include "session.h"
#include "settle.h"
#include "turn.h"

/* Nsight Compute runs a kernel several times over, and puts memory back in between. */
static bool is_profiled(void)
{
    static atomic_int answer = -1;
    if (answer < 0)
        answer = getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") != NULL;
    return answer;
}

bool launch_find_queue(struct launch *launch, CUstream stream, bool per_thread, bool can_print)
{
    if (queue_is_capturing(stream, per_thread, can_print))
        return false;
    launch->queue = queue_of(stream, per_thread, can_print);
    return launch->queue.context != NULL;
}

struct launch_shape launch_shape_of(struct context *context, struct kernel kernel,
                                    const unsigned grid[3], const unsigned block[3])
{
    if (kernel.printing == PRINTS_TO_RING && !binding_ensure_kernel(context, kernel))
        kernel.printing = PRINTS_TO_FIFO;
    if (kernel.printing == PRINTS_TO_FIFO || kernel.printing == PRINTS_MAYBE)
        context->owner->has_used_fifo = true;
    return (struct launch_shape){.kernel = kernel.id,
                                 .grid = {grid[0], grid[1], grid[2]},
                                 .block = {block[0], block[1], block[2]},
                                 .printing = (uint16_t)kernel.printing};
}

void launch_announce(struct launch *launch, struct event_launch *event, const void *shapes,
                     size_t size)
{
    event->context = launch->queue.context->id;
    event->stream = launch->queue.key;
    event->time = launch->can_print ? clock_now() : 0;
    launch->event = session_post(EVENT_LAUNCH, event, sizeof *event, shapes, size);
    struct channel *channel = launch->can_print && is_profiled() ? session_channel() : NULL;
    if (channel)
        channel->profiled_launches++;
}

void launch_mark(struct launch *launch, const struct ring *ring)
{
    void *parameters[] = {&launch->event};
    launch->lacks_marker = driver.cuLaunchKernel(ring->mark, 1, 1, 1, 1, 1, 1, 0,
                                                 launch->queue.stream, parameters, NULL) != 0;
}

static void begin_printer(struct launch *launch, struct kernel kernel, const unsigned grid[3],
                          const unsigned block[3])
{
    struct context *context = launch->queue.context;
    if (kernel.printing == PRINTS_TO_RING &&
        !(launch->queue.context = context = context_verified(context->handle)))
        return;
    struct launch_shape shape = launch_shape_of(context, kernel, grid, block);
    struct ring *ring = shape.printing == PRINTS_TO_RING ? context->owner->ring : NULL;
    struct event_launch event = {0};
    launch->can_print = true;
    if (ring) {
        bool raced;
        launch->turn_ring = ring;
        launch->turn = turn_take(ring, &raced);
        event.raced = raced;
        event.ids_after = ring->grid_counter ? *ring->grid_counter : 0;
    }
    launch_announce(launch, &event, &shape, sizeof shape);
    if (ring && !ring->grid_counter)
        launch_mark(launch, ring);
}

void launch_begin(struct launch *launch, const void *handle, const unsigned grid[3],
                  const unsigned block[3], CUstream stream, bool per_thread)
{
    struct kernel kernel = units_find_kernel(handle);
    if (!launch_find_queue(launch, stream, per_thread, kernel.printing != PRINTS_NEVER))
        return;
    if (kernel.printing != PRINTS_NEVER) {
        begin_printer(launch, kernel, grid, block);
        return;
    }
    struct launch_shape shape = launch_shape_of(launch->queue.context, kernel, grid, block);
    launch_announce(launch, &(struct event_launch){0}, &shape, sizeof shape);
}

void launch_end(const struct launch *launch, CUresult result)
{
    if (!launch->queue.context || (!launch->can_print && result == CUDA_SUCCESS))
        return;
    struct event_launched event = {
        launch->queue.context->id, result, launch->queue.key, launch->event, UINT64_MAX,
        launch->lacks_marker,      ""};
    if (launch->turn_ring) {
        if (launch->turn_ring->grid_counter)
            event.ids_through = *launch->turn_ring->grid_counter;
        turn_give(launch->turn_ring, launch->turn);
    }
    if (result != CUDA_SUCCESS)
        snprintf(event.error, sizeof event.error, "%s", driver_error_name(result));
    POST(EVENT_LAUNCHED, &event);

    struct channel *channel = session_channel();
    if (launch->can_print && channel && is_profiled())
        channel->profiled_launches--;
    if (result == CUDA_SUCCESS)
        settle_launch(&launch->queue);
}
