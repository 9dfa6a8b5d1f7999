/* cuscribe last: where a process was when it crashed, or where it hangs. */
#include "last.h"

#include <stdlib.h>

#include "arguments.h"
#include "brief.h"
#include "cli/args/reading.h"
#include "culprit.h"
#include "query/postmortem/ranks.h"

enum { FLAG_EACH = FLAG_OWN, FLAG_BRIEF };
enum {
    LAUNCHES_SHOWN = 3,
    GROUPS_SHOWN = 10,
    IN_FLIGHT_ENDS = 4,
    PRINTS_SHOWN = 5,
    LABELS_SHOWN = 16
};

static void json_last_line(struct json *json, const char *key, const struct last_line *line,
                           const struct kept *launch)
{
    struct log_entry entry = last_line_entry(line, &launch->entry.id);
    json_line_object(json, key, line->lines ? &entry : NULL);
}

static void json_warp_line_group(struct json *json, const struct warp_line_group *group,
                                 const struct recent_launch *launch)
{
    json_open(json, NULL, '{');
    json_warps(json, "warps", group->warps);
    json_bool(json, "odd", group->odd);
    json_last_line(json, "last_line", &group->sample, launch->record);
    json_close(json, '}');
}

static void json_group(struct json *json, const struct block_group *group,
                       const struct recent_launch *launch)
{
    json_open(json, NULL, '{');
    json_block_set(json, "blocks", &group->blocks, &launch->grid);
    json_bool(json, "odd", group->odd);
    json_bool(json, "rest", group->is_rest);
    json_bool(json, "faulted", group->has_faulted);
    json_number(json, "fewest_lines", group->fewest_lines);
    json_number(json, "most_lines", group->most_lines);
    json_bool(json, "texts_vary", group->texts_vary);
    json_last_line(json, "last_line", &group->sample, launch->record);
    json_open(json, "warp_groups", '[');
    for (size_t i = 0; i < group->warp_group_count; i++)
        json_warp_line_group(json, &group->warp_groups[i], launch);
    json_close(json, ']');
    json_close(json, '}');
}

static void json_blocks(struct json *json, const struct last_view *view,
                        struct recent_launch *launch)
{
    json_open(json, NULL, '{');
    json_id(json, &launch->record->entry.id);
    json_triple(json, "grid", launch->grid.size, launch->grid.known);
    json_open(json, view->each ? "blocks" : "groups", '[');
    for (const struct last_line *line; view->each && (line = last_next_block(view->last, launch));)
        json_last_line(json, NULL, line, launch->record);
    size_t count = 0;
    const struct block_group *groups = view->each ? NULL : last_groups(view->last, launch, &count);
    for (size_t i = 0; i < count; i++)
        json_group(json, &groups[i], launch);
    json_close(json, ']');
    last_release_groups(view->last, launch);
    if (launch->untagged)
        json_last_line(json, "last_untagged_line", launch->untagged, launch->record);
    json_close(json, '}');
}

static void print_last_line(FILE *out, int indent, const struct last_line *line,
                            const struct kept *launch)
{
    struct log_entry entry = last_line_entry(line, &launch->entry.id);
    fprintf(out, "%*s", indent, "");
    print_line(out, &entry, NULL, true);
}

static void print_warp_line_group(FILE *out, const struct warp_line_group *group,
                                  const struct recent_launch *launch)
{
    fprintf(out, "    %s ", group->odd ? ">" : " ");
    print_warps(out, group->warps);
    fprintf(out, ":\n");
    print_last_line(out, 8, &group->sample, launch->record);
}

static void print_group(FILE *out, const struct block_group *group,
                        const struct recent_launch *launch)
{
    fprintf(out, "  %s%s %s: ", style(group->odd ? STYLE_BAD : STYLE_BOLD), group->odd ? ">" : " ",
            group->has_faulted ? "the faulting block"
                               : words_count(group->blocks.count, "block").text);
    print_block_set(out, &group->blocks, &launch->grid);
    fprintf(out, "%s", style(STYLE_PLAIN));
    if (!group->sample.lines) {
        fprintf(out, "\n      no line in the log\n");
        return;
    }
    fprintf(out, "%s, after ", group->is_rest ? ", too varied to group" : "");
    if (group->fewest_lines < group->most_lines)
        fprintf(out, "%s to ", words_number(group->fewest_lines).text);
    bool is_example = group->texts_vary && (group->blocks.count > 1 || !group->warp_group_count);
    fprintf(out, "%s%s\n", words_count(group->most_lines, "line").text,
            is_example ? ", such as" : "");
    for (size_t i = 0; i < group->warp_group_count; i++)
        print_warp_line_group(out, &group->warp_groups[i], launch);
    if (!group->warp_group_count)
        print_last_line(out, 6, &group->sample, launch->record);
}

