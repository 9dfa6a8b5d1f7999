/* The hooks that launch a kernel, or replay a graph. */

#include "rows.h"
#include "shim/buffers/brackets.h"
#include "shim/hot.h"
#include "shim/launch/graphs.h"
#include "shim/launch/launch.h"
#include "shim/session/session.h"

static inline CUresult launch_kernel(const struct hooked_call *call, struct launch_call *launch,
                                     const unsigned grid[3], const unsigned block[3],
                                     CUstream stream)
{
    launch_begin(launch, launch->handle, grid, block, stream, call->per_thread);
    CUresult result = call_forward(call);
    launch_end(launch, result);
    return result;
}

/* cuLaunch*Kernel(kernel, three of grid, three of block, shared bytes, stream, arguments, ...) */
static inline CUresult launch_by_sizes(const struct hooked_call *call, void *const *extra)
{
    unsigned grid[] = {call_int(call, 1), call_int(call, 2), call_int(call, 3)};
    unsigned block[] = {call_int(call, 4), call_int(call, 5), call_int(call, 6)};
    struct launch_call launch = {call->args[0], .shared_bytes = call_int(call, 7),
                                 .arguments = {call->args[9], extra}};
    return launch_kernel(call, &launch, grid, block, call->args[8]);
}

HOT_CODE CUresult on_launch(const struct hooked_call *call)
{
    return launch_by_sizes(call, call->args[10]);
}

CUresult on_launch_cooperative(const struct hooked_call *call)
{
    return launch_by_sizes(call, NULL);
}

static inline bool is_dependent(const struct launch_config *config)
{
    enum { PROGRAMMATIC_STREAM_SERIALIZATION = 6 };
    for (unsigned i = 0; config->attributes && i < config->attribute_count; i++) {
        const struct launch_attribute *attribute = &config->attributes[i];
        if (attribute->id == PROGRAMMATIC_STREAM_SERIALIZATION && attribute->value[0])
            return true;
    }
    return false;
}

/* cuLaunchKernelEx(configuration, kernel, arguments, extra) */
HOT_CODE CUresult on_launch_configured(const struct hooked_call *call)
{
    const struct launch_config *config = call->args[0];
    if (!config)
        return call_forward(call);
    struct launch_call launch = {call->args[1], config->shared_bytes,
                                 .is_dependent = is_dependent(config),
                                 .arguments = {call->args[2], call->args[3]}};
    return launch_kernel(call, &launch, config->grid, config->block, config->stream);
}

static bool has_node_that(const struct exec_graph *graph, enum printing printing)
{
    VECTOR_EACH (node, &graph->nodes.kernels)
        if (node->shape.printing == printing && !node->shape.is_disabled)
            return true;
    return false;
}

/* Posts the graph's nodes as an EVENT_GRAPH. One nameless node, `unseen`, stands for the kernels of
 * an opaque graph that we cannot see. */
static void describe(struct exec_graph *graph, const struct cuda_context *context)
{
    bool has_ring = graph->context->ring;
    graph->needs_marker =
        has_ring && (graph->layout.has_brackets || has_node_that(graph, PRINTS_TO_RING));
    graph->can_print = graph->needs_marker || (has_ring && graph->layout.is_opaque) ||
                       has_node_that(graph, PRINTS_TO_FIFO) || has_node_that(graph, PRINTS_MAYBE);
    struct buffer tail = {0};
    struct event_node unseen = {.shape.printing = has_ring ? PRINTS_TO_RING : PRINTS_MAYBE};
    VECTOR_EACH (node, &graph->nodes.kernels) {
        buffer_append(&tail, &(struct event_node){node->shape, node->facts.size},
                      sizeof(struct event_node));
        buffer_append(&tail, node->facts.data, node->facts.size);
    }
    if (graph->layout.is_opaque && graph->can_print)
        buffer_append(&tail, &unseen, sizeof unseen);
    if (tail.failed)
        session_note_no_memory();
    else if (session_post(EVENT_GRAPH, &(struct event_graph){context->id, graph->id, graph->layout},
                          sizeof(struct event_graph), tail.data, tail.size))
        graph->described_in = context->id;
    graph->is_changed = tail.failed;
    buffer_free(&tail);
}

