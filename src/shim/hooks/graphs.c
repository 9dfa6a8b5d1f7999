/* The hooks that instantiate, change and destroy executable graphs. */
#include <stdlib.h>

#include "protocol/warning.h"
#include "rows.h"
#include "shim/buffers/brackets.h"
#include "shim/code/binding.h"
#include "shim/code/modules.h"
#include "shim/launch/graphs.h"
#include "shim/launch/launch.h"
#include "shim/session/session.h"

/* The last grid id that the driver gave out, or 0 if unknown. Without `count`, a probe takes the
 * next id; `skip_own` leaves the probe's own id out. */
static uint64_t last_grid_id(const struct cuda_context *context, const uint64_t *count,
                             bool skip_own)
{
    if (count)
        return driver_word(count);
    struct saved_context saved = driver_enter(context->handle);
    uint64_t id = ring_probe_grid_id(context->ring);
    driver_leave(saved);
    return id && skip_own ? id - 1 : id;
}

/* Describes the graph `origin` before its instantiation. NULL if memory ran out. */
static struct exec_graph *read_graph(struct cuda_context *context, CUgraph origin, uint64_t flags)
{
    static atomic_uint last_id;
    struct exec_graph *graph = calloc(1, sizeof *graph);
    if (graph)
        node_list_read(&graph->nodes, context, origin);
    if (!graph || graph->nodes.is_opaque)
        bindings_ensure_used(context);
    if (!graph) {
        session_note_no_memory();
        bindings_queue_in_own_stream(context, 0);
        return NULL;
    }
    graph->id = ++last_id;
    graph->context =
        (graph->nodes.printing_context ? graph->nodes.printing_context : context)->owner;
    graph->layout.transfers = graph->nodes.transfers;
    graph->layout.has_parallel_writers = graph->nodes.has_parallel_writers;
    graph->layout.has_brackets = graph->nodes.has_brackets;
    graph->layout.is_unordered = graph->nodes.is_unordered;
    graph->layout.is_opaque = graph->nodes.is_opaque || flags & CU_GRAPH_INSTANTIATE_DEVICE_LAUNCH;

    /* A replay queues bind kernels only in its stream's context, and nodes may run in others. */
    if (!contexts_only())
        HOLD_EACH_CONTEXT (each, WITHOUT_GREEN)
            bindings_queue_in_own_stream(each, 0);
    return graph;
}

/* Sets the graph's range of grid ids. The driver adds nodes of its own to a branching graph: if the
 * ids taken are not as many as we counted, only the kernels are sure to have had one each. */
static void lay_out(struct exec_graph *graph, uint64_t ids_through)
{
    size_t count = graph->nodes.kernels.count;
    if (!graph->layout.ids_after || ids_through < graph->layout.ids_after + count)
        return;
    graph->layout.id_count = ids_through - graph->layout.ids_after;
    if (graph->layout.id_count == graph->nodes.id_count)
        return;
    graph->layout.slack = (uint32_t)(graph->layout.id_count - count);
    for (size_t i = 0; i < count; i++)
        graph->nodes.kernels.items[i].shape.position = (uint32_t)i;
}

/* cuGraphInstantiate*(&executable, graph, ...). `graph->context` needs no hold of its own: it is
 * either the context held here, or has a kernel in the application's graph. */
static CUresult instantiate(const struct hooked_call *call, uint64_t flags)
{
    struct cuda_context *context = graph_hold_context(NULL);
    struct exec_graph *graph =
        context && call->args[1] ? read_graph(context, call->args[1], flags) : NULL;
    struct ring *ring = graph ? graph->context->ring : NULL;
    const uint64_t *count = ring ? launch_grid_count(ring) : NULL;
    uint64_t token =
        ring ? launch_lock_acquire(&ring->launch_lock, count, false, &(bool){false}) : 0;
    if (ring)
        graph->layout.ids_after = last_grid_id(graph->context, count, false);
    CUresult result = call_forward(call);
    if (ring) {
        lay_out(graph, last_grid_id(graph->context, count, true));
        launch_lock_release(&ring->launch_lock, token);
    }
    context_release(context);
    if (result == CUDA_SUCCESS)
        graphs_add(*(CUgraphExec *)call->args[0], graph);
    else
        graph_discard(graph);
    return result;
}

CUresult on_instantiate(const struct hooked_call *call)
{
    return instantiate(call, 0);
}

CUresult on_instantiate_with_flags(const struct hooked_call *call)
{
    return instantiate(call, call_size(call, 2));
}

/* CUDA_GRAPH_INSTANTIATE_PARAMS starts with the flags. */
CUresult on_instantiate_with_parameters(const struct hooked_call *call)
{
    const uint64_t *parameters = call->args[2];
    return instantiate(call, parameters ? *parameters : 0);
}

