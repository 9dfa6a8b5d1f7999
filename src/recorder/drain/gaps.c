#include "gaps.h"

#include "attribution.h"
#include "protocol/timing.h"
#include "protocol/warning.h"
#include "recorder/output/launch_notes.h"

static uint64_t recent_head(const struct ring_reader *reader)
{
    return __atomic_load_n(&reader->control->recent_head, __ATOMIC_RELAXED);
}

/* The extra unit takes in a head at our own position, whose count of calls shows a miscount. */
static bool final_head_shows_more(const struct gaps *gaps, const struct ring_reader *reader)
{
    return gaps->has_final_head && gaps->final_head != reader->head &&
           ring_is_behind(reader, gaps->final_head + head_step(RECORD_UNIT, 0));
}

bool gaps_more_is_coming(const struct gaps *gaps, const struct source *source)
{
    const struct ring_reader *reader = &source->reader;
    return ring_is_behind(reader, recent_head(reader)) || final_head_shows_more(gaps, reader) ||
           ring_look_ahead(reader, 0, HEAD_HINT_BYTES) != RING_NOTHING;
}

bool gaps_is_stuck(const struct gaps *gaps, const struct source *source)
{
    return gaps->watchdog.idle_for > GAP_TIMEOUT && gaps->watchdog.value == source->reader.position;
}

/* With no record in sight, the device's own word tells how far the gap reaches. */
static bool step_over(const struct gaps *gaps, struct source *source, uint64_t proven_head)
{
    struct ring_reader *reader = &source->reader;
    enum record_state mark = ring_look_ahead(reader, 0, RECORD_UNIT);
    bool was_interrupted = gaps->gpu_has_stopped && mark != RING_SEALED;
    uint64_t start = reader->head;
    uint64_t calls;
    if (!ring_skip(reader, gaps->gpu_has_stopped ? SKIP_TO_SEALED : SKIP_TO_ANY, &calls) &&
        gaps->has_final_head)
        calls = ring_skip_to(reader, gaps->final_head);
    if (reader->head == start && ring_is_behind(reader, proven_head))
        calls = ring_skip_to(reader, proven_head);
    if (reader->head == start && gaps->gpu_has_stopped)
        ring_skip(reader, SKIP_TO_THE_END, &calls);
    note_lost_calls(source->sink->output, source->sink->ledger, NULL, calls,
                    was_interrupted ? LOST_HALF_WRITTEN : LOST_OVERWRITTEN);
    ring_release(reader);
    return reader->head != start;
}

/* Whether no warp can be writing the next record. `*head` is then one up to which none is. */
static bool is_proved_destroyed(const struct gaps *gaps, const struct source *source,
                                uint64_t *head)
{
    const struct ring_reader *reader = &source->reader;
    enum record_state mark = ring_look_ahead(reader, 0, RECORD_UNIT);
    *head = recent_head(reader);
    if (gaps->gpu_has_stopped || (!source->context->open_printers && mark != RING_UNFINISHED))
        return true;
    *head = __atomic_load_n(&reader->control->sealed_head, __ATOMIC_ACQUIRE);
    return ring_is_behind(reader, *head) || mark == RING_SEALED;
}

bool gaps_watch(struct gaps *gaps, struct source *source)
{
    struct ring_reader *reader = &source->reader;
    uint64_t head;
    if (!gaps_more_is_coming(gaps, source)) {
        gaps->watchdog = gaps->proof = (struct watchdog){0};
        return false;
    }
    watchdog_idle_time(&gaps->watchdog, reader->position);
    if (!is_proved_destroyed(gaps, source, &head)) {
        gaps->proof = (struct watchdog){0};
        return false;
    }
    if (reader->position >= gaps->proven_until &&
        watchdog_idle_time(&gaps->proof, reader->position) < SEAL_DELAY)
        return false;
    struct ring_record record;
    if (ring_next(reader, &record)) /* It was finished between our last look and the proof. */
        return true;
    if (reader->position >= gaps->proven_until && ring_is_behind(reader, head))
        gaps->proven_until = reader->position + ring_distance_to(reader, head);
    return step_over(gaps, source, head);
}

bool gaps_step_over_last(struct gaps *gaps, struct source *source)
{
    gaps->gpu_has_stopped = true;
    bool may_hide_more =
        !gaps->has_final_head && (source->has_had_module || source->sink->ledger->is_untracked);
    return (may_hide_more || gaps_more_is_coming(gaps, source)) &&
           step_over(gaps, source, recent_head(&source->reader));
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

static void report_slot(struct gaps *gaps, struct source *source, size_t index, bool may_wait)
{
    static const enum loss_reason causes[LOSS_KINDS] = {LOST_RING_FULL, LOST_STALLED,
                                                        LOST_TOO_LARGE};
    const struct loss_slot *slot = &source->reader.control->losses[index];
    for (enum loss why = 0; why < LOSS_KINDS; why++) {
        uint64_t *reported = &gaps->reported_losses[index][why];
        uint64_t word = __atomic_load_n(&slot->calls[why], __ATOMIC_ACQUIRE);
        uint64_t calls = word >> COUNT_CHECK_BITS;
        if (calls <= *reported || word != checked_count(calls, source->reader.salt))
            continue;
        uint64_t grid_id = __atomic_load_n(&slot->grid_id, __ATOMIC_RELAXED);
        struct launch *launch = grid_id ? attribute_loss(source, grid_id) : NULL;
        if (!launch && grid_id && may_wait && pipe_used(&source->sink->channel->events))
            return; /* Its launch may be among the unread events. */
        note_lost_calls(source->sink->output, source->sink->ledger, launch, calls - *reported,
                        causes[why]);
        *reported = calls;
        warn_of(source->sink, why);
    }
}

void gaps_report_drops(struct gaps *gaps, struct source *source, bool may_wait)
{
    if (__atomic_load_n(&source->reader.control->has_losses, __ATOMIC_ACQUIRE))
        for (size_t index = 0; index <= LOSS_SLOTS; index++)
            report_slot(gaps, source, index, may_wait);
}
