#include "last.h"

#include "log/escape.h"

enum { MOST_ASSERTING_THREADS = 1 << 15 };

/* The search starts at the launch found last, since one launch's lines come in long stretches. */
static struct recent_launch *find_recent(struct last_log *log, struct span id)
{
    for (size_t i = 0, at = log->latest_found; i < log->launch_count; i++, at++) {
        at = at < log->launch_count ? at : 0;
        if (span_equal(log->launches[at].record->entry.id.text, id))
            return &log->launches[log->latest_found = at];
    }
    return NULL;
}

static bool is_suspect(const struct recent_launch *launch)
{
    return !launch->ended || launch->in_flight || launch->asserted;
}

/* The launch to evict: the oldest, but one that ended well before any that did not. A stuck launch
 * must outlast the many that another stream finishes meanwhile. */
static struct recent_launch *least_wanted(struct last_log *log)
{
    struct recent_launch *least = log->launches;
    for (struct recent_launch *launch = least; launch < log->launches + RECENT_LAUNCHES; launch++)
        if (is_suspect(launch) != is_suspect(least) ? is_suspect(least)
                                                    : launch->recency < least->recency)
            least = launch;
    return least;
}

/* Finds or adds the launch that `record` names, and makes it the most recent. NULL if memory ran
 * out. */
static struct recent_launch *touch(struct last *last, struct last_log *log,
                                   const struct log_record *record)
{
    struct recent_launch *launch = find_recent(log, record->entry.id.text);
    if (!launch) {
        struct log_record name = {.entry.id = record->entry.id, .process = record->process};
        struct kept *kept = query_keep(&last->query, &name);
        if (!kept)
            return NULL;
        launch = log->launch_count < RECENT_LAUNCHES ? &log->launches[log->launch_count++]
                                                     : least_wanted(log);
        query_release(&last->query, launch->record);
        *launch = (struct recent_launch){.record = kept, .grid = GRID_UNKNOWN};
        log->latest_found = (size_t)(launch - log->launches);
    }
    launch->recency = ++log->clock;
    return launch;
}

/* The node that stands for a graph's replay in `stream`: the latest that has not ended. The
 * replay's `inflight` note names the first node instead, which may be long over. */
static struct recent_launch *latest_node(struct last_log *log, uint64_t stream)
{
    struct recent_launch *latest = NULL;
    for (struct recent_launch *each = log->launches; each < log->launches + log->launch_count;
         each++)
        if (each->graph_stream == stream && !each->ended &&
            (!latest || each->recency > latest->recency))
            latest = each;
    return latest;
}

static struct recent_launch *subject_of(struct last *last, struct last_log *log,
                                        const struct log_record *record)
{
    const struct log_entry *note = &record->entry;
    if (note->note == NOTE_LAUNCH)
        return touch(last, log, record);
    if (note->note == NOTE_INFLIGHT && work_kind_of(note) == WORK_REPLAY)
        return latest_node(log, stream_key(record));
    return find_recent(log, note->id.text);
}

static uint64_t thread_key(const struct log_process *process, const struct log_entry *line,
                           struct span launch)
{
    uint64_t hash = table_hash(line->block, sizeof line->block, span_hash(launch, process->place));
    return table_hash(line->thread, sizeof line->thread, hash);
}

/* Files the thread of an `assert` note, so that the next pass can keep that thread's last line. */
static void follow_asserting_thread(struct last *last, const struct log_record *note)
{
    struct query *query = &last->query;
    struct failed_assert *failed = evidence_find_assert(query, note);
    struct log_entry line = assert_thread(&note->entry);
    const struct log_id *id = &note->entry.id;
    uint64_t key = thread_key(note->process, &line, id->number ? id->text : span_of(""));
    if (!failed || !line.has_thread || last->log->asserting_threads == MOST_ASSERTING_THREADS ||
        table_get(&query->items, key))
        return;
    last->log->asserting_threads++;
    struct asserting_thread *thread = query_item(query, key, sizeof *thread);
    if (thread)
        QUEUE_APPEND(&failed->threads, thread);
}

/* Where an assert's launch is not known, its thread's line in any launch counts. That misleads
 * nobody, since the line is shown with its own tag. */
static void add_to_asserting_thread(struct query *query, const struct log_record *record)
{
    const struct log_entry *line = &record->entry;
    struct asserting_thread *thread =
        table_get(&query->items, thread_key(record->process, line, line->id.text));
    if (!thread)
        thread = table_get(&query->items, thread_key(record->process, line, span_of("")));
    if (!thread || !line->has_thread)
        return;
    last_line_add(&thread->last, line);
    if (thread->last.microseconds == line->microseconds &&
        !(thread->launch && span_equal(thread->launch->entry.id.text, line->id.text)))
        query_replace(query, &thread->launch, record);
}