CUresult on_graph_destroy(const struct hooked_call *call)
{
    struct exec_graph *graph = graphs_remove(call->args[0]);
    if (graph && graph->replayed) /* `replayed` has gone with its context, if that has ended. */
        HOLD_EACH_CONTEXT (each, WITHOUT_GREEN)
            if (each->id == graph->described_in)
                driver.cuEventDestroy_v2(graph->replayed);
    if (graph && graph->described_in)
        POST(EVENT_GRAPH_GONE, (&(struct event_gone){graph->described_in, graph->id}));
    graph_discard(graph);
    return call_forward(call);
}

/* Changes to an executable graph. Each call's first argument is the graph and, except in
 * cuGraphExecUpdate, its second is the node. A program may change every node before each replay, so
 * these hooks must be cheap. */

/* The first kernel that is `node` or lies in its child graph; the others follow in the list. NULL
 * if there is none. Programs mostly change nodes in order, which needs no look-up. */
static struct listed_node *first_of(struct exec_graph *graph, CUgraphNode node)
{
    struct listed_node *kernels = graph->nodes.kernels.items;
    size_t next = graph->last_found + 1;
    if (next < graph->nodes.kernels.count && kernels[next].handle == node &&
        kernels[next - 1].handle != node)
        return &kernels[graph->last_found = next];
    for (size_t i = graph->first_of.count ? 0 : graph->nodes.kernels.count; i; i--)
        graph->layout.is_opaque |=
            !table_put(&graph->first_of, (uintptr_t)kernels[i - 1].handle, &kernels[i - 1]);
    struct listed_node *first = table_get(&graph->first_of, (uintptr_t)node);
    graph->last_found = first ? (size_t)(first - kernels) : graph->last_found;
    return first;
}

/* A node that keeps its kernel also keeps its facts of the kinds that `facts` lacks. */
static void replace_node(struct exec_graph *graph, struct listed_node *node,
                         struct launch_shape shape, struct facts facts)
{
    struct fact_builder merged;
    merged.size = 0;
    struct facts fresh = facts;
    struct facts old = shape.kernel == node->shape.kernel ? node_facts(node) : (struct facts){0};
    for (const struct fact *fact; (fact = facts_take(&fresh));)
        fact_add(&merged, fact->kind, fact->value, fact->size);
    for (const struct fact *fact; (fact = facts_take(&old));)
        if (!facts_find(facts, fact->kind))
            fact_add(&merged, fact->kind, fact->value, fact->size);
    graph->is_changed |= node_set_facts(node, facts_built(&merged));

    shape.position = node->shape.position;
    shape.is_disabled = node->shape.is_disabled;
    graph->layout.version += shape.kernel != node->shape.kernel;
    graph->is_changed |= memcmp(&node->shape, &shape, sizeof shape) != 0;
    node->shape = shape;
}

static void replace_arguments(struct exec_graph *graph, struct listed_node *node,
                              struct facts arguments)
{
    if (node_set_arguments(node, arguments) && !node->has_new_arguments)
        node->has_new_arguments =
            vector_push(&graph->updated, (uint32_t)(node - graph->nodes.kernels.items));
}

static void make_opaque(struct exec_graph *graph)
{
    graph->layout.is_opaque = graph->is_changed = true;
    struct cuda_context *context = graph_hold_context(graph);
    if (context) {
        bindings_ensure_used(context);
        context_release(context);
    }
}

/* For a change to some of the graph's copies or memsets. */
static void forget_transfers(struct exec_graph *graph)
{
    graph->is_changed |= !graph->layout.transfers.has_unknown;
    graph->layout.transfers.has_unknown = true;
}

/* Copies the kernels and sizes of the graph `origin` to the shapes under `node`, or to all shapes
 * if `node` is NULL. */
static void replace_from(struct exec_graph *graph, CUgraphNode node, CUgraph origin)
{
    struct node_list fresh = {0};
    struct cuda_context *context = graph_hold_context(graph);
    if (!context)
        return;
    node_list_read(&fresh, context, origin);
    context_release(context);
    struct listed_node *kernels = graph->nodes.kernels.items;
    struct listed_node *first = node ? first_of(graph, node) : kernels;
    size_t start = first ? (size_t)(first - kernels) : 0;
    size_t count = 0;
    while (first && start + count < graph->nodes.kernels.count &&
           (!node || first[count].handle == node))
        count++;
    if (count != fresh.kernels.count || fresh.is_opaque)
        make_opaque(graph);
    for (size_t i = 0; i < count && i < fresh.kernels.count; i++) {
        const struct listed_node *each = &fresh.kernels.items[i];
        replace_node(graph, &first[i], each->shape, node_facts(each));
        replace_arguments(graph, &first[i],
                          (struct facts){each->arguments.data, each->arguments.size});
    }
    if (!node && memcmp(&graph->layout.transfers, &fresh.transfers, sizeof fresh.transfers) != 0) {
        graph->layout.transfers = fresh.transfers;
        graph->is_changed = true;
    } else if (node && (fresh.transfers.count || fresh.transfers.has_unknown)) {
        forget_transfers(graph);
    }
    node_list_free(&fresh);
}

