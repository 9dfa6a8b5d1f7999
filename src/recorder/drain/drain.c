#include "drain.h"

#include <stdlib.h>

#include "recorder/output/launch_notes.h"

enum { BYTES_PER_TURN = 256 * 1024, MOST_NOTED_FORMATS = 1024 };

/* Stock CUDA's FIFO gives a call whole slots for a header, the format and the payload. */
enum { STOCK_SLOT = 256, STOCK_HEADER = 64 };

/* No launch is retired during a turn, so the last one found can be kept. */
struct turn {
    uint64_t now;
    bool may_wait;
    uint64_t grid_id;
    const struct kernel *kernel;
    struct launch *launch;
};

struct drain *drain_new(struct sink *sink, struct context *context, const struct event_ring *event)
{
    struct drain *drain = calloc(1, sizeof *drain);
    void *memory = drain ? shared_attach(event->memory_id, RING_DATA_OFFSET + event->size) : NULL;
    if (!memory) {
        free(drain);
        return NULL;
    }
    drain->source.sink = sink;
    drain->source.context = context;
    drain->source.sites.kernels = &sink->ledger->kernels;
    drain->clock_offset = event->clock_offset;
    ring_reader_init(&drain->source.reader, memory, event->size, event->salt);
    return drain;
}

bool drain_warm_up(struct drain *drain)
{
    const struct ring_reader *reader = &drain->source.reader;
    if (drain->is_warm || !drain->source.has_had_module)
        return false;
    shared_prefault(reader->control, RING_DATA_OFFSET + reader->size);
    return drain->is_warm = true;
}

void drain_free(struct drain *drain)
{
    output_render(drain->source.sink->output);
    sites_free(&drain->source.sites);
    shared_detach(drain->source.reader.control);
    ring_reader_free(&drain->source.reader);
    buffer_free(&drain->attribution.copy);
    buffer_free(&drain->lane);
    free(drain);
}

/* The two clocks drift apart. No line is printed before its launch or after it is read, so a time
 * well outside those bounds corrects the offset. */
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
    return output_time(drain->source.sink->output, bounded);
}

/* Tells once for each format that stock CUDA would garble it. */
static void note_stock_fault(struct sink *sink, struct site *site, const char *launch)
{
    uint64_t key = table_hash(site->garbled_text, site->format_size, 0);
    struct table *noted = &sink->noted_formats;
    if (noted->count < MOST_NOTED_FORMATS && !table_get(noted, key) &&
        table_put(noted, key, noted)) {
        struct buffer *note = output_note(sink->output, NOTE_FORMAT);
        log_note_text(note, KEY_ID, launch);
        log_note_text(note, KEY_TEXT, site->garbled_text);
        log_note_text(note, KEY_FAULT, site->facts->stock_fault);
        log_note_end(note);
    }
    free(site->garbled_text);
    site->garbled_text = NULL;
}

static void hand_on(struct sink *sink, struct launch *launch, const struct calls *calls,
                    const uint64_t *payload)
{
    uint64_t count = (uint64_t)__builtin_popcount(calls->lanes);
    uint64_t stock_size = STOCK_HEADER + calls->site->format_size + calls->words * sizeof *payload;
    ledger_count_delivered(sink->ledger, launch, count,
                           count * ((stock_size + STOCK_SLOT - 1) / STOCK_SLOT));
    if (joiner_wants(sink->joiner, launch, calls)) {
        joiner_add(sink->joiner, launch, calls, payload);
    } else {
        output_calls(sink->output, calls, payload, launch_id(launch));
        if (sink->joiner->stop.is_watching)
            stop_at_watch_calls(&sink->joiner->stop, launch, calls, payload);
    }
    output_advance(sink->output);
}

/* A warp's long strings together would make every batch many times its size. */
static void hand_on_by_lane(struct drain *drain, struct launch *launch, struct calls calls,
                            const uint64_t *payload)
{
    struct sink *sink = drain->source.sink;
    const struct calls all = calls;
    for (uint32_t lanes = all.lanes, rank = 0; lanes; lanes &= lanes - 1) {
        const uint64_t *own = calls_payload(&all, payload, rank++, &drain->lane);
        calls.lanes = lanes & -lanes;
        if (own)
            hand_on(sink, launch, &calls, own);
        else
            note_lost_calls(sink->output, sink->ledger, launch, 1, LOST_NO_MEMORY);
    }
}

static void deliver(struct drain *drain, struct turn *turn, struct site *site,
                    const struct ring_record *record)
{
    struct sink *sink = drain->source.sink;
    struct launch *launch = turn->launch;
    uint64_t launched =
        launch->submission->stream ? launch->submission->time : sink->output->started;
    struct calls calls = {
        .site = site,
        .microseconds = time_of(drain, record->ticks, launched, &turn->now),
        .block = {(uint32_t)record->block, (uint16_t)(record->block >> 32),
                  (uint32_t)(record->block >> 48)},
        .lanes = record->lanes,
        .warp = record->warp,
        .words = record->words,
    };
    drain->newest_time = calls.microseconds;
    note_launch(sink->output, launch);
    if (site->garbled_text)
        note_stock_fault(sink, site, launch_id(launch));
    if (calls.words > MOST_SHORT_WORDS)
        hand_on_by_lane(drain, launch, calls, record->payload);
    else
        hand_on(sink, launch, &calls, record->payload);
}

