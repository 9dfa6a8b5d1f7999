/* cuscribe check: says whether any output is missing, and where and why. */
#include "check.h"

#include <stdlib.h>

#include "check_stock.h"
#include "query/check/check.h"

enum { FLAG_STOCK = FLAG_OWN, LAUNCHES_SHOWN = 20 };

static const struct {
    const char *json, *words;
} finding_names[] = {
    [FINDING_DAMAGED] = {"damaged", "damaged"},
    [FINDING_EDITED] = {"edited", "edited"},
    [FINDING_WRITER_DIED] = {"writer-died", "writer died"},
    [FINDING_LOST] = {"lost", "output lost"},
    [FINDING_CUT] = {"cut", "text cut"},
    [FINDING_RUNNING] = {"running", "still running"},
    [FINDING_INTERRUPTED] = {"interrupted", "may stop early"},
    [FINDING_FIFO] = {"unverifiable", "cannot be verified"},
    [FINDING_UNCERTAIN] = {"uncertain", "may lack lines"},
    [FINDING_NONE] = {"complete", "complete"},
};

const char *check_status_name(enum finding finding)
{
    return finding_names[finding].json;
}

static void json_losses(const struct counts *counts)
{
    json_open("losses", '[');
    for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        if (!counts->losses[reason])
            continue;
        json_open(NULL, '{');
        json_string("why", log_loss_reasons[reason].name);
        json_number("calls", counts->lost_calls[reason]);
        json_number("lines", counts->lost_lines[reason]);
        json_close('}');
    }
    json_close(']');
}

static void json_launches(struct check *check, const struct summary *log)
{
    json_open("launches", '[');
    for (struct checked_launch launch; check_next_launch(check, log, &launch);) {
        json_open(NULL, '{');
        json_id(&launch.id);
        json_string("status", finding_names[launch.status].json);
        json_number("lines", launch.counts->lines);
        json_number("cut", launch.counts->cut);
        json_losses(launch.counts);
        json_close('}');
    }
    json_close(']');
}

static void json_log(struct check *check, const struct summary *log)
{
    json_open_log(log->process);
    json_string("status", finding_names[log->verdict.gravest].json);
    json_string("mishap", failure_name(log->verdict.failure));
    json_open("findings", '[');
    for (enum finding finding = 0; finding < FINDING_NONE; finding++)
        if (log->verdict.has[finding])
            json_string(NULL, finding_names[finding].json);
    json_close(']');
    if (log->process->health.closed && log->close)
        json_text("ended", log_field(&log->close->entry, KEY_HOW));
    else
        json_null("ended");
    json_number("lines", log->total.lines);
    json_number("fifo_lines", log->total.fifo_lines);
    json_number("lost_calls", log->lost_calls);
    json_number("lost_lines", log->lost_lines);
    json_number("cut", log->cut);
    json_number("filtered", log->filtered);
    json_bool("filtered_more", log->filtered_more);
    json_number("unechoed_bytes", log->unechoed);
    json_losses(&log->total);
    json_string("why_empty", log->verdict.why_empty.full);
    json_notes("unfinished", &log->unfinished);
    json_notes("notes", &log->remarks);
    json_launches(check, log);
    json_close('}');
}

static void print_finding(enum finding finding)
{
    enum style mood = finding == FINDING_NONE  ? STYLE_GOOD
                      : finding <= FINDING_CUT ? STYLE_BAD
                                               : STYLE_WARNING;
    print_styled(mood, "%s", finding_names[finding].words);
}

static void print_amount(uint64_t calls, uint64_t lines)
{
    if (calls)
        printf("%s%s", words_count(calls, "printf call").text, lines ? " and " : "");
    if (lines || !calls)
        printf("%s", lines ? words_count(lines, "line").text : "an uncounted amount");
}

static void print_losses(const struct counts *counts, const char *indent)
{
    for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        if (!counts->losses[reason])
            continue;
        printf("%s", indent);
        print_amount(counts->lost_calls[reason], counts->lost_lines[reason]);
        printf(" (%s): %s\n", log_loss_reasons[reason].name, log_loss_reasons[reason].meaning);
    }
}

static void explain_damage(const struct summary *log)
{
    const struct log_health *health = &log->process->health;
    uint64_t written = log->lines_written, read = log->total.lines;
    if (health->missing)
        printf("%s of the file corrupt or missing", words_count(health->missing, "member").text);
    else
        printf("part of the file is corrupt");
    if (health->damaged_after)
        printf(", first after %s s", words_seconds(health->damaged_after).text);
    if (health->closed && written > read)
        printf("; %s cannot be read", words_count(written - read, "line").text);
}

