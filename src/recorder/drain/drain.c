#include "drain.h"

#include <stdlib.h>

#include "buffer_lines.h"
#include "protocol/timing.h"
#include "protocol/warning.h"
#include "recorder/output/launch_notes.h"

enum { BYTES_PER_ROUND = 256 * 1024, MOST_NOTED_FORMATS = 1024 };

/* The bytes that a call would take in stock CUDA's FIFO: STOCK_HEADER, the format and the payload,
 * rounded up to whole slots of STOCK_SLOT. */
enum { STOCK_SLOT = 256, STOCK_HEADER = 64 };

/* One call of take_records(). No launch is retired meanwhile, so the round can keep what it has
 * found for one record, and a flood's next record mostly needs the same. */
struct drain_round {
    uint64_t now;
    bool may_wait;
    /* The rest is known unless `launch`, the owner of `grid_id` and `kernel`, is NULL. */
    struct launch *launch;
    uint64_t grid_id;
    const struct kernel *kernel;
    bool is_wanted;
    const char *id;
    uint64_t ticks, microseconds;
};

struct drain *drain_new(struct sink *sink, struct context *context, const struct event_ring *event)
{
    struct drain *drain = calloc(1, sizeof *drain);
    void *memory = drain ? shared_attach(event->memory_id, RING_DATA_OFFSET + event->size) : NULL;
    if (!memory) {
        free(drain);
        return NULL;
    }
    drain->sink = sink;
    drain->context = context;
    drain->sites.kernels = &sink->ledger->kernels;
    drain->clock_offset = event->clock_offset;
    ring_reader_init(&drain->reader, memory, event->size, event->salt);
    return drain;
}

bool drain_warm_up(struct drain *drain)
{
    const struct ring_reader *reader = &drain->reader;
    if (drain->is_warm || !drain->has_had_module)
        return false;
    shared_prefault(reader->control, RING_DATA_OFFSET + reader->size);
    return drain->is_warm = true;
}

void drain_free(struct drain *drain)
{
    output_render(drain->sink->output);
    sites_free(&drain->sites);
    shared_detach(drain->reader.control);
    ring_reader_free(&drain->reader);
    buffer_free(&drain->attribution.copy);
    buffer_free(&drain->lane);
    free(drain);
}

/* Whether the events that the next record may need have been read. */
static bool is_announced(const struct drain *drain)
{
    return drain->reader.position < drain->announced_until;
}

/* A marker's value is a grid id or a function's address; see ring.h. */
static uint64_t marker_value(const struct ring_record *marker)
{
    return marker->ticks << 32 | marker->grid_low;
}

static uint64_t grid_id_of(const struct ring_record *record, const struct site *site)
{
    return (uint64_t)site->grid_high << 32 | record->grid_low;
}

/* Finding the launch of a record */

static bool is_device_launched(uint64_t grid_id)
{
    return (int64_t)grid_id < 0;
}

void drain_fall_back_to_markers(struct drain *drain)
{
    static const char why[] = "the driver's count of grid ids has proved wrong";
    grids_distrust_count(&drain->context->grids);
    if (atomic_exchange(&drain->sink->channel->wants_markers, true))
        return;
    warning("%s: launch numbers so far may be wrong, and later launches get a marker", why);
    output_note(drain->sink->output, NOTE_MARKERS, FIELDS(field_text(KEY_WHY, why)));
}

/* Whether the marker with `key` begins a replay in which a node of `graph` has another kernel. */
static bool ends_version(const struct drain *drain, const struct graph *graph, uint64_t key)
{
    const struct submission *next = table_get(&drain->context->grids.awaiting_marker, key);
    return next && next->graph == graph->id && next->nodes->layout.version != graph->version;
}

/* Shows `graph` the grid ids of the records ahead of the next one. Returns whether more ids of this
 * replay may yet arrive. */