static void add_note(struct last *last, struct last_log *log, const struct log_record *record)
{
    enum log_note type = record->entry.note;
    struct recent_launch *launch = subject_of(last, log, record);
    if (!launch)
        return;
    if (type == NOTE_LAUNCH) {
        launch->has_warps = false; /* A line's warp depends on the block's size. */
        grid_from_note(&launch->grid, &record->entry);
        log_parse_triple(log_field(&record->entry, KEY_BLOCK), launch->block_size);
        if (span_is(log_field(&record->entry, KEY_ORIGIN), "graph"))
            launch->graph_stream = stream_key(record);
    }
    launch->in_flight |=
        type == NOTE_INFLIGHT && inflight_cause_of(&record->entry) != INFLIGHT_WAITING;
    launch->ended |= type == NOTE_END;
    launch->asserted |= type == NOTE_ASSERT;
}

static void focus_on_list(struct query *query, size_t place, const struct inflight_list *list)
{
    for (size_t i = 0; i < list->launches.count; i++) {
        const struct suspect *each = &list->launches.items[i];
        struct log_id id = suspect_id(each);
        if (!work_is_transfer(each->work))
            log_reader_widen_focus(query->logs, place, &id);
    }
}

/* Where an assert's launch is not known, its thread's last line may be in any launch. */
static void focus_on_assert(struct query *query, const struct log_record *note)
{
    const struct log_id *id = &note->entry.id;
    log_reader_widen_focus(query->logs, note->process->place, id->number ? id : NULL);
}

/* The first pass. */
static void gather_evidence(struct last *last, struct last_log *log, size_t place)
{
    struct query *query = &last->query;
    struct matcher matcher = {0};
    matcher_set(&matcher, &query->filter.tags);
    query_restart_for_notes(query);
    for (const struct log_record *record; (record = query_next(query));) {
        if (record->entry.note) {
            incident_add(query, &log->summary.incident, record);
            evidence_add(query, &log->evidence, &log->summary.incident, record);
        }
        if (record->entry.note != NOTE_ASSERT)
            continue;
        focus_on_assert(query, record);
        if (matcher_passes(&matcher, &record->entry))
            follow_asserting_thread(last, record);
    }
    matcher_free(&matcher);
    focus_on_list(query, place, &log->evidence.lists[log->evidence.decisive]);
    focus_on_list(query, place, &log->evidence.lists[INFLIGHT_WAITING]);
}

/* Where the log lacks the block's size, `block_size` is zeros, and thread.x alone gives
 * the warp. */
static uint32_t warp_of(const struct recent_launch *launch, const struct log_entry *line)
{
    enum { WARP_SIZE = 32 };
    const uint32_t *size = launch->block_size, *thread = line->thread;
    uint32_t number =
        line->has_thread ? thread[0] + size[0] * (thread[1] + size[1] * thread[2]) : 0;
    return number / WARP_SIZE % WARPS_PER_BLOCK;
}

/* Mostly the only launch to show is the one that began to print last. So its warps are kept ahead,
 * which spares the third pass. Once `launches` is full, a launch that seems new may have printed
 * before. */
static void add_recent_line(struct last_log *log, struct recent_launch *launch,
                            const struct log_entry *line)
{
    if (!launch->printed && log->launch_count < RECENT_LAUNCHES) {
        for (size_t i = 0; i < log->launch_count; i++)
            log->launches[i].has_warps = &log->launches[i] == launch;
        warps_clear(&log->warps);
    }
    if (!grid_holds(&launch->grid, line->block)) {
        launch->grid = GRID_UNKNOWN;
        launch->has_warps = false;
    }
    launch->printed = true;
    if (launch->has_warps)
        warps_add(&log->warps, 1, warp_of(launch, line), line);
}

/* The second pass, which counts the output and finds the launches that were active last. */
void last_add(struct last *last, const struct log_record *record)
{
    struct last_log *log = last->log;
    if (record->is_out_of_focus) {
        log->summary.unread_lines += !record->entry.note;
        return;
    }
    summary_count(&last->query, &log->summary, record);
    if (record->entry.note) {
        add_note(last, log, record);
        return;
    }
    if (log->asserting_threads)
        add_to_asserting_thread(&last->query, record);
    struct recent_launch *launch = touch(last, log, record);
    if (launch)
        add_recent_line(log, launch, &record->entry);
}