static void explain_edit(const struct summary *log)
{
    const struct log_process *process = log->process;
    uint64_t written = log->lines_written;
    if (process->health.closed && written != log->total.lines)
        printf("it was closed with %s", words_count(written, "line").text);
    else if (!process->has_head)
        printf("it lacks its first note, so it is only part of a log");
    else
        printf("it has %s of something else", words_count(process->health.stray, "line").text);
    printf("; check the original");
}

static void explain_interruption(const struct summary *log)
{
    const struct log_entry *first = &STAILQ_FIRST(&log->unfinished.list)->entry;
    printf("the process ended while ");
    if (work_kind_of(first) == WORK_REPLAY)
        printf("a graph's replay");
    else
        print_id(&first->id);
    if (log->total.interruptions > 1)
        printf(" and %s", words_count(log->total.interruptions - 1, "other launch").text);
    printf(" could still print; the log has every call made until then");
}

static void explain(const struct summary *log, enum finding finding)
{
    printf("  ");
    print_finding(finding);
    printf(": ");
    if (finding == FINDING_DAMAGED)
        explain_damage(log);
    else if (finding == FINDING_EDITED)
        explain_edit(log);
    else if (finding == FINDING_WRITER_DIED)
        printf("the log is unfinished%s, and nothing is writing it (or this is a copy)",
               log->process->health.torn ? ", cut off in a member" : "");
    else if (finding == FINDING_LOST)
        print_amount(log->lost_calls, log->lost_lines);
    else if (finding == FINDING_CUT)
        printf("%s reached a limit; look for [cuscribe: cut]",
               words_count(log->cut, "printf call").text);
    else if (finding == FINDING_INTERRUPTED)
        explain_interruption(log);
    else if (finding == FINDING_RUNNING)
        printf("the log is being written; `cuscribe show -f` follows it");
    else
        printf("output went through the driver's FIFO, which drops lines silently");
    putchar('\n');
    if (finding == FINDING_LOST && log->has_unplaced_loss)
        print_losses(&log->total, "    ");
}

static void print_launch(const struct log_id *id, const struct counts *launch, enum finding verdict)
{
    printf("  ");
    print_id(id);
    printf(": ");
    print_finding(verdict);
    printf(", %s", words_count(launch->lines, "line").text);
    if (launch->cut)
        printf(", %s cut", words_count(launch->cut, "call").text);
    if (launch->fifo_lines || launch->fifo_launches)
        printf(", through the driver's FIFO");
    putchar('\n');
    print_losses(launch, "    lost ");
}

static void print_launches(struct check *check, const struct summary *log, bool all)
{
    uint64_t counts[FINDING_NONE + 1] = {0}, notable = 0, total = 0;
    for (struct checked_launch launch; check_next_launch(check, log, &launch); total++) {
        counts[launch.status]++;
        if (all || (launch.status < FINDING_UNCERTAIN && ++notable <= LAUNCHES_SHOWN))
            print_launch(&launch.id, launch.counts, launch.status);
    }
    if (!total)
        return;
    printf("  %s with output", words_count(total, "launch").text);
    const char *separator = ": ";
    for (enum finding finding = 0; finding <= FINDING_NONE; finding++) {
        if (!counts[finding])
            continue;
        printf("%s%s %s", separator, words_number(counts[finding]).text,
               finding_names[finding].words);
        separator = ", ";
    }
    printf("%s\n", notable > LAUNCHES_SHOWN ? "; --all lists each" : "");
}

static void print_remarks(const struct summary *log)
{
    static const char *const deaths[] = {
        [DEATH_UNEXPLAINED] = "the application was killed or skipped its exit handlers",
        [DEATH_BY_DUMP] = "the application ended with a core dump",
        [DEATH_BY_SWALLOWED_FAULT] =
            "cuscribe ended the application at a fault that the driver hid",
    };
    if (log->verdict.why_empty.full)
        printf("  no output: %s\n", log->verdict.why_empty.full);
    print_failures(&log->failures);
    if (log->verdict.ending == ENDING_DIED)
        printf("  %s; the log was completed\n", deaths[log->death]);
    struct span said = span_of("");
    QUEUE_EACH (note, &log->remarks.list) {
        struct span why = log_field(&note->entry, KEY_WHY);
        if (note->entry.note != NOTE_FIFO_MODULE || span_equal(why, said))
            continue;
        printf("  code was left on the driver's FIFO: %.*s\n", SPAN_ARGS(why));
        said = why;
    }
    const struct log_entry *untracked = notes_find(&log->remarks, NOTE_UNTRACKED);
    if (untracked)
        printf("  launch numbers are unknown from %s s on\n",
               words_seconds(untracked->microseconds).text);
    if (log->filtered || log->filtered_more)
        printf("  capture filters left out %s%s\n", words_count(log->filtered, "printf call").text,
               log->filtered_more ? " or more; the GPU's last count could not be read" : "");
    if (log->unechoed)
        printf("  %s of output are in the log but could not be echoed\n",
               words_bytes(log->unechoed).text);
}

