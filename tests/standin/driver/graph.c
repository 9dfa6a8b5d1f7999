/* Builds graphs, and answers questions about them. */
#include "internal.h"

CUresult cuGraphCreate(CUgraph *graph, unsigned flags)
{
    *graph = allocate(sizeof **graph);
    return CUDA_SUCCESS;
}

// NOLINTNEXTLINE(misc-no-recursion): graphs nest.
CUresult cuGraphDestroy(CUgraph graph)
{
    for (size_t i = 0; i < graph->count; i++)
        if (graph->nodes[i].child)
            cuGraphDestroy(graph->nodes[i].child);
    free(graph);
    return CUDA_SUCCESS;
}

CUgraphNode graph_add(CUgraph graph, const CUgraphNode *after, size_t count, struct work work,
                      const struct kernel_node *launch)
{
    enum { CU_GRAPH_NODE_HOST = 3 };
    static const int types[] = {[WORK_NOTHING] = CU_GRAPH_NODE_GRAPH,
                                [WORK_KERNEL] = CU_GRAPH_NODE_KERNEL,
                                [WORK_FILL] = CU_GRAPH_NODE_MEMSET,
                                [WORK_COPY] = CU_GRAPH_NODE_MEMCPY,
                                [WORK_CALL] = CU_GRAPH_NODE_HOST};
    CUgraphNode node = &graph->nodes[graph->count];
    if (++graph->count > MOST_NODES || count > sizeof node->after / sizeof(CUgraphNode))
        abort();
    *node = (struct CUgraphNode_st){
        .graph = graph, .type = types[work.kind], .work = work, .after_count = count};
    for (size_t i = 0; i < count; i++)
        node->after[i] = after[i];
    if (launch) {
        struct node_arguments *own = &node->arguments;
        for (size_t i = 0, offset, size; !find_parameter(work.function->name, i, &offset, &size);
             i++) {
            if (i == sizeof own->pointers / sizeof *own->pointers ||
                offset + size > sizeof own->bytes)
                abort();
            own->pointers[i] = own->bytes + offset;
            if (find_argument(launch, i, offset))
                memcpy(own->pointers[i], find_argument(launch, i, offset), size);
        }
        if (work.request.threads) /* It is a kernel of --print-arg or --watch. */
            own->pointers[0] = &node->work.request;
        node->kernel = *launch;
        node->kernel.function = work.function;
        node->kernel.parameters = own->pointers;
        node->kernel.extra = NULL;
        node->kernel.context = work.function->module->context;
    }
    return node;
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                 size_t count, const struct kernel_node *parameters)
{
    ENTER_CONTEXT(context);
    struct work work;
    TRY(kernel_work(&work, context, parameters));
    *node = graph_add(graph, after, count, work, parameters);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddKernelNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                              size_t count, const struct kernel_node *parameters)
{
    struct kernel_node whole = {0};
    memcpy(&whole, parameters, offsetof(struct kernel_node, kernel));
    return cuGraphAddKernelNode_v2(node, graph, after, count, &whole);
}

// NOLINTNEXTLINE(misc-no-recursion): graphs nest.
static CUgraph clone_graph(CUgraph graph)
{
    CUgraph copy = allocate(sizeof *copy);
    for (CUgraphNode old = graph->nodes; old < graph->nodes + graph->count; old++) {
        CUgraphNode node = graph_add(copy, old->after, old->after_count, old->work,
                                     old->kernel.function ? &old->kernel : NULL);
        for (size_t i = 0; i < node->after_count; i++)
            node->after[i] = copy->nodes + (old->after[i] - graph->nodes);
        node->child = old->child ? clone_graph(old->child) : NULL;
    }
    return copy;
}

CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *after,
                                  size_t count, CUgraph child)
{
    *node = graph_add(graph, after, count, (struct work){.kind = WORK_NOTHING}, NULL);
    (*node)->child = clone_graph(child);
    return CUDA_SUCCESS;
}

