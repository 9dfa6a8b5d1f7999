/* cuscribe report: writes one page that shows a run, to look at or to attach to a bug. Each
 * write_*() function adds rows of JSON, which web/data.js reads. A row's `log` is that log's
 * position among the inputs. */
#include "arrays.h"
#include "cli/args/reading.h"
#include "cli/verbs/check.h"
#include "cli/verbs/last/culprit.h"
#include "cli/verbs/last/last.h"
#include "cli/verbs/map.h"
#include "digest.h"
#include "milestones.h"
#include "page.h"
#include "protocol/version.h"
#include "query/check/missing_ranks.h"
#include "query/postmortem/ranks.h"

enum { INPUTS_LISTED = 16, HARDWARE_LISTED = 16, MOST_MAPS = 200 };
enum { LAUNCHES_SHOWN = 3, MOST_SUSPECTS = 256 };
enum { MAP_COLUMNS = 64, MAP_ROWS = 64 };

/* Where launches interleave, each map reads the runs of the others too. To bound the time, no map
 * is begun once maps have read the trail this many times, and LEAST_RUNS more. */
enum { TRAIL_READINGS = 2, LEAST_RUNS = 1 << 22 };

/* `last` groups the blocks of a log's last launches. The report leaves that out if they have more
 * lines than one part in LAST_SHARE of all, and than a least number, which is higher after a
 * failure. */
enum { LAST_SHARE = 8, LAST_LEAST = 500000, LAST_LEAST_FAILED = 2000000 };

enum { LINE_TEXT_LIMIT = 2000, TAG_SIZE = 48 };
enum { ROW_MATCHES = 1, ROW_NO_NEWLINE = 2, ROW_SHORTENED = 4 };
#define DEFAULT_OUTPUT "cuscribe-report.html"

/* A launch whose grid write_maps() is to draw. `slice` has no lines until the timeline gives it. */
struct wanted_map {
    struct log_record launch;
    struct launch_slice slice;
};

struct report_writer {
    struct reading *reading;
    struct page page;
    /* The command line's filter without --grep, which in a report highlights lines and drops
     * none. */
    struct filter filter;
    struct check *check;
    struct digest *digest;
    struct milestones *milestones;
    struct trail *trail;
    struct sample *sample;
    struct missing_ranks *missing;
    struct last *last;            /* NULL unless it follows the full pass. */
    bool has_failure, has_damage; /* In any log. */
    uint64_t last_lines;          /* About how many lines `last` would read. */

    struct wanted_map maps[MOST_MAPS]; /* The most important first. */
    size_t queued_maps;
    struct notes hardware; /* The `gpu` and `driver` notes that differ. */
};

static struct wanted_map *find_map(struct report_writer *report, size_t place,
                                   const struct log_id *id)
{
    for (struct wanted_map *map = report->maps; map < report->maps + report->queued_maps; map++)
        if (map->launch.entry.id.number == id->number && map->launch.process->place == place &&
            span_equal(map->launch.entry.id.kernel, id->kernel))
            return map;
    return NULL;
}

/* Queues a launch for write_maps(). NULL if it is queued already, or the queue is full. */
static struct wanted_map *queue_map(struct report_writer *report, size_t place,
                                    const struct log_id *id)
{
    if (report->queued_maps == MOST_MAPS || !id->number || find_map(report, place, id))
        return NULL;
    struct wanted_map *map = &report->maps[report->queued_maps++];
    map->launch.process = log_reader_process(report->reading->logs, place);
    map->launch.entry.id.number = id->number;
    map->launch.entry.id.kernel =
        query_format(&report->digest->query, "%.*s", SPAN_ARGS(id->kernel));
    return map;
}

static void put_range(struct buffer *text, uint64_t low, uint64_t high, uint64_t most)
{
    buffer_printf(text, "%s%" PRIu64, text->size ? "," : "", low);
    if (high >= most)
        buffer_puts(text, "-");
    else if (high > low)
        buffer_printf(text, "-%" PRIu64, high);
}

