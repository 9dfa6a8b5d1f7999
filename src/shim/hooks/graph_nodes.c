/*
 * The hooks that hide a bracket's nodes in a captured graph. To the application, a node and the
 * bracket around it are one: it is told of its own node in place of any of ours, and an edge that
 * it adds goes to the bracket's first node, or comes from its last.
 */
#include "graph_nodes.h"

#include <stdlib.h>

#include "rows.h"
#include "shim/buffers/brackets.h"
#include "shim/cuda/graph_edges.h"

/* Where a node stands in its bracket. */
enum side { SIDE_INSIDE, SIDE_AHEAD, SIDE_BEHIND };

static enum side side_of(CUgraphNode node)
{
    int type = CU_GRAPH_NODE_CONDITIONAL;
    struct kernel_node kernel = {0};
    if (!node || driver.cuGraphNodeGetType(node, &type) || type != CU_GRAPH_NODE_KERNEL ||
        driver.cuGraphKernelNodeGetParams(node, &kernel) ||
        !buffer_kernels_have_function(kernel.function))
        return SIDE_INSIDE;
    return ((const struct buffer_request *)kernel.parameters[0])->is_earlier ? SIDE_AHEAD
                                                                             : SIDE_BEHIND;
}

/* The outermost node on that side of the bracket around `node`, or `node` if it has none. */
static CUgraphNode end_of(CUgraphNode node, enum side side)
{
    for (CUgraphNode next;
         node && side_of(next = graph_neighbour(node, side == SIDE_BEHIND)) == side;)
        node = next;
    return node;
}

/* The application's node in the bracket that `node` is part of. It stays `node` if there is none,
 * as after a launch that the driver refused. */
static CUgraphNode owner_of(CUgraphNode node)
{
    enum side side = side_of(node);
    CUgraphNode inner = node;
    while (side != SIDE_INSIDE && side_of(inner) == side)
        inner = graph_neighbour(inner, side == SIDE_AHEAD);
    return inner && side_of(inner) == SIDE_INSIDE ? inner : node;
}

static void replace_by_owners(CUgraphNode *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        nodes[i] = owner_of(nodes[i]);
}

/* Calls that take nodes */

/* Replaces the list of nodes in argument `list` by a copy with their brackets' ends, and returns
 * the copy. If memory runs out the list stays, which is only less exact. */
static CUgraphNode *aim_at_ends(struct hooked_call *call, size_t list, size_t count, enum side side)
{
    const CUgraphNode *nodes = call->args[list];
    CUgraphNode *ends = nodes && count ? calloc(count, sizeof(void *)) : NULL;
    for (size_t i = 0; ends && i < count; i++)
        ends[i] = end_of(nodes[i], side);
    if (ends)
        call->args[list] = ends;
    return ends;
}

CUresult forward_behind_brackets(const struct hooked_call *call, handler *forward, size_t list,
                                 size_t count_at)
{
    if (!are_buffers_wanted)
        return forward(call);
    struct hooked_call own = *call;
    CUgraphNode *ends = aim_at_ends(&own, list, call_size(call, count_at), SIDE_BEHIND);
    CUresult result = forward(&own);
    free(ends);
    return result;
}

/* cuGraphAdd*Node(&node, graph, dependencies, count, ...) */
CUresult on_add_plain_node(const struct hooked_call *call)
{
    return forward_behind_brackets(call, on_plain, 2, 3);
}

/* cuStreamBeginCaptureToGraph(stream, graph, dependencies, edges, count, ...) */
CUresult on_capture_to_graph(const struct hooked_call *call)
{
    return forward_behind_brackets(call, on_capture_begin, 2, 4);
}

/* cuStreamUpdateCaptureDependencies(stream, dependencies, count, ...) */
CUresult on_set_capture_nodes(const struct hooked_call *call)
{
    return forward_behind_brackets(call, on_plain, 1, 2);
}

