/* The making of executable graphs, and their end. */
#include <stdlib.h>

#include "rows.h"
#include "shim/binding.h"
#include "shim/graphs.h"
#include "shim/launch.h"
#include "shim/session.h"

/* The last grid id given out, or 0 if it cannot be told. */
static uint64_t last_grid_id(const struct context *context, const uint64_t *count, bool skip_own)
{
    if (count)
        return driver_word(count);
    struct saved_context saved = driver_enter(context->handle);
    uint64_t id = ring_probe_grid_id(context->ring);
    driver_leave(saved);
    return id && skip_own ? id - 1 : id;
}

/* NULL if it cannot be recorded. */
static struct graph *read_graph(struct context *context, CUgraph source, uint64_t flags)
{
    static atomic_uint last_id;
    struct graph *graph = calloc(1, sizeof *graph);
    if (graph)
        node_list_read(&graph->nodes, context, source);
    if (!graph || graph->nodes.is_opaque)
        bindings_ensure_used(context);
    if (!graph) {
        session_note_no_memory();
        bindings_queue_aside(context, 0);
        return NULL;
    }
    graph->id = ++last_id;
    graph->context =
        (graph->nodes.printing_context ? graph->nodes.printing_context : context)->owner;
    graph->layout.is_unordered = graph->nodes.is_unordered;
    graph->layout.is_opaque = graph->nodes.is_opaque || flags & CU_GRAPH_INSTANTIATE_DEVICE_LAUNCH;

    /* A replay binds only in the context of its stream. */
    if (!contexts_only())
        HOLD_EACH_CONTEXT (each, WITHOUT_GREEN)
            bindings_queue_aside(each, 0);
    return graph;
}

/* The driver adds nodes of its own to a branching graph. If the ids taken are not the ones that we
 * counted, only the kernels are sure to have had one each. */
static void lay_out(struct graph *graph, uint64_t ids_through)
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

/* (&executable, graph, ...). The graph's context is the one held here, or has a kernel in it. */
static CUresult instantiate(const struct call *call, uint64_t flags)
{
    struct context *context = graph_hold_context(NULL);
    struct graph *graph =
        context && call->args[1] ? read_graph(context, call->args[1], flags) : NULL;
    struct ring *ring = graph ? graph->context->ring : NULL;
    const uint64_t *count = ring ? launch_grid_count(ring) : NULL;
    uint64_t ticket = ring ? turn_take(&ring->turn, count, false, &(bool){false}) : 0;
    if (ring)
        graph->layout.ids_after = last_grid_id(graph->context, count, false);
    CUresult result = call_forward(call);
    if (ring) {
        lay_out(graph, last_grid_id(graph->context, count, true));
        turn_give(&ring->turn, ticket);
    }
    context_release(context);
    if (result == CUDA_SUCCESS)
        graphs_add(*(CUgraphExec *)call->args[0], graph);
    else
        graph_discard(graph);
    return result;
}

CUresult on_instantiate(const struct call *call)
{
    return instantiate(call, 0);
}

CUresult on_instantiate_with_flags(const struct call *call)
{
    return instantiate(call, call_size(call, 2));
}

/* The parameters start with the flags. */
CUresult on_instantiate_with_parameters(const struct call *call)
{
    const uint64_t *parameters = call->args[2];
    return instantiate(call, parameters ? *parameters : 0);
}

CUresult on_graph_destroy(const struct call *call)
{
    struct graph *graph = graphs_remove(call->args[0]);
    if (graph && graph->replayed) /* The event has gone with its context, if that has ended. */
        HOLD_EACH_CONTEXT (each, WITHOUT_GREEN)
            if (each->id == graph->described_in)
                driver.cuEventDestroy_v2(graph->replayed);
    if (graph && graph->described_in)
        POST(EVENT_GRAPH_GONE, (&(struct event_gone){graph->described_in, graph->id}));
    graph_discard(graph);
    return call_forward(call);
}
