/* What `check` says of each log, and `last` of each group of logs, in their own words. */
#include "cli/verbs/check.h"
#include "cli/verbs/last/culprit.h"
#include "cli/verbs/last/last.h"
#include "page.h"
#include "query/postmortem/ranks.h"
#include "sections.h"

enum { LAUNCHES_SHOWN = 3, MOST_SUSPECTS = 256 };

static void write_log(size_t place, const struct summary *summary, const struct digest_log *digest)
{
    const struct log_process *process = summary->process;
    json_open(NULL, '{');
    json_number("log", place);
    json_string("label", process->label);
    json_process(process);
    json_string("status", check_status_name(summary->verdict.gravest));
    json_string("failure", failure_name(summary->verdict.failure));
    json_number("lines", digest->lines);
    json_seconds("end", summary->latest_time);
    json_close('}');
    page_add_row();
}

/* Those of incomplete logs come first, in case there is no room for all. */
static void write_findings(struct check *check, bool of_complete)
{
    struct buffer text = {0};
    const struct summary *summary;
    for (size_t place = 0; (summary = check_log(check, place)); place++) {
        if ((summary->verdict.gravest == FINDING_NONE) != of_complete)
            continue;
        check_print_findings(summary);
        page_take_text(&text);
        json_open(NULL, '{');
        json_number("log", place);
        json_bytes("text", need_span(&text));
        json_close('}');
        page_add_row();
    }
    buffer_free(&text);
}

void write_logs(struct report_work *work)
{
    page_section("logs", ROOM_LOGS);
    const struct summary *summary;
    const struct digest_log *digest;
    for (size_t place = 0;
         (summary = check_log(work->check, place)) && (digest = digest_log(work->digest, place));
         place++)
        write_log(place, summary, digest);
    page_section("findings", ROOM_FINDINGS);
    write_findings(work->check, false);
    write_findings(work->check, true);
}

static bool write_state(const struct rank_group *state, bool with_culprit, struct span text)
{
    const struct culprit *culprit = &state->first->culprit;
    json_open(NULL, '{');
    json_string("failure", failure_name(culprit->failure));
    json_bool("odd", state->odd);
    json_open("logs", '[');
    for (const struct last_log *log = state->first; log; log = log->next_alike)
        json_number(NULL, log->summary.process->place);
    json_close(']');
    json_bytes("text", text);
    if (with_culprit)
        json_culprit("culprit", culprit, culprit->suspects.count <= MOST_SUSPECTS);
    json_close('}');
    return page_add_row();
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

void write_states(struct report_work *work)
{
    struct filter filter = filter_for_last(&work->filter);
    struct view view = {.last =
                            need_result(last_read(work->reading->logs, &filter, LAUNCHES_SHOWN))};
    struct buffer text = {0};
    size_t count;
    const struct rank_group *states = group_ranks(view.last, &count);
    page_section("states", ROOM_STATES);
    for (size_t i = 0; i < count; i++) {
        last_print_log(&view, states[i].first);
        page_take_text(&text);
        if (!write_state(&states[i], true, need_span(&text)))
            write_state(&states[i], false, need_span(&text));
        if (work->wanted_count < MAPS_MOST / 4)
            want_maps_of(work, states[i].first);
    }
    buffer_free(&text);
    report_free(&view.last->query);
}