static bool scan_ahead(struct drain *drain, struct graph *graph)
{
    struct ring_reader *reader = &drain->reader;
    struct ring_record record;
    uint64_t *until = &drain->attribution.scanned_until;
    *until = *until > reader->position ? *until : reader->position;
    for (uint64_t size; *until < drain->announced_until; *until += size) {
        if (!(size =
                  ring_peek(reader, *until - reader->position, &drain->attribution.copy, &record)))
            return false;
        const struct site *site = record.lanes ? sites_find(&drain->sites, &record) : NULL;
        if (!site && record.lanes && record.description)
            site = sites_add(&drain->sites, &record);
        if (site)
            grids_see_id(&drain->context->grids, graph, grid_id_of(&record, site), site->kernel);
        else if (!record.lanes && record.block & MARKER_OF_FUNCTION)
            modules_locate(&drain->sites.modules, record.block, marker_value(&record));
        else if (!record.lanes && ends_version(drain, graph, record.block))
            return false;
    }
    bool has_seen_all = graph->replay->state == SUBMISSION_ENDED &&
                        ring_look_ahead(reader, *until - reader->position,
                                        *until - reader->position + RECORD_UNIT) != RING_SEALED;
    return !has_seen_all && *until - reader->position < reader->size / 2;
}

/* Whether the next record should wait. The node that owns its id can depend on which other nodes
 * print, so the record waits for as long as new ids keep arriving. */
static bool waits_for_other_nodes(struct drain *drain, struct graph *graph, bool may_wait)
{
    if (!graph_is_worth_waiting_for(graph))
        return false;
    bool waits = scan_ahead(drain, graph) && may_wait &&
                 watchdog_idle_time(&drain->attribution.news,
                                    drain->reader.position + graph->seen) < ATTRIBUTION_TIMEOUT;
    graph_match(graph, !waits);
    if (!waits) {
        graph->seen_when_given_up = graph->seen;
        drain->attribution.scanned_until = 0;
    }
    return waits;
}

static bool settle_claim(struct drain *drain, uint64_t grid_id, struct kernel *kernel,
                         bool may_wait, struct claim *claim)
{
    struct grids *grids = &drain->context->grids;
    grids->is_untracked |=
        __atomic_load_n(&drain->reader.control->has_lost_marker, __ATOMIC_RELAXED) != 0;
    *claim = grids_claim(grids, grid_id, kernel);
    if (claim->refutes_count)
        drain_fall_back_to_markers(drain);
    if (claim->launch || grids->is_untracked)
        return true;
    if (!claim->graph)
        return !claim->is_contested || !may_wait ||
               watchdog_idle_time(&drain->attribution.news, drain->reader.position) >=
                   ATTRIBUTION_TIMEOUT;
    bool waits = waits_for_other_nodes(drain, claim->graph, may_wait);
    claim->launch = grids_known(grids, grid_id, kernel);
    return claim->launch || !waits;
}

/* Finds or makes the launch of the ring's next record, whose events have been read. `kernel` is the
 * one that printed, or NULL if unknown. Returns false if the record should wait for later records
 * or events. Otherwise `*launch` is NULL only if memory ran out. */
static bool attribute_record(struct drain *drain, uint64_t grid_id, struct kernel *kernel,
                             bool may_wait, struct launch **launch)
{
    struct claim claim = {0};
    if (!is_device_launched(grid_id) && !settle_claim(drain, grid_id, kernel, may_wait, &claim))
        return false;
    drain->attribution = (struct attribution){.copy = drain->attribution.copy};
    enum origin origin = is_device_launched(grid_id) ? ORIGIN_DEVICE
                         : claim.graph               ? ORIGIN_GRAPH
                                                     : ORIGIN_UNKNOWN;
    if (claim.launch)
        *launch = claim.launch;
    else if (claim.graph && claim.graph->replay && !claim.graph->replay->nodes->layout.is_opaque)
        *launch = submission_placeholder(claim.graph->replay, grid_id, kernel, true);
    else
        *launch = ledger_add_stray(drain->sink->ledger, drain->context, grid_id, kernel, origin,
                                   clock_now());
    return true;
}

/* The launch of dropped calls, or NULL. A drop has no position in the ring, so markers cannot tell
 * which replay of a graph it belongs to. */
static struct launch *attribute_loss(struct drain *drain, uint64_t grid_id)
{
    const struct submission *owner = table_get(&drain->context->grids.by_id, grid_id);
    if (owner || is_device_launched(grid_id))
        return grids_known(&drain->context->grids, grid_id, NULL);
    return grids_claim_plain(&drain->context->grids, grid_id);
}

/* Taking records */

/* Converts a record's GPU time to log time. The two clocks drift apart, but no line is printed
 * before its launch or after it is read, so a time well outside those bounds corrects
 * `clock_offset`. */
