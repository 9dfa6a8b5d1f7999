#include "graph_edges.h"

#include <stdlib.h>

static CUresult get_edges(struct graph_edges *edges, CUgraph graph)
{
    CUresult result =
        driver.cuGraphGetEdges_v2(graph, edges->from, edges->to, edges->data, &edges->count);
    return result == CUDA_ERROR_NOT_FOUND
               ? driver.cuGraphGetEdges(graph, edges->from, edges->to, &edges->count)
               : result;
}

CUresult graph_edges_read(struct graph_edges *edges, CUgraph graph)
{
    *edges = (struct graph_edges){0};
    CUresult result = get_edges(edges, graph);
    if (result != CUDA_SUCCESS || !edges->count)
        return result;
    edges->from = calloc(edges->count, sizeof(void *));
    edges->to = calloc(edges->count, sizeof(void *));
    edges->data = calloc(edges->count, sizeof *edges->data);
    return edges->from && edges->to && edges->data ? get_edges(edges, graph)
                                                   : CUDA_ERROR_OUT_OF_MEMORY;
}

void graph_edges_free(struct graph_edges *edges)
{
    free(edges->from);
    free(edges->to);
    free(edges->data);
}

CUgraphNode graph_neighbour(CUgraphNode node, bool is_dependent)
{
    CUgraphNode found = NULL;
    uint64_t data;
    size_t count = 1;
    CUresult result = is_dependent
                          ? driver.cuGraphNodeGetDependentNodes_v2(node, &found, &data, &count)
                          : driver.cuGraphNodeGetDependencies_v2(node, &found, &data, &count);
    if (result == CUDA_ERROR_NOT_FOUND)
        result = is_dependent ? driver.cuGraphNodeGetDependentNodes(node, &found, &count)
                              : driver.cuGraphNodeGetDependencies(node, &found, &count);
    return result == CUDA_SUCCESS && count ? found : NULL;
}
