/* The kernel nodes of a graph, which all its replays share until the application changes one. */
#ifndef CUSCRIBE_NODES_H
#define CUSCRIBE_NODES_H

#include "base/span.h"
#include "events.h"
#include "kernels.h"

/* How many launches of each kind one launch call makes. */
struct launch_counts {
    uint64_t all;
    uint64_t printing;
    uint64_t fifo; /* Those of the latter that are left on the FIFO, and that --kernel keeps. */
    bool uses_ring;
    bool may_use_fifo;
};

void launch_counts_add(struct launch_counts *counts, const struct launch_shape *shape,
                       const struct kernel *kernel);

/* The enabled nodes that have one short name. A replay takes that many numbers at a stroke. */
struct namesakes {
    struct kernel_name *name;
    uint64_t count;
};

struct node {
    struct launch_shape shape;
    struct kernel *kernel; /* NULL if unknown. */
    size_t group;          /* Its namesakes, and its place among them from 1; 0 if it has none. */
    uint64_t rank;
    struct facts facts;
};

struct nodes {
    size_t holders;
    struct graph_layout layout;
    struct launch_counts counts;
    struct namesakes *groups;
    size_t group_count;
    size_t count;
    struct node at[]; /* The bytes of their facts follow. */
};

/* The caller is the one holder. NULL if memory ran out. */
struct nodes *nodes_new(struct kernels *kernels, const struct graph_layout *layout,
                        struct span descriptions);

/* Frees them with the last holder. Takes NULL. */
void nodes_release(struct nodes *nodes);

#endif
