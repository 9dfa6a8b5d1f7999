/* cuscribe report: writes one page that shows a run, to look at or to attach to a bug. */

#include "arrays.h"
#include "cli/args/reading.h"
#include "cli/verbs/check.h"
#include "cli/verbs/last/culprit.h"
#include "cli/verbs/last/last.h"
#include "cli/verbs/map.h"
#include "cli/verbs/tile.h"
#include "digest.h"
#include "milestones.h"
#include "page.h"
#include "protocol/version.h"
#include "query/postmortem/states.h"

enum { INPUTS_LISTED = 16, MAPS_MOST = 200 };
enum { LAUNCHES_SHOWN = 3, MOST_SUSPECTS = 256 };
enum { MAP_COLUMNS = 64, MAP_ROWS = 64 };

/* Each map reads its launch again. No more are begun after this many bytes of text. */
#define MAPS_WORK (UINT64_C(1) << 30)

enum { TEXT_LIMIT = 2000, TAG_SIZE = 44 };
enum { MATCHES = 1, NO_NEWLINE = 2, SHORTENED = 4 };
#define DEFAULT_OUTPUT "cuscribe-report.html"

struct report_work {
    struct reading *reading;
    struct page page;
    struct filter filter; /* Without --grep, which picks lines out and drops none. */
    struct digest *digest;
    struct milestones *milestones;
    struct check *check;

    /* The launches whose grids are to be drawn, the most wanted first. */
    struct kept *wanted[MAPS_MOST];
    size_t wanted_count;
};