static void print_blocks(FILE *out, const struct last_view *view, struct recent_launch *launch)
{
    fprintf(out, "  last lines of ");
    print_id(out, &launch->record->entry.id);
    if (launch->grid.known)
        fprintf(out, " grid(%s)", words_triple(launch->grid.size).text);
    fprintf(out, ":\n");
    for (const struct last_line *line; view->each && (line = last_next_block(view->last, launch));)
        print_last_line(out, 4, line, launch->record);
    size_t count = 0;
    const struct block_group *groups = view->each ? NULL : last_groups(view->last, launch, &count);
    for (size_t i = 0; i < count; i++) {
        if (view->all || i < GROUPS_SHOWN || i + 1 == count)
            print_group(out, &groups[i], launch);
        else if (i == GROUPS_SHOWN)
            fprintf(out, "    and %s; --all lists them\n",
                    words_count(count - 1 - i, "more group").text);
    }
    last_release_groups(view->last, launch);
    if (launch->untagged)
        print_last_line(out, 4, launch->untagged, launch->record);
}

static const struct {
    const char *json, *words;
    enum style style;
} endings[] = {
    [ENDING_EXITED] = {"exited", "exited at", STYLE_PLAIN},
    [ENDING_DIED] = {"died", "was killed, or skipped its exit handlers, at", STYLE_BAD},
    [ENDING_RUNNING] = {"running", "still running; last heard at", STYLE_WARNING},
    [ENDING_UNFINISHED] = {"unfinished", "the log breaks off at", STYLE_WARNING},
    [ENDING_UNKNOWN] = {"unknown",
                        "no ending and no times are known; lines are taken in the text's order",
                        STYLE_WARNING},
};

static void json_assert(struct json *json, const struct failed_assert *failed)
{
    json_open(json, NULL, '{');
    json_note(json, &failed->note->entry);
    json_repeats(json, &failed->repeats);
    json_open(json, "last_prints", '[');
    QUEUE_EACH (thread, &failed->threads)
        if (thread->launch)
            json_last_line(json, NULL, &thread->last, thread->launch);
    json_close(json, ']');
    json_close(json, '}');
}

/* Writes each launch in flight as an `inflight` note. The analysis keeps only the notes' fields, so
 * the notes are rebuilt, with the time of the whole list. */
static void json_in_flight(struct json *json, const char *key, const struct inflight_list *list)
{
    struct buffer fields = {0};
    json_open(json, key, '[');
    for (size_t i = 0; i < list->launches.count; i++) {
        const struct suspect *each = &list->launches.items[i];
        buffer_clear(&fields);
        buffer_printf(&fields, " id=%.*s%.*s", SPAN_ARGS(each->work->fields),
                      SPAN_ARGS(*each->stream));
        json_open(json, NULL, '{');
        json_note(json, &(struct log_entry){.note = NOTE_INFLIGHT,
                                            .type = span_of("inflight"),
                                            .microseconds = list->microseconds,
                                            .id = suspect_id(each),
                                            .text = need_span(&fields)});
        json_close(json, '}');
    }
    json_close(json, ']');
    buffer_free(&fields);
}

static void json_hiding(struct json *json, const char *key, const struct last_log *log)
{
    json_open(json, key, '[');
    for (size_t i = 0; i < log->hiding_count; i++) {
        json_open(json, NULL, '{');
        json_string(json, "verb", log->hiding[i].verb);
        json_string(json, "option", log->hiding[i].option);
        json_bool(json, "certain", log->hiding[i].certain);
        json_close(json, '}');
    }
    json_close(json, ']');
}

