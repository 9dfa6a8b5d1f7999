/* Asks the driver for a graph's edges. Its second version of each call must be given room for the
 * edges' data, or it refuses graphs that have any, and older drivers have only the first. */
#ifndef CUSCRIBE_SHIM_CUDA_GRAPH_EDGES_H
#define CUSCRIBE_SHIM_CUDA_GRAPH_EDGES_H

#include "driver.h"

/* Edge i goes from `from[i]` to `to[i]`, and has `data[i]` as its CUgraphEdgeData. */
struct graph_edges {
    size_t count;
    CUgraphNode *from, *to;
    uint64_t *data;
};

/* After any result, call graph_edges_free(). */
CUresult graph_edges_read(struct graph_edges *edges, CUgraph graph);
void graph_edges_free(struct graph_edges *edges);

/* The first node that `node` depends on, or with `is_dependent` that depends on it; or NULL. */
CUgraphNode graph_neighbour(CUgraphNode node, bool is_dependent);

#endif