static uint64_t time_of(struct drain *drain, uint64_t ticks, uint64_t launched, uint64_t *now)
{
    const uint64_t tolerance = 100 * MICROSECOND;
    uint64_t ticks_now = (*now + drain->clock_offset) >> TICK_SHIFT;
    int64_t ahead = (int64_t)((ticks - ticks_now) << FIELD_TIME) >> FIELD_TIME;
    uint64_t time = ((ticks_now + (uint64_t)ahead) << TICK_SHIFT) - drain->clock_offset;
    if ((int64_t)(time - *now) > 0)
        *now = clock_now();

    uint64_t bounded = (int64_t)(time - launched) < 0 ? launched : time;
    bounded = (int64_t)(bounded - *now) > 0 ? *now : bounded;
    if (time - bounded + tolerance > 2 * tolerance)
        drain->clock_offset += time - bounded;
    return output_time(drain->sink->output, bounded);
}

/* Notes, once for each format, that stock CUDA would garble it. */
static void note_stock_fault(struct sink *sink, struct site *site, const char *launch)
{
    uint64_t key = table_hash(site->garbled_text, site->format_size, 0);
    struct table *noted = &sink->noted_formats;
    if (noted->count < MOST_NOTED_FORMATS && !table_get(noted, key) &&
        table_put(noted, key, noted)) {
        output_note(sink->output, NOTE_FORMAT,
                    FIELDS(field_text(KEY_ID, launch), field_text(KEY_TEXT, site->garbled_text),
                           field_text(KEY_FAULT, site->traits->stock_fault)));
    }
    free(site->garbled_text);
    site->garbled_text = NULL;
}

__attribute__((always_inline)) static inline void pass_to_output(struct sink *sink,
                                                                 const struct drain_round *round,
                                                                 const struct calls *calls,
                                                                 const uint64_t *payload)
{
    struct launch *launch = round->launch;
    uint64_t count = (uint64_t)__builtin_popcount(calls->lanes);
    uint64_t stock_size = STOCK_HEADER + calls->site->format_size + calls->words * sizeof *payload;
    ledger_count_delivered(sink->ledger, launch, count,
                           count * ((stock_size + STOCK_SLOT - 1) / STOCK_SLOT));
    if (joiner_wants(sink->joiner, launch, calls)) {
        joiner_add(sink->joiner, launch, calls, payload);
    } else {
        output_calls(sink->output, calls, payload, round->id);
        if (sink->joiner->stop.is_watching)
            stop_at_watch_calls(&sink->joiner->stop, launch, calls, payload);
    }
    output_advance(sink->output);
}

/* Passes a record on one lane at a time, since a whole warp's long strings would make a batch many
 * times its normal size. */
static void pass_to_output_by_lane(struct drain *drain, const struct drain_round *round,
                                   struct calls calls, const uint64_t *payload)
{
    struct sink *sink = drain->sink;
    const struct calls all = calls;
    for (uint32_t lanes = all.lanes, rank = 0; lanes; lanes &= lanes - 1) {
        const uint64_t *own = calls_payload(&all, payload, rank++, &drain->lane);
        calls.lanes = lanes & -lanes;
        if (own)
            pass_to_output(sink, round, &calls, own);
        else
            note_lost_calls(sink->output, sink->ledger, round->launch, 1, LOST_NO_MEMORY);
    }
}

static void deliver(struct drain *drain, struct drain_round *round, struct site *site,
                    const struct ring_record *record)
{
    struct sink *sink = drain->sink;
    if (record->ticks != round->ticks) {
        const struct submission *submission = round->launch->submission;
        uint64_t launched = submission->stream ? submission->time : sink->output->started;
        round->ticks = record->ticks;
        drain->newest_time = round->microseconds =
            time_of(drain, record->ticks, launched, &round->now);
    }
    struct calls calls = {
        .site = site,
        .microseconds = round->microseconds,
        .block = {(uint32_t)record->block, (uint16_t)(record->block >> 32),
                  (uint32_t)(record->block >> 48)},
        .lanes = record->lanes,
        .warp = record->warp,
        .words = record->words,
    };
    if (site->garbled_text)
        note_stock_fault(sink, site, round->id);
    if (calls.words > MOST_SHORT_WORDS)
        pass_to_output_by_lane(drain, round, calls, record->payload);
    else
        pass_to_output(sink, round, &calls, record->payload);
}

/* Sets `round->launch`, and makes it the one that prints. Like take_marker() and take_calls(), it
 * returns false if the record must wait. */
