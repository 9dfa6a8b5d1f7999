#include "culprit.h"

#include <inttypes.h>

static bool is_same_assert(const struct log_entry *a, const struct log_entry *b)
{
    return span_equal(a->id.text, b->id.text) &&
           span_equal(log_field(a, KEY_FILE), log_field(b, KEY_FILE)) &&
           span_equal(log_field(a, KEY_LINE), log_field(b, KEY_LINE));
}

static void add_assert(struct query *query, struct culprit *culprit, const struct log_record *note)
{
    if (!culprit->first_assert)
        culprit->first_assert = query_keep(query, note);
    if (!culprit->first_assert || !is_same_assert(&culprit->first_assert->entry, &note->entry))
        return;
    struct log_entry place = {0};
    place.has_block = log_parse_triple(log_field(&note->entry, KEY_BLOCK), place.block);
    place.has_thread = log_parse_triple(log_field(&note->entry, KEY_THREAD), place.thread);
    repeats_add(&culprit->threads, &place);
}

void culprit_add(struct query *query, struct culprit *culprit, const struct log_record *note)
{
    flight_add(query, &culprit->flight, note);
    callers_add(query, note);
    flight_add_wait(query, &culprit->wait, note);
    culprit->has_callers |= note->entry.note == NOTE_CALLER;
    if (note->entry.note == NOTE_ASSERT)
        add_assert(query, culprit, note);
}

/* Given the kernel, the launch is known only if the suspects that are left agree on both. */
static void settle_id(struct culprit *culprit)
{
    struct log_id common = suspects_common_id(&culprit->suspects);
    if (!culprit->is_exhaustive || culprit->id.number || !common.kernel.size ||
        (culprit->id.kernel.size && !span_equal(culprit->id.kernel, common.kernel)))
        return;
    culprit->id = common;
    if (work_is_transfer(culprit->suspects.items[0].work))
        culprit->transfer = culprit->suspects.items[0].work;
}

/* The dump of a hang says nothing about an assert that failed before it. */
static struct span dumped_kernel(const struct culprit *culprit)
{
    const struct core *core = &culprit->core;
    return core->is_of_hang == (culprit->failure == FAILURE_HANG) ? core->place.kernel
                                                                  : span_of("");
}

/* The dump of a hang also has the warps of streams that were making progress. */
static void use_warps(struct culprit *culprit)
{
    struct core *core = &culprit->core;
    for (size_t i = 0; i < core->group_count && !culprit->is_seen_running; i++) {
        const struct core_place *place = &core->groups[i].place;
        culprit->is_seen_running =
            !culprit->is_exhaustive || suspects_may_run(&culprit->suspects, place->kernel);
        if (culprit->is_seen_running)
            culprit->site = place->site;
    }
    if (!culprit->is_seen_running)
        core->place = (struct core_place){0};
    if (core->has_no_warp)
        suspects_drop(&culprit->suspects, WORK_LAUNCH);
}

static void use_core(struct culprit *culprit)
{
    const struct core *core = &culprit->core;
    if (!core->is_of_hang)
        culprit->site = core->place.site;
    else if (culprit->failure == FAILURE_HANG)
        use_warps(culprit);
    if (core->has_block && !culprit->threads.count) {
        culprit->threads.count = core->has_thread;
        extent_add(&culprit->threads.blocks, core->block, true);
        extent_add(&culprit->threads.threads, core->thread, core->has_thread);
    }
    if (dumped_kernel(culprit).size) {
        culprit->id.kernel = core->place.kernel;
        suspects_keep_kernel(&culprit->suspects, core->place.kernel, core->place.signature);
    }
}

/* A dump is evidence, and the launch in an assert's note only the recorder's inference. */
static bool agrees_with_dump(const struct culprit *culprit, const struct log_id *id)
{
    if (!dumped_kernel(culprit).size)
        return true;
    bool is_left = false;
    for (size_t i = 0; i < culprit->suspects.count; i++) {
        const struct suspect *each = &culprit->suspects.items[i];
        is_left |= each->work->kind == WORK_REPLAY ||
                   (each->number == id->number && span_equal(each->work->kernel, id->kernel));
    }
    return is_left && span_equal(id->kernel, culprit->core.place.kernel);
}

