#include "graphs.h"

#include <stdlib.h>

#include "launch.h"
#include "shim/blame/blame.h"
#include "shim/buffers/brackets.h"
#include "shim/code/stack_limit.h"
#include "shim/context_tracking.h"
#include "shim/cuda/graph_edges.h"

void node_list_free(struct node_list *list)
{
    VECTOR_EACH (node, &list->kernels) {
        buffer_free(&node->facts);
        buffer_free(&node->arguments);
    }
    vector_free(&list->kernels);
}

void node_collect_facts(struct fact_builder *facts, CUgraphNode captured, uint64_t kernel)
{
    facts->size = 0;
    if (captured)
        blame_add_capture_facts(facts, captured, kernel);
    if (captured && are_buffers_wanted)
        brackets_add_capture_facts(facts, captured, kernel);
}

void node_collect_arguments(struct fact_builder *facts, const struct kernel_node *node,
                            bool has_context)
{
    const void *handle = node->function || !has_context ? (void *)node->function : node->kernel;
    facts->size = 0;
    arguments_add_accepted(facts, modules_parameters(handle),
                           (struct argument_source){node->parameters, node->extra}, 0);
}

static bool replace_list(struct buffer *list, struct facts facts)
{
    if (facts.size == list->size &&
        (!facts.size || memcmp(facts.bytes, list->data, facts.size) == 0))
        return false;
    buffer_clear(list);
    buffer_append(list, facts.bytes, facts.size);
    return true;
}

bool node_set_facts(struct listed_node *node, struct facts facts)
{
    return replace_list(&node->facts, facts);
}

bool node_set_arguments(struct listed_node *node, struct facts arguments)
{
    return replace_list(&node->arguments, arguments);
}

struct launch_shape node_shape(struct cuda_context **context, const struct kernel_node *node,
                               bool has_context)
{
    bool is_function = node->function || !has_context;
    const void *handle = is_function ? (void *)node->function : node->kernel;
    struct kernel_info kernel = modules_find_node_kernel(handle);
    struct cuda_context *own = is_function ? NULL : context_of(node->context);
    if (kernel.module && kernel.module->context)
        own = kernel.module->context;
    *context = own ? own : *context;
    modules_find_function(*context, handle);
    stack_limit_note_kernel(*context, kernel, handle);
    return launch_shape_of(*context, kernel, node->grid, node->block);
}

static void add_node(struct node_list *list, struct cuda_context *context, CUgraphNode handle,
                     CUgraphNode outermost, const struct kernel_node *node)
{
    struct launch_shape shape = node_shape(&context, node, true);
    if (shape.printing == PRINTS_TO_RING && !list->printing_context)
        list->printing_context = context;
    shape.position = list->id_count++;
    if (!vector_push(&list->kernels, (struct listed_node){shape, .handle = outermost})) {
        list->is_opaque = true;
        return;
    }
    struct fact_builder facts;
    node_collect_facts(&facts, handle, shape.kernel);
    struct listed_node *added = &list->kernels.items[list->kernels.count - 1];
    node_set_facts(added, facts_built(&facts));
    node_collect_arguments(&facts, node, true);
    node_set_arguments(added, facts_built(&facts));
}

static void add_kernel(struct node_list *list, struct cuda_context *context, CUgraphNode node,
                       CUgraphNode outermost)
{
    struct kernel_node parameters = {0};
    CUresult result = driver.cuGraphKernelNodeGetParams_v2(node, &parameters);
    if (result == CUDA_ERROR_NOT_FOUND)
        result = driver.cuGraphKernelNodeGetParams(node, &parameters);
    if (are_buffers_wanted && buffer_kernels_have_function(parameters.function)) {
        list->has_brackets = true;
        list->id_count++;
        return;
    }
    struct cuda_context *own = context_of(parameters.context);
    /* Prefer the CUkernel: we know its library, but may never have seen the CUfunction. */
    if (parameters.kernel)
        parameters.function = NULL;
    if (result == CUDA_SUCCESS)
        add_node(list, own ? own : context, node, outermost, &parameters);
    else
        list->is_opaque = true;
}

static void add_range(struct graph_transfers *transfers, uint64_t start, uint64_t size)
{
    struct pointer_attributes allocation = pointer_attributes_of(start);
    for (struct address_range *each = transfers->ranges;
         each < transfers->ranges + transfers->count; each++) {
        if (each->start - allocation.base < allocation.size) {
            each->start = start < each->start ? start : each->start;
            each->end = start + size > each->end ? start + size : each->end;
            return;
        }
    }
    if (transfers->count == MOST_TRANSFER_RANGES)
        transfers->has_unknown = true;
    else
        transfers->ranges[transfers->count++] = (struct address_range){start, start + size};
}

