/* Changes to an executable graph. Each call's first argument is the graph, and but for a whole
 * update its second is the node. A program may change every node before each replay. */
#include "rows.h"
#include "shim/binding.h"
#include "shim/graphs.h"
#include "shim/silent_kernels.h"

static const CUgraphNode *handles_of(const struct graph *graph)
{
    return (const CUgraphNode *)graph->nodes.handles.data;
}

/* The first shape that is the node or lies under it; the others follow. NULL if there is none. */
static struct launch_shape *first_of(struct graph *graph, CUgraphNode node)
{
    struct launch_shape *shapes = node_list_shapes(&graph->nodes);
    for (size_t i = graph->first_of.count ? 0 : node_list_count(&graph->nodes); i; i--)
        graph->layout.is_opaque |=
            !table_put(&graph->first_of, (uintptr_t)handles_of(graph)[i - 1], &shapes[i - 1]);
    return table_get(&graph->first_of, (uintptr_t)node);
}

static void replace(struct graph *graph, struct launch_shape *shape, struct launch_shape update)
{
    update.position = shape->position;
    update.is_disabled = shape->is_disabled;
    if (!update.stack && update.kernel == shape->kernel)
        update.stack = shape->stack;
    graph->layout.version += update.kernel != shape->kernel;
    graph->is_changed |= memcmp(shape, &update, sizeof update) != 0;
    *shape = update;
}

static void make_opaque(struct graph *graph)
{
    graph->layout.is_opaque = graph->is_changed = true;
    struct context *context = graph_hold_context(graph);
    if (context) {
        bindings_ensure_used(context);
        context_release(context);
    }
}

/* Gives the kernels and sizes of `source` to the nodes under `node`, or to all if it is NULL. */
static void replace_from(struct graph *graph, CUgraphNode node, CUgraph source)
{
    struct node_list fresh = {0};
    struct context *context = graph_hold_context(graph);
    if (!context)
        return;
    node_list_read(&fresh, context, source);
    context_release(context);
    struct launch_shape *shapes = node_list_shapes(&graph->nodes);
    struct launch_shape *first = node ? first_of(graph, node) : shapes;
    size_t start = first ? (size_t)(first - shapes) : 0;
    size_t count = 0;
    while (first && start + count < node_list_count(&graph->nodes) &&
           (!node || handles_of(graph)[start + count] == node))
        count++;
    if (count != node_list_count(&fresh) || fresh.is_opaque)
        make_opaque(graph);
    for (size_t i = 0; i < count && i < node_list_count(&fresh); i++)
        replace(graph, &first[i], node_list_shapes(&fresh)[i]);
    node_list_free(&fresh);
}

static void replace_kernel(struct graph *graph, CUgraphNode node,
                           const struct kernel_node *parameters, bool has_context)
{
    struct launch_shape *shape = first_of(graph, node);
    const void *handle =
        parameters->function || !has_context ? (void *)parameters->function : parameters->kernel;
    if (shape && shape->kernel && shape->kernel == silent_kernel((uintptr_t)handle) &&
        !memcmp(shape->grid, parameters->grid, sizeof shape->grid) &&
        !memcmp(shape->block, parameters->block, sizeof shape->block) &&
        shape->printing == PRINTS_NEVER)
        return;
    struct context *context = graph_hold_context(graph);
    if (!context)
        return;
    struct launch_shape update = node_shape(&(struct context *){context}, parameters, has_context);
    context_release(context);
    if (shape)
        replace(graph, shape, update);
    else
        make_opaque(graph);
}

/* Makes the call, and returns the graph that it has changed, or NULL. */
static struct graph *changed_by(const struct call *call, CUresult *result)
{
    *result = call_forward(call);
    return *result == CUDA_SUCCESS ? graph_of(call->args[0]) : NULL;
}

CUresult on_graph_update(const struct call *call)
{
    CUresult result;
    struct graph *graph = changed_by(call, &result);
    if (graph)
        replace_from(graph, NULL, call->args[1]);
    return result;
}

CUresult on_set_child(const struct call *call)
{
    CUresult result;
    struct graph *graph = changed_by(call, &result);
    if (graph)
        replace_from(graph, call->args[1], call->args[2]);
    return result;
}

static CUresult set_kernel(const struct call *call, bool has_context)
{
    CUresult result;
    struct graph *graph = changed_by(call, &result);
    if (graph)
        replace_kernel(graph, call->args[1], call->args[2], has_context);
    return result;
}

CUresult on_set_kernel(const struct call *call)
{
    return set_kernel(call, false);
}

CUresult on_set_kernel_v2(const struct call *call)
{
    return set_kernel(call, true);
}

CUresult on_set_node(const struct call *call)
{
    CUresult result;
    struct graph *graph = changed_by(call, &result);
    const struct any_node *node = call->args[2];
    if (graph && node->type == CU_GRAPH_NODE_KERNEL)
        replace_kernel(graph, call->args[1], &node->kernel, true);
    else if (graph && node->type == CU_GRAPH_NODE_GRAPH)
        replace_from(graph, call->args[1], node->child);
    return result;
}

CUresult on_set_enabled(const struct call *call)
{
    CUresult result;
    struct graph *graph = changed_by(call, &result);
    struct launch_shape *shape = graph ? first_of(graph, call->args[1]) : NULL;
    if (shape && shape->is_disabled != !call_int(call, 2)) {
        shape->is_disabled = !shape->is_disabled;
        graph->is_changed = true;
    }
    return result;
}