/* Without a launch number, a list could be that of another refusal. */
static const struct argument_list *refused_arguments(const struct last_log *log,
                                                     const struct log_entry *note)
{
    return note->note == NOTE_LAUNCH_FAILED && note->id.number
               ? arguments_find(log->evidence.refused, &note->id)
               : NULL;
}

static void json_failures(struct json *json, const char *key, const struct last_log *log)
{
    json_open(json, key, '[');
    QUEUE_EACH (note, &log->summary.failures.list) {
        json_open(json, NULL, '{');
        json_note(json, &note->entry);
        if (note->entry.note == NOTE_LAUNCH_FAILED)
            json_arguments(json, "arguments", refused_arguments(log, &note->entry));
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_log(struct json *json, const struct last_view *view, const struct last_log *log)
{
    json_open_log(json, log->summary.process);
    json_string(json, "state", endings[log->summary.verdict.ending].json);
    json_seconds(json, "time", log->summary.latest_time);
    json_number(json, "unread_lines", log->summary.unread_lines);
    json_failures(json, "failures", log);
    json_in_flight(json, "in_flight", log->in_flight);
    json_culprit(json, "culprit", &log->culprit, true);
    json_hiding(json, "hidden_by", log);
    json_open(json, "asserts", '[');
    QUEUE_EACH (failed, &log->evidence.asserts)
        json_assert(json, failed);
    json_close(json, ']');
    json_open(json, "launches", '[');
    for (size_t i = 0; i < log->chosen_count; i++)
        json_blocks(json, view, log->chosen[i]);
    json_close(json, ']');
    json_close(json, '}');
}

static void print_in_flight(FILE *out, const struct inflight_list *list, bool all)
{
    size_t count = list->launches.count;
    if (count)
        fprintf(out, "  in flight when the process ended (%s s), each stream's oldest first:\n",
                words_seconds(list->microseconds).text);
    for (size_t at = 0; at < count; at++) {
        if (all || at < IN_FLIGHT_ENDS || at + IN_FLIGHT_ENDS >= count)
            print_suspect(out, &list->launches.items[at]);
        else if (at == IN_FLIGHT_ENDS)
            fprintf(out, "    (%s more; --all lists them)\n",
                    words_number(count - 2 * IN_FLIGHT_ENDS).text);
    }
    if (count && list->unlisted)
        fprintf(out, "    and %s\n", words_count(list->unlisted, "unlisted launch").text);
}

/* The launch whose threads failed the assert. For the first assert, a core dump that names the
 * kernel outranks the log's note. */
static const struct log_id *asserting_launch(const struct last_log *log,
                                             const struct failed_assert *failed)
{
    const struct culprit *culprit = &log->culprit;
    bool is_dumped = culprit->core.is_assert && culprit->core.place.kernel.size;
    return is_dumped && failed->note == culprit->first_assert ? &culprit->id
                                                              : &failed->note->entry.id;
}

static void print_assert(FILE *out, const struct failed_assert *failed, const struct log_id *launch,
                         bool all)
{
    const struct log_entry *note = &failed->note->entry;
    print_styled(out, STYLE_BAD, "  assert failed");
    fprintf(out, ": ");
    print_readable(out, log_field(note, KEY_TEXT), 4);
    fprintf(out, "\n    at ");
    print_readable(out, log_field(note, KEY_FILE), 4);
    fprintf(out, ":%.*s in ", FIELD_ARGS(note, KEY_LINE));
    print_readable(out, log_field(note, KEY_FUNCTION), 4);
    fprintf(out, "\n    by %s of ", words_count(failed->repeats.count, "thread").text);
    print_id(out, launch);
    const struct repeats *threads = &failed->repeats;
    bool is_exact =
        threads->count / extent_size(&threads->blocks) >= extent_size(&threads->threads);
    fprintf(out, "%s b(%s) t(%s)\n", is_exact ? "" : " among", words_extent(&threads->blocks).text,
            words_extent(&threads->threads).text);
    uint64_t count = 0;
    QUEUE_EACH (thread, &failed->threads) {
        if (!thread->launch || (++count > PRINTS_SHOWN && !all))
            continue;
        fprintf(out, "%s", count == 1 ? "    what they last printed:\n" : "");
        print_last_line(out, 6, &thread->last, thread->launch);
    }
    if (count > PRINTS_SHOWN && !all)
        fprintf(out, "      and %s more; --all lists them\n",
                words_number(count - PRINTS_SHOWN).text);
}

static const char *ending_words(const struct summary *summary)
{
    if (summary->death == DEATH_BY_DUMP)
        return "ended with a core dump at";
    if (summary->death == DEATH_BY_SWALLOWED_FAULT)
        return "was ended by cuscribe, for that fault, at";
    return endings[summary->verdict.ending].words;
}

static void print_hiding(FILE *out, const struct last_log *log)
{
    for (size_t i = 0; i < log->hiding_count; i++)
        print_styled(out, STYLE_WARNING, "  `%s %s` %s out whatever the %s threads printed\n",
                     log->hiding[i].verb, log->hiding[i].option,
                     log->hiding[i].certain ? "left" : "may have left",
                     log->culprit.failure == FAILURE_HANG ? "stuck" : "failing");
}

/* Without `all`, only for the first refused launch. */
static void print_refused_arguments(FILE *out, const struct last_log *log, bool all)
{
    QUEUE_EACH (note, &log->summary.failures.list) {
        const struct argument_list *list = refused_arguments(log, &note->entry);
        if (list)
            print_arguments(out, list, all);
        if (list && !all)
            return;
    }
}

void last_print_log(FILE *out, const struct last_view *view, const struct last_log *log)
{
    const struct summary *summary = &log->summary;
    enum ending ending = summary->verdict.ending;
    print_culprit(out, &log->culprit, view->all);
    print_process(out, summary->process);
    fprintf(out, ": ");
    if (ending == ENDING_UNKNOWN)
        print_styled(out, endings[ending].style, "%s", endings[ending].words);
    else
        print_styled(out, endings[ending].style, "%s %s s", ending_words(summary),
                     words_seconds(summary->latest_time).text);
    putc('\n', out);
    print_failures(out, &summary->failures);
    print_refused_arguments(out, log, view->all);
    if (summary->verdict.failure == FAILURE_HANG && summary->incident.is_waiting)
        fprintf(out, "  the host was found waiting for the GPU at %s s, with no progress since\n",
                words_seconds(summary->incident.wait_time).text);
    if (!summary->verdict.failure && log->evidence.decisive != INFLIGHT_WAITING)
        print_in_flight(out, log->in_flight, view->all);
    print_hiding(out, log);
    QUEUE_EACH (failed, &log->evidence.asserts)
        print_assert(out, failed, asserting_launch(log, failed), view->all);
    if (log->evidence.asserts_left_out)
        fprintf(out, "  and %s more; `cuscribe show --notes` has them\n",
                words_count(log->evidence.asserts_left_out, "assert").text);
    for (size_t i = 0; i < log->chosen_count; i++)
        print_blocks(out, view, log->chosen[i]);
    if (log->unchosen_count)
        fprintf(out, "  %s%s printed too; --all or --launch shows %s\n",
                log->launch_count == RECENT_LAUNCHES ? "at least " : "",
                words_count(log->unchosen_count, "other unfinished launch").text,
                log->unchosen_count > 1 ? "them" : "it");
    if (!log->chosen_count)
        fprintf(out, "  no output lines\n");
    if (summary->unread_lines)
        fprintf(out, "  %s of earlier launches not read or verified; --all reads them\n",
                words_count(summary->unread_lines, "line").text);
}

/* A label has a pid too if several processes share the rank. */
static bool is_named_by_rank(const struct log_process *process)
{
    return process->rank != LOG_NO_RANK && process->label && !strchr(process->label, '.');
}

/* Prints the labels of a group of logs that ended alike. Consecutive ranks are joined, as in
 * `rank0-6`. */
static void print_labels(FILE *out, const struct alike_log *log)
{
    for (size_t shown = 0; log && shown < LABELS_SHOWN; log = log->next, shown++) {
        const struct log_process *first = log->process;
        while (is_named_by_rank(first) && log->next && is_named_by_rank(log->next->process) &&
               log->next->process->rank - 1 == log->process->rank)
            log = log->next;
        fprintf(out, " %s", first->label ? first->label : first->path);
        if (log->process != first)
            fprintf(out, "-%d", log->process->rank);
    }
    fprintf(out, "%s", log ? " and more" : "");
}

static void print_rank_groups(FILE *out, const struct last_view *view)
{
    size_t count;
    struct rank_group *groups = group_ranks(view->last, &count);
    const struct last_log *log;
    for (size_t i = 0; i < count && (log = last_log(view->last, groups[i].first->process->place));
         i++) {
        const struct rank_group *group = &groups[i];
        fprintf(out, "%s", i ? "\n" : "");
        if (count > 1 || group->count > 1) {
            print_styled(out, group->odd ? STYLE_BAD : STYLE_BOLD, "%s%s:", group->odd ? "> " : "",
                         words_count(group->count, "process").text);
            print_labels(out, group->first);
            if (group->count > 1)
                fprintf(out, ", %s; the first is shown, and --all shows each",
                        group->texts_vary ? "at the same point with different values" : "alike");
            putc('\n', out);
        }
        last_print_log(out, view, log);
    }
    free(groups);
}

static void print_each_log(struct reading *reading, const struct last_view *view)
{
    const struct last_log *log;
    for (size_t place = 0; (log = last_log(view->last, place)); place++) {
        if (reading->wants_json) {
            json_log(&reading->json, view, log);
        } else {
            fprintf(reading->out, "%s", place ? "\n" : "");
            last_print_log(reading->out, view, log);
        }
    }
}

static int tell_briefly(struct reading *reading)
{
    struct last *last = need_result(last_read_first_failure(reading_open(reading)));
    if (last->first_failure)
        print_brief(reading->out, last, NULL);
    else
        fputs("no GPU fault, failed assert or hang was recorded\n", reading->out);
    return reading_close(reading, &last->query, reading_warn(reading, &last->query));
}

static int last_main(void)
{
    struct reading reading = READING_DEFAULTS;
    struct last_view view = {0};
    bool is_brief = false;
    for (int flag; (flag = reading_next_flag(&reading));)
        *(flag == FLAG_BRIEF ? &is_brief : flag == FLAG_EACH ? &view.each : &view.all) = true;
    if (is_brief && (view.all || view.each || reading.wants_json))
        usage_error("--brief does not go with --all, --each or --json");
    if (is_brief)
        return tell_briefly(&reading);
    size_t most = view.all ? RECENT_LAUNCHES : LAUNCHES_SHOWN;
    reading_open(&reading);
    reading.filter.tags.in_focus = !view.all && !log_filter_picks_lines(&reading.filter.tags);
    view.last = need_result(last_read(reading.logs, &reading.filter, most));
    view.last->lists_all = view.all;
    if (reading.wants_json || view.all || view.each)
        print_each_log(&reading, &view);
    else
        print_rank_groups(reading.out, &view);
    return reading_close(&reading, &view.last->query, reading_warn(&reading, &view.last->query));
}

static const struct flag own_flags[] = {
    {.id = FLAG_BRIEF,
     .name = "brief",
     .help = "Print only the first failure's verdict, in a dozen lines at most, as `run` does."},
    {.id = FLAG_EACH, .name = "each", .help = "Print each block's last line, ungrouped."},
    {.id = 'a',
     .name = "all",
     .help = "Read all of a long log, shorten no list, and group no ranks."},
    BLOCK_FLAG,
    JSON_FLAG("Print one JSON object for each log."),
    COLOR_FLAG,
    {0},
};

const struct verb last_verb = {
    .name = "last",
    .operands = READING_OPERANDS,
    .summary = "show where a job crashed or hangs",
    .description =
        "Opens with what went wrong, and in which launch or among which suspects, with "
        "the source line and the host's stack where the run recorded them. Then come "
        "failed asserts with what their threads last printed, and the last line of each "
        "block and warp of the latest launches. Ranks, blocks and warps that ended alike "
        "are grouped, and the odd ones come first, marked with >. It works "
        "while the job is running.",
    .flags = {own_flags, launch_flags, input_flags},
    .examples = {{"cuscribe last", "Which block is stuck, or which assert failed?"},
                 {"cuscribe last --rank 3 --kernel 'allreduce*' --each",
                  "Every block of one kernel."}},
    .main = last_main,
};