static bool find_launch(struct drain *drain, struct drain_round *round, const struct site *site,
                        uint64_t grid_id)
{
    if (round->launch && grid_id == round->grid_id && site->kernel == round->kernel)
        return true;
    round->grid_id = grid_id;
    round->kernel = site->kernel;
    round->ticks = UINT64_MAX;
    round->launch = grids_known(&drain->context->grids, grid_id, site->kernel);
    if (!round->launch &&
        !(is_announced(drain) &&
          attribute_record(drain, grid_id, site->kernel, round->may_wait, &round->launch)))
        return false;
    struct sink *sink = drain->sink;
    if (round->launch && round->launch != sink->joiner->latest)
        joiner_switch_launch(sink->joiner, round->launch);
    round->is_wanted = launch_is_wanted(round->launch);
    if (round->is_wanted) {
        note_launch(sink->output, round->launch);
        round->id = launch_id(round->launch);
    }
    return true;
}

static bool take_marker(struct drain *drain, struct drain_round *round,
                        const struct ring_record *marker)
{
    if (!is_announced(drain))
        return false;
    if (marker->block & MARKER_OF_FUNCTION)
        modules_locate(&drain->sites.modules, marker->block, marker_value(marker));
    else
        grids_take_marker(&drain->context->grids, marker->block, marker_value(marker));
    round->launch = NULL;
    return true;
}

/* A record of our kernels names its launch by its bracket, since it has a grid id of its own. */
static bool take_buffer_record(struct drain *drain, struct drain_round *round,
                               const struct site *site, const struct ring_record *record)
{
    struct sink *sink = drain->sink;
    if (!is_announced(drain))
        return false;
    round->launch = NULL;
    struct launch *launch = grids_bracketed(&drain->context->grids, buffer_lines_bracket(record),
                                            grid_id_of(record, site));
    if (launch && launch != sink->joiner->latest)
        joiner_switch_launch(sink->joiner, launch);
    uint64_t count = (uint64_t)__builtin_popcount(record->lanes);
    uint64_t launched = launch ? launch->submission->time : sink->output->started;
    drain->newest_time = time_of(drain, record->ticks, launched, &round->now);
    if (!launch_is_wanted(launch)) {
        ledger_count_filtered(sink->ledger, count);
        sink->has_filtered_change |= site->buffer_site % BUFFER_RECORDS != BUFFER_ELEMENT;
    } else if (!buffer_lines_add(sink, site->buffer_site, record, launch, drain->newest_time)) {
        note_lost_calls(sink->output, sink->ledger, launch, count, LOST_OVERWRITTEN);
    }
    return true;
}

static bool take_calls(struct drain *drain, struct drain_round *round,
                       const struct ring_record *record)
{
    struct sink *sink = drain->sink;
    struct site *site = sites_find(&drain->sites, record);
    if (!site && record->description) {
        if (!is_announced(drain))
            return false;
        if ((site = sites_add(&drain->sites, record)))
            site->is_exact = sink->channel->options.exact;
    }
    if (site && site->buffer_site)
        return take_buffer_record(drain, round, site, record);
    if (site && !find_launch(drain, round, site, grid_id_of(record, site)))
        return false;

    uint64_t count = (uint64_t)__builtin_popcount(record->lanes);
    if (!site || !round->launch)
        note_lost_calls(sink->output, sink->ledger, NULL, count,
                        site || record->description ? LOST_NO_MEMORY : LOST_OVERWRITTEN);
    else if (round->is_wanted &&
             (!sink->ledger->kernels.filter.is_stopped || launch_is_wanted(round->launch)))
        deliver(drain, round, site, record);
    else
        ledger_count_filtered(sink->ledger, count);
    return true;
}

/* Advances `seen_until` over finished records, and returns whether it moved. */
static bool see_further(struct drain *drain)
{
    const struct ring_reader *reader = &drain->reader;
    uint64_t from = drain->seen_until > reader->position ? drain->seen_until : reader->position;
    uint64_t distance = from - reader->position;
    drain->seen_until = from + ring_sealed_bytes(reader, distance, distance + BYTES_PER_ROUND);
    return drain->seen_until > from;
}