static const uint32_t *faulting_block_of(const struct culprit *culprit, const struct log_id *id)
{
    bool is_culprit = id->number && id->number == culprit->id.number &&
                      span_equal(id->kernel, culprit->id.kernel);
    return is_culprit && culprit->core.has_block ? culprit->core.block : NULL;
}

static void mark_accused(struct last_log *log)
{
    const struct suspects *suspects = &log->culprit.suspects;
    for (struct recent_launch *each = log->launches; each < log->launches + log->launch_count;
         each++) {
        const struct log_id *id = &each->record->entry.id;
        each->is_accused = each->asserted;
        for (size_t i = 0; each->printed && !each->is_accused && i < suspects->count; i++)
            each->is_accused = suspects->items[i].number == id->number &&
                               span_equal(suspects->items[i].work->kernel, id->kernel);
    }
}

/* The first launch to show is the one that printed last. After it, a kill leaves many in flight
 * that the culprit's suspects have long ruled out. */
static bool goes_before(const struct last_log *log, const struct recent_launch *a,
                        const struct recent_launch *b)
{
    if (log->chosen_count && a->is_accused != b->is_accused)
        return a->is_accused;
    return a->recency > b->recency;
}

static void choose_launches(struct last_log *log, size_t most)
{
    mark_accused(log);
    for (;;) {
        struct recent_launch *best = NULL;
        log->unchosen_count = 0;
        for (size_t i = 0; i < log->launch_count; i++) {
            struct recent_launch *launch = &log->launches[i];
            if (!launch->printed || launch->serial ||
                (log->chosen_count && !is_suspect(launch) && !launch->is_accused))
                continue;
            log->unchosen_count++;
            best = !best || goes_before(log, launch, best) ? launch : best;
        }
        if (!best || log->chosen_count == most)
            return;
        best->serial = (uint32_t)log->chosen_count + 1;
        best->faulting_block = faulting_block_of(&log->culprit, &best->record->entry.id);
        log->chosen[log->chosen_count++] = best;
    }
}

/* The result belongs to the query, and a NUL follows it. */
static struct span unescaped(struct query *query, struct span text)
{
    buffer_clear(&query->value);
    log_unescape(&query->value, text);
    return query_format(query, "%.*s", SPAN_ARGS(query_span(query, &query->value)));
}

enum hiding { HIDES_NOTHING, MAY_HIDE, HIDES_ALL };

static enum hiding hiding_of_indices(const struct selector *filter, const struct extent *failed)
{
    if (!failed->known)
        return selector_matches_all(filter) ? HIDES_NOTHING : MAY_HIDE;
    for (int axis = 0; axis < 3; axis++)
        if (failed->box.high[axis] < filter->low[axis] ||
            failed->box.low[axis] > filter->high[axis])
            return HIDES_ALL;
    return selector_matches(filter, failed->box.low) && selector_matches(filter, failed->box.high)
               ? HIDES_NOTHING
               : MAY_HIDE;
}

/* A NUL must follow `kernel`, which is empty if the culprit's kernel is not known. */
static enum hiding hiding_of_kernels(const char *globs, struct span kernel)
{
    if (!globs || (kernel.size && selector_matches_kernel(globs, kernel.data)))
        return HIDES_NOTHING;
    return kernel.size ? HIDES_ALL : MAY_HIDE;
}

static enum hiding hiding_of_launches(const struct ranges *filter, const struct culprit *culprit)
{
    uint64_t number = culprit->id.number;
    if (!filter->count || (culprit->certain && ranges_overlap(filter, number, number)))
        return HIDES_NOTHING;
    return culprit->certain ? HIDES_ALL : MAY_HIDE;
}

static void add_hiding(struct last_log *log, const char *verb, const char *option,
                       enum hiding hiding)
{
    if (hiding && log->hiding_count < MOST_HIDING_FILTERS)
        log->hiding[log->hiding_count++] =
            (struct hiding_filter){verb, option, hiding == HIDES_ALL};
}

static void check_filter(struct query *query, struct last_log *log, const char *verb,
                         const struct log_filter *filter)
{
    const struct culprit *culprit = &log->culprit;
    bool knows_kernel = culprit->certain || culprit->failure != FAILURE_HANG;
    struct span kernel = knows_kernel && culprit->id.kernel.size
                             ? unescaped(query, culprit->id.kernel)
                             : span_of("");
    add_hiding(log, verb, "--kernel", hiding_of_kernels(filter->kernels, kernel));
    add_hiding(log, verb, "--launch", hiding_of_launches(&filter->launches, culprit));
    add_hiding(log, verb, "--block", hiding_of_indices(&filter->block, &culprit->threads.blocks));
    add_hiding(log, verb, "--thread",
               hiding_of_indices(&filter->thread, &culprit->threads.threads));
}