static void append_update(struct buffer *tail, const struct exec_graph *graph, uint32_t index)
{
    struct listed_node *node = &graph->nodes.kernels.items[index];
    buffer_append(tail, &(struct node_update){index, (uint32_t)node->arguments.size},
                  sizeof(struct node_update));
    buffer_append(tail, node->arguments.data, node->arguments.size);
    node->has_new_arguments = false;
}

/* Posts the arguments of the nodes in `graph->updated`, or with `is_whole` of all. If memory runs
 * out, the event has no update, which makes the recorder forget all of the graph's arguments. */
static void post_node_arguments(struct exec_graph *graph, uint32_t context, bool is_whole)
{
    struct buffer tail = {0};
    size_t count = is_whole ? graph->nodes.kernels.count : graph->updated.count;
    for (size_t i = 0; i < count; i++)
        append_update(&tail, graph, is_whole ? (uint32_t)i : graph->updated.items[i]);
    if (count)
        session_post(EVENT_NODE_ARGUMENTS, &(struct event_node_arguments){context, graph->id},
                     sizeof(struct event_node_arguments), tail.data, tail.failed ? 0 : tail.size);
    graph->updated.count = 0;
    graph->updated.failed = tail.failed;
    buffer_free(&tail);
}

/* A graph's nodes keep their grid ids from replay to replay, so a marker in the stream separates
 * one replay's lines from the next's. */
static void begin_replay(struct launch_call *launch, struct exec_graph *graph)
{
    const struct stream_ref *target = &launch->target;
    bool is_new_here = graph->described_in != target->context->id;
    if (graph->is_changed || is_new_here ||
        (graph->layout.is_opaque && !graph->can_print && graph->context->ring))
        describe(graph, target->context);
    post_node_arguments(graph, target->context->id, is_new_here || graph->updated.failed);
    launch->can_print = graph->can_print;
    launch_open_bracket(launch, graph->layout.has_brackets || graph->layout.is_opaque);
    launch_prepare_stream(launch);
    launch_announce(launch,
                    &(struct event_launch){.graph = graph->id, .has_marker = graph->needs_marker});
    launch_queue_bracket(launch);
    if (!graph->needs_marker)
        return;

    /* The driver makes a replay wait for the graph's last replay, so the marker must wait too. */
    if (graph->replayed && graph->last_stream != target->key)
        driver.cuStreamWaitEvent(target->handle, graph->replayed, 0);
    launch_queue_marker(launch, graph->context->ring);
}

static void record_replay(const struct stream_ref *target, struct exec_graph *graph)
{
    struct saved_context saved = driver_enter(target->context->handle);
    if (graph->replayed || !driver.cuEventCreate(&graph->replayed, CU_EVENT_DISABLE_TIMING))
        driver.cuEventRecord(graph->replayed, target->handle);
    driver_leave(saved);
    graph->last_stream = target->key;
}

/* cuGraphLaunch(graph, stream) */
CUresult on_replay(const struct hooked_call *call)
{
    struct launch_call launch = {0};
    struct exec_graph *graph = graph_of(call->args[0]);
    bool is_recorded = graph && launch_find_target(&launch, call->args[1], call->per_thread, true);
    if (is_recorded) {
        begin_replay(&launch, graph);
    } else if (launch.is_captured) {
        launch_open_bracket(&launch, false);
        launch_queue_bracket(&launch);
    } else if (are_buffers_wanted) {
        watches_note_unchecked_work();
    }
    CUresult result = call_forward(call);
    if (is_recorded && graph->needs_marker && result == CUDA_SUCCESS)
        record_replay(&launch.target, graph);
    launch_end(&launch, result);
    return result;
}
