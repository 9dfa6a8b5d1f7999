/* cuscribe last: where a process was when it crashed, or where it hangs. */
#include "last.h"

#include "cli/args/reading.h"
#include "culprit.h"
#include "query/postmortem/ranks.h"

enum { FLAG_EACH = FLAG_OWN };
enum { LAUNCHES_SHOWN = 3, IN_FLIGHT_ENDS = 4, PRINTS_SHOWN = 5, LABELS_SHOWN = 16 };

static const struct {
    const char *json, *words;
    enum style style;
} endings[] = {
    [ENDING_EXITED] = {"exited", "exited at", STYLE_PLAIN},
    [ENDING_DIED] = {"died", "was killed, or skipped its exit handlers, at", STYLE_BAD},
    [ENDING_RUNNING] = {"running", "still running; last heard at", STYLE_WARNING},
    [ENDING_UNFINISHED] = {"unfinished", "the log breaks off at", STYLE_WARNING},
};

static void json_assert(const struct failed_assert *failed)
{
    json_open(NULL, '{');
    json_note(&failed->note->entry);
    json_repeats(&failed->repeats);
    json_open("last_prints", '[');
    QUEUE_EACH (thread, &failed->threads)
        if (thread->launch)
            json_last_line(NULL, &thread->last, thread->launch);
    json_close(']');
    json_close('}');
}

/* Gives each its `inflight` note back, with the time of the list. */
static void json_in_flight(const char *key, const struct inflight_list *list)
{
    struct buffer fields = {0};
    json_open(key, '[');
    for (size_t i = 0; i < list->launches.count; i++) {
        const struct suspect *each = &list->launches.items[i];
        buffer_clear(&fields);
        buffer_printf(&fields, " id=%.*s%.*s", SPAN_ARGS(each->work->fields),
                      SPAN_ARGS(*each->stream));
        json_open(NULL, '{');
        json_note(&(struct log_entry){.note = NOTE_INFLIGHT,
                                      .type = span_of("inflight"),
                                      .microseconds = list->microseconds,
                                      .id = suspect_id(each),
                                      .text = need_span(&fields)});
        json_close('}');
    }
    json_close(']');
    buffer_free(&fields);
}

static void json_hiding(const char *key, const struct last_log *log)
{
    json_open(key, '[');
    for (size_t i = 0; i < log->hiding_count; i++) {
        json_open(NULL, '{');
        json_string("verb", log->hiding[i].verb);
        json_string("option", log->hiding[i].option);
        json_bool("certain", log->hiding[i].certain);
        json_close('}');
    }
    json_close(']');
}

static void json_log(const struct view *view, const struct last_log *log)
{
    json_open_log(log->summary.process);
    json_string("state", endings[log->summary.verdict.ending].json);
    json_seconds("time", log->summary.latest_time);
    json_number("unread_lines", log->summary.process->health.unread_lines);
    json_notes("failures", &log->summary.failures);
    json_in_flight("in_flight", log->in_flight);
    json_culprit("culprit", &log->culprit, true);
    json_hiding("hidden_by", log);
    json_open("asserts", '[');
    QUEUE_EACH (failed, &log->evidence.asserts)
        json_assert(failed);
    json_close(']');
    json_open("launches", '[');
    for (size_t i = 0; i < log->chosen_count; i++)
        json_blocks(view, log->chosen[i]);
    json_close(']');
    json_close('}');
}

static void print_in_flight(const struct inflight_list *list, bool all)
{
    size_t count = list->launches.count;
    if (count)
        printf("  in flight when the process ended (%s s), each stream's oldest first:\n",
               words_seconds(list->microseconds).text);
    for (size_t at = 0; at < count; at++) {
        if (all || at < IN_FLIGHT_ENDS || at + IN_FLIGHT_ENDS >= count)
            print_suspect(&list->launches.items[at]);
        else if (at == IN_FLIGHT_ENDS)
            printf("    (%s more; --all lists them)\n",
                   words_number(count - 2 * IN_FLIGHT_ENDS).text);
    }
}

/* A dump can know better than the note of the first assert. */
static const struct log_id *author_of(const struct last_log *log,
                                      const struct failed_assert *failed)
{
    const struct culprit *culprit = &log->culprit;
    bool is_dumped = culprit->core.is_assert && culprit->core.place.kernel.size;
    return is_dumped && failed->note == culprit->first_assert ? &culprit->id
                                                              : &failed->note->entry.id;
}

static void print_assert(const struct failed_assert *failed, const struct log_id *author, bool all)
{
    const struct log_entry *note = &failed->note->entry;
    print_styled(STYLE_BAD, "  assert failed");
    printf(": ");
    print_readable(log_field(note, KEY_TEXT), 4);
    printf("\n    at ");
    print_readable(log_field(note, KEY_FILE), 4);
    printf(":%.*s in ", FIELD_ARGS(note, KEY_LINE));
    print_readable(log_field(note, KEY_FUNCTION), 4);
    printf("\n    by %s of ", words_count(failed->repeats.count, "thread").text);
    print_id(author);
    printf(" b(%s) t(%s)\n", words_extent(&failed->repeats.blocks).text,
           words_extent(&failed->repeats.threads).text);
    uint64_t count = 0;
    QUEUE_EACH (thread, &failed->threads) {
        if (!thread->launch || (++count > PRINTS_SHOWN && !all))
            continue;
        printf("%s", count == 1 ? "    what they last printed:\n" : "");
        print_last_line(6, &thread->last, thread->launch);
    }
    if (count > PRINTS_SHOWN && !all)
        printf("      and %s more; --all lists them\n", words_number(count - PRINTS_SHOWN).text);
}