static bool take_records(struct drain *drain, bool may_wait)
{
    struct ring_reader *reader = &drain->reader;
    struct drain_round round = {.now = clock_now(), .may_wait = may_wait};
    uint64_t start = reader->position;
    drain->announced_until = may_wait ? drain->seen_until : start + reader->size;
    drain->is_waiting = false;
    batch_forget_launch(drain->sink->output->batch);
    struct ring_record record;
    for (uint32_t size; reader->position - start < BYTES_PER_ROUND && !drain->is_waiting &&
                        (size = ring_next(reader, &record));) {
        drain->is_waiting = !(record.lanes ? take_calls(drain, &round, &record)
                                           : take_marker(drain, &round, &record));
        if (!drain->is_waiting)
            ring_pass(reader, &record, size);
    }
    if (reader->position != start)
        ring_release(reader);
    if (sites_need_pruning(&drain->sites)) {
        output_render(drain->sink->output);
        sites_prune(&drain->sites);
    }
    return (drain->is_waiting && see_further(drain)) || reader->position != start;
}

/* Counting the calls that left no readable record */

static uint64_t recent_head(const struct ring_reader *reader)
{
    return __atomic_load_n(&reader->control->recent_head, __ATOMIC_RELAXED);
}

/* Whether `final_head` shows calls that were not taken. A RECORD_UNIT is added so that a head at
 * our own position counts too, if its count of calls differs from ours. */
static bool final_head_shows_more(const struct drain *drain)
{
    const struct ring_reader *reader = &drain->reader;
    return drain->gaps.has_final_head && drain->gaps.final_head != reader->head &&
           ring_is_behind(reader, drain->gaps.final_head + head_step(RECORD_UNIT, 0));
}

bool drain_expects_more(const struct drain *drain)
{
    const struct ring_reader *reader = &drain->reader;
    return ring_is_behind(reader, recent_head(reader)) || final_head_shows_more(drain) ||
           ring_look_ahead(reader, 0, HEAD_HINT_BYTES) != RING_NOTHING;
}

bool drain_is_stuck(const struct drain *drain)
{
    return drain->gaps.watchdog.idle_for > GAP_TIMEOUT &&
           drain->gaps.watchdog.value == drain->reader.position;
}

/* Skips a destroyed stretch of the ring, and counts its calls as lost. If no later record shows
 * where the stretch ends, a head that the device reported does. Returns whether the reader
 * moved. */
static bool step_over(struct drain *drain, uint64_t proven_head)
{
    struct ring_reader *reader = &drain->reader;
    enum record_state state = ring_look_ahead(reader, 0, RECORD_UNIT);
    bool was_interrupted = drain->gaps.gpu_has_stopped && state != RING_SEALED;
    uint64_t start = reader->head;
    uint64_t calls;
    if (!ring_skip(reader, drain->gaps.gpu_has_stopped ? SKIP_TO_SEALED : SKIP_TO_ANY, &calls) &&
        drain->gaps.has_final_head)
        calls = ring_skip_to(reader, drain->gaps.final_head);
    if (reader->head == start && ring_is_behind(reader, proven_head))
        calls = ring_skip_to(reader, proven_head);
    if (reader->head == start && drain->gaps.gpu_has_stopped)
        ring_skip(reader, SKIP_TO_THE_END, &calls);
    note_lost_calls(drain->sink->output, drain->sink->ledger, NULL, calls,
                    was_interrupted ? LOST_HALF_WRITTEN : LOST_OVERWRITTEN);
    ring_release(reader);
    return reader->head != start;
}

/* Whether no warp can still be writing the next record. If so, no warp is writing any record before
 * `*head`. */
static bool is_proved_destroyed(const struct drain *drain, uint64_t *head)
{
    const struct ring_reader *reader = &drain->reader;
    enum record_state state = ring_look_ahead(reader, 0, RECORD_UNIT);
    *head = recent_head(reader);
    if (drain->gaps.gpu_has_stopped || (!drain->context->open_printers && state != RING_UNFINISHED))
        return true;
    *head = __atomic_load_n(&reader->control->sealed_head, __ATOMIC_ACQUIRE);
    return ring_is_behind(reader, *head) || state == RING_SEALED;
}

/* For a ring with no readable record: steps over records that are proved to be destroyed, and
 * returns whether to read again. A record that a warp may still be writing is never skipped,
 * however long that takes. */
static bool gaps_watch(struct drain *drain)
{
    struct ring_reader *reader = &drain->reader;
    uint64_t head;
    if (!drain_expects_more(drain)) {
        drain->gaps.watchdog = drain->gaps.proof = (struct watchdog){0};
        return false;
    }
    watchdog_idle_time(&drain->gaps.watchdog, reader->position);
    if (!is_proved_destroyed(drain, &head)) {
        drain->gaps.proof = (struct watchdog){0};
        return false;
    }
    if (reader->position >= drain->gaps.proven_until &&
        watchdog_idle_time(&drain->gaps.proof, reader->position) < SEAL_DELAY)
        return false;
    struct ring_record record;
    if (ring_next(reader, &record)) /* The record was finished just before the proof. */
        return true;
    if (reader->position >= drain->gaps.proven_until && ring_is_behind(reader, head))
        drain->gaps.proven_until = reader->position + ring_distance_to(reader, head);
    return step_over(drain, head);
}