static void add_copy_side(struct graph_transfers *transfers, const struct copy_node *copy,
                          const struct copy_side *side)
{
    enum { MEMORY_TYPE_HOST = 1, MEMORY_TYPE_ARRAY = 3 };
    uint64_t start = side->memory_type == MEMORY_TYPE_HOST ? (uintptr_t)side->host : side->device;
    if (side->memory_type == MEMORY_TYPE_ARRAY || side->z || copy->depth > 1 || !copy->height)
        transfers->has_unknown = true;
    else
        add_range(transfers, start + side->y * side->pitch + side->x,
                  (copy->height - 1) * side->pitch + copy->width);
}

static void add_transfer(struct graph_transfers *transfers, CUgraphNode node, int type)
{
    struct copy_node copy;
    struct memset_node set;
    if (type == CU_GRAPH_NODE_MEMCPY && !driver.cuGraphMemcpyNodeGetParams(node, &copy)) {
        add_copy_side(transfers, &copy, &copy.from);
        add_copy_side(transfers, &copy, &copy.to);
    } else if (type == CU_GRAPH_NODE_MEMSET && !driver.cuGraphMemsetNodeGetParams(node, &set) &&
               set.height) {
        add_range(transfers, set.to, (set.height - 1) * set.pitch + set.width * set.element_size);
    } else {
        transfers->has_unknown = true;
    }
}

static bool is_transfer(int type)
{
    return type == CU_GRAPH_NODE_MEMCPY || type == CU_GRAPH_NODE_MEMSET ||
           type == CU_GRAPH_NODE_MEMORY_OPERATIONS;
}

static bool can_write(int type)
{
    return is_transfer(type) || type == CU_GRAPH_NODE_KERNEL || type == CU_GRAPH_NODE_GRAPH ||
           type == CU_GRAPH_NODE_CONDITIONAL;
}

/* The driver numbers nodes in sweeps over the graph, and takes a node in the first `sweep` that
 * finds all its dependencies numbered. */
struct ordered_node {
    CUgraphNode node;
    int type;
    size_t index;
    size_t sweep;
    size_t writers_ahead; /* The most nodes that can write on any one path to this node. */
};

