/* The executable graphs that the application has made. */
#ifndef CUSCRIBE_SHIM_LAUNCH_GRAPHS_H
#define CUSCRIBE_SHIM_LAUNCH_GRAPHS_H

#include "base/buffer.h"
#include "base/vector.h"
#include "events.h"
#include "shim/context/contexts.h"

struct listed_node {
    struct launch_shape shape; /* Its `position` counts memsets and copies too. */
    CUgraphNode handle;        /* The node in the outermost graph that is this one or holds it. */
    struct buffer facts;
};

/* In the order in which nodes take their grid ids: that of creation, but each after those that it
 * depends on, and a child graph's in its place. */
struct node_list {
    VECTOR(struct listed_node) kernels;
    struct cuda_context *printing_context; /* Of the first kernel that prints to a ring, or NULL. */
    uint32_t id_count;                     /* Kernels, memsets and copies. */
    bool is_unordered; /* A node depends on a later one, which changes the order. */
    bool is_opaque;    /* There is a conditional node, whose body CUDA does not show. */
};

/* Also binds the modules of the kernels that can print. */
void node_list_read(struct node_list *list, struct cuda_context *context, CUgraph graph);

/* Describes one kernel node, and sets `*context` to its own if it has one. `has_context` is false
 * for the parameters' first version. */
struct launch_shape node_shape(struct cuda_context **context, const struct kernel_node *node,
                               bool has_context);

/* Every node gets its facts here, when it is read and at each update. `captured` is the node's
 * handle if it is being read from a graph, and NULL if the application is setting its parameters.
 * An update that keeps the kernel also keeps the facts of the kinds that are not added here. */
void node_collect_facts(struct fact_builder *facts, CUgraphNode captured, uint64_t kernel);

/* Returns whether the node's facts have changed. If memory runs out, the node is left with none. */
bool node_set_facts(struct listed_node *node, struct facts facts);

static inline struct facts node_facts(const struct listed_node *node)
{
    return (struct facts){node->facts.data, node->facts.size};
}

void node_list_free(struct node_list *list);

/* CUDA lets one thread at a time use a graph, so only the table needs a lock. */
struct exec_graph {
    uint32_t id;
    struct cuda_context *context;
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
void graphs_add(CUgraphExec exec, struct exec_graph *graph);

/* Both give NULL for an unknown handle. */
struct exec_graph *graph_of(CUgraphExec exec);
struct exec_graph *graphs_remove(CUgraphExec exec);

void graph_discard(struct exec_graph *graph);

/* Holds a context for the nodes that name none: the graph's, else the current one, else any. A
 * graph can outlive the context that it was made in. `graph` may be NULL, and so may the result. */
struct cuda_context *graph_hold_context(const struct exec_graph *graph);

#endif
