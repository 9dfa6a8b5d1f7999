#include "culprit.h"

#include "origin.h"

bool suspects_have(const struct suspects *suspects, enum work_kind kind)
{
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].work->kind == kind)
            return true;
    return false;
}

static void suspects_drop(struct suspects *suspects, enum work_kind kind)
{
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++)
        if (suspects->items[i].work->kind != kind)
            suspects->items[kept++] = suspects->items[i];
    suspects->count = kept;
}

static bool is_one_kernel(const struct work *work)
{
    return work->kind == WORK_LAUNCH && !span_is(work->kernel, "?");
}

/* Whether any suspect is a launch of `kernel`, or can hold one, as a graph's replay can. */
static bool suspects_may_run(const struct suspects *suspects, struct span kernel)
{
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        if (is_one_kernel(work) ? span_equal(work->kernel, kernel) : !work_is_transfer(work))
            return true;
    }
    return false;
}

/* Keeps the suspects that may run `kernel`; `signature` may be empty. If none may, all stay: the
 * kernel can be one that the device launched, or one with which the driver does a copy. */
static void suspects_keep_kernel(struct suspects *suspects, struct span kernel,
                                 struct span signature)
{
    if (!suspects_may_run(suspects, kernel))
        return;
    /* This machine's demangler may write `signature` otherwise than the recorder's did, so it rules
     * suspects out only if some suspect matches it. */
    bool is_found = false;
    for (size_t i = 0; i < suspects->count && signature.size && !is_found; i++)
        is_found = span_equal(work_field(suspects->items[i].work, KEY_NAME), signature);
    size_t kept = 0;
    for (size_t i = 0; i < suspects->count; i++) {
        const struct work *work = suspects->items[i].work;
        struct span own = work_field(work, KEY_NAME);
        bool fits = span_equal(work->kernel, kernel) &&
                    (!is_found || !own.size || span_equal(own, signature));
        if (is_one_kernel(work) ? fits : !work_is_transfer(work))
            suspects->items[kept++] = suspects->items[i];
    }
    if (kept)
        suspects->count = kept;
}

/* Makes the launch of `note` the sole suspect. It is added if need be, since a graph's nodes are
 * not listed. */
static void suspects_keep_launch(struct query *query, struct suspects *suspects,
                                 const struct log_entry *note)
{
    const struct log_id *id = &note->id;
    size_t kept = 0;
    const struct argument_list *of_node = NULL;
    for (size_t i = 0; i < suspects->count && !kept; i++) {
        const struct suspect *each = &suspects->items[i];
        if (!of_node)
            of_node = arguments_find(each->arguments, id);
        if (is_one_kernel(each->work) && each->number == id->number &&
            span_equal(each->work->kernel, id->kernel))
            suspects->items[kept++] = *each;
    }
    suspects->count = kept;
    if (kept)
        return;
    suspects_add(query, suspects, note);
    if (suspects->count)
        suspects->items[0].arguments = (struct argument_list *)of_node;
}

/* The kernel and launch number that all suspects share. A copy gives its id only if it is alone. */
static struct log_id suspects_common_id(const struct suspects *suspects)
{
    const struct suspect *first = suspects->items;
    struct log_id common = {span_of(""), span_of(""), 0};
    if (suspects->count == 1 && (is_one_kernel(first->work) || work_is_transfer(first->work)))
        return suspect_id(first);
    for (size_t i = 0; i < suspects->count; i++)
        if (!is_one_kernel(first[i].work) ||
            !span_equal(first[i].work->kernel, first->work->kernel))
            return common;
    if (suspects->count)
        common.kernel = first->work->kernel;
    return common;
}

/* Takes the culprit's id from the suspects that are left, unless a dump or an assert has named
 * another kernel, or the list may be incomplete. */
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

/* The kernel that the core dump blames, or an empty span. A dump that was taken for a hang says
 * nothing about an assert that had failed earlier. */
static struct span dumped_kernel(const struct culprit *culprit)
{
    const struct core *core = &culprit->core;
    return core->is_of_hang == (culprit->failure == FAILURE_HANG) ? core->place.kernel
                                                                  : span_of("");
}

static void use_site(struct culprit *culprit, const struct core_place *place)
{
    culprit->site = place->site;
    culprit->sites = place->sites;
}

/* Takes the site of a hang from the first warps in the dump that can be a suspect's. The dump also
 * has the warps of other streams, which were making progress. */
