#include "attribution.h"

#include "protocol/timing.h"
#include "protocol/warning.h"

static bool is_device_launched(uint64_t grid_id)
{
    return (int64_t)grid_id < 0;
}

void attribution_fall_back(struct source *source)
{
    static const char why[] = "the driver's count of grid ids has proved wrong";
    grids_distrust_count(&source->context->grids);
    if (atomic_exchange(&source->sink->channel->wants_markers, true))
        return;
    warning("%s: launch numbers so far may be wrong, and later launches get a marker", why);
    output_note_why(source->sink->output, NOTE_MARKERS, why);
}

/* Past this marker, a node of the graph may have another kernel. */
static bool ends_version(const struct source *source, const struct graph *graph, uint64_t ticket)
{
    const struct submission *next = table_get(&source->context->grids.by_ticket, ticket);
    return next && next->graph == graph->id && next->nodes->layout.version != graph->version;
}

/* Tells the graph of the ids in the records ahead. Returns whether more may yet follow. */
static bool sight_ahead(struct attribution *attribution, struct source *source, struct graph *graph)
{
    struct ring_reader *reader = &source->reader;
    struct ring_record record;
    uint64_t *until = &attribution->sighted_until;
    *until = *until > reader->position ? *until : reader->position;
    for (uint64_t size; *until < source->announced_until; *until += size) {
        if (!(size = ring_peek(reader, *until - reader->position, &attribution->copy, &record)))
            return false;
        const struct site *site = record.lanes ? sites_find(&source->sites, &record) : NULL;
        if (!site && record.lanes && record.description)
            site = sites_add(&source->sites, &record);
        if (site)
            grids_sight(&source->context->grids, graph, grid_id_of(&record, site), site->kernel);
        else if (!record.lanes && record.block & MARKER_OF_FUNCTION)
            modules_locate(&source->sites.modules, record.block, marker_value(&record));
        else if (!record.lanes && ends_version(source, graph, record.block))
            return false;
    }
    bool has_seen_all = graph->replay->state == SUBMISSION_ENDED &&
                        ring_look_ahead(reader, *until - reader->position,
                                        *until - reader->position + RECORD_UNIT) != RING_SEALED;
    return !has_seen_all && *until - reader->position < reader->size / 2;
}

/* Which node has an id can depend on which others print, so it waits while new ones are heard. */
static bool waits_for_other_nodes(struct attribution *attribution, struct source *source,
                                  struct graph *graph, bool may_wait)
{
    if (!graph_is_worth_waiting_for(graph))
        return false;
    bool waits = sight_ahead(attribution, source, graph) && may_wait &&
                 watchdog_idle_time(&attribution->news, source->reader.position + graph->heard) <
                     ATTRIBUTION_TIMEOUT;
    graph_match(graph, !waits);
    if (!waits) {
        graph->heard_when_given_up = graph->heard;
        attribution->sighted_until = 0;
    }
    return waits;
}

static bool settle_claim(struct attribution *attribution, struct source *source, uint64_t grid_id,
                         struct kernel *kernel, bool may_wait, struct claim *claim)
{
    struct grids *grids = &source->context->grids;
    grids->is_untracked |=
        __atomic_load_n(&source->reader.control->has_lost_marker, __ATOMIC_RELAXED) != 0;
    *claim = grids_claim(grids, grid_id, kernel);
    if (claim->refutes_count)
        attribution_fall_back(source);
    if (claim->launch || grids->is_untracked)
        return true;
    if (!claim->graph)
        return !claim->is_contested || !may_wait ||
               watchdog_idle_time(&attribution->news, source->reader.position) >=
                   ATTRIBUTION_TIMEOUT;
    bool waits = waits_for_other_nodes(attribution, source, claim->graph, may_wait);
    claim->launch = grids_known(grids, grid_id, kernel);
    return claim->launch || !waits;
}

bool attribute_record(struct attribution *attribution, struct source *source, uint64_t grid_id,
                      struct kernel *kernel, bool may_wait, struct launch **launch)
{
    struct claim claim = {0};
    if (!is_device_launched(grid_id) &&
        !settle_claim(attribution, source, grid_id, kernel, may_wait, &claim))
        return false;
    *attribution = (struct attribution){.copy = attribution->copy};
    enum origin origin = is_device_launched(grid_id) ? ORIGIN_DEVICE
                         : claim.graph               ? ORIGIN_GRAPH
                                                     : ORIGIN_UNKNOWN;
    if (claim.launch)
        *launch = claim.launch;
    else if (claim.graph && claim.graph->replay && !claim.graph->replay->nodes->layout.is_opaque)
        *launch = submission_stand_in(claim.graph->replay, grid_id, kernel, true);
    else
        *launch = ledger_add_stray(source->sink->ledger, source->context, grid_id, kernel, origin,
                                   clock_now());
    return true;
}

struct launch *attribute_loss(struct source *source, uint64_t grid_id)
{
    const struct submission *owner = table_get(&source->context->grids.by_id, grid_id);
    if (owner || is_device_launched(grid_id))
        return grids_known(&source->context->grids, grid_id, NULL);
    return grids_claim_plain(&source->context->grids, grid_id);
}
