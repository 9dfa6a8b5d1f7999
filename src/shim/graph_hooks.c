/* Hooks on executable graphs: their making, their updates and their replays. */
#include <stdlib.h>

#include "binding.h"
#include "graph_nodes.h"
#include "hook.h"
#include "launch.h"
#include "probe.h"
#include "session.h"
#include "turn.h"

/* CUDA lets one thread at a time use a graph, so only the table needs a lock. */
struct graph {
    uint32_t id;
    struct context *context;
    struct node_list nodes;
    uint64_t ids_after;
    struct graph_layout layout;
    CUevent replayed; /* Follows the last replay that could print. */
    uint64_t last_stream;
};

struct instantiation {
    struct graph *graph;
    struct ring *ring; /* NULL if the graph's grid ids are not being followed. */
    uint64_t turn;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table graphs;

static struct graph *graph_of(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct graph *graph = table_get(&graphs, (uintptr_t)exec);
    pthread_mutex_unlock(&lock);
    return graph;
}

static void graph_free(struct graph *graph)
{
    if (graph)
        node_list_free(&graph->nodes);
    free(graph);
}

static bool has_node_that(const struct graph *graph, enum printing printing)
{
    for (size_t i = 0; i < node_list_count(&graph->nodes); i++)
        if (node_list_shapes(&graph->nodes)[i].printing == printing)
            return true;
    return false;
}

/* The last grid id given out, or 0 if it cannot be told. */
static uint64_t last_grid_id(struct context *context, bool skip_own)
{
    if (context->ring->grid_counter)
        return *context->ring->grid_counter;
    pthread_mutex_lock(&context->setup_lock);
    struct excursion excursion = driver_enter(context->handle);
    uint64_t id = probe_grid_id(context->ring);
    driver_leave(excursion);
    pthread_mutex_unlock(&context->setup_lock);
    return id && skip_own ? id - 1 : id;
}

static struct instantiation before_instantiation(CUgraph source, uint64_t flags)
{
    static atomic_uint last_id;
    struct instantiation made = {0};
    struct context *context = context_current();
    if (!context)
        context = contexts_any();
    if (!context || !source)
        return made;
    struct graph *graph = made.graph = calloc(1, sizeof *graph);
    if (graph)
        node_list_read(&graph->nodes, context, source);
    if (!graph || graph->nodes.is_opaque)
        bindings_ensure_used(context);
    if (!graph) {
        session_note_no_memory();
        return made;
    }

    graph->id = ++last_id;
    graph->context =
        (graph->nodes.printing_context ? graph->nodes.printing_context : context)->owner;
    graph->layout.is_unordered = graph->nodes.is_unordered;
    graph->layout.is_opaque = graph->nodes.is_opaque || flags & CU_GRAPH_INSTANTIATE_DEVICE_LAUNCH;
    if ((made.ring = graph->context->ring)) {
        bool raced;
        made.turn = turn_take(made.ring, &raced);
        graph->ids_after = last_grid_id(graph->context, false);
    }
    return made;
}

/* The driver adds nodes of its own to a branching graph. If the ids taken are not the ones that we
 * counted, only the kernels are sure to have had one each. */
static void lay_out(struct graph *graph, uint64_t ids_through)
{
    size_t count = node_list_count(&graph->nodes);
    if (!graph->ids_after || ids_through < graph->ids_after + count)
        return;
    graph->layout.id_count = ids_through - graph->ids_after;
    if (graph->layout.id_count == graph->nodes.id_count)
        return;
    graph->layout.slack = (uint32_t)(graph->layout.id_count - count);
    for (size_t i = 0; i < count; i++)
        node_list_shapes(&graph->nodes)[i].position = (uint32_t)i;
}

static void after_instantiation(const struct instantiation *made, CUresult result,
                                const CUgraphExec *exec)
{
    struct graph *unused = made->graph;
    if (made->ring) {
        lay_out(made->graph, last_grid_id(made->graph->context, true));
        turn_give(made->ring, made->turn);
    }
    if (result == CUDA_SUCCESS) {
        pthread_mutex_lock(&lock);
        graph_free(table_remove(&graphs, (uintptr_t)*exec)); /* It went with its context. */
        if (made->graph && table_put(&graphs, (uintptr_t)*exec, made->graph))
            unused = NULL;
        pthread_mutex_unlock(&lock);
    }
    graph_free(unused);
}

/* Gives new kernels and sizes to the nodes under `handle`, or to all if it is NULL. */
static void replace_nodes(struct graph *graph, CUgraphNode handle, struct node_list *fresh)
{
    const CUgraphNode *handles = (const CUgraphNode *)graph->nodes.handles.data;
    size_t used = 0;
    for (size_t i = 0; i < node_list_count(&graph->nodes); i++) {
        if ((handle && handles[i] != handle) || used++ >= node_list_count(fresh))
            continue;
        struct launch_shape *shape = &node_list_shapes(&graph->nodes)[i];
        struct launch_shape update = node_list_shapes(fresh)[used - 1];
        graph->layout.version += update.kernel != shape->kernel;
        update.position = shape->position;
        update.is_disabled = shape->is_disabled;
        *shape = update;
    }
    graph->layout.is_opaque |= used != node_list_count(fresh) || fresh->is_opaque;
    if (fresh->is_opaque)
        bindings_ensure_used(graph->context);
    node_list_free(fresh);
}

static void updated_from_graph(CUresult result, CUgraphExec exec, CUgraphNode handle,
                               CUgraph source)
{
    struct graph *graph = result == CUDA_SUCCESS ? graph_of(exec) : NULL;
    struct node_list fresh = {0};
    if (!graph)
        return;
    node_list_read(&fresh, graph->context, source);
    replace_nodes(graph, handle, &fresh);
}

static void updated_kernel(CUresult result, CUgraphExec exec, CUgraphNode handle,
                           const struct kernel_node *node, bool has_context)
{
    struct graph *graph = result == CUDA_SUCCESS ? graph_of(exec) : NULL;
    struct node_list fresh = {0};
    if (!graph)
        return;
    node_list_add(&fresh, graph->context, handle, node, has_context);
    replace_nodes(graph, handle, &fresh);
}

static void updated_node(CUresult result, CUgraphExec exec, CUgraphNode handle,
                         const struct any_node *node)
{
    if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_KERNEL)
        updated_kernel(result, exec, handle, &node->kernel, true);
    else if (result == CUDA_SUCCESS && node->type == CU_GRAPH_NODE_GRAPH)
        updated_from_graph(result, exec, handle, node->child);
}

