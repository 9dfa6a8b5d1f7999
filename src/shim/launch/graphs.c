#include "graphs.h"

#include <stdlib.h>

#include "launch.h"
#include "shim/blame/blame.h"
#include "shim/buffers/brackets.h"
#include "shim/code/stack_limit.h"
#include "shim/context_tracking.h"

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

/* cuGraphGetEdges_v2 must be given room for the edges' data, or it refuses graphs that have any. */
static CUresult get_edges(CUgraph graph, CUgraphNode *from, CUgraphNode *to, uint64_t *data,
                          size_t *count)
{
    CUresult result = driver.cuGraphGetEdges_v2(graph, from, to, data, count);
    return result == CUDA_ERROR_NOT_FOUND ? driver.cuGraphGetEdges(graph, from, to, count) : result;
}

/* The driver numbers nodes in sweeps over the graph, and takes a node in the first `sweep` that
 * finds all its dependencies numbered. */
struct ordered_node {
    CUgraphNode node;
    size_t index;
    size_t sweep;
};

static int by_sweep(const void *left, const void *right)
{
    const struct ordered_node *a = left;
    const struct ordered_node *b = right;
    if (a->sweep != b->sweep)
        return a->sweep < b->sweep ? -1 : 1;
    return (a->index > b->index) - (a->index < b->index);
}

static void find_sweeps(const struct table *places, const CUgraphNode *ends, size_t edge_count)
{
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = 0; i < edge_count; i++) {
            const struct ordered_node *from = table_get(places, (uintptr_t)ends[i]);
            struct ordered_node *to = table_get(places, (uintptr_t)ends[edge_count + i]);
            size_t sweep = from && to ? from->sweep + (from->index > to->index) : 0;
            if (to && sweep > to->sweep && sweep <= places->count) {
                to->sweep = sweep;
                has_changed = true;
            }
        }
    }
}

/* Sorts `nodes` so that each follows those that it depends on. Returns whether they were in that
 * order already. */
static bool sort_nodes(CUgraph graph, CUgraphNode *nodes, size_t node_count)
{
    size_t count = 0;
    bool is_known = get_edges(graph, NULL, NULL, NULL, &count) == CUDA_SUCCESS;
    if (!count)
        return is_known;
    CUgraphNode *ends = calloc(2 * count, sizeof(void *));
    uint64_t *data = calloc(count, sizeof *data);
    struct ordered_node *order = calloc(node_count, sizeof *order);
    struct table places = {0};
    is_known = ends && data && order && !get_edges(graph, ends, ends + count, data, &count);
    for (size_t i = 0; is_known && i < node_count; i++) {
        order[i] = (struct ordered_node){nodes[i], i, 0};
        is_known = table_put(&places, (uintptr_t)nodes[i], &order[i]);
    }
    if (is_known) {
        find_sweeps(&places, ends, count);
        qsort(order, node_count, sizeof *order, by_sweep);
    }
    for (size_t i = 0; is_known && i < node_count; i++)
        nodes[i] = order[i].node;
    bool was_sorted = is_known && !order[node_count - 1].sweep;
    table_free(&places, NULL);
    free(order);
    free(data);
    free(ends);
    return was_sorted;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the application nests its graphs.
static void read_nodes(struct node_list *list, struct cuda_context *context, CUgraph graph,
                       CUgraphNode outermost)
{
    size_t count = 0;
    if (driver.cuGraphGetNodes(graph, NULL, &count) == CUDA_SUCCESS && !count)
        return;
    CUgraphNode *nodes = count ? calloc(count, sizeof(void *)) : NULL;
    if (!nodes || driver.cuGraphGetNodes(graph, nodes, &count) != CUDA_SUCCESS) {
        list->is_opaque = true;
        count = 0;
    }
    list->is_unordered |= count && !sort_nodes(graph, nodes, count);
    for (size_t i = 0; i < count; i++) {
        int type = CU_GRAPH_NODE_CONDITIONAL;
        CUgraph child;
        driver.cuGraphNodeGetType(nodes[i], &type);
        if (type == CU_GRAPH_NODE_KERNEL)
            add_kernel(list, context, nodes[i], outermost ? outermost : nodes[i]);
        else if (type == CU_GRAPH_NODE_GRAPH &&
                 !driver.cuGraphChildGraphNodeGetGraph(nodes[i], &child))
            read_nodes(list, context, child, outermost ? outermost : nodes[i]);
        list->id_count += type == CU_GRAPH_NODE_MEMCPY || type == CU_GRAPH_NODE_MEMSET;
        list->has_transfers |= type == CU_GRAPH_NODE_MEMCPY || type == CU_GRAPH_NODE_MEMSET ||
                               type == CU_GRAPH_NODE_MEMORY_OPERATIONS;
        list->is_opaque |= type == CU_GRAPH_NODE_CONDITIONAL;
    }
    free(nodes);
}

void node_list_read(struct node_list *list, struct cuda_context *context, CUgraph graph)
{
    read_nodes(list, context, graph, NULL);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table graphs;

struct exec_graph *graph_of(CUgraphExec exec)
{
    pthread_mutex_lock(&lock);
    struct exec_graph *graph = table_get(&graphs, (uintptr_t)exec);
    pthread_mutex_unlock(&lock);
    return graph;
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
