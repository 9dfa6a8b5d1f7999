/* Reads the kernel nodes out of an application's graph, without changing it. */
#ifndef CUSCRIBE_GRAPH_NODES_H
#define CUSCRIBE_GRAPH_NODES_H

#include "base/buffer.h"
#include "base/vector.h"
#include "contexts.h"
#include "events.h"

struct listed_node {
    struct launch_shape shape; /* Its `position` counts memsets and copies too. */
    CUgraphNode handle;        /* The node in the outermost graph that is this one or holds it. */
    struct buffer facts;
};

/* In the order in which nodes take their grid ids: that of creation, but each after those that it
 * depends on, and a child graph's in its place. */
struct node_list {
    VECTOR(struct listed_node) kernels;
    struct context *printing_context; /* Of the first kernel that prints to a ring, or NULL. */
    uint32_t id_count;                /* Kernels, memsets and copies. */
    bool is_unordered;                /* A node depends on a later one, which changes the order. */
    bool is_opaque; /* There is a conditional node, whose body CUDA does not show. */
};

/* Also binds the modules of the kernels that can print. */
void node_list_read(struct node_list *list, struct context *context, CUgraph graph);

/* Describes one kernel node, and sets `*context` to its own if it has one. `has_context` is false
 * for the parameters' first version. */
struct launch_shape node_shape(struct context **context, const struct kernel_node *node,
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

#endif