/* This and the next two return false if the record must wait. */
static bool find_launch(struct drain *drain, struct turn *turn, const struct site *site,
                        uint64_t grid_id)
{
    if (turn->launch && grid_id == turn->grid_id && site->kernel == turn->kernel)
        return true;
    turn->grid_id = grid_id;
    turn->kernel = site->kernel;
    turn->launch = grids_known(&drain->source.context->grids, grid_id, site->kernel);
    return turn->launch || (source_is_announced(&drain->source) &&
                            attribute_record(&drain->attribution, &drain->source, grid_id,
                                             site->kernel, turn->may_wait, &turn->launch));
}

static bool take_marker(struct source *source, struct turn *turn, const struct ring_record *marker)
{
    if (!source_is_announced(source))
        return false;
    if (marker->block & MARKER_OF_FUNCTION)
        modules_locate(&source->sites.modules, marker->block, marker_value(marker));
    else
        grids_marked(&source->context->grids, marker->block, marker_value(marker));
    turn->launch = NULL;
    return true;
}

static bool take_calls(struct drain *drain, struct turn *turn, const struct ring_record *record)
{
    struct source *source = &drain->source;
    struct sink *sink = source->sink;
    struct site *site = sites_find(&source->sites, record);
    if (!site && record->description) {
        if (!source_is_announced(source))
            return false;
        if ((site = sites_add(&source->sites, record)))
            site->is_exact = sink->channel->options.exact;
    }
    if (site && !find_launch(drain, turn, site, grid_id_of(record, site)))
        return false;

    if (site && turn->launch && turn->launch != sink->joiner->latest)
        joiner_turn_to(sink->joiner, turn->launch);
    uint64_t count = (uint64_t)__builtin_popcount(record->lanes);
    if (!site || !turn->launch)
        note_lost_calls(sink->output, sink->ledger, NULL, count,
                        site || record->description ? LOST_NO_MEMORY : LOST_OVERWRITTEN);
    else if (launch_is_wanted(turn->launch))
        deliver(drain, turn, site, record);
    else
        ledger_count_filtered(sink->ledger, count);
    return true;
}

/* Returns whether it has seen further than before. */
static bool see_further(struct source *source)
{
    const struct ring_reader *reader = &source->reader;
    uint64_t from = source->seen_until > reader->position ? source->seen_until : reader->position;
    uint64_t distance = from - reader->position;
    source->seen_until = from + ring_sealed_bytes(reader, distance, distance + BYTES_PER_TURN);
    return source->seen_until > from;
}

static bool take_records(struct drain *drain, bool may_wait)
{
    struct source *source = &drain->source;
    struct ring_reader *reader = &source->reader;
    struct turn turn = {.now = clock_now(), .may_wait = may_wait};
    uint64_t start = reader->position;
    source->announced_until = may_wait ? source->seen_until : start + reader->size;
    drain->is_waiting = false;
    struct ring_record record;
    for (uint32_t size; reader->position - start < BYTES_PER_TURN && !drain->is_waiting &&
                        (size = ring_next(reader, &record));) {
        drain->is_waiting = !(record.lanes ? take_calls(drain, &turn, &record)
                                           : take_marker(source, &turn, &record));
        if (!drain->is_waiting)
            ring_pass(reader, &record, size);
    }
    if (reader->position != start)
        ring_release(reader);
    if (sites_need_pruning(&source->sites)) {
        output_render(source->sink->output);
        sites_prune(&source->sites);
    }
    return (drain->is_waiting && see_further(source)) || reader->position != start;
}

/* Nsight Compute runs a launch several times over the same stretch of the ring, so records are left
 * alone until it has finished. */
static bool is_held_by_profiler(struct drain *drain)
{
    const struct ring_reader *reader = &drain->source.reader;
    if (!drain->source.sink->channel->profiled_launches) {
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
    return !drain->is_waiting && !drain->source.reader.copy.failed &&
           gaps_watch(&drain->gaps, &drain->source);
}

void drain_all(struct drain *drain, bool gpu_has_stopped)
{
    struct source *source = &drain->source;
    uint64_t limit = source->reader.position + source->reader.size;
    do {
        while (source->reader.position < limit && take_records(drain, false))
            ;
    } while (gpu_has_stopped && gaps_step_over_last(&drain->gaps, source));
    gaps_report_drops(&drain->gaps, source, false);
}

void drain_report_drops(struct drain *drain)
{
    if (!is_held_by_profiler(drain))
        gaps_report_drops(&drain->gaps, &drain->source, true);
}