static void json_ranges(struct json *json, const char *key, const struct ranges *ranges)
{
    struct buffer text = {0};
    for (size_t i = 0; i < ranges->count; i++)
        put_range(&text, ranges->ranges[i].low, ranges->ranges[i].high, INT64_MAX);
    json_string(json, key, buffer_string(&text));
    buffer_free(&text);
}

static void json_selector(struct json *json, const char *key, const struct selector *selector)
{
    struct buffer text = {0};
    for (int axis = 0; axis < 3 && !selector_matches_all(selector); axis++)
        put_range(&text, selector->low[axis], selector->high[axis], UINT32_MAX);
    json_string(json, key, buffer_string(&text));
    buffer_free(&text);
}

/* Writes the filters, from which the page builds `cuscribe show` commands. --run is given as the
 * run's id, since `newest` would soon mean another run. */
static void json_filters(struct json *json, const struct reading *reading,
                         const struct log_entry *head)
{
    const struct log_filter *tags = &reading->filter.tags;
    json_open(json, "filters", '{');
    if (reading->inputs.run || reading->inputs.nth_run)
        json_name(json, "run", log_field(head, KEY_RUN));
    json_ranges(json, "rank", &reading->inputs.ranks);
    json_string(json, "kernel", tags->kernels);
    json_ranges(json, "launch", &tags->launches);
    json_selector(json, "block", &tags->block);
    json_selector(json, "thread", &tags->thread);
    json_string(json, "since", tags->since ? words_seconds(tags->since).text : NULL);
    json_string(json, "until", tags->until < UINT64_MAX ? words_seconds(tags->until).text : NULL);
    json_close(json, '}');
}

static void json_pattern(struct json *json, const struct pattern *pattern)
{
    if (!pattern) {
        json_null(json, "pattern");
        return;
    }
    json_open(json, "pattern", '{');
    json_bytes(json, "grep", span_of(pattern->source));
    json_bool(json, "fixed", pattern->fixed);
    json_bool(json, "ignore-case", pattern->ignore_case);
    json_bool(json, "invert", pattern->invert);
    json_close(json, '}');
}

static void json_inputs(struct json *json, const struct log_inputs *inputs)
{
    json_open(json, "inputs", '[');
    for (size_t i = 0; i < inputs->count && inputs->count <= INPUTS_LISTED; i++)
        json_string(json, NULL, inputs->paths[i]);
    json_close(json, ']');
}

static void json_totals(struct report_writer *report)
{
    struct json *json = &report->page.json;
    uint64_t lines = 0, matches = 0, complete = 0;
    size_t logs = 0;
    const struct digest_log *log;
    for (const struct summary *summary;
         (log = digest_log(report->digest, logs)) && (summary = check_log(report->check, logs));
         logs++) {
        lines += log->lines;
        matches += log->matches;
        complete += summary->verdict.gravest == FINDING_NONE;
    }
    json_number(json, "logs", logs);
    json_number(json, "complete", complete);
    json_number(json, "missing_ranks", report->missing->total);
    json_number(json, "partial_runs", report->missing->runs.count);
    json_number(json, "lines", lines);
    json_number(json, "matches", matches);
    json_number(json, "launches", report->milestones->launches);
    json_number(json, "notices", report->milestones->notices);
}

/* Writes four rows that the page merges into one object, so that an overlong row, which is
 * dropped, does not take the others with it. */
