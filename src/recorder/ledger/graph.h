/* An executable graph: which replay it is in, and which of its nodes has which grid id. */
#ifndef CUSCRIBE_RECORDER_GRAPH_H
#define CUSCRIBE_RECORDER_GRAPH_H

#include "launch.h"

/* What the records have shown of one of a graph's grid ids. Arrays of these are indexed by the
 * offset from the graph's first id. */
struct seen_id {
    bool is_seen;
    const struct kernel *kernel; /* The kernel that printed under the id, or NULL if unknown. */
    size_t node;                 /* The index of the id's node plus one; 0 until proved. */
};

struct graph {
    uint32_t id;
    /* One for the application until it destroys the graph, and one for each unretired replay. */
    size_t holders;
    bool is_untrusted;              /* A replay lacked its marker, or the ids may be another's. */
    struct nodes *nodes;            /* The nodes that the next replay will get. */
    struct argument_set *arguments; /* Those of `nodes`, or NULL. */
    struct submission *replay; /* The replay whose marker was read last, until it is retired. */

    uint32_t version; /* The `graph_layout.version` that `seen_ids` is valid for. */
    struct seen_id *seen_ids;
    size_t seen;
    size_t seen_when_matched;
    size_t seen_when_given_up;
};

bool graph_has_id(const struct graph *graph, uint64_t grid_id);

/* `grid_id` must be one of the graph's. */
bool graph_has_seen(const struct graph *graph, uint64_t grid_id);

/* Makes `replay` the current one, and forgets `seen_ids` if a node has another kernel now. */
void graph_begin_replay(struct graph *graph, struct submission *replay);

/* Records that `kernel`, which is NULL if unknown, has printed under `grid_id`. Ids outside the
 * graph are ignored. */
void graph_see_id(struct graph *graph, uint64_t grid_id, const struct kernel *kernel);

/* The current replay's launch with this id, or NULL if that is not proved. */
struct launch *graph_find(const struct graph *graph, uint64_t grid_id);

/* Assigns nodes to the ids seen so far. That walks the whole graph, so without `is_last_try` it
 * does nothing until an eighth of the ids are new. */
void graph_match(struct graph *graph, bool is_last_try);

/* Whether seeing more ids could prove a node, and new ids have been seen since the last wait gave
 * up. */
bool graph_is_worth_waiting_for(const struct graph *graph);

void graph_free(void *graph);

/* Whether `node`, one of `nodes`, can have that grid id. True if the graph's ids are unknown. */
bool nodes_may_give_id(const struct nodes *nodes, const struct launch_shape *node,
                       uint64_t grid_id);

#endif