static struct log_filter capture_filter(struct query *query, const struct log_entry *head)
{
    struct log_filter filter = LOG_FILTER_ALL;
    if (log_field(head, KEY_KERNEL).size)
        filter.kernels = unescaped(query, log_field(head, KEY_KERNEL)).data;
    if (log_field(head, KEY_LAUNCH_FILTER).size)
        ranges_parse(unescaped(query, log_field(head, KEY_LAUNCH_FILTER)).data, &filter.launches);
    if (log_field(head, KEY_BLOCK_FILTER).size)
        selector_parse(unescaped(query, log_field(head, KEY_BLOCK_FILTER)).data, &filter.block);
    if (log_field(head, KEY_THREAD_FILTER).size)
        selector_parse(unescaped(query, log_field(head, KEY_THREAD_FILTER)).data, &filter.thread);
    return filter;
}

static void find_hiding_filters(struct query *query, struct last_log *log)
{
    if (!log->culprit.failure || log->culprit.transfer)
        return;
    struct log_filter capture = capture_filter(query, &log->summary.process->head);
    check_filter(query, log, "run", &capture);
    check_filter(query, log, "last", &query->filter.tags);
}

/* The third pass, which keeps the last line of each warp of the chosen launches. */
static void add_line(struct last_log *log, const struct log_entry *line)
{
    for (size_t i = 0; i < log->chosen_count; i++) {
        const struct recent_launch *launch = log->chosen[i];
        if (span_equal(launch->record->entry.id.text, line->id.text) &&
            grid_holds(&launch->grid, line->block))
            warps_add(&log->warps, launch->serial, warp_of(launch, line), line);
    }
}

static void find_last_lines(struct last *last, struct last_log *log)
{
    struct query *query = &last->query;
    if (log->chosen_count == 1 && log->chosen[0]->has_warps)
        return;
    warps_clear(&log->warps);
    query_restart(query, query->filter.tags);
    for (const struct log_record *line; (line = query_next_line(query));)
        add_line(log, &line->entry);
}

struct last *last_read(struct log_reader *logs, const struct filter *filter, size_t most)
{
    struct last *last = query_new(sizeof *last, logs, filter);
    if (!last)
        return NULL;
    last->most_launches = most;
    return last;
}

/* Turns to the log at `place`, and sets its focus. NULL past the last log, and after an error. */
static struct last_log *start_log(struct last *last, size_t place)
{
    struct query *query = &last->query;
    if (!query_turn_to(query, place) || !(last->log = query_item(query, place, sizeof *last->log)))
        return NULL;
    last->log->warps.query = query;
    last->log->warps.hashes_texts = log_reader_count(query->logs) > 1;
    if (query->filter.tags.in_focus)
        log_reader_focus(query->logs, place, TAIL_LINES);
    return last->log;
}

static void finish_log(struct last *last, struct last_log *log, size_t place)
{
    struct query *query = &last->query;
    if (!summary_finish(query, sizeof *log, place))
        return;
    culprit_find(query, &log->culprit, &log->summary, &log->evidence);
    evidence_apply_filter(query, &log->evidence);
    log->in_flight = &log->evidence.lists[log->evidence.decisive];
    find_hiding_filters(query, log);
    choose_launches(log, last->most_launches);
    find_last_lines(last, log);
    log_reader_widen_focus(query->logs, place, NULL); /* Frees the focus. */
}

struct last_log *last_log(struct last *last, size_t place)
{
    struct query *query = &last->query;
    if (!last->log || query->filter.tags.process->place != place) {
        struct last_log *log = start_log(last, place);
        if (!log)
            return NULL;
        gather_evidence(last, log, place);
        query_restart(query, query->filter.tags);
        for (const struct log_record *record; (record = query_next(query));)
            last_add(last, record);
        log->summary.unread_lines = query->filter.tags.process->health.unread_lines;
        finish_log(last, log, place);
    }
    return query->error ? NULL : last->log;
}

static bool has_incident(const struct incident *incident)
{
    return incident->error || incident->core || incident->asserts || incident->is_waiting;
}

