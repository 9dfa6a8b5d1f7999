#include "grids.h"

#include <stdlib.h>

bool grids_set_graph(struct grids *grids, uint32_t id, struct nodes *nodes)
{
    struct graph *graph = table_get(&grids->graphs, id);
    if (!graph && (graph = calloc(1, sizeof *graph)))
        *graph = (struct graph){.id = id, .holders = 1};
    if (!graph || !table_put(&grids->graphs, id, graph)) {
        free(graph);
        nodes_release(nodes);
        return false;
    }
    nodes_release(graph->nodes);
    graph->nodes = nodes;
    return true;
}

void grids_release_graph(struct grids *grids, uint32_t id)
{
    struct graph *graph = table_get(&grids->graphs, id);
    if (!graph || --graph->holders)
        return;
    const struct graph_layout *layout = &graph->nodes->layout;
    for (uint64_t offset = 1; offset <= layout->id_count; offset++)
        table_remove(&grids->graph_by_grid_id, layout->ids_after + offset);
    graph_free(table_remove(&grids->graphs, id));
}

static void list_range(struct grids *grids, struct submission *submission)
{
    struct submission *higher = NULL, *each;
    LIST_FOREACH (each, &grids->id_ranges, id_range.link) {
        if (each->id_range.after <= submission->id_range.after)
            break;
        higher = each;
    }
    if (higher)
        LIST_INSERT_AFTER(higher, submission, id_range.link);
    else
        LIST_INSERT_HEAD(&grids->id_ranges, submission, id_range.link);
    submission->id_range.is_listed = true;
}

static void unlist_range(struct submission *submission)
{
    if (submission->id_range.is_listed)
        LIST_REMOVE(submission, id_range.link);
    submission->id_range.is_listed = false;
}

void grids_assign(struct grids *grids, struct submission *submission, uint64_t grid_id)
{
    if (!table_put(&grids->by_id, grid_id, submission))
        return;
    submission->id_range.grid_id = grid_id;
    /* A range with a marker stays listed, as the upper end of the range below it. */
    if (!submission->id_range.has_marker)
        unlist_range(submission);
}

void grids_submitted(struct grids *grids, struct submission *submission)
{
    struct id_range *range = &submission->id_range;
    range->through = UINT64_MAX;
    if (range->has_marker) {
        grids->is_untracked |= !table_put(&grids->awaiting_marker, submission->event, submission);
    } else if (!submission->nodes && !grids->distrusts_count) {
        list_range(grids, submission);
        if ((range->is_counted = submission->launch.kernel))
            submission->launch.kernel->counted_launches++;
    }
}

void grids_accepted(struct grids *grids, struct submission *submission,
                    const struct event_launched *event)
{
    struct id_range *range = &submission->id_range;
    struct graph *graph = table_get(&grids->graphs, submission->graph);
    if (graph && event->lacks_marker)
        graph->is_untrusted = true;
    if (range->has_marker || !range->is_listed)
        return;
    range->through = event->ids_through;
    if (event->code)
        unlist_range(submission);
    else if (range->through == range->after + 1)
        grids_assign(grids, submission, range->through);
    else if (range->after < event->grid_id && event->grid_id <= range->through)
        grids_assign(grids, submission, event->grid_id);
}

void grids_take_marker(struct grids *grids, uint64_t event, uint64_t grid_id)
{
    struct submission *submission = table_remove(&grids->awaiting_marker, event);
    if (submission && submission->nodes) {
        graph_begin_replay(table_get(&grids->graphs, submission->graph), submission);
    } else if (submission) {
        submission->id_range.after = grid_id;
        list_range(grids, submission);
    }
}

void grids_forget(struct grids *grids, struct submission *submission)
{
    struct id_range *range = &submission->id_range;
    unlist_range(submission);
    if (range->is_counted)
        submission->launch.kernel->counted_launches--;
    if (range->has_marker)
        table_remove(&grids->awaiting_marker, submission->event);
    if (table_get(&grids->by_id, range->grid_id) == submission)
        table_remove(&grids->by_id, range->grid_id);
    table_remove(&grids->by_bracket, facts_bracket(submission->facts));
    struct graph *graph = table_get(&grids->graphs, submission->graph);
    if (graph && graph->replay == submission)
        graph->replay = NULL;
    grids_release_graph(grids, submission->graph);
}

void grids_free(struct grids *grids)
{
    table_free(&grids->by_id, NULL);
    table_free(&grids->awaiting_marker, NULL);
    table_free(&grids->by_bracket, NULL);
    table_free(&grids->graph_by_grid_id, NULL);
    table_free(&grids->graphs, graph_free);
}

static bool could_be(const struct launch *launch, const struct kernel *kernel)
{
    return launch && (!kernel || !launch->kernel || launch->kernel == kernel);
}

struct launch *grids_known(const struct grids *grids, uint64_t grid_id, const struct kernel *kernel)
{
    struct submission *submission = table_get(&grids->by_id, grid_id);
    const struct graph *graph = submission ? NULL : table_get(&grids->graph_by_grid_id, grid_id);
    struct launch *launch = submission ? &submission->launch
                            : graph    ? graph_find(graph, grid_id)
                                       : NULL;
    return could_be(launch, kernel) ? launch : NULL;
}

