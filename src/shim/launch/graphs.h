/* The application's executable graphs, and their kernel nodes, which we read without changing the
 * graph. */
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
    struct buffer arguments; /* A list of one FACT_ARGUMENTS, or empty. */
    bool has_new_arguments;  /* The node is in its graph's `updated`. */
};

/* A graph's kernel nodes, in the order in which they take their grid ids: that of creation, but
 * each after the nodes that it depends on, and a child graph's in the child's place. */
struct node_list {
    VECTOR(struct listed_node) kernels;
    struct cuda_context *printing_context; /* Of the first kernel that prints to a ring, or NULL. */
    uint32_t id_count;                     /* Kernels, ours too, memsets and copies. */
    bool is_unordered;         /* A node depends on a later one, which changes the order. */
    bool is_opaque;            /* There is a conditional node, whose body CUDA does not show. */
    bool has_brackets;         /* Some kernels are ours, and are left out of `kernels`. */
    bool has_parallel_writers; /* As in struct graph_layout. */
    struct graph_transfers transfers;
};

/* Appends the kernel nodes of `graph`, and makes the bindings for those that can print. */
void node_list_read(struct node_list *list, struct cuda_context *context, CUgraph graph);

/* Describes one kernel node, and sets `*context` to the node's context if it names one.
 * `has_context` is false for the first version of CUDA_KERNEL_NODE_PARAMS. */
struct launch_shape node_shape(struct cuda_context **context, const struct kernel_node *node,
                               bool has_context);

/*
 * Every node gets its facts from node_collect_facts(), when it is read and at an update of more
 * than a silent kernel's arguments. `captured` is the node's handle if the node is being read from
 * a graph, and NULL if the application is setting its parameters. An update that keeps the kernel
 * also keeps the facts of the kinds that are not added here.
 */
void node_collect_facts(struct fact_builder *facts, CUgraphNode captured, uint64_t kernel);

/* Makes the list for `listed_node.arguments`, from parameters that the driver gave or accepted. */
void node_collect_arguments(struct fact_builder *facts, const struct kernel_node *node,
                            bool has_context);

/* Returns whether the node's facts have changed. If memory runs out, the node is left with none. */
bool node_set_facts(struct listed_node *node, struct facts facts);

static inline struct facts node_facts(const struct listed_node *node)
{
    return (struct facts){node->facts.data, node->facts.size};
}

/* Stores a copy of `arguments` in the node, and returns whether they have changed. If memory runs
 * out, the node is left with none. */
bool node_set_arguments(struct listed_node *node, struct facts arguments);

void node_list_free(struct node_list *list);

/* CUDA lets only one thread at a time use a CUgraphExec, so an exec_graph needs no lock. */
struct exec_graph {
    uint32_t id;
    struct cuda_context *context;
    struct node_list nodes;
    /* `first_of` maps each handle in `nodes` to the first kernel that has that handle. */
    struct table first_of;
    size_t last_found; /* The index of the kernel that was last looked up. */
    struct graph_layout layout;

    /* What the recorder was last told. */
    uint32_t described_in; /* A context's id. */
    bool is_changed;
    VECTOR(uint32_t) updated; /* The indexes of the nodes whose arguments have changed since. */
    bool can_print;
    bool needs_marker;

    CUevent replayed; /* An event behind the last replay that had a marker. */
    uint64_t last_stream;
};

/* Takes ownership of `graph`. If that is NULL, or memory runs out, `exec` is left unknown. */
void graphs_add(CUgraphExec exec, struct exec_graph *graph);

/* Both give NULL for an unknown handle. */
struct exec_graph *graph_of(CUgraphExec exec);
struct exec_graph *graphs_remove(CUgraphExec exec);

void graph_discard(struct exec_graph *graph);

/* Holds a context for the nodes that name none: the graph's, else the current one, else any. A
 * graph can outlive the context that it was made in. `graph` may be NULL, and so may the result. */
struct cuda_context *graph_hold_context(const struct exec_graph *graph);

#endif