/* Most updates change only the arguments of a kernel that cannot print, and need no context. */
static bool keeps_shape(const struct launch_shape *shape, const struct kernel_node *parameters,
                        bool has_context)
{
    const void *handle =
        parameters->function || !has_context ? (void *)parameters->function : parameters->kernel;
    return shape->kernel && shape->kernel == silent_kernel((uintptr_t)handle) &&
           !memcmp(shape->grid, parameters->grid, sizeof shape->grid) &&
           !memcmp(shape->block, parameters->block, sizeof shape->block) &&
           shape->printing == PRINTS_NEVER;
}

static void replace_kernel(struct exec_graph *graph, CUgraphNode handle,
                           const struct kernel_node *parameters, bool has_context)
{
    struct listed_node *node = first_of(graph, handle);
    struct fact_builder facts;
    if (!node || !keeps_shape(&node->shape, parameters, has_context)) {
        struct cuda_context *context = graph_hold_context(graph);
        if (!context)
            return;
        struct launch_shape shape =
            node_shape(&(struct cuda_context *){context}, parameters, has_context);
        context_release(context);
        if (!node) {
            make_opaque(graph);
            return;
        }
        node_collect_facts(&facts, NULL, shape.kernel);
        replace_node(graph, node, shape, facts_built(&facts));
    }
    node_collect_arguments(&facts, parameters, has_context);
    replace_arguments(graph, node, facts_built(&facts));
}

/* Forwards the call, and returns the graph that was changed, or NULL. */
static struct exec_graph *changed_by(const struct hooked_call *call, CUresult *result)
{
    *result = call_forward(call);
    return *result == CUDA_SUCCESS ? graph_of(call->args[0]) : NULL;
}

CUresult on_graph_update(const struct hooked_call *call)
{
    enum { UPDATE_FAILURE = 910 };
    CUresult result;
    struct exec_graph *graph = changed_by(call, &result);
    if (graph)
        replace_from(graph, NULL, call->args[1]);
    static atomic_bool has_warned;
    if (result == UPDATE_FAILURE && are_buffers_wanted && !atomic_exchange(&has_warned, true))
        warning(
            "a graph's update failed, perhaps because --print-arg or a watch added nodes to one "
            "of the two graphs");
    return result;
}

CUresult on_set_child(const struct hooked_call *call)
{
    CUresult result;
    struct exec_graph *graph = changed_by(call, &result);
    if (graph)
        replace_from(graph, call->args[1], call->args[2]);
    return result;
}

static CUresult set_kernel(const struct hooked_call *call, bool has_context)
{
    CUresult result;
    struct exec_graph *graph = changed_by(call, &result);
    if (graph)
        replace_kernel(graph, call->args[1], call->args[2], has_context);
    return result;
}

CUresult on_set_kernel(const struct hooked_call *call)
{
    return set_kernel(call, false);
}

CUresult on_set_kernel_v2(const struct hooked_call *call)
{
    return set_kernel(call, true);
}

CUresult on_set_node(const struct hooked_call *call)
{
    CUresult result;
    const struct any_node *node = call->args[2];
    struct exec_graph *graph = changed_by(call, &result);
    if (!graph || !node)
        return result;
    if (node->type == CU_GRAPH_NODE_KERNEL)
        replace_kernel(graph, call->args[1], &node->kernel, true);
    else if (node->type == CU_GRAPH_NODE_GRAPH)
        replace_from(graph, call->args[1], node->child);
    else if (node->type == CU_GRAPH_NODE_MEMCPY || node->type == CU_GRAPH_NODE_MEMSET)
        forget_transfers(graph);
    return result;
}

CUresult on_set_transfer(const struct hooked_call *call)
{
    CUresult result;
    struct exec_graph *graph = changed_by(call, &result);
    if (graph)
        forget_transfers(graph);
    return result;
}

CUresult on_set_enabled(const struct hooked_call *call)
{
    CUresult result;
    struct exec_graph *graph = changed_by(call, &result);
    struct listed_node *node = graph ? first_of(graph, call->args[1]) : NULL;
    if (node && node->shape.is_disabled != !call_int(call, 2)) {
        node->shape.is_disabled = !node->shape.is_disabled;
        graph->is_changed = true;
    } else if (graph && !node) {
        forget_transfers(graph);
    }
    return result;
}