static struct graph *graph_with(struct grids *grids, uint64_t grid_id)
{
    struct graph *found = table_get(&grids->graph_by_grid_id, grid_id);
    if (found)
        return found;
    size_t cursor = 0;
    for (struct graph *graph; (graph = table_next(&grids->graphs, &cursor));) {
        if (!graph_has_id(graph, grid_id))
            continue;
        if (found) /* Two graphs were instantiated at once, so neither's ids prove anything. */
            found->is_untrusted = graph->is_untrusted = true;
        found = graph;
    }
    if (found)
        table_put(&grids->graph_by_grid_id, grid_id, found);
    return found;
}

struct launch *grids_bracketed(struct grids *grids, uint32_t bracket, uint64_t grid_id)
{
    struct submission *submission = table_get(&grids->by_bracket, bracket);
    if (submission)
        return &submission->launch;
    const struct graph *graph = graph_with(grids, grid_id);
    if (!graph || !graph->replay || graph->is_untrusted || grids->is_untracked)
        return NULL;
    const struct nodes *nodes = graph->replay->nodes;
    const struct node *node = nodes_bracketed(nodes, bracket);
    return node ? submission_launch(graph->replay, (size_t)(node - nodes->at))
                : &graph->replay->launch;
}

static struct submission *behind_marker(struct submission *nearest, const struct kernel *kernel)
{
    bool is_sure = !nearest->id_range.grid_id && !nearest->id_range.raced &&
                   nearest->state != SUBMISSION_REFUSED && could_be(&nearest->launch, kernel);
    return is_sure ? nearest : NULL;
}

struct candidates {
    struct submission *last;
    size_t count;
    bool has_open_range;
};

static struct candidates ranges_around(const struct grids *grids, uint64_t grid_id,
                                       const struct kernel *kernel)
{
    struct candidates found = {0};
    struct submission *each;
    LIST_FOREACH (each, &grids->id_ranges, id_range.link) {
        if (grid_id <= each->id_range.after)
            continue;
        if (each->id_range.has_marker) {
            found.last = behind_marker(each, kernel);
            found.count += found.last != NULL;
            break;
        }
        if (grid_id > each->id_range.through || !could_be(&each->launch, kernel))
            continue;
        found.last = each;
        found.count++;
        found.has_open_range |= each->id_range.through == UINT64_MAX;
    }
    return found;
}

/* Whether a record contradicts the driver's count: the count gave its id to another kernel, or to
 * no launch although launches of its kernel were counted. */
static bool refutes_count(const struct grids *grids, uint64_t grid_id, const struct kernel *kernel)
{
    const struct submission *owner = table_get(&grids->by_id, grid_id);
    return !grids->distrusts_count && kernel &&
           (owner ? owner->id_range.is_counted : kernel->counted_launches > 0);
}

struct claim grids_claim(struct grids *grids, uint64_t grid_id, const struct kernel *kernel)
{
    struct claim claim = {.graph = graph_with(grids, grid_id)};
    if (grids->is_untracked)
        return claim;
    struct candidates plain = ranges_around(grids, grid_id, kernel);
    if (claim.graph && (!plain.count || (plain.last && plain.last->id_range.has_marker))) {
        graph_see_id(claim.graph, grid_id, kernel);
        struct launch *launch = graph_find(claim.graph, grid_id);
        claim.launch = could_be(launch, kernel) ? launch : NULL;
    } else if (!claim.graph && plain.count == 1 && plain.last) {
        grids_assign(grids, plain.last, grid_id);
        claim.launch = &plain.last->launch;
    } else {
        claim.graph = NULL;
        claim.is_contested = plain.has_open_range;
        claim.refutes_count = !plain.count && refutes_count(grids, grid_id, kernel);
    }
    return claim;
}

void grids_see_id(const struct grids *grids, struct graph *graph, uint64_t grid_id,
                  const struct kernel *kernel)
{
    if (!graph_has_id(graph, grid_id) || graph_has_seen(graph, grid_id) ||
        table_get(&grids->by_id, grid_id))
        return;
    struct candidates plain = ranges_around(grids, grid_id, kernel);
    if (!plain.count || (plain.last && plain.last->id_range.has_marker))
        graph_see_id(graph, grid_id, kernel);
}

struct launch *grids_claim_plain(struct grids *grids, uint64_t grid_id)
{
    struct candidates plain = ranges_around(grids, grid_id, NULL);
    bool is_sure = plain.count == 1 && plain.last && !plain.last->id_range.has_marker &&
                   !grids->is_untracked && !graph_with(grids, grid_id);
    return is_sure ? &plain.last->launch : NULL;
}

void grids_distrust_count(struct grids *grids)
{
    grids->distrusts_count = true;
    table_free(&grids->by_id, NULL);
    while (!LIST_EMPTY(&grids->id_ranges))
        unlist_range(LIST_FIRST(&grids->id_ranges));
    size_t cursor = 0;
    for (struct graph *graph; (graph = table_next(&grids->graphs, &cursor));)
        graph->is_untrusted = true;
}