static void write_about(struct report_writer *report)
{
    struct json *json = &report->page.json;
    const struct reading *reading = report->reading;
    const struct log_entry *head = &log_reader_process(reading->logs, 0)->head;
    page_section(&report->page, "about", BUDGET_ABOUT);
    json_open(json, NULL, '{');
    json_string(json, "version", CUSCRIBE_VERSION);
    json_totals(report);
    /* A log that is named alone lacks no ranks, but may be one of many. */
    json_known(json, "alone_of", log_field_number(head, KEY_RANKS),
               !log_reader_wanted_ranks(reading->logs));
    json_close(json, '}');
    page_add_row(&report->page);

    json_open(json, NULL, '{');
    json_inputs(json, &reading->inputs);
    json_filters(json, reading, head);
    json_pattern(json, reading->filter.text);
    json_close(json, '}');
    page_add_row(&report->page);

    json_open(json, NULL, '{');
    json_name(json, "command", log_field(head, KEY_COMMAND));
    json_name(json, "start", log_field(head, KEY_START));
    json_name(json, "host", log_field(head, KEY_HOST));
    json_close(json, '}');
    page_add_row(&report->page);

    json_open(json, NULL, '{');
    json_notes(json, "hardware", &report->hardware);
    json_close(json, '}');
    page_add_row(&report->page);
}