bool last_begin_pass(struct last *last, uint64_t most_lines, uint64_t most_after_incident)
{
    struct query *query = &last->query;
    struct last_log *log = log_reader_count(query->logs) == 1 ? start_log(last, 0) : NULL;
    /* The notes can only widen the focus, so they are not read where it is too wide already. */
    if (log && log_reader_focused_lines(query->logs, 0) <= most_after_incident) {
        gather_evidence(last, log, 0);
        if (log_reader_focused_lines(query->logs, 0) <=
            (has_incident(&log->summary.incident) ? most_after_incident : most_lines))
            return true;
    }
    log_reader_widen_focus(query->logs, 0, NULL);
    return false;
}

void last_end_pass(struct last *last)
{
    finish_log(last, last->log, 0);
}

/* When the log's failure showed. A core dump has no time of its own, but ends the log. */
static uint64_t failure_time(const struct last_log *log)
{
    const struct incident *incident = &log->summary.incident;
    const struct failed_assert *failed = STAILQ_FIRST(&log->evidence.asserts);
    if (log->summary.verdict.failure == FAILURE_HANG)
        return incident->wait_time;
    if (failed && failed->note)
        return failed->note->entry.microseconds;
    return incident->error ? incident->error->entry.microseconds : log->summary.latest_time;
}

/* Turns to the log at `place`, and reads only its notes. NULL past the last log. */
static struct last_log *read_notes(struct query *query, size_t place)
{
    if (!query_turn_to(query, place))
        return NULL;
    struct last_log *log;
    query_restart_for_notes(query);
    for (const struct log_record *record;
         (record = query_next(query)) && (log = summary_add(query, sizeof *log, record));)
        if (record->entry.note)
            evidence_add(query, &log->evidence, &log->summary.incident, record);
    return summary_finish(query, sizeof *log, place);
}

struct failure_order {
    bool is_hang;
    uint64_t time;
    size_t place;
};

struct last *last_read_first_failure(struct log_reader *logs)
{
    struct last *last = query_new(sizeof *last, logs, &FILTER_ALL);
    if (!last)
        return NULL;
    struct query *query = &last->query;
    struct failure_order first = {0};
    for (size_t place = 0; place < log_reader_count(logs); place++) {
        const struct last_log *log = last->log = read_notes(query, place);
        if (!log || !log->summary.verdict.failure)
            continue;
        struct failure_order own = {log->summary.verdict.failure == FAILURE_HANG, failure_time(log),
                                    place};
        if (!last->failed_logs++ ||
            (own.is_hang != first.is_hang ? first.is_hang : own.time < first.time))
            first = own;
    }
    if (last->failed_logs && first.place + 1 < log_reader_count(logs))
        last->log = read_notes(query, first.place);
    struct last_log *log = last->first_failure = last->failed_logs ? last->log : NULL;
    if (log)
        culprit_find(query, &log->culprit, &log->summary, &log->evidence);
    return query_result(query);
}

static void take_untagged(struct last *last, struct recent_launch *launch)
{
    const struct block_lines *lines = warps_take_untagged(&last->log->warps, launch->serial);
    if (lines && (launch->untagged = query_alloc(&last->query, sizeof *launch->untagged)))
        *launch->untagged = block_last_line(lines);
}

const struct last_line *last_next_block(struct last *last, struct recent_launch *launch)
{
    take_untagged(last, launch);
    const struct block_lines *block = warps_take_block(&last->log->warps, launch->serial);
    if (!block)
        return NULL;
    last->line = block_last_line(block);
    return &last->line;
}

static void make_groups(struct last *last, struct recent_launch *launch)
{
    struct query *query = &last->query;
    bool has_all_blocks = selector_matches_all(&query->filter.tags.block) &&
                          !log_field(&launch->record->process->head, KEY_BLOCK_FILTER).size;
    struct grouping_facts facts = {launch->grid, has_all_blocks,
                                   !launch->ended || launch->in_flight, launch->faulting_block,
                                   last->lists_all};
    take_untagged(last, launch);
    launch->groups = group_blocks(&last->log->warps, launch->serial, &facts, &launch->group_count);
}

const struct block_group *last_groups(struct last *last, struct recent_launch *launch,
                                      size_t *count)
{
    if (!launch->is_grouped)
        make_groups(last, launch);
    launch->is_grouped = true;
    *count = last->query.error ? 0 : launch->group_count;
    return launch->groups;
}

void last_release_groups(struct last *last, struct recent_launch *launch)
{
    block_groups_release(&last->query, launch->groups, launch->group_count);
    launch->groups = NULL;
    launch->group_count = 0;
}