/* The node keeps its place, with no graph, work or edges. */
CUresult cuGraphDestroyNode(CUgraphNode node)
{
    CUgraph graph = node->graph;
    for (CUgraphNode each = graph->nodes; each < graph->nodes + graph->count; each++)
        for (size_t i = each->after_count; i--;)
            if (each->after[i] == node)
                each->after[i] = each->after[--each->after_count];
    if (node->child)
        cuGraphDestroy(node->child);
    *node = (struct CUgraphNode_st){.work.kind = WORK_NOTHING};
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    size_t found = 0;
    for (size_t i = 0; i < graph->count && (!nodes || found < *count); i++)
        if (graph->nodes[i].graph && ++found && nodes)
            nodes[found - 1] = &graph->nodes[i];
    *count = found;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetEdges_v2(CUgraph graph, CUgraphNode *from, CUgraphNode *to, uint64_t *data,
                            size_t *count)
{
    size_t edges = 0;
    for (CUgraphNode node = graph->nodes; node < graph->nodes + graph->count; node++) {
        for (size_t i = 0; i < node->after_count && (!from || edges < *count); i++, edges++) {
            if (from) {
                from[edges] = node->after[i];
                to[edges] = node;
            }
            if (data)
                data[edges] = 0;
        }
    }
    *count = edges;
    return CUDA_SUCCESS;
}

FORWARD(cuGraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count),
        cuGraphGetEdges_v2(graph, from, to, NULL, count))

static CUresult list_neighbours(CUgraphNode node, bool are_dependents, CUgraphNode *nodes,
                                size_t *count)
{
    size_t found = 0;
    CUgraph graph = node->graph;
    for (CUgraphNode each = graph->nodes; each < graph->nodes + graph->count; each++)
        for (size_t i = 0; i < each->after_count && (!nodes || found < *count); i++)
            if ((are_dependents ? each->after[i] : each) == node && ++found && nodes)
                nodes[found - 1] = are_dependents ? each : each->after[i];
    *count = found;
    return CUDA_SUCCESS;
}

FORWARD(cuGraphNodeGetDependencies, (CUgraphNode node, CUgraphNode *nodes, size_t *count),
        list_neighbours(node, false, nodes, count))
FORWARD(cuGraphNodeGetDependentNodes, (CUgraphNode node, CUgraphNode *nodes, size_t *count),
        list_neighbours(node, true, nodes, count))
FORWARD(cuGraphNodeGetDependencies_v2,
        (CUgraphNode node, CUgraphNode *nodes, uint64_t *data, size_t *count),
        has_quirk("old-driver") ? CUDA_ERROR_NOT_FOUND : list_neighbours(node, false, nodes, count))
FORWARD(cuGraphNodeGetDependentNodes_v2,
        (CUgraphNode node, CUgraphNode *nodes, uint64_t *data, size_t *count),
        has_quirk("old-driver") ? CUDA_ERROR_NOT_FOUND : list_neighbours(node, true, nodes, count))

CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    size_t found = 0;
    for (size_t i = 0; i < graph->count && (!nodes || found < *count); i++)
        if (!graph->nodes[i].after_count && ++found && nodes)
            nodes[found - 1] = &graph->nodes[i];
    *count = found;
    return CUDA_SUCCESS;
}

CUresult cuGraphMemsetNodeGetParams(CUgraphNode node, struct memset_node *parameters)
{
    *parameters = (struct memset_node){(CUdeviceptr)node->work.to, .element_size = 1,
                                       .width = node->work.size, .height = 1};
    return CUDA_SUCCESS;
}

CUresult cuGraphMemcpyNodeGetParams(CUgraphNode node, struct copy_node *parameters)
{
    *parameters = (struct copy_node){{.device = (CUdeviceptr)node->work.from},
                                     {.device = (CUdeviceptr)node->work.to},
                                     node->work.size,
                                     1,
                                     1};
    return CUDA_SUCCESS;
}

CUresult cuGraphNodeGetType(CUgraphNode node, int *type)
{
    *type = node->type;
    return CUDA_SUCCESS;
}

CUresult cuGraphChildGraphNodeGetGraph(CUgraphNode node, CUgraph *graph)
{
    *graph = node->child;
    return node->child ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult get_parameters(CUgraphNode node, struct kernel_node *parameters, size_t size)
{
    memcpy(parameters, &node->kernel, size);
    return node->type == CU_GRAPH_NODE_KERNEL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

FORWARD(cuGraphKernelNodeGetParams, (CUgraphNode node, struct kernel_node *parameters),
        get_parameters(node, parameters, offsetof(struct kernel_node, kernel)))
FORWARD(cuGraphKernelNodeGetParams_v2, (CUgraphNode node, struct kernel_node *parameters),
        get_parameters(node, parameters, sizeof *parameters))

/* Its body is empty. */
CUresult standinAddConditionalNode(CUgraph graph)
{
    graph_add(graph, NULL, 0, (struct work){.kind = WORK_NOTHING}, NULL)->type =
        CU_GRAPH_NODE_CONDITIONAL;
    return CUDA_SUCCESS;
}
