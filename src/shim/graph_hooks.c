/* Hooks on executable graphs: their making, their updates and their end. */
#include <stdlib.h>

#include "binding.h"
#include "graphs.h"
#include "hook.h"
#include "probe.h"
#include "session.h"
#include "turn.h"

struct instantiation {
    struct graph *graph;
    struct ring *ring; /* NULL if the graph's grid ids are not being followed. */
    uint64_t turn;
};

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
    if (made->ring) {
        lay_out(made->graph, last_grid_id(made->graph->context, true));
        turn_give(made->ring, made->turn);
    }
    if (result == CUDA_SUCCESS)
        graphs_add(*exec, made->graph);
    else
        graph_discard(made->graph);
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
    struct graph *graph = graphs_remove(exec);
    if (!graph)
        return;
    if (graph->replayed && graph->context->handle)
        driver.cuEventDestroy_v2(graph->replayed);
    POST(EVENT_GRAPH_GONE, (&(struct event_gone){graph->context->id, graph->id}));
    graph_discard(graph);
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
// clang-format on