static bool try_partial_run(struct page *page, const struct partial_run *run, bool with_gaps)
{
    struct json *json = &page->json;
    json_open(json, NULL, '{');
    json_name(json, "run", run->id);
    json_string(json, "text", missing_ranks_words(run).text);
    json_number(json, "unranked", run->unranked);
    json_open(json, "gaps", '[');
    for (size_t i = 0; with_gaps && i < run->gaps.count; i++) {
        json_open(json, NULL, '[');
        json_number(json, NULL, run->gaps.items[i].low);
        json_number(json, NULL, run->gaps.items[i].high);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
    return page_add_row(page);
}

static void write_partial_runs(struct report_writer *report)
{
    page_section(&report->page, "partial_runs", BUDGET_RANKS);
    VECTOR_EACH (run, &report->missing->runs)
        if (!try_partial_run(&report->page, run, true))
            try_partial_run(&report->page, run, false);
}

static void write_log(struct page *page, size_t place, const struct summary *summary,
                      const struct digest_log *digest)
{
    struct json *json = &page->json;
    const struct log_process *process = summary->process;
    json_open(json, NULL, '{');
    json_number(json, "log", place);
    json_string(json, "label", process->label);
    json_process(json, process);
    json_string(json, "status", check_status_name(summary->verdict.gravest));
    json_string(json, "failure", failure_name(summary->verdict.failure));
    json_number(json, "lines", digest->lines);
    json_seconds(json, "end", summary->latest_time);
    json_close(json, '}');
    page_add_row(page);
}

/* Writes what `check` says of each complete log, or of each incomplete one. The caller does the
 * incomplete logs first, in case the budget runs out. */
static void write_findings(struct page *page, struct check *check, bool of_complete)
{
    struct json *json = &page->json;
    struct buffer text = {0};
    const struct summary *summary;
    for (size_t place = 0; (summary = check_log(check, place)); place++) {
        if ((summary->verdict.gravest == FINDING_NONE) != of_complete)
            continue;
        check_print_findings(page->draft, summary);
        page_take_text(page, &text);
        json_open(json, NULL, '{');
        json_number(json, "log", place);
        json_bytes(json, "text", need_span(&text));
        json_close(json, '}');
        page_add_row(page);
    }
    buffer_free(&text);
}

static void write_logs(struct report_writer *report)
{
    page_section(&report->page, "logs", BUDGET_LOGS);
    const struct summary *summary;
    const struct digest_log *digest;
    for (size_t place = 0; (summary = check_log(report->check, place)) &&
                           (digest = digest_log(report->digest, place));
         place++)
        write_log(&report->page, place, summary, digest);
    page_section(&report->page, "findings", BUDGET_FINDINGS);
    write_findings(&report->page, report->check, false);
    write_findings(&report->page, report->check, true);
}

static bool try_state(struct page *page, const struct rank_group *state,
                      const struct culprit *culprit, bool with_culprit, struct span text)
{
    struct json *json = &page->json;
    json_open(json, NULL, '{');
    json_string(json, "failure", failure_name(culprit->failure));
    json_bool(json, "odd", state->odd);
    json_bool(json, "values_differ", state->texts_vary);
    json_open(json, "logs", '[');
    for (const struct alike_log *log = state->first; log; log = log->next)
        json_number(json, NULL, log->process->place);
    json_close(json, ']');
    json_bytes(json, "text", text);
    if (with_culprit)
        json_culprit(json, "culprit", culprit, culprit->suspects.count <= MOST_SUSPECTS);
    json_close(json, '}');
    return page_add_row(page);
}

static void write_state(struct page *page, const struct rank_group *state,
                        const struct culprit *culprit, struct span text)
{
    if (!try_state(page, state, culprit, true, text))
        try_state(page, state, culprit, false, text);
}

/* The block is found by the slice of its launch's map. */
static void want_block(struct report_writer *report, size_t place, const struct log_id *id,
                       const uint32_t block[3])
{
    queue_map(report, place, id);
    const struct wanted_map *map = find_map(report, place, id);
    if (map)
        digest_want_block(report->digest, &map->launch, block);
}

static void want_failing_block(struct report_writer *report, const struct last_log *log)
{
    const struct culprit *culprit = &log->culprit;
    size_t place = log->summary.process->place;
    if (culprit->core.has_block)
        want_block(report, place, &culprit->id, culprit->core.block);
    if (culprit->first_assert) {
        struct log_entry thread = assert_thread(&culprit->first_assert->entry);
        want_block(report, place, &culprit->id, thread.block);
    }
}

/* Asks for the maps of the launches that `last` shows, and for the lines of the blocks that it
 * names first. Call it before the log is printed, which releases the groups. */
static void want_details(struct report_writer *report, struct last *last,
                         const struct last_log *log)
{
    enum { ODD_BLOCKS = 2 }; /* Of each launch. */
    size_t place = log->summary.process->place;
    want_failing_block(report, log);
    for (size_t i = 0, count; i < log->chosen_count; i++) {
        const struct log_id *id = &log->chosen[i]->record->entry.id;
        const struct block_group *groups = last_groups(last, log->chosen[i], &count);
        queue_map(report, place, id);
        for (size_t at = 0; at < count && at < ODD_BLOCKS; at++)
            if (groups[at].odd && groups[at].sample.lines)
                want_block(report, place, id, groups[at].sample.block);
    }
}

/* The part of the filter that `last` accepts. With a filter on threads or times, `last` would
 * wrongly report blocks as having printed nothing. */
static struct filter filter_for_last(const struct report_writer *report)
{
    const struct filter *all = &report->filter;
    struct filter filter = FILTER_ALL;
    filter.tags.kernels = all->tags.kernels;
    filter.tags.launches = all->tags.launches;
    filter.tags.block = all->tags.block;
    filter.tags.in_focus = !report->has_damage && !log_filter_picks_lines(&all->tags);
    return filter;
}

/* Writes the culprit of the log that failed first, which takes no reading of lines. */
static void write_first_failure(struct report_writer *report)
{
    struct last *last = need_result(last_read_first_failure(report->reading->logs));
    struct buffer text = {0};
    if (last->first_failure) {
        want_failing_block(report, last->first_failure);
        print_culprit(report->page.draft, &last->first_failure->culprit, false);
        page_take_text(&report->page, &text);
        struct alike_log only = {last->first_failure->summary.process, NULL};
        write_state(&report->page, &(struct rank_group){.first = &only},
                    &last->first_failure->culprit, need_span(&text));
    }
    buffer_free(&text);
    free_result(&last->query);
}

static bool can_afford_last(const struct report_writer *report)
{
    return report->last_lines <= (report->has_failure ? LAST_LEAST_FAILED : LAST_LEAST) ||
           report->last_lines <= report->sample->lines / LAST_SHARE ||
           (report->has_failure && report->has_damage);
}

/* Most of what `last` costs is the reading of lines, which it can share with the full pass. */
static struct last *begin_last(const struct report_writer *report)
{
    struct filter filter = filter_for_last(report);
    struct last *last = need_result(last_read(report->reading->logs, &filter, LAUNCHES_SHOWN));
    if (filter.tags.in_focus && last_begin_pass(last, LAST_LEAST, LAST_LEAST_FAILED))
        return last;
    free_result(&last->query);
    return NULL;
}

/* The result of the full pass, or a new one. NULL if `last` would cost too much. A damaged log is
 * read again, with no focus. */
static struct last *take_last(struct report_writer *report)
{
    struct last *last = report->last;
    if (last && can_afford_last(report) && !report->has_damage) {
        last_end_pass(last);
        return last;
    }
    if (last) {
        log_reader_widen_focus(report->reading->logs, 0, NULL);
        free_result(&last->query);
    }
    struct filter filter = filter_for_last(report);
    return can_afford_last(report)
               ? need_result(last_read(report->reading->logs, &filter, LAUNCHES_SHOWN))
               : NULL;
}

static void write_states(struct report_writer *report)
{
    page_section(&report->page, "states", BUDGET_STATES);
    struct last_view view = {.last = take_last(report)};
    if (!view.last) {
        if (report->has_failure)
            write_first_failure(report);
        return;
    }
    struct buffer text = {0};
    size_t count;
    struct rank_group *states = group_ranks(view.last, &count);
    const struct last_log *log;
    for (size_t i = 0; i < count && (log = last_log(view.last, states[i].first->process->place));
         i++) {
        if (report->queued_maps < MOST_MAPS / 4)
            want_details(report, view.last, log);
        last_print_log(report->page.draft, &view, log);
        page_take_text(&report->page, &text);
        write_state(&report->page, &states[i], &log->culprit, need_span(&text));
    }
    free(states);
    buffer_free(&text);
    free_result(&view.last->query);
}

static void write_notice(struct page *page, const struct log_record *notice)
{
    struct json *json = &page->json;
    json_open(json, NULL, '{');
    json_number(json, "log", notice->process->place);
    json_note(json, &notice->entry);
    json_close(json, '}');
    page_add_row(page);
}

static bool write_launch(struct page *page, const struct ranked_launch *row)
{
    struct json *json = &page->json;
    const struct launch_slice *slice = &row->slice;
    json_open(json, NULL, '{');
    json_number(json, "log", row->place);
    json_id(json, &row->id);
    json_string(json, "status", check_status_name(row->status));
    json_number(json, "lines", slice->lines);
    json_seconds(json, "first", slice->first);
    json_seconds(json, "last", slice->last);
    json_triple(json, "grid", slice->grid, slice->has_shape);
    json_string(json, "stream", slice->stream);
    json_number(json, "device", slice->device);
    json_close(json, '}');
    return page_add_row(page);
}

static void write_timeline(struct report_writer *report)
{
    page_section(&report->page, "notices", BUDGET_NOTICES);
    for (struct log_record notice; milestones_next_notice(report->milestones, &notice);)
        write_notice(&report->page, &notice);
    page_section(&report->page, "launches", BUDGET_LAUNCHES);
    size_t lacking = report->queued_maps; /* Maps that have no slice yet. */
    bool has_room = true;
    for (struct ranked_launch row;
         (has_room || lacking) && milestones_next_launch(report->milestones, &row);) {
        has_room = has_room && write_launch(&report->page, &row);
        struct wanted_map *map = lacking ? find_map(report, row.place, &row.id) : NULL;
        lacking -= map != NULL;
        if (map || (has_room && (map = queue_map(report, row.place, &row.id))))
            map->slice = row.slice;
    }
}

static void write_map(struct report_writer *report, const struct wanted_map *wanted,
                      bool of_matches)
{
    struct json *json = &report->page.json;
    struct map *map = need_result(map_new(report->reading->logs, &report->filter, &wanted->launch));
    const char *problem =
        map_count_trail(map, report->trail, &wanted->slice, of_matches, MAP_COLUMNS, MAP_ROWS);
    json_open(json, NULL, '{');
    json_number(json, "log", wanted->launch.process->place);
    json_id(json, &wanted->launch.entry.id);
    json_string(json, "of", of_matches ? "matches" : "lines");
    json_string(json, "problem", problem);
    if (!problem)
        map_json(json, "map", map);
    json_close(json, '}');
    page_add_row(&report->page);
    free_result(&map->query);
}

static void write_maps(struct report_writer *report)
{
    const struct trail *trail = report->trail;
    uint64_t limit = trail->runs_read + TRAIL_READINGS * trail->runs + LEAST_RUNS;
    page_section(&report->page, "maps", BUDGET_MAPS);
    for (size_t i = 0; i < report->queued_maps && trail->runs_read < limit; i++) {
        if (!report->maps[i].slice.lines)
            continue;
        write_map(report, &report->maps[i], false);
        if (report->reading->filter.text)
            write_map(report, &report->maps[i], true);
    }
}

static void locate_blocks(struct report_writer *report)
{
    for (const struct wanted_map *map = report->maps; map < report->maps + report->queued_maps;
         map++)
        if (map->slice.lines)
            digest_locate_blocks(report->digest, &map->launch,
                                 trail_walk(report->trail, &map->launch.entry.id, &map->slice));
}

static struct span shown_text(struct span text)
{
    return span_cut(text, LINE_TEXT_LIMIT);
}

static inline size_t digits_of(uint64_t value)
{
    size_t digits = 1;
    for (; value >= 10; value /= 10)
        digits++;
    return digits;
}

/* An upper bound on the size of the row that write_line() writes for `line`. */
static size_t line_row_size(const struct log_entry *line)
{
    struct span text = shown_text(line->text);
    size_t size = TAG_SIZE + digits_of(line->microseconds / 1000000) + digits_of(line->id.number);
    for (int axis = 0; axis < 3; axis++)
        size += digits_of(line->block[axis]) + digits_of(line->thread[axis]);
    if (page_text_is_plain(line->whole))
        return size + line->id.kernel.size + line->site.size + text.size + 3 * strlen("null");
    return size + page_text_size(line->id.kernel) + page_text_size(line->site) +
           page_text_size(text);
}

/* Writes a line as a list, to save space: log, time, kernel, launch, block, thread, site, text,
 * flags, the count of lines left out before it, and by how much its position has advanced. The text
 * keeps the log's escapes, as in `show`. */
static void write_line(struct page *page, const struct digest_line *row)
{
    struct json *json = &page->json;
    const struct log_entry *line = &row->record->entry;
    struct span text = shown_text(line->text);
    json_open(json, NULL, '[');
    json_number(json, NULL, row->record->process->place);
    json_seconds(json, NULL, line->microseconds);
    json_name(json, NULL, line->id.kernel);
    json_known(json, NULL, line->id.number, line->id.number);
    json_triple(json, NULL, line->block, line->has_block);
    json_triple(json, NULL, line->thread, line->has_thread);
    json_name(json, NULL, line->site);
    json_bytes(json, NULL, text);
    json_number(json, NULL,
                (row->matches ? ROW_MATCHES : 0u) | (line->ended_by_newline ? 0u : ROW_NO_NEWLINE) |
                    (text.size < line->text.size ? ROW_SHORTENED : 0u));
    json_number(json, NULL, row->skipped);
    json_number(json, NULL, row->advance);
    json_close(json, ']');
    page_add_row(page);
}

static void write_lines(struct report_writer *report)
{
    page_section(&report->page, "lines", BUDGET_LINES);
    digest_start_lines(report->digest);
    for (struct digest_line row; digest_next_line(report->digest, &row);)
        write_line(&report->page, &row);
}

static void add_hardware(struct report_writer *report, const struct log_record *note)
{
    enum log_key key = note->entry.note == NOTE_GPU                ? KEY_NAME
                       : log_field(&note->entry, KEY_RELEASE).size ? KEY_RELEASE
                                                                   : KEY_VERSION;
    QUEUE_EACH (known, &report->hardware.list)
        if (span_equal(log_field(&known->entry, key), log_field(&note->entry, key)))
            return;
    if (report->hardware.count < HARDWARE_LISTED)
        notes_add(&report->digest->query, &report->hardware, note);
}

static bool passes_all(const struct log_filter *tags)
{
    return !log_filter_picks_lines(tags) && selector_matches_all(&tags->thread) && !tags->since &&
           tags->until == UINT64_MAX;
}

/* The only pass that reads everything. `check` gets no filter, since its verdict is about the whole
 * logs. */
static void read_all(struct report_writer *report)
{
    struct log_reader *logs = report->reading->logs;
    const struct filter *filter = &report->filter;
    struct digest_request request = {BUDGET_LINES, line_row_size, report->reading->filter.text};
    report->last = begin_last(report);
    report->digest = need_result(digest_new(logs, filter, &request));
    report->milestones = need_result(milestones_new(logs, filter));
    report->trail = need_result(trail_new(logs, filter));
    report->sample = need_result(sample_new(logs, filter, report->trail));
    report->check = need_result(check_new(logs, &FILTER_ALL));
    struct matcher matcher = {0};
    matcher_set(&matcher, &filter->tags);
    bool is_filtered = !passes_all(&filter->tags);
    for (const struct log_record *record; (record = query_next(&report->check->query));) {
        enum log_note note = record->entry.note;
        check_add(report->check, record);
        if (report->last)
            last_add(report->last, record);
        if (is_filtered && !matcher_passes(&matcher, &record->entry)) {
            if (!note)
                sample_add_hidden_line(report->sample, record);
            continue;
        }
        trail_add(report->trail, record, digest_add(report->digest, record));
        milestones_add(report->milestones, record);
        if (!note && sample_add_line(report->sample, record))
            digest_mark(report->digest, record);
        else if (note == NOTE_GPU || note == NOTE_DRIVER)
            add_hardware(report, record);
    }
    matcher_free(&matcher);
    trail_end(report->trail);
}

/* `last` reads a short log whole, and of a long one a tail and the launches in it. But a log's
 * index cannot tell where those are if it has very many kernels. */
static void judge_log(struct report_writer *report, const struct summary *summary,
                      uint64_t last_launch_lines, uint64_t kernels)
{
    enum { SHORT_LOG = FOCUS_RATIO * TAIL_LINES, MOST_KERNELS = 200 };
    uint64_t lines = summary->total.lines, focused = TAIL_LINES + last_launch_lines;
    bool has_focus = lines > SHORT_LOG && focused < lines && kernels <= MOST_KERNELS;
    report->last_lines += has_focus ? focused : lines;
    report->has_failure |= summary->verdict.failure != FAILURE_NONE;
    report->has_damage |= summary->verdict.gravest <= FINDING_EDITED;
}

static void rank_launches(struct report_writer *report)
{
    struct ranked_launch row = {0};
    struct query *timeline = &report->trail->query;
    const struct launch_slice *slice = timeline_next(timeline, &row.place, &row.id);
    const struct summary *summary;
    for (size_t place = 0; (summary = check_log(report->check, place)); place++) {
        struct launch_slice latest = {0};
        uint64_t kernels = 0, kernel_hash = 0;
        for (; slice && row.place == place; slice = timeline_next(timeline, &row.place, &row.id)) {
            uint64_t hash = span_hash(row.id.kernel, 0);
            kernels += hash != kernel_hash;
            kernel_hash = hash;
            row.slice = *slice;
            latest = slice->last_run >= latest.last_run ? *slice : latest;
            sample_add_launch(report->sample, place, &row.id, slice);
            if (row.id.number)
                milestones_add_launch(report->milestones, report->check, summary, row);
        }
        judge_log(report, summary, latest.lines, kernels);
    }
    tally_free(&timeline->tally);
    timeline->tally = (struct tally){.sorter.error = &timeline->error};
}

static void queue_first_match(struct report_writer *report)
{
    const struct digest_log *log;
    for (size_t place = 0; (log = digest_log(report->digest, place)); place++) {
        if (log->first_match) {
            queue_map(report, place, &log->first_match->entry.id);
            return;
        }
    }
}

/* The later sections read only parts of each log, and would overlook damage elsewhere. So the logs'
 * health after the full pass of `check` is saved, and restored for the closing warnings. */
static void write_sections(struct report_writer *report)
{
    struct buffer health = {0};
    log_reader_save_health(report->reading->logs, &health);
    report->missing = need_result(missing_ranks_find(report->reading->logs));
    write_about(report);
    write_partial_runs(report);
    missing_ranks_free(report->missing);
    write_logs(report);
    free_result(&report->check->query);
    queue_first_match(report);
    progress_stage("step 2 of 5, last lines");
    write_states(report);
    progress_stage("step 3 of 5, grids");
    const struct kept *nan = report->sample->nan;
    if (nan)
        queue_map(report, nan->process->place, &nan->entry.id);
    write_timeline(report);
    write_maps(report);
    locate_blocks(report);
    free_result(&report->milestones->query);
    progress_stage("step 4 of 5, arrays");
    write_arrays(&report->page, report->sample);
    sample_free(report->sample);
    trail_close(report->trail);
    free_result(&report->trail->query);
    progress_stage("step 5 of 5, lines");
    write_lines(report);
    log_reader_restore_health(report->reading->logs, need_span(&health));
    buffer_free(&health);
}

static int report_main(void)
{
    struct reading reading = READING_DEFAULTS;
    const char *output = DEFAULT_OUTPUT;
    while (reading_next_flag(&reading))
        output = optarg;
    reading.output_path = strcmp(output, "-") != 0 ? output : NULL;
    reading_open(&reading);
    struct report_writer report = {.reading = &reading, .filter.tags = reading.filter.tags};
    color_set("never");
    progress_stage("step 1 of 5, reading");
    read_all(&report);
    rank_launches(&report);
    page_begin(&report.page, reading.out);
    write_sections(&report);
    page_end(&report.page);
    struct query *digest = &report.digest->query;
    int status = reading_close(&reading, digest, reading_warn(&reading, digest));
    if (reading.output_path)
        output_warn("wrote %s", output);
    return status;
}

static const struct flag own_flags[] = {
    {.id = 'o',
     .name = "output",
     .value = "FILE",
     .help = "Where to write; - is stdout.",
     .preset = DEFAULT_OUTPUT},
    {0},
};

const struct verb report_verb = {
    .name = "report",
    .operands = READING_OPERANDS,
    .summary = "write a page to look at, or to attach to a bug",
    .description =
        "Writes one HTML file that needs no network and no cuscribe. It has the verdict and the "
        "culprit, a timeline, grids and printed arrays as heat maps, and the lines.\nThe page "
        "stays under 20 MB. Of a long log it keeps the first and last lines and those near a "
        "fault, and says what it left out. --grep drops no line here: its matches are kept first, "
        "marked and mapped.",
    .flags = {own_flags, launch_flags, line_flags, input_flags},
    .examples = {{"cuscribe report", "The newest run."},
                 {"cuscribe report logs/ --grep 'nan|inf' -o bug.html",
                  "Keep these lines, however long the logs are."}},
    .main = report_main,
};