/* Each call's second version has a list of the edges' data ahead of the count. */
CUresult on_set_capture_nodes_v2(const struct hooked_call *call)
{
    return forward_behind_brackets(call, on_plain, 1, 3);
}

/* cuGraphAddDependencies and cuGraphRemoveDependencies: (graph, from, to, count) */
static CUresult change_edges(const struct hooked_call *call, size_t count_at)
{
    struct hooked_call own = *call;
    CUgraphNode *ends =
        are_buffers_wanted ? aim_at_ends(&own, 2, call_size(call, count_at), SIDE_AHEAD) : NULL;
    CUresult result = forward_behind_brackets(&own, on_plain, 1, count_at);
    free(ends);
    return result;
}

CUresult on_change_edges(const struct hooked_call *call)
{
    return change_edges(call, 3);
}

CUresult on_change_edges_v2(const struct hooked_call *call)
{
    return change_edges(call, 4);
}

/* Destroys the nodes of one side of a bracket, from `node` outwards. */
static void destroy_side(CUgraphNode node, enum side side)
{
    for (CUgraphNode next; side_of(node) == side; node = next) {
        next = graph_neighbour(node, side == SIDE_BEHIND);
        driver.cuGraphDestroyNode(node);
    }
}

/* cuGraphDestroyNode(node). Its bracket goes too, which would else show as the application's nodes,
 * and print for a launch that is gone. */
CUresult on_destroy_node(const struct hooked_call *call)
{
    CUgraphNode node = are_buffers_wanted ? call->args[0] : NULL;
    CUgraphNode ahead = node ? graph_neighbour(node, false) : NULL;
    CUgraphNode behind = node ? graph_neighbour(node, true) : NULL;
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS) {
        destroy_side(ahead, SIDE_AHEAD);
        destroy_side(behind, SIDE_BEHIND);
    }
    return result;
}

/* Calls that give nodes */

/* For a call whose second argument receives a list of nodes. */
static CUresult list_owners(const struct hooked_call *call, size_t count_at)
{
    CUresult result = call_forward(call);
    if (are_buffers_wanted && result == CUDA_SUCCESS && call->args[1])
        replace_by_owners(call->args[1], *(const size_t *)call->args[count_at]);
    return result;
}

/* cuGraphGetRootNodes(graph, nodes, &count) */
CUresult on_get_roots(const struct hooked_call *call)
{
    return list_owners(call, 2);
}

/* cuGraphNodeGetDependencies and cuGraphNodeGetDependentNodes: (node, nodes, &count) */
static CUresult list_neighbours(const struct hooked_call *call, enum side side, size_t count_at)
{
    struct hooked_call own = *call;
    if (are_buffers_wanted)
        own.args[0] = end_of(call->args[0], side);
    return list_owners(&own, count_at);
}

CUresult on_get_dependencies(const struct hooked_call *call)
{
    return list_neighbours(call, SIDE_AHEAD, 2);
}

CUresult on_get_dependencies_v2(const struct hooked_call *call)
{
    return list_neighbours(call, SIDE_AHEAD, 3);
}

CUresult on_get_dependents(const struct hooked_call *call)
{
    return list_neighbours(call, SIDE_BEHIND, 2);
}

CUresult on_get_dependents_v2(const struct hooked_call *call)
{
    return list_neighbours(call, SIDE_BEHIND, 3);
}

/* The driver's list of a capture's newest nodes is its own, and lasts until the stream's next call.
 * So does our copy of it, which is kept by the address of that list. */
static const CUgraphNode *copy_with_owners(const CUgraphNode *nodes, size_t count)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct table copies;
    pthread_mutex_lock(&lock);
    struct buffer *copy = table_ensure(&copies, (uintptr_t)nodes, sizeof *copy);
    size_t size = count * sizeof(void *);
    CUgraphNode *owners = copy ? (CUgraphNode *)buffer_reserve(copy, size) : NULL;
    if (owners)
        replace_by_owners(memcpy(owners, nodes, size), count);
    pthread_mutex_unlock(&lock);
    return owners ? owners : nodes;
}