static int by_sweep(const void *left, const void *right)
{
    const struct ordered_node *a = left;
    const struct ordered_node *b = right;
    if (a->sweep != b->sweep)
        return a->sweep < b->sweep ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

/* Raises each node's `sweep` and `writers_ahead` by what it depends on, until they are settled. The
 * passes go back and forth, so that a chain takes few whichever way it is listed. The bounds end
 * that even if the edges were to form a circle. */
static void follow_edges(const struct table *places, const struct graph_edges *edges)
{
    for (bool has_changed = true, is_backward = false; has_changed; is_backward = !is_backward) {
        has_changed = false;
        for (size_t step = 0; step < edges->count; step++) {
            size_t i = is_backward ? edges->count - 1 - step : step;
            const struct ordered_node *from = table_get(places, (uintptr_t)edges->from[i]);
            struct ordered_node *to = table_get(places, (uintptr_t)edges->to[i]);
            if (!from || !to)
                continue;
            size_t sweep = from->sweep + (from->index > to->index);
            size_t writers = are_buffers_wanted ? from->writers_ahead + can_write(from->type) : 0;
            if (sweep > to->sweep && sweep <= places->count) {
                to->sweep = sweep;
                has_changed = true;
            }
            if (writers > to->writers_ahead && writers <= places->count) {
                to->writers_ahead = writers;
                has_changed = true;
            }
        }
    }
}

/* Sorts `nodes` so that each follows those that it depends on, and notes in `list` how they
 * were. */
static void sort_nodes(struct node_list *list, CUgraph graph, struct ordered_node *nodes,
                       size_t count)
{
    struct graph_edges edges;
    struct table places = {0};
    bool is_known = graph_edges_read(&edges, graph) == CUDA_SUCCESS;
    for (size_t i = 0; is_known && edges.count && i < count; i++)
        is_known = table_put(&places, (uintptr_t)nodes[i].node, &nodes[i]);
    if (is_known) {
        follow_edges(&places, &edges);
        qsort(nodes, count, sizeof *nodes, by_sweep);
    }
    list->is_unordered |= !is_known || nodes[count - 1].sweep;
    for (size_t i = 0, writers = 0; i < count; i++)
        if (can_write(nodes[i].type))
            list->has_parallel_writers |= nodes[i].writers_ahead != writers++;
    table_free(&places, NULL);
    graph_edges_free(&edges);
}

/* The graph's nodes in the order of their creation. NULL if there are none, or they cannot be
 * had. */
static struct ordered_node *list_nodes(struct node_list *list, CUgraph graph, size_t *count)
{
    if (driver.cuGraphGetNodes(graph, NULL, count) == CUDA_SUCCESS && !*count)
        return NULL;
    CUgraphNode *handles = *count ? calloc(*count, sizeof(void *)) : NULL;
    struct ordered_node *nodes = handles && !driver.cuGraphGetNodes(graph, handles, count) && *count
                                     ? calloc(*count, sizeof *nodes)
                                     : NULL;
    list->is_opaque |= !nodes;
    for (size_t i = 0; nodes && i < *count; i++) {
        nodes[i] = (struct ordered_node){handles[i], CU_GRAPH_NODE_CONDITIONAL, .index = i};
        driver.cuGraphNodeGetType(handles[i], &nodes[i].type);
    }
    free(handles);
    return nodes;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the application nests its graphs.
static void read_nodes(struct node_list *list, struct cuda_context *context, CUgraph graph,
                       CUgraphNode outermost)
{
    size_t count = 0;
    struct ordered_node *nodes = list_nodes(list, graph, &count);
    if (!nodes)
        return;
    sort_nodes(list, graph, nodes, count);
    for (const struct ordered_node *each = nodes; each < nodes + count; each++) {
        CUgraph child;
        if (each->type == CU_GRAPH_NODE_KERNEL)
            add_kernel(list, context, each->node, outermost ? outermost : each->node);
        else if (each->type == CU_GRAPH_NODE_GRAPH &&
                 !driver.cuGraphChildGraphNodeGetGraph(each->node, &child))
            read_nodes(list, context, child, outermost ? outermost : each->node);
        else if (is_transfer(each->type))
            add_transfer(&list->transfers, each->node, each->type);
        list->id_count += each->type == CU_GRAPH_NODE_MEMCPY || each->type == CU_GRAPH_NODE_MEMSET;
        list->is_opaque |= each->type == CU_GRAPH_NODE_CONDITIONAL;
    }
    free(nodes);
}

void node_list_read(struct node_list *list, struct cuda_context *context, CUgraph graph)
{
    read_nodes(list, context, graph, NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table graphs;

/* `removals` rises before a handle can name another graph. */
static _Atomic uint64_t removals;

/* A thread remembers its last graph, since the lock would be much of what an update costs. */
struct exec_graph *graph_of(CUgraphExec exec)
{
    static _Thread_local struct {
        CUgraphExec exec;
        struct exec_graph *graph;
        uint64_t removals;
    } last;
    if (last.exec != exec || last.removals != removals) {
        pthread_mutex_lock(&lock);
        last.graph = table_get(&graphs, (uintptr_t)exec);
        last.exec = last.graph ? exec : NULL;
        last.removals = removals;
        pthread_mutex_unlock(&lock);
    }
    return last.graph;
}

void graph_discard(struct exec_graph *graph)
{
    if (graph) {
        node_list_free(&graph->nodes);
        table_free(&graph->first_of, NULL);
        vector_free(&graph->updated);
    }
    free(graph);
}

struct exec_graph *graphs_remove(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct exec_graph *graph = table_remove(&graphs, (uintptr_t)exec);
    removals++;
    pthread_mutex_unlock(&lock);
    return graph;
}

void graphs_add(CUgraphExec exec, struct exec_graph *graph)
{
    /* An earlier graph with this handle ended with its context. */
    graph_discard(graphs_remove(exec));
    pthread_mutex_lock(&lock);
    if (graph && !table_put(&graphs, (uintptr_t)exec, graph))
        graph_discard(graph);
    pthread_mutex_unlock(&lock);
}

struct cuda_context *graph_hold_context(const struct exec_graph *graph)
{
    if (graph && context_hold(graph->context))
        return graph->context;
    struct cuda_context *context = context_hold_current();
    return context ? context : contexts_hold_next(NULL, WITHOUT_GREEN);
}