static void switched(CUresult result, CUgraphExec exec, CUgraphNode handle, unsigned is_enabled)
{
    struct graph *graph = result == CUDA_SUCCESS ? graph_of(exec) : NULL;
    for (size_t i = 0; graph && i < node_list_count(&graph->nodes); i++)
        if (((const CUgraphNode *)graph->nodes.handles.data)[i] == handle)
            node_list_shapes(&graph->nodes)[i].is_disabled = !is_enabled;
}

static void before_destruction(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct graph *graph = table_remove(&graphs, (uintptr_t)exec);
    pthread_mutex_unlock(&lock);
    if (!graph)
        return;
    if (graph->replayed && graph->context->handle)
        driver.cuEventDestroy_v2(graph->replayed);
    POST(EVENT_GRAPH_GONE, (&(struct event_gone){graph->context->id, graph->id}));
    graph_free(graph);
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

#define BEFORE_INSTANTIATION(flags) struct instantiation made = before_instantiation(graph, flags)
#define AFTER_INSTANTIATION after_instantiation(&made, result, exec)

// clang-format off
HOOK_BOTH_VERSIONS(cuGraphInstantiate,
     (CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log, size_t log_size),
     (exec, graph, culprit, log, log_size), BEFORE_INSTANTIATION(0), AFTER_INSTANTIATION)
HOOK(cuGraphInstantiateWithFlags, (CUgraphExec *exec, CUgraph graph, unsigned long long flags),
     (exec, graph, flags), BEFORE_INSTANTIATION(flags), AFTER_INSTANTIATION)
/* The parameters start with the flags. */
HOOK_WITH_TWIN(cuGraphInstantiateWithParams, _ptsz,
     (CUgraphExec *exec, CUgraph graph, uint64_t *parameters), (exec, graph, parameters),
     BEFORE_INSTANTIATION(parameters ? *parameters : 0), AFTER_INSTANTIATION)
HOOK(cuGraphExecDestroy, (CUgraphExec exec), (exec), before_destruction(exec), NOTHING)

HOOK(cuGraphExecUpdate, (CUgraphExec exec, CUgraph graph, CUgraphNode *culprit, int *outcome),
     (exec, graph, culprit, outcome), NOTHING, updated_from_graph(result, exec, NULL, graph))
HOOK(cuGraphExecUpdate_v2, (CUgraphExec exec, CUgraph graph, void *outcome),
     (exec, graph, outcome), NOTHING, updated_from_graph(result, exec, NULL, graph))
HOOK(cuGraphExecChildGraphNodeSetParams, (CUgraphExec exec, CUgraphNode node, CUgraph child),
     (exec, node, child), NOTHING, updated_from_graph(result, exec, node, child))
HOOK(cuGraphExecKernelNodeSetParams,
     (CUgraphExec exec, CUgraphNode node, const struct kernel_node *parameters),
     (exec, node, parameters), NOTHING, updated_kernel(result, exec, node, parameters, false))
HOOK(cuGraphExecKernelNodeSetParams_v2,
     (CUgraphExec exec, CUgraphNode node, const struct kernel_node *parameters),
     (exec, node, parameters), NOTHING, updated_kernel(result, exec, node, parameters, true))
HOOK(cuGraphExecNodeSetParams, (CUgraphExec exec, CUgraphNode node, struct any_node *parameters),
     (exec, node, parameters), NOTHING, updated_node(result, exec, node, parameters))
HOOK(cuGraphNodeSetEnabled, (CUgraphExec exec, CUgraphNode node, unsigned is_enabled),
     (exec, node, is_enabled), NOTHING, switched(result, exec, node, is_enabled))

HOOK_WITH_TWIN(cuGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream), (exec, stream),
     struct replay replay = before_replay(exec, stream, per_thread), after_replay(&replay, result))
// clang-format on
