/*
 * Finds the launch that a grid id belongs to. The shim reads the driver's count of grid ids before
 * and after a launch call, which gives the launch an id_range. Failing that, it queues a marker
 * kernel ahead of the launch, whose own id is the range's lower end. Where neither is proof, the
 * launch stays unknown.
 */
#ifndef CUSCRIBE_GRIDS_H
#define CUSCRIBE_GRIDS_H

#include "graph.h"

/* A zeroed struct is ready for use. */
struct grids {
    bool is_untracked;    /* Events or markers were missed, so no number can be trusted. */
    bool distrusts_count; /* The records have contradicted the driver's count. */
    struct table by_id;
    /* By event number, the submissions whose marker has not been read. */
    struct table awaiting_marker;
    /* Submissions whose id is unproved, or that have a marker. The highest `id_range.after` is
     * first. */
    LIST_HEAD(, submission) id_ranges;
    struct table by_bracket; /* The submissions that have a FACT_BRACKET, by its id. */
    struct table graphs;
    struct table graph_by_grid_id; /* Has only the ids that have printed. */
};

/* Sets the nodes for the graph's next replays, and takes over the caller's hold on them. False if
 * memory ran out. */
bool grids_set_graph(struct grids *grids, uint32_t id, struct nodes *nodes);

/* Drops one hold on the graph, and frees it with the last. */
void grids_release_graph(struct grids *grids, uint32_t id);

/* These two take the event_launch and the event_launched of a submission that can print to the
 * ring. */
void grids_submitted(struct grids *grids, struct submission *submission);
void grids_accepted(struct grids *grids, struct submission *submission,
                    const struct event_launched *event);

/* Takes the marker, with its own `grid_id`, that the shim queued ahead of the launch of `event`. */
void grids_take_marker(struct grids *grids, uint64_t event, uint64_t grid_id);

/* Records that `grid_id` belongs to the submission, which is no replay. */
void grids_assign(struct grids *grids, struct submission *submission, uint64_t grid_id);

void grids_forget(struct grids *grids, struct submission *submission);
void grids_free(struct grids *grids);

/* The launch that has this bracket, whose kernel ran under `grid_id`; NULL if unknown. For a
 * bracket around a replay, or around a graph's copy, it is the replay's own, which has no kernel.
 */
struct launch *grids_bracketed(struct grids *grids, uint32_t bracket, uint64_t grid_id);

/* Below, `kernel` is the kernel that printed under `grid_id`, or NULL if unknown. */

/* The launch that `grid_id` is already proved to belong to, or NULL. */
struct launch *grids_known(const struct grids *grids, uint64_t grid_id,
                           const struct kernel *kernel);

struct claim {
    struct launch *launch; /* The owner of the id; NULL unless proved. */
    struct graph *graph;   /* The graph that the id belongs to, or NULL. */
    /* A candidate's launch call has not returned, and its result may settle the claim. */
    bool is_contested;
    bool refutes_count;
};

/* Looks for the owner of an id that grids_known() lacks. All events up to the owner's launch must
 * have been read. */
struct claim grids_claim(struct grids *grids, uint64_t grid_id, const struct kernel *kernel);

/* Passes the id of an unread record to graph_see_id(), unless a plain launch can own it: while a
 * graph is being instantiated, other threads' launches take ids among the graph's. */
void grids_see_id(const struct grids *grids, struct graph *graph, uint64_t grid_id,
                  const struct kernel *kernel);

/* The launch that dropped calls with `grid_id` belong to, or NULL unless the driver's count leaves
 * just one, which is no graph's. Dropped calls have no position in the ring, so markers prove
 * nothing about them. */
struct launch *grids_claim_plain(struct grids *grids, uint64_t grid_id);

/* Forgets every conclusion that rests on the driver's count of grid ids. */
void grids_distrust_count(struct grids *grids);

#endif