static void want_map(struct report_work *work, const struct log_process *process,
                     const struct log_id *id)
{
    if (work->wanted_count == MAPS_MOST || !id->number)
        return;
    for (size_t i = 0; i < work->wanted_count; i++) {
        const struct kept *other = work->wanted[i];
        if (other->process == process && other->entry.id.number == id->number &&
            span_equal(other->entry.id.kernel, id->kernel))
            return;
    }
    struct log_record name = {.entry.id = *id, .process = process};
    if ((work->wanted[work->wanted_count] = query_keep(&work->milestones->query, &name)))
        work->wanted_count++;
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

/* `newest` would soon mean another run, so it gives way to the id. */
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

static void json_totals(struct report_work *work)
{
    struct json *json = &work->page.json;
    uint64_t lines = 0, matches = 0, complete = 0;
    size_t logs = 0;
    const struct digest_log *log;
    for (const struct summary *summary;
         (log = digest_log(work->digest, logs)) && (summary = check_log(work->check, logs));
         logs++) {
        lines += log->lines;
        matches += log->matches;
        complete += summary->verdict.gravest == FINDING_NONE;
    }
    json_number(json, "logs", logs);
    json_number(json, "complete", complete);
    json_number(json, "lines", lines);
    json_number(json, "matches", matches);
    json_number(json, "launches", work->milestones->launches);
    json_number(json, "marks", work->milestones->marks);
}

/* The page merges the rows, so one that is too long costs only itself. */
static void write_about(struct report_work *work)
{
    struct json *json = &work->page.json;
    const struct reading *reading = work->reading;
    const struct log_entry *head = &log_reader_process(reading->logs, 0)->head;
    page_section(&work->page, "about", ROOM_ABOUT);
    json_open(json, NULL, '{');
    json_string(json, "version", CUSCRIBE_VERSION);
    json_totals(work);
    json_close(json, '}');
    page_add_row(&work->page);

    json_open(json, NULL, '{');
    json_inputs(json, &reading->inputs);
    json_filters(json, reading, head);
    json_pattern(json, reading->filter.text);
    json_close(json, '}');
    page_add_row(&work->page);

    json_open(json, NULL, '{');
    json_name(json, "command", log_field(head, KEY_COMMAND));
    json_name(json, "start", log_field(head, KEY_START));
    json_name(json, "host", log_field(head, KEY_HOST));
    json_close(json, '}');
    page_add_row(&work->page);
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

/* Those of incomplete logs come first, in case there is no room for all. */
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

static void write_logs(struct report_work *work)
{
    page_section(&work->page, "logs", ROOM_LOGS);
    const struct summary *summary;
    const struct digest_log *digest;
    for (size_t place = 0;
         (summary = check_log(work->check, place)) && (digest = digest_log(work->digest, place));
         place++)
        write_log(&work->page, place, summary, digest);
    page_section(&work->page, "findings", ROOM_FINDINGS);
    write_findings(&work->page, work->check, false);
    write_findings(&work->page, work->check, true);
}

static bool write_state(struct page *page, const struct state *state, bool with_culprit,
                        struct span text)
{
    struct json *json = &page->json;
    const struct culprit *culprit = &state->first->culprit;
    json_open(json, NULL, '{');
    json_string(json, "failure", failure_name(culprit->failure));
    json_bool(json, "odd", state->odd);
    json_open(json, "logs", '[');
    for (const struct last_log *log = state->first; log; log = log->next_alike)
        json_number(json, NULL, log->summary.process->place);
    json_close(json, ']');
    json_bytes(json, "text", text);
    if (with_culprit)
        json_culprit(json, "culprit", culprit, culprit->suspects.count <= MOST_SUSPECTS);
    json_close(json, '}');
    return page_add_row(page);
}

static void want_maps_of(struct report_work *work, const struct last_log *log)
{
    for (size_t i = 0; i < log->chosen_count; i++)
        want_map(work, log->summary.process, &log->chosen[i]->record->entry.id);
}

/* `last` takes no filter of threads or times, with which it would take blocks for silent. */
static struct filter filter_for_last(const struct filter *all)
{
    struct filter filter = FILTER_ALL;
    filter.tags.kernels = all->tags.kernels;
    filter.tags.launches = all->tags.launches;
    filter.tags.block = all->tags.block;
    return filter;
}

static void write_states(struct report_work *work)
{
    struct filter filter = filter_for_last(&work->filter);
    struct view view = {.last =
                            need_result(last_read(work->reading->logs, &filter, LAUNCHES_SHOWN))};
    struct buffer text = {0};
    size_t count;
    const struct state *states = last_states(view.last, &count);
    page_section(&work->page, "states", ROOM_STATES);
    for (size_t i = 0; i < count; i++) {
        last_print_log(work->page.draft, &view, states[i].first);
        page_take_text(&work->page, &text);
        if (!write_state(&work->page, &states[i], true, need_span(&text)))
            write_state(&work->page, &states[i], false, need_span(&text));
        if (work->wanted_count < MAPS_MOST / 4)
            want_maps_of(work, states[i].first);
    }
    buffer_free(&text);
    free_result(&view.last->query);
}

static struct tile *write_first_nan(struct report_work *work)
{
    struct json *json = &work->page.json;
    struct tile_request request = {.first_nan = true, .element_limit = 1};
    struct tile *nan = need_result(tile_read(work->reading->logs, &work->filter, &request));
    page_section(&work->page, "nan", ROOM_ARRAYS);
    if (!nan->process)
        return nan;
    json_open(json, NULL, '{');
    json_number(json, "log", nan->process->place);
    tile_json(json, "tile", nan, true);
    json_close(json, '}');
    page_add_row(&work->page);
    want_map(work, nan->process, &nan->id);
    return nan;
}

static void write_mark(struct page *page, const struct log_record *mark)
{
    struct json *json = &page->json;
    json_open(json, NULL, '{');
    json_number(json, "log", mark->process->place);
    json_note(json, &mark->entry);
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

static void write_timeline(struct report_work *work)
{
    page_section(&work->page, "marks", ROOM_MARKS);
    for (struct log_record mark; milestones_next_mark(work->milestones, &mark);)
        write_mark(&work->page, &mark);
    page_section(&work->page, "launches", ROOM_LAUNCHES);
    for (struct ranked_launch row;
         milestones_next_launch(work->milestones, &row) && write_launch(&work->page, &row);)
        want_map(work, log_reader_process(work->reading->logs, row.place), &row.id);
}

static void write_map(struct report_work *work, const struct kept *launch, struct pattern *text)
{
    struct json *json = &work->page.json;
    struct filter filter = work->filter;
    filter.tags = log_filter_of_launch(filter.tags, launch->process, &launch->entry.id);
    filter.text = text;
    struct map *map = need_result(map_read(work->reading->logs, &filter));
    const char *problem = map->launch ? map_count(map, MAP_COLUMNS, MAP_ROWS) : NULL;
    json_open(json, NULL, '{');
    json_number(json, "log", launch->process->place);
    json_id(json, &launch->entry.id);
    json_string(json, "of", text ? "matches" : "lines");
    json_string(json, "problem", problem);
    if (map->launch && !problem)
        map_json(json, "map", map);
    json_close(json, '}');
    page_add_row(&work->page);
    free_result(&map->query);
}

static void write_maps(struct report_work *work)
{
    const struct log_progress *progress = work->reading->inputs.progress;
    uint64_t limit = progress->text_bytes + MAPS_WORK;
    page_section(&work->page, "maps", ROOM_MAPS);
    for (size_t i = 0; i < work->wanted_count && progress->text_bytes < limit; i++) {
        write_map(work, work->wanted[i], NULL);
        if (work->reading->filter.text)
            write_map(work, work->wanted[i], work->reading->filter.text);
    }
}

static struct span shown_text(struct span text)
{
    size_t size = text.size < TEXT_LIMIT ? text.size : TEXT_LIMIT;
    while (size && size < text.size && (text.data[size] & 0xc0) == 0x80)
        size--; /* Not within a character. */
    return (struct span){text.data, size};
}

static size_t digits_of(uint64_t value)
{
    size_t digits = 1;
    for (; value >= 10; value /= 10)
        digits++;
    return digits;
}

static size_t line_row_size(const struct log_entry *line)
{
    size_t size = TAG_SIZE + digits_of(line->microseconds / 1000000) + digits_of(line->id.number);
    for (int axis = 0; axis < 3; axis++)
        size += digits_of(line->block[axis]) + digits_of(line->thread[axis]);
    return size + page_text_size(line->id.kernel) + page_text_size(line->site) +
           page_text_size(shown_text(line->text));
}

/* The text keeps its escapes, as in `show`. */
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
                (row->matches ? MATCHES : 0u) | (line->ended_by_newline ? 0u : NO_NEWLINE) |
                    (text.size < line->text.size ? SHORTENED : 0u));
    json_number(json, NULL, row->skipped);
    json_close(json, ']');
    page_add_row(page);
}

static void write_lines(struct report_work *work)
{
    page_section(&work->page, "lines", ROOM_LINES);
    digest_start_lines(work->digest);
    for (struct digest_line row; digest_next_line(work->digest, &row);)
        write_line(&work->page, &row);
}

static void observe(void *milestones, const struct log_record *record)
{
    milestones_add(milestones, record);
}

/* `check` gets no filter, since the verdict is about the logs themselves. */
static void survey(struct report_work *work)
{
    struct log_reader *logs = work->reading->logs;
    progress_stage("step 1 of 6, launches");
    work->milestones = need_result(milestones_new(logs, &work->filter));
    struct digest_request request = {ROOM_LINES, line_row_size, work->reading->filter.text, observe,
                                     work->milestones};
    work->digest = need_result(digest_read(logs, &work->filter, &request));
    progress_stage("step 2 of 6, checking");
    work->check = need_result(check_read(logs, &FILTER_ALL));
    milestones_rank(work->milestones, work->check);
}

static void want_first_match(struct report_work *work)
{
    const struct digest_log *log;
    for (size_t place = 0; (log = digest_log(work->digest, place)); place++) {
        if (log->first_match) {
            want_map(work, log->first_match->process, &log->first_match->entry.id);
            return;
        }
    }
}

/* Passes that skip members see no damage, so the health that `check` saw is put back. */
static void write_sections(struct report_work *work)
{
    struct buffer health = {0};
    log_reader_save_health(work->reading->logs, &health);
    write_about(work);
    write_logs(work);
    free_result(&work->check->query);
    want_first_match(work);
    progress_stage("step 3 of 6, last lines");
    write_states(work);
    progress_stage("step 4 of 6, arrays");
    struct tile *nan = write_first_nan(work);
    write_arrays(&work->page, work->reading->logs, &work->filter, nan);
    free_result(&nan->query);
    progress_stage("step 5 of 6, grids");
    write_timeline(work);
    write_maps(work);
    free_result(&work->milestones->query);
    progress_stage("step 6 of 6, lines");
    write_lines(work);
    log_reader_restore_health(work->reading->logs, need_span(&health));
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
    struct report_work work = {.reading = &reading, .filter.tags = reading.filter.tags};
    color_set("never");
    survey(&work);
    page_begin(&work.page, reading.out);
    write_sections(&work);
    page_end(&work.page);
    struct query *digest = &work.digest->query;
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