static void use_assert(struct query *query, struct culprit *culprit, const struct log_entry *note)
{
    culprit->message = log_field(note, KEY_TEXT);
    culprit->site = query_format(query, "%.*s:%.*s", SPAN_ARGS(log_field(note, KEY_FILE)),
                                 SPAN_ARGS(log_field(note, KEY_LINE)));
    if (!note->id.kernel.size || span_is(note->id.kernel, "?") ||
        !agrees_with_dump(culprit, &note->id))
        return;
    if (note->id.number)
        suspects_keep_launch(query, &culprit->suspects, &note->id);
    else
        suspects_keep_kernel(&culprit->suspects, note->id.kernel, span_of(""));
    if (culprit->is_exhaustive)
        culprit->id = note->id;
}

enum {
    ILLEGAL_ADDRESS = 700,
    ASSERT = 710,
    HARDWARE_STACK = 714,
    LAUNCH_FAILED = 719,
    TENSOR_MEMORY_LEAK = 721,
};

/* A process can fail twice, in two contexts. On a crowded GPU an assert can give LAUNCH_FAILED. */
static bool is_of_the_failure(const struct log_entry *error, enum failure failure)
{
    uint64_t code = log_field_number(error, KEY_CODE);
    return failure == FAILURE_FAULT ||
           (failure == FAILURE_ASSERT && (code == ASSERT || code == LAUNCH_FAILED));
}

/* Others, such as an uncorrectable ECC error, can strike whatever runs. */
static bool is_raised_by_work(uint64_t code)
{
    return code == ILLEGAL_ADDRESS || code == ASSERT || code == TENSOR_MEMORY_LEAK ||
           (code >= HARDWARE_STACK && code <= LAUNCH_FAILED);
}

/* `code` is 0 where a dump ended the process before any call returned the error. */
static bool can_be_a_transfer(const struct culprit *culprit, uint64_t code)
{
    const struct core *core = &culprit->core;
    if (culprit->failure != FAILURE_FAULT)
        return culprit->failure == FAILURE_HANG;
    return (!code || code == ILLEGAL_ADDRESS || code == LAUNCH_FAILED) &&
           (!core->exception.size || core->is_illegal_address);
}

/* A wait can also be for a callback or another process, with every launch long over; and a copy
 * that stands still is held up by something else. */
static bool is_proven(const struct culprit *culprit, uint64_t code)
{
    if (dumped_kernel(culprit).size)
        return true;
    if (culprit->failure != FAILURE_HANG)
        return culprit->core.exception.size || culprit->first_assert || is_raised_by_work(code);
    return !culprit->transfer && culprit->suspects.count &&
           log_parse_number(work_field(culprit->suspects.items[0].work, KEY_RUNNING));
}

static bool is_whole(const struct summary *summary)
{
    const struct log_process *process = summary->process;
    return process->has_head && !log_is_damaged(process) && !process->health.stray &&
           !notes_find(&summary->remarks, NOTE_UNTRACKED);
}

/* Whether the list is of the moment of the failure. A log that breaks off may lack a wait's end. */
static bool is_current(const struct culprit *culprit, const struct summary *summary)
{
    if (culprit->failure == FAILURE_HANG)
        return summary->verdict.ending != ENDING_UNFINISHED;
    /* The list is the first error's, which may be another context's. */
    const struct log_entry *error = notes_find(&summary->failures, NOTE_ERROR);
    if (error && !is_of_the_failure(error, culprit->failure) &&
        !(culprit->first_assert && culprit->first_assert->entry.id.number))
        return false;
    return culprit->flight.cause == FLIGHT_ERROR || culprit->flight.cause == FLIGHT_DIED;
}