/* As gaps_watch(), once the GPU can write no more, so that every unfinished record is lost. */
static bool gaps_step_over_last(struct drain *drain)
{
    drain->gaps.gpu_has_stopped = true;
    bool may_hide_more =
        !drain->gaps.has_final_head && (drain->has_had_module || drain->sink->ledger->is_untracked);
    return (may_hide_more || drain_expects_more(drain)) &&
           step_over(drain, recent_head(&drain->reader));
}

static void warn_of(struct sink *sink, enum loss why)
{
    static const char *const warnings[LOSS_KINDS] = {
        "the ring is full, and --on-full=drop drops lines; the log counts them",
        "the recorder stalled, and the GPU dropped lines; the log counts them",
        "a printf call is larger than the ring, and is dropped; raise --ring-size",
    };
    if (!sink->has_warned_of[why] &&
        (why != LOSS_STALLED || !atomic_exchange(&sink->channel->has_warned_of_stall, true)))
        warning("%s", warnings[why]);
    sink->has_warned_of[why] = true;
}

static void report_slot(struct drain *drain, size_t index, bool may_wait)
{
    static const enum loss_reason causes[LOSS_KINDS] = {LOST_RING_FULL, LOST_STALLED,
                                                        LOST_TOO_LARGE};
    const struct loss_slot *slot = &drain->reader.control->losses[index];
    for (enum loss why = 0; why < LOSS_KINDS; why++) {
        uint64_t *reported = &drain->gaps.reported_losses[index][why];
        uint64_t word = __atomic_load_n(&slot->calls[why], __ATOMIC_ACQUIRE);
        uint64_t calls = word >> COUNT_CHECK_BITS;
        if (calls <= *reported || word != checked_count(calls, drain->reader.salt))
            continue;
        uint64_t grid_id = __atomic_load_n(&slot->grid_id, __ATOMIC_RELAXED);
        struct launch *launch = grid_id ? attribute_loss(drain, grid_id) : NULL;
        if (!launch && grid_id && may_wait && pipe_used(&drain->sink->channel->events))
            return; /* The slot's launch may be among the unread events. */
        note_lost_calls(drain->sink->output, drain->sink->ledger, launch, calls - *reported,
                        causes[why]);
        *reported = calls;
        warn_of(drain->sink, why);
    }
}

static void gaps_report_drops(struct drain *drain, bool may_wait)
{
    if (__atomic_load_n(&drain->reader.control->has_losses, __ATOMIC_ACQUIRE))
        for (size_t index = 0; index <= LOSS_SLOTS; index++)
            report_slot(drain, index, may_wait);
}

/* Rounds over the ring */

/* Nsight Compute runs a launch several times over the same stretch of the ring, so records are left
 * alone until it has finished, or the ring is half full. */
static bool is_held_by_profiler(struct drain *drain)
{
    const struct ring_reader *reader = &drain->reader;
    if (!drain->sink->channel->profiled_launches) {
        drain->overflowed_profiler = false;
        return false;
    }
    uint64_t half = reader->size / 2;
    drain->overflowed_profiler |= ring_look_ahead(reader, half, half + half / 4) != RING_NOTHING;
    return !drain->overflowed_profiler;
}

bool drain_some(struct drain *drain, bool application_is_gone)
{
    if (!application_is_gone && is_held_by_profiler(drain))
        return false;
    if (take_records(drain, true))
        return true;
    return !drain->is_waiting && !drain->reader.copy.failed && gaps_watch(drain);
}

void drain_all(struct drain *drain, bool gpu_has_stopped)
{
    uint64_t limit = drain->reader.position + drain->reader.size;
    do {
        while (drain->reader.position < limit && take_records(drain, false))
            ;
    } while (gpu_has_stopped && gaps_step_over_last(drain));
    gaps_report_drops(drain, false);
}

void drain_report_drops(struct drain *drain)
{
    if (!is_held_by_profiler(drain))
        gaps_report_drops(drain, true);
}