static void print_failure(const struct summary *log)
{
    enum failure failure = log->verdict.failure;
    const struct log_entry *error = notes_find(&log->failures, NOTE_ERROR);
    if (!failure)
        return;
    print_label(log->process);
    print_styled(STYLE_BAD, "GPU %s", failure_name(failure));
    if (error && failure != FAILURE_HANG && log_field(error, KEY_NAME).size)
        printf(", %.*s", FIELD_ARGS(error, KEY_NAME));
    printf(": `cuscribe last` shows where\n");
}

static void print_verdict(const struct summary *log)
{
    print_process(log->process);
    printf(": ");
    print_finding(log->verdict.gravest);
    printf(", %s\n", words_count(log->total.lines, "line").text);
    for (enum finding finding = 0; finding < FINDING_NONE; finding++)
        if (log->verdict.has[finding])
            explain(log, finding);
}

void check_print_findings(const struct summary *log)
{
    print_verdict(log);
    if (!log->has_unplaced_loss)
        print_losses(&log->total, "  lost ");
    print_remarks(log);
}

static void print_log(struct check *check, const struct summary *log, bool all)
{
    print_failure(log);
    print_verdict(log);
    print_launches(check, log, all);
    print_remarks(log);
}

static void print_count(size_t complete, size_t logs, size_t unread)
{
    printf("%zu of %zu logs complete", complete, logs);
    if (unread)
        printf("; %zu could not be read", unread);
    putchar('\n');
}

static int check_logs(struct reading *reading, bool all)
{
    struct check *check = need_result(check_read(reading_open(reading), &reading->filter));
    size_t logs = 0, complete = 0, unopened = log_reader_unopened(reading->logs), unread = unopened;
    for (const struct summary *log; (log = check_log(check, logs)); logs++) {
        unread += log->process->unreadable;
        if (log->process->unreadable)
            continue;
        complete += log->verdict.gravest == FINDING_NONE;
        if (reading->json)
            json_log(check, log);
        else
            print_log(check, log, all);
    }
    if (logs + unopened > 1 && !reading->json && !check->query.error)
        print_count(complete, logs + unopened, unread);
    return reading_close(reading, &check->query, complete < logs ? EXIT_FINDING : EXIT_SUCCESS);
}

static int check_main(void)
{
    struct reading reading = READING_DEFAULTS;
    reading.needs_latest_run = true;
    bool stock = false, all = false;
    for (int flag; (flag = reading_next_flag(&reading));)
        *(flag == FLAG_STOCK ? &stock : &all) = true;
    return stock ? check_stock(&reading, all) : check_logs(&reading, all);
}

static const struct flag own_flags[] = {
    {.id = FLAG_STOCK,
     .name = "stock",
     .help = "Say instead what would go wrong without cuscribe: launches that overflow the "
             "driver's FIFO, the size that would do, and formats that it garbles."},
    {.id = 'a', .name = "all", .help = "List every launch."},
    JSON_FLAG("Print one JSON object for each log, with every launch."),
    COLOR_FLAG,
    {0},
};

const struct verb check_verb = {
    .name = "check",
    .operands = READING_OPERANDS,
    .summary = "say whether any output is missing, where and why",
    .description = "Verifies every byte of each log, and says of the process and its launches "
                   "whether their output is complete. It explains an empty log.\nExits 0 if all is "
                   "complete; 1 if anything is lost, cut, damaged, unfinished or cannot be "
                   "verified; 2 if a log cannot be read.",
    .flags = {own_flags, input_flags},
    .examples = {{"cuscribe check", "Is the newest run's output all there?"},
                 {"cuscribe check --stock", "Would plain CUDA have printed it all?"},
                 {"cuscribe check --json logs/ | jq .status",
                  "One verdict for each log in a folder."}},
    .main = check_main,
};
