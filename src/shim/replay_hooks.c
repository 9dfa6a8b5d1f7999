/* Hooks on the launch of a graph. */
#include "graphs.h"
#include "hook.h"
#include "launch.h"

static bool has_node_that(const struct graph *graph, enum printing printing)
{
    for (size_t i = 0; i < node_list_count(&graph->nodes); i++)
        if (node_list_shapes(&graph->nodes)[i].printing == printing)
            return true;
    return false;
}

struct replay {
    struct launch launch;
    struct graph *marked; /* The graph, if a marker went ahead of it. */
};

/* Nodes keep their grid ids, so a marker in the stream parts one replay's lines from the last's. */
static struct replay before_replay(CUgraphExec exec, CUstream stream, bool per_thread)
{
    struct replay replay = {0};
    struct graph *graph = graph_of(exec);
    if (!graph || !launch_find_queue(&replay.launch, stream, per_thread, true))
        return replay;
    const struct ring *ring = graph->context->ring;
    bool needs_marker = ring && has_node_that(graph, PRINTS_TO_RING);
    replay.launch.can_print = needs_marker || (ring && graph->layout.is_opaque) ||
                              has_node_that(graph, PRINTS_TO_FIFO) ||
                              has_node_that(graph, PRINTS_MAYBE);

    struct buffer tail = {0};
    buffer_append(&tail, &graph->layout, sizeof graph->layout);
    buffer_append(&tail, graph->nodes.shapes.data, graph->nodes.shapes.size);
    /* One nameless launch stands for the kernels that we cannot see. */
    struct launch_shape unseen = {.printing = ring ? PRINTS_TO_RING : PRINTS_MAYBE};
    if (graph->layout.is_opaque && replay.launch.can_print)
        buffer_append(&tail, &unseen, sizeof unseen);
    struct event_launch event = {.graph = graph->id, .ids_after = graph->ids_after};
    launch_announce(&replay.launch, &event, tail.data, tail.failed ? 0 : tail.size);
    buffer_free(&tail);
    if (!needs_marker)
        return replay;

    /* The driver makes a replay wait for the last one. The marker must wait with it. */
    if (graph->replayed && graph->last_stream != replay.launch.queue.key)
        driver.cuStreamWaitEvent(replay.launch.queue.stream, graph->replayed, 0);
    struct excursion excursion = driver_enter(replay.launch.queue.context->handle);
    launch_mark(&replay.launch, ring);
    driver_leave(excursion);
    replay.marked = graph;
    return replay;
}

static void after_replay(const struct replay *replay, CUresult result)
{
    struct graph *graph = replay->marked;
    if (graph && result == CUDA_SUCCESS) {
        struct excursion excursion = driver_enter(replay->launch.queue.context->handle);
        if (graph->replayed || !driver.cuEventCreate(&graph->replayed, CU_EVENT_DISABLE_TIMING))
            driver.cuEventRecord(graph->replayed, replay->launch.queue.stream);
        driver_leave(excursion);
        graph->last_stream = replay->launch.queue.key;
    }
    launch_end(&replay->launch, result);
}

// clang-format off
HOOK_WITH_TWIN(cuGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream), (exec, stream),
     struct replay replay = before_replay(exec, stream, per_thread), after_replay(&replay, result))
// clang-format on
