/* The executable graphs that the application has made. */
#ifndef CUSCRIBE_GRAPHS_H
#define CUSCRIBE_GRAPHS_H

#include "graph_nodes.h"

/* CUDA lets one thread at a time use a graph, so only the table needs a lock. */
struct graph {
    uint32_t id;
    struct context *context;
    struct node_list nodes;
    struct table
        first_of; /* For each handle in `nodes`, the first shape that is or lies under it. */
    struct graph_layout layout;

    /* What the recorder was last told. */
    uint32_t described_in; /* A context's id. */
    bool is_changed;
    bool can_print;
    bool needs_marker;

    CUevent replayed; /* Follows the last replay that could print. */
    uint64_t last_stream;
};

/* Takes the graph over. With NULL, or if memory runs out, the handle is left unknown. */
void graphs_add(CUgraphExec exec, struct graph *graph);

/* Both give NULL for an unknown handle. */
struct graph *graph_of(CUgraphExec exec);
struct graph *graphs_remove(CUgraphExec exec);

void graph_discard(struct graph *graph);

/* Holds a context for the nodes that name none: the graph's, else the current one, else any. A
 * graph can outlive the context that it was made in. `graph` may be NULL, and so may the result. */
struct context *graph_hold_context(const struct graph *graph);

#endif