/* cuStreamGetCaptureInfo_v2(stream, &status, &id, &graph, &nodes, &count) */
static CUresult get_capture_nodes(const struct hooked_call *call, size_t count_at)
{
    const CUgraphNode **nodes = call->args[4];
    if (!are_buffers_wanted || !nodes)
        return call_forward(call);
    size_t own_count = 0;
    size_t *count = call->args[count_at] ? call->args[count_at] : &own_count;
    struct hooked_call own = *call;
    own.args[count_at] = count;
    CUresult result = call_forward(&own);
    enum { CAPTURE_ACTIVE = 1 };
    if (result == CUDA_SUCCESS && *(const int *)call->args[1] == CAPTURE_ACTIVE && *count)
        *nodes = copy_with_owners(*nodes, *count);
    return result;
}

CUresult on_get_capture_nodes_v2(const struct hooked_call *call)
{
    return get_capture_nodes(call, 5);
}

CUresult on_get_capture_nodes_v3(const struct hooked_call *call)
{
    return get_capture_nodes(call, 6);
}

/* Fills the application's list as the driver would: a list of `room` words gets the first of the
 * `count` words, and zeros after them. */
static void give_list(void *list, size_t room, const void *words, size_t count)
{
    size_t given = count < room ? count : room;
    if (list && room)
        memset(list, 0, room * sizeof(uint64_t));
    if (list && given)
        memcpy(list, words, given * sizeof(uint64_t));
}

/* cuGraphGetNodes(graph, nodes, &count) */
CUresult on_get_nodes(const struct hooked_call *call)
{
    size_t *room = call->args[2];
    size_t count = 0, kept = 0;
    if (!are_buffers_wanted || !room || driver.cuGraphGetNodes(call->args[0], NULL, &count) ||
        !count)
        return call_forward(call);
    CUgraphNode *nodes = calloc(count, sizeof(void *));
    CUresult result =
        nodes ? driver.cuGraphGetNodes(call->args[0], nodes, &count) : CUDA_ERROR_OUT_OF_MEMORY;
    for (size_t i = 0; result == CUDA_SUCCESS && i < count; i++)
        if (side_of(nodes[i]) == SIDE_INSIDE)
            nodes[kept++] = nodes[i];
    if (result == CUDA_SUCCESS) {
        give_list(call->args[1], *room, nodes, kept);
        *room = !call->args[1] || kept < *room ? kept : *room;
    }
    free(nodes);
    return result;
}

/* cuGraphGetEdges(graph, from, to, &count). The call is forwarded first, for its errors. */
static CUresult get_edges(const struct hooked_call *call, uint64_t *data, size_t *count)
{
    size_t room = count && call->args[1] ? *count : 0;
    CUresult result = call_forward(call);
    if (!are_buffers_wanted || result != CUDA_SUCCESS || !count)
        return result;
    struct graph_edges edges;
    size_t kept = 0;
    result = graph_edges_read(&edges, call->args[0]);
    for (size_t i = 0; result == CUDA_SUCCESS && i < edges.count; i++) {
        edges.from[kept] = owner_of(edges.from[i]);
        edges.to[kept] = owner_of(edges.to[i]);
        edges.data[kept] = edges.data[i];
        kept += edges.from[kept] != edges.to[kept];
    }
    give_list(call->args[1], room, edges.from, kept);
    give_list(call->args[2], room, edges.to, kept);
    give_list(data, room, edges.data, kept);
    *count = !call->args[1] || kept < room ? kept : room;
    graph_edges_free(&edges);
    return result;
}

CUresult on_get_edges(const struct hooked_call *call)
{
    return get_edges(call, NULL, call->args[3]);
}

CUresult on_get_edges_v2(const struct hooked_call *call)
{
    return get_edges(call, call->args[3], call->args[4]);
}