static void use_bad_string(struct query *query, struct culprit *culprit,
                           const struct log_entry *note)
{
    culprit->message = query_format(query, "printf's %%s points to %.*s, which is not GPU memory",
                                    SPAN_ARGS(log_field(note, KEY_ADDRESS)));
    if (log_field(note, KEY_SITE).size)
        culprit->site = log_field(note, KEY_SITE);
}

static struct caller caller_of(struct query *query, const struct log_process *process,
                               struct log_id id, bool is_the_node)
{
    id.text = query_format(query, "%.*s#%" PRIu64, SPAN_ARGS(id.kernel), id.number);
    if (!id.number)
        id.text = query_format(query, "%.*s#?", SPAN_ARGS(id.kernel));
    return callers_find(query, process, &id, is_the_node);
}

static void use_caller(struct query *query, struct culprit *culprit,
                       const struct log_process *process)
{
    struct caller caller = {0};
    if (culprit->id.number)
        caller = caller_of(query, process, culprit->id, true);
    if (!caller.frame_count && culprit->suspects.count == 1 && !culprit->is_swallowed)
        caller = caller_of(query, process, suspect_id(culprit->suspects.items), false);
    culprit->ranges = caller.ranges;
    culprit->range_count = caller.range_count;
    culprit->stack = caller.stack;
    culprit->frame_count = caller.frame_count;
}

/* One kernel can fault while another fails an assert, and the dump is then of the fault. */
static void read_core(struct query *query, struct culprit *culprit, const struct kept *note)
{
    struct core *core = &culprit->core;
    core_read(query, note, core);
    if (core->is_assert) {
        culprit->failure = FAILURE_ASSERT;
    } else if (culprit->first_assert && core->exception.size && !core->is_trap &&
               core->place.kernel.size &&
               !span_equal(core->place.kernel, culprit->first_assert->entry.id.kernel)) {
        culprit->failure = FAILURE_FAULT;
        culprit->first_assert = NULL;
        culprit->threads = (struct repeats){0};
    }
}

/* Returns its code, or 0. */
static uint64_t use_error(struct culprit *culprit, const struct log_entry *error)
{
    if (!error || !is_of_the_failure(error, culprit->failure))
        return 0;
    culprit->error = log_field(error, KEY_NAME);
    culprit->is_swallowed = log_field_number(error, KEY_SWALLOWED);
    culprit->address = log_field(error, KEY_ADDRESS);
    return log_field_number(error, KEY_CODE);
}

static void take_suspects(struct culprit *culprit, const struct summary *summary, uint64_t code)
{
    const struct flight *list =
        culprit->failure == FAILURE_HANG ? &culprit->wait : &culprit->flight;
    culprit->suspects = list->launches;
    culprit->queued = list->queued;
    culprit->unlisted = list->unlisted;
    culprit->is_exhaustive = flight_is_exhaustive(list) && is_whole(summary) &&
                             is_current(culprit, summary) && !culprit->is_swallowed;
    if (!can_be_a_transfer(culprit, code)) {
        suspects_drop(&culprit->suspects, WORK_COPY);
        suspects_drop(&culprit->suspects, WORK_MEMSET);
    }
}

void culprit_finish(struct query *query, struct culprit *culprit, const struct summary *summary)
{
    if (!(culprit->failure = summary->verdict.failure))
        return;
    if (summary->core)
        read_core(query, culprit, summary->core);
    uint64_t code = use_error(culprit, notes_find(&summary->failures, NOTE_ERROR));
    take_suspects(culprit, summary, code);
    use_core(culprit);
    if (culprit->first_assert)
        use_assert(query, culprit, &culprit->first_assert->entry);
    settle_id(culprit);
    culprit->certain = culprit->id.number && is_proven(culprit, code);
    const struct log_entry *bad_string = callers_bad_string(query, summary->process);
    if (bad_string && culprit->failure == FAILURE_FAULT)
        use_bad_string(query, culprit, bad_string);
    use_caller(query, culprit, summary->process);
}
