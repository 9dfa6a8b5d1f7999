#include "graph.h"

#include <stdlib.h>

/* Whether the id at `offset` is one that a node of this shape can have got. */
static bool is_within_slack(const struct graph_layout *layout, const struct launch_shape *node,
                            uint64_t offset)
{
    return layout->is_unordered || offset - node->position <= layout->slack;
}

static bool could_be(const struct nodes *nodes, size_t index, const struct seen_id *seen_ids,
                     uint64_t offset)
{
    const struct node *node = &nodes->at[index];
    const struct kernel *kernel = seen_ids[offset].kernel;
    return node->shape.printing == PRINTS_TO_RING && (!kernel || kernel == node->kernel) &&
           is_within_slack(&nodes->layout, &node->shape, offset);
}

/* The number of nodes whose position is at most `offset`. Only they can own that id, since no
 * node's id is below its position. Positions rise with the index, which allows a binary search. */
static size_t count_up_to(const struct nodes *nodes, uint64_t offset)
{
    size_t low = 0;
    for (size_t high = nodes->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (nodes->at[middle].shape.position <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Assigns the id at `offset` to a node, if only one node can have it. Takes time in proportion to
 * `layout.slack`, or to the size of an unordered graph. */
static void match_one(const struct nodes *nodes, struct seen_id *seen_ids, uint64_t offset)
{
    bool is_ordered = !nodes->layout.is_unordered;
    size_t found = 0;
    for (size_t end = is_ordered ? count_up_to(nodes, offset) : nodes->count; end; end--) {
        if (is_ordered && offset - nodes->at[end - 1].shape.position > nodes->layout.slack)
            break;
        if (!could_be(nodes, end - 1, seen_ids, offset))
            continue;
        if (found)
            return;
        found = end;
    }
    seen_ids[offset].node = found;
}

/* For a graph whose ids rise with the node index. One pass gives each seen id the earliest node
 * that it can have, and another the latest. Where the two agree, the node is proved. */
static void match_in_order(const struct nodes *nodes, struct seen_id *seen_ids, size_t *earliest)
{
    size_t next = 0;
    for (uint64_t offset = 0; offset < nodes->layout.id_count; offset++) {
        if (!seen_ids[offset].is_seen)
            continue;
        while (next < nodes->count && !could_be(nodes, next, seen_ids, offset))
            next++;
        if (next == nodes->count)
            return;
        earliest[offset] = ++next;
    }
    size_t latest = nodes->count;
    for (uint64_t offset = nodes->layout.id_count; offset--;) {
        if (!seen_ids[offset].is_seen)
            continue;
        while (!could_be(nodes, latest - 1, seen_ids, offset))
            latest--;
        if (latest-- == earliest[offset])
            seen_ids[offset].node = earliest[offset];
    }
}

/* The nodes of one kernel. Nodes are numbered from 1 here, and `next_of[node]` is the kernel's next
 * node. */
struct chain {
    size_t first;
    size_t unseen;
};

/* For an unordered graph, where ids rise only among the nodes of one kernel. Once as many ids of a
 * kernel have been seen as it has nodes, they pair up in order. */
static void match_by_rank(const struct nodes *nodes, struct seen_id *seen_ids, size_t *next_of)
{
    struct chain *chains = calloc(nodes->count + 1, sizeof *chains);
    struct table by_kernel = {0};
    bool is_sure = chains;
    for (size_t node = nodes->count; is_sure && node; node--) {
        uint64_t key = (uintptr_t)nodes->at[node - 1].kernel;
        struct chain *chain = table_get(&by_kernel, key);
        is_sure = chain || table_put(&by_kernel, key, chain = &chains[node]);
        next_of[node] = chain->first;
        *chain = (struct chain){node, chain->unseen + 1};
    }
    for (int pass = 0; pass < 2; pass++)
        for (struct seen_id *each = seen_ids; is_sure && each < seen_ids + nodes->layout.id_count;
             each++) {
            if (!each->is_seen)
                continue;
            struct chain *chain = table_get(&by_kernel, (uintptr_t)each->kernel);
            is_sure = each->kernel && chain;
            if (is_sure && !pass) {
                chain->unseen--;
            } else if (is_sure && !chain->unseen) {
                each->node = chain->first;
                chain->first = next_of[chain->first];
            }
        }
    table_free(&by_kernel, NULL);
    free(chains);
}

/* Assigns the ids that all the seen ids together prove, in time linear in the size of the graph. */
static void match_all(const struct nodes *nodes, struct seen_id *seen_ids)
{
    size_t *scratch = calloc(nodes->layout.id_count + nodes->count + 1, sizeof *scratch);
    if (scratch && nodes->layout.is_unordered)
        match_by_rank(nodes, seen_ids, scratch);
    else if (scratch)
        match_in_order(nodes, seen_ids, scratch);
    free(scratch);
}

static uint64_t offset_of(const struct graph *graph, uint64_t grid_id)
{
    return grid_id - graph->nodes->layout.ids_after - 1;
}

bool graph_has_id(const struct graph *graph, uint64_t grid_id)
{
    return offset_of(graph, grid_id) < graph->nodes->layout.id_count;
}

bool nodes_may_give_id(const struct nodes *nodes, const struct launch_shape *node, uint64_t grid_id)
{
    const struct graph_layout *layout = &nodes->layout;
    uint64_t offset = grid_id - layout->ids_after - 1;
    return !layout->id_count ||
           (offset < layout->id_count && is_within_slack(layout, node, offset));
}

bool graph_has_seen(const struct graph *graph, uint64_t grid_id)
{
    return graph->seen_ids && graph->seen_ids[offset_of(graph, grid_id)].is_seen;
}

void graph_begin_replay(struct graph *graph, struct submission *replay)
{
    if (graph->version != replay->nodes->layout.version) {
        free(graph->seen_ids);
        graph->seen_ids = NULL;
        graph->seen = graph->seen_when_matched = graph->seen_when_given_up = 0;
    }
    graph->version = replay->nodes->layout.version;
    graph->replay = replay;
}

static bool can_prove(const struct graph *graph)
{
    return graph->replay && !graph->replay->nodes->layout.is_opaque && !graph->is_untrusted;
}

void graph_see_id(struct graph *graph, uint64_t grid_id, const struct kernel *kernel)
{
    if (!can_prove(graph) || !graph_has_id(graph, grid_id))
        return;
    if (!graph->seen_ids)
        graph->seen_ids = calloc(graph->nodes->layout.id_count, sizeof *graph->seen_ids);
    uint64_t offset = offset_of(graph, grid_id);
    if (!graph->seen_ids || graph->seen_ids[offset].is_seen)
        return;
    graph->seen_ids[offset] = (struct seen_id){true, kernel, 0};
    graph->seen++;
    match_one(graph->replay->nodes, graph->seen_ids, offset);
}

struct launch *graph_find(const struct graph *graph, uint64_t grid_id)
{
    if (!graph->replay)
        return NULL;
    struct launch *placeholder = submission_placeholder(graph->replay, grid_id, NULL, false);
    if (placeholder || !can_prove(graph) || !graph->seen_ids)
        return placeholder;
    size_t node = graph->seen_ids[offset_of(graph, grid_id)].node;
    return node ? submission_launch(graph->replay, node - 1) : NULL;
}

/* match_all() walks the whole graph, so it runs only as the seen ids grow geometrically. */
void graph_match(struct graph *graph, bool is_last_try)
{
    size_t news = graph->seen - graph->seen_when_matched;
    if (!can_prove(graph) || !news || (!is_last_try && news < graph->seen / 8))
        return;
    match_all(graph->replay->nodes, graph->seen_ids);
    graph->seen_when_matched = graph->seen;
}

bool graph_is_worth_waiting_for(const struct graph *graph)
{
    return can_prove(graph) && graph->seen > graph->seen_when_given_up;
}

void graph_free(void *graph)
{
    struct graph *own = graph;
    nodes_release(own->nodes);
    argument_set_release(own->arguments);
    free(own->seen_ids);
    free(own);
}
