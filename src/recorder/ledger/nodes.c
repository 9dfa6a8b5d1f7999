#include "nodes.h"

#include <stdlib.h>

void launch_counts_add(struct launch_counts *counts, const struct launch_shape *shape,
                       const struct kernel *kernel)
{
    if (shape->is_disabled)
        return;
    counts->all++;
    counts->printing += shape->printing != PRINTS_NEVER;
    counts->fifo += shape->printing == PRINTS_TO_FIFO && (!kernel || kernel->name->is_wanted);
    counts->uses_ring |= shape->printing == PRINTS_TO_RING;
    counts->may_use_fifo |= shape->printing == PRINTS_TO_FIFO || shape->printing == PRINTS_MAYBE;
}

static bool join_namesakes(struct nodes *nodes, struct table *by_name, struct node *node)
{
    struct kernel_name *name = node->kernel->name;
    struct namesakes *group = table_get(by_name, (uintptr_t)name);
    if (!group) {
        group = &nodes->groups[nodes->group_count++];
        group->name = name;
    }
    node->group = (size_t)(group - nodes->groups);
    node->rank = ++group->count;
    return table_put(by_name, (uintptr_t)name, group);
}

/* NULL at the end of `rest`, or if a size overruns it. */
static const struct event_node *take_description(struct span *rest)
{
    const struct event_node *node = (const void *)rest->data;
    if (rest->size < sizeof *node || rest->size - sizeof *node < node->facts_size ||
        node->facts_size % sizeof(uint64_t))
        return NULL;
    *rest = span_from(*rest, sizeof *node + node->facts_size);
    return node;
}

struct nodes *nodes_new(struct kernels *kernels, const struct graph_layout *layout,
                        struct span descriptions)
{
    size_t count = 0;
    struct span rest = descriptions;
    while (take_description(&rest))
        count++;
    size_t fact_bytes = descriptions.size - count * sizeof(struct event_node);
    struct nodes *nodes =
        rest.size ? NULL : malloc(sizeof *nodes + count * sizeof *nodes->at + fact_bytes);
    if (!nodes)
        return NULL;
    *nodes = (struct nodes){1, *layout, .groups = calloc(count + 1, sizeof *nodes->groups),
                            .count = count};
    struct table by_name = {0};
    bool is_whole = nodes->groups;
    char *facts = (char *)&nodes->at[count];
    for (size_t i = 0; is_whole && i < count; i++) {
        struct node *node = &nodes->at[i];
        const struct event_node *described = take_description(&descriptions);
        *node = (struct node){described->shape, kernels_find(kernels, described->shape.kernel),
                              .facts = {facts, described->facts_size}};
        facts = mempcpy(facts, described + 1, described->facts_size);
        launch_counts_add(&nodes->counts, &node->shape, node->kernel);
        if (node->kernel && !node->shape.is_disabled)
            is_whole = join_namesakes(nodes, &by_name, node);
    }
    table_free(&by_name, NULL);
    if (is_whole)
        return nodes;
    nodes_release(nodes);
    return NULL;
}

void nodes_release(struct nodes *nodes)
{
    if (!nodes || --nodes->holders)
        return;
    free(nodes->groups);
    free(nodes);
}