static void use_warps(struct culprit *culprit)
{
    struct core *core = &culprit->core;
    for (size_t i = 0; i < core->group_count && !culprit->is_seen_running; i++) {
        const struct core_place *place = &core->groups[i].place;
        culprit->is_seen_running =
            !culprit->is_exhaustive || suspects_may_run(&culprit->suspects, place->kernel);
        if (culprit->is_seen_running)
            use_site(culprit, place);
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
        use_site(culprit, &core->place);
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

/* The faulting instruction names its kernel as surely as a dump does, but a dump says more. */
static void use_instruction(struct culprit *culprit)
{
    struct fault_instruction *instruction = &culprit->instruction;
    if (dumped_kernel(culprit).size) {
        *instruction = (struct fault_instruction){0};
        return;
    }
    if (instruction->site.size) {
        culprit->site = instruction->site;
        culprit->sites = instruction->sites;
    }
    if (instruction->kernel.size) {
        culprit->id.kernel = instruction->kernel;
        suspects_keep_kernel(&culprit->suspects, instruction->kernel, instruction->signature);
    }
}

/* Whether `id`, from an `assert` or `dumped` note, fits the core dump. Where they disagree the dump
 * wins, since the recorder only infers which launch an assert came from. */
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

/* `note` names the one launch or graph node that the recorder found to fit the dump. */
static void use_dumped(struct query *query, struct culprit *culprit, const struct log_entry *note)
{
    if (culprit->is_exhaustive && note->id.number && dumped_kernel(culprit).size &&
        agrees_with_dump(culprit, &note->id))
        suspects_keep_launch(query, &culprit->suspects, note);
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
        suspects_keep_launch(query, &culprit->suspects,
                             &(struct log_entry){.id = note->id, .text = span_of("")});
    else
        suspects_keep_kernel(&culprit->suspects, note->id.kernel, span_of(""));
    if (culprit->is_exhaustive)
        culprit->id = note->id;
}

/* Codes of CUresult, without their CUDA_ERROR_ prefix. */
enum {
    ILLEGAL_ADDRESS = 700,
    ASSERT = 710,
    HARDWARE_STACK = 714,
    LAUNCH_FAILED = 719,
    TENSOR_MEMORY_LEAK = 721,
};

/* Whether `error` is how CUDA reported `failure`: a process can fail twice, in two contexts. On a
 * crowded GPU an assert can surface as LAUNCH_FAILED. */
static bool is_of_the_failure(const struct log_entry *error, enum failure failure)
{
    uint64_t code = log_field_number(error, KEY_CODE);
    return failure == FAILURE_FAULT ||
           (failure == FAILURE_ASSERT && (code == ASSERT || code == LAUNCH_FAILED));
}

/* Whether error `code` is the doing of the work that met it. An uncorrectable ECC error, for one,
 * strikes whatever happens to run. */
static bool is_raised_by_work(uint64_t code)
{
    return code == ILLEGAL_ADDRESS || code == ASSERT || code == TENSOR_MEMORY_LEAK ||
           (code >= HARDWARE_STACK && code <= LAUNCH_FAILED);
}

/* Whether a copy, a memset or a memory operation can be the culprit. `code` is the CUDA error, or 0
 * if a core dump ended the process before any call returned one. */
static bool can_be_a_transfer(const struct culprit *culprit, uint64_t code)
{
    const struct core *core = &culprit->core;
    if (culprit->failure != FAILURE_FAULT)
        return culprit->failure == FAILURE_HANG;
    return (!code || code == ILLEGAL_ADDRESS || code == LAUNCH_FAILED) &&
           (!core->exception.size || core->is_illegal_address);
}

/* Whether the sole suspect is proven to have caused the failure. For a hang it must be a kernel
 * known to be running: the host can also wait for a callback or another process, and a copy that
 * makes no progress is held up by something else. */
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
           !process->health.is_miscounted && !notes_find(&summary->remarks, NOTE_UNTRACKED);
}

/* Whether the list of suspects dates from the moment of the failure. */
static bool is_current(const struct culprit *culprit, const struct summary *summary,
                       const struct evidence *evidence)
{
    /* A log that breaks off may have lost the `resumed` note that ended the wait. */
    if (culprit->failure == FAILURE_HANG)
        return summary->verdict.ending != ENDING_UNFINISHED;
    /* The list is the first error's, and that error may have struck another context. */
    const struct kept *error = summary->incident.error;
    if (error && !is_of_the_failure(&error->entry, culprit->failure) &&
        !(culprit->first_assert && culprit->first_assert->entry.id.number))
        return false;
    return evidence->decisive == INFLIGHT_ERROR || evidence->decisive == INFLIGHT_DIED;
}

static void use_bad_string(struct query *query, struct culprit *culprit,
                           const struct log_entry *note)
{
    culprit->message = query_format(query, "printf's %%s points to %.*s, which is not GPU memory",
                                    SPAN_ARGS(log_field(note, KEY_ADDRESS)));
    if (log_field(note, KEY_SITE).size)
        culprit->site = log_field(note, KEY_SITE);
}

/* One kernel can fault while another fails an assert. If the dump shows such a fault, the fault
 * becomes the failure to explain. */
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

/* Returns the CUDA error's code; or 0 if `error` is NULL, or belongs to another failure. */
static uint64_t use_error(struct culprit *culprit, const struct kept *error)
{
    if (!error || !is_of_the_failure(&error->entry, culprit->failure))
        return 0;
    culprit->error = log_field(&error->entry, KEY_NAME);
    culprit->is_swallowed = log_field_number(&error->entry, KEY_SWALLOWED);
    return log_field_number(&error->entry, KEY_CODE);
}

/* The suspects are a copy, since narrowing them down must leave the list as `last` shows it. */
static void take_suspects(struct query *query, struct culprit *culprit,
                          const struct inflight_list *list, uint64_t code)
{
    size_t count = list->launches.count;
    struct suspect *items = count ? query_alloc(query, count * sizeof *items) : NULL;
    if (items) {
        memcpy(items, list->launches.items, count * sizeof *items);
        culprit->suspects = (struct suspects){items, count, .capacity = count};
    }
    culprit->queued = list->queued;
    culprit->unlisted = list->unlisted;
    if (!can_be_a_transfer(culprit, code)) {
        suspects_drop(&culprit->suspects, WORK_COPY);
        suspects_drop(&culprit->suspects, WORK_MEMSET);
        suspects_drop(&culprit->suspects, WORK_MEMOP);
    }
    if (culprit->failure != FAILURE_HANG)
        suspects_drop(&culprit->suspects, WORK_CALLBACK);
}

void culprit_find(struct query *query, struct culprit *culprit, const struct summary *summary,
                  const struct evidence *evidence)
{
    if (!(culprit->failure = summary->verdict.failure)) {
        culprit->address = fault_address_of(evidence->fault.address);
        return;
    }
    culprit->has_callers = evidence->has_callers;
    const struct failed_assert *first = STAILQ_FIRST(&evidence->asserts);
    if (first) {
        culprit->first_assert = first->note;
        culprit->threads = first->repeats;
    }
    if (summary->incident.core)
        read_core(query, culprit, summary->incident.core);
    uint64_t code = use_error(culprit, summary->incident.error);
    if (culprit->failure == FAILURE_FAULT) {
        culprit->address = fault_address_of(evidence->fault.address);
        culprit->instruction = fault_instruction_of(query, &evidence->fault);
    }

    const struct inflight_list *list =
        &evidence->lists[culprit->failure == FAILURE_HANG ? INFLIGHT_WAITING : evidence->decisive];
    take_suspects(query, culprit, list, code);
    culprit->is_exhaustive = inflight_is_exhaustive(list) && is_whole(summary) &&
                             is_current(culprit, summary, evidence) && !culprit->is_swallowed;
    use_core(culprit);
    use_instruction(culprit);
    if (evidence->dumped)
        use_dumped(query, culprit, &evidence->dumped->entry);
    if (culprit->first_assert)
        use_assert(query, culprit, &culprit->first_assert->entry);
    settle_id(culprit);
    culprit->certain = culprit->id.number && is_proven(culprit, code);

    if (evidence->bad_string && culprit->failure == FAILURE_FAULT)
        use_bad_string(query, culprit, &evidence->bad_string->entry);
    culprit->sites = sites_starting_at(query, culprit->sites, culprit->site);
    /* Only a sole suspect's stack is shown, since any one of several could mislead. */
    if (culprit->suspects.count == 1 && !culprit->is_swallowed &&
        (evidence->has_callers || evidence->has_history))
        culprit->caller = origin_read(query, culprit->suspects.items, culprit->id.number,
                                      &culprit->before, culprit->before_callers);
    leads_find(query, &culprit->leads,
               &(struct lead_question){&culprit->suspects, culprit->id, culprit->address,
                                       evidence->memory, code == ILLEGAL_ADDRESS,
                                       culprit->is_exhaustive && !culprit->certain});
}

static void add_to_rows(struct suspect_rows *rows, const struct suspect *suspect, bool by_stream)
{
    struct suspect_row *row = rows->items, *end = row + rows->count;
    while (row < end && (row->first->work->row_key != suspect->work->row_key ||
                         (by_stream && row->first->stream != suspect->stream)))
        row++;
    if (row == rows->items + MOST_SUSPECT_ROWS) {
        rows->left_out++;
        return;
    }
    if (row == end)
        rows->items[rows->count++] = (struct suspect_row){suspect, .lowest = suspect->number};
    row->count++;
    row->lowest = suspect->number < row->lowest ? suspect->number : row->lowest;
    row->highest = suspect->number > row->highest ? suspect->number : row->highest;
    row->streams_differ |= suspect->stream != row->first->stream;
    row->sizes_differ |= suspect->work != row->first->work;
}

static void fill_rows(const struct suspects *suspects, struct suspect_rows *rows, bool by_stream)
{
    rows->count = rows->left_out = 0;
    for (size_t i = 0; i < suspects->count && !(by_stream && rows->left_out); i++)
        add_to_rows(rows, &suspects->items[i], by_stream);
}

void suspects_fold(const struct suspects *suspects, struct suspect_rows *rows)
{
    fill_rows(suspects, rows, true);
    if (rows->left_out)
        fill_rows(suspects, rows, false);
    for (struct suspect_row *row = rows->items; row < rows->items + rows->count; row++)
        for (size_t i = 0; i < rows->count; i++) {
            const struct work *own = row->first->work, *other = rows->items[i].first->work;
            row->needs_arguments |= span_equal(own->kernel, other->kernel) &&
                                    !span_equal(own->arguments, other->arguments);
        }
}