static const char *ending_words(const struct summary *summary)
{
    if (summary->death == DEATH_BY_DUMP)
        return "ended with a core dump at";
    if (summary->death == DEATH_BY_SWALLOWED_FAULT)
        return "was ended by cuscribe, for that fault, at";
    return endings[summary->verdict.ending].words;
}

static void print_hiding(const struct last_log *log)
{
    for (size_t i = 0; i < log->hiding_count; i++)
        print_styled(STYLE_WARNING, "  `%s %s` %s out whatever the %s threads printed\n",
                     log->hiding[i].verb, log->hiding[i].option,
                     log->hiding[i].certain ? "left" : "may have left",
                     log->culprit.failure == FAILURE_HANG ? "stuck" : "failing");
}

void last_print_log(const struct view *view, const struct last_log *log)
{
    const struct summary *summary = &log->summary;
    enum ending ending = summary->verdict.ending;
    print_culprit(&log->culprit, view->all);
    print_process(summary->process);
    printf(": ");
    print_styled(endings[ending].style, "%s %s s", ending_words(summary),
                 words_seconds(summary->latest_time).text);
    putchar('\n');
    print_failures(&summary->failures);
    if (summary->verdict.failure == FAILURE_HANG && summary->incident.is_waiting)
        printf("  the host was found waiting for the GPU at %s s, with no progress since\n",
               words_seconds(summary->incident.wait_time).text);
    if (!summary->verdict.failure && log->evidence.decisive != INFLIGHT_WAITING)
        print_in_flight(log->in_flight, view->all);
    print_hiding(log);
    QUEUE_EACH (failed, &log->evidence.asserts)
        print_assert(failed, author_of(log, failed), view->all);
    if (log->evidence.asserts_left_out)
        printf("  and %s more; `cuscribe show --notes` has them\n",
               words_count(log->evidence.asserts_left_out, "assert").text);
    for (size_t i = 0; i < log->chosen_count; i++)
        print_blocks(view, log->chosen[i]);
    if (!log->chosen_count)
        printf("  no output lines\n");
    if (summary->process->health.unread_lines)
        printf("  %s of earlier launches not read or verified; --all reads them\n",
               words_count(summary->process->health.unread_lines, "line").text);
}

/* Neighbouring ranks are joined, as in `rank0-6`. */
static void print_labels(const struct last_log *log)
{
    for (size_t shown = 0; log && shown < LABELS_SHOWN; log = log->next_alike, shown++) {
        const struct log_process *first = log->summary.process;
        while (first->rank != LOG_NO_RANK && log->next_alike &&
               log->next_alike->summary.process->rank - 1 == log->summary.process->rank)
            log = log->next_alike;
        printf(" %s", first->label ? first->label : first->path);
        if (log->summary.process != first)
            printf("-%d", log->summary.process->rank);
    }
    printf("%s", log ? " and more" : "");
}

static void print_states(const struct view *view)
{
    size_t count;
    const struct rank_group *states = group_ranks(view->last, &count);
    for (const struct rank_group *state = states; state < states + count; state++) {
        printf("%s", state > states ? "\n" : "");
        if (count > 1 || state->count > 1) {
            print_styled(state->odd ? STYLE_BAD : STYLE_BOLD, "%s%s:", state->odd ? "> " : "",
                         words_count(state->count, "process").text);
            print_labels(state->first);
            printf("%s\n",
                   state->count > 1 ? ", alike; the first is shown, and --all shows each" : "");
        }
        last_print_log(view, state->first);
    }
}

static void print_each_log(const struct view *view, bool json)
{
    const struct last_log *log;
    for (size_t place = 0; (log = last_log(view->last, place)); place++) {
        printf("%s", place && !json ? "\n" : "");
        (json ? json_log : last_print_log)(view, log);
    }
}

/* The last of the lines that a filter picks can be anywhere in a log. */
static bool picks_lines(const struct log_filter *tags)
{
    return tags->kernels || tags->launches.count || !selector_matches_all(&tags->block);
}

static int last_main(void)
{
    struct reading reading = READING_DEFAULTS;
    struct view view = {0};
    for (int flag; (flag = reading_next_flag(&reading));)
        *(flag == FLAG_EACH ? &view.each : &view.all) = true;
    size_t most = view.all ? RECENT_LAUNCHES : LAUNCHES_SHOWN;
    reading_open(&reading);
    reading.filter.tags.in_focus = !view.all && !picks_lines(&reading.filter.tags);
    view.last = need_result(last_read(reading.logs, &reading.filter, most));
    if (reading.json || view.all || view.each)
        print_each_log(&view, reading.json);
    else
        print_states(&view);
    return reading_close(&reading, &view.last->query, reading_warn(&reading, &view.last->query));
}

static const struct flag own_flags[] = {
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
