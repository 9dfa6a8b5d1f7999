/* cuscribe check: says whether any output is missing, and where and why. */
#include "check.h"

#include <stdlib.h>

#include "cli/args/reading.h"
#include "query/check/check.h"
#include "query/check/missing_ranks.h"
#include "query/check/stock.h"

#define RANKS_MISSING "ranks-missing"

enum { FLAG_STOCK = FLAG_OWN, LAUNCHES_SHOWN = 20, MIB = 1 << 20 };

static const struct {
    const char *json, *words;
} finding_names[] = {
    [FINDING_DAMAGED] = {"damaged", "damaged"},
    [FINDING_PLAIN] = {"unverifiable", "cannot be verified"},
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

static void json_losses(struct json *json, const struct counts *counts)
{
    json_open(json, "losses", '[');
    for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        if (!counts->losses[reason])
            continue;
        json_open(json, NULL, '{');
        json_string(json, "why", log_loss_reasons[reason].name);
        json_number(json, "calls", counts->lost_calls[reason]);
        json_number(json, "lines", counts->lost_lines[reason]);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_launches(struct json *json, struct check *check, const struct summary *log)
{
    json_open(json, "launches", '[');
    for (struct checked_launch launch; check_next_launch(check, log, &launch);) {
        json_open(json, NULL, '{');
        json_id(json, &launch.id);
        json_string(json, "status", finding_names[launch.status].json);
        json_number(json, "lines", launch.counts->lines);
        json_number(json, "cut", launch.counts->cut);
        json_losses(json, launch.counts);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void json_output(struct json *json, const struct summary *log)
{
    if (log->close && log->process->health.closed)
        json_text(json, "ended", log_field(&log->close->entry, KEY_HOW));
    else
        json_null(json, "ended");
    json_number(json, "lines", log->total.lines);
    json_number(json, "fifo_lines", log->total.fifo_lines);
    json_number(json, "lost_calls", log->lost_calls);
    json_number(json, "lost_lines", log->lost_lines);
    json_number(json, "cut", log->cut);
    json_number(json, "filtered", log->filtered);
    json_bool(json, "filtered_more", log->filtered_more);
    json_number(json, "unechoed_bytes", log->unechoed);
    json_losses(json, &log->total);
    json_string(json, "why_empty", log->verdict.why_empty.full);
    json_notes(json, "unfinished", &log->unfinished);
    json_notes(json, "notes", &log->remarks);
}

static void json_log(struct json *json, struct check *check, const struct summary *log)
{
    json_open_log(json, log->process);
    json_string(json, "status", finding_names[log->verdict.gravest].json);
    json_string(json, "mishap", failure_name(log->verdict.failure));
    json_open(json, "findings", '[');
    for (enum finding finding = 0; finding < FINDING_NONE; finding++)
        if (log->verdict.has[finding])
            json_string(json, NULL, finding_names[finding].json);
    json_close(json, ']');
    json_output(json, log);
    json_launches(json, check, log);
    json_close(json, '}');
}

/* A run's missing ranks get an object with every member of a log's, so that a script which reads
 * each object as a log sees a status other than "complete". */
static void json_partial_run(struct json *json, const struct partial_run *run)
{
    json_open(json, NULL, '{');
    json_null(json, "path");
    json_null(json, "rank");
    json_null(json, "pid");
    json_string(json, "status", RANKS_MISSING);
    json_null(json, "mishap");
    json_open(json, "findings", '[');
    json_string(json, NULL, RANKS_MISSING);
    json_close(json, ']');
    json_output(json, &(struct summary){0});
    json_open(json, "launches", '[');
    json_close(json, ']');
    json_name(json, "run", run->id);
    json_number(json, "ranks", run->ranks);
    json_open(json, "missing", '[');
    VECTOR_EACH (gap, &run->gaps) {
        json_open(json, NULL, '[');
        json_number(json, NULL, gap->low);
        json_number(json, NULL, gap->high);
        json_close(json, ']');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void print_finding(FILE *out, enum finding finding)
{
    enum style severity = finding == FINDING_NONE                              ? STYLE_GOOD
                          : finding <= FINDING_CUT && finding != FINDING_PLAIN ? STYLE_BAD
                                                                               : STYLE_WARNING;
    print_styled(out, severity, "%s", finding_names[finding].words);
}

static void print_amount(FILE *out, uint64_t calls, uint64_t lines)
{
    if (calls)
        fprintf(out, "%s%s", words_count(calls, "printf call").text, lines ? " and " : "");
    if (lines || !calls)
        fprintf(out, "%s", lines ? words_count(lines, "line").text : "an uncounted amount");
}

static void print_losses(FILE *out, const struct counts *counts, const char *indent)
{
    for (size_t reason = 0; reason < LOSS_REASON_COUNT; reason++) {
        if (!counts->losses[reason])
            continue;
        fprintf(out, "%s", indent);
        print_amount(out, counts->lost_calls[reason], counts->lost_lines[reason]);
        fprintf(out, " (%s): %s\n", log_loss_reasons[reason].name,
                log_loss_reasons[reason].meaning);
    }
}

static void explain_damage(FILE *out, const struct summary *log)
{
    const struct log_health *health = &log->process->health;
    uint64_t written = log->lines_written, read = log->total.lines;
    if (health->missing)
        fprintf(out, "%s of the file corrupt or missing",
                words_count(health->missing, "member").text);
    else
        fprintf(out, "part of the file is corrupt");
    if (health->damaged_after)
        fprintf(out, ", first after %s s", words_seconds(health->damaged_after).text);
    if (health->closed && written > read)
        fprintf(out, "; %s cannot be read", words_count(written - read, "line").text);
}

static void explain_edit(FILE *out, const struct summary *log)
{
    const struct log_process *process = log->process;
    uint64_t written = log->lines_written;
    if (process->health.closed && written != log->total.lines)
        fprintf(out, "it was closed with %s", words_count(written, "line").text);
    else if (!process->has_head)
        fprintf(out, "it lacks its first note, so it is only part of a log");
    else if (process->health.has_hole)
        fprintf(out, "it has a hole of NUL bytes");
    else
        fprintf(out, "it has %s of something else",
                words_count(process->health.stray, "line").text);
    fprintf(out, "; check the original");
}

static void explain_interruption(FILE *out, const struct summary *log)
{
    const struct log_entry *first = &STAILQ_FIRST(&log->unfinished.list)->entry;
    fprintf(out, "the process ended while ");
    if (work_kind_of(first) == WORK_REPLAY)
        fprintf(out, "a graph's replay");
    else
        print_id(out, &first->id);
    if (log->total.interruptions > 1)
        fprintf(out, " and %s", words_count(log->total.interruptions - 1, "other launch").text);
    fprintf(out, " could still print; the log has every call made until then");
}

static void explain(FILE *out, const struct summary *log, enum finding finding)
{
    const struct log_entry *missed = notes_find(&log->remarks, NOTE_MISSED);
    fprintf(out, "  ");
    print_finding(out, finding);
    fprintf(out, ": ");
    if (finding == FINDING_DAMAGED)
        explain_damage(out, log);
    else if (finding == FINDING_PLAIN)
        fprintf(out, "this is plain text, so nothing can be proved of it; record the job with "
                     "`cuscribe run`");
    else if (finding == FINDING_EDITED)
        explain_edit(out, log);
    else if (finding == FINDING_WRITER_DIED)
        fprintf(out, "the log is unfinished%s, and nothing is writing it (or this is a copy)",
                log->process->health.torn ? ", cut off in a member" : "");
    else if (finding == FINDING_LOST)
        print_amount(out, log->lost_calls, log->lost_lines);
    else if (finding == FINDING_CUT)
        fprintf(out, "%s reached a limit; look for [cuscribe: cut]",
                words_count(log->cut, "printf call").text);
    else if (finding == FINDING_INTERRUPTED)
        explain_interruption(out, log);
    else if (finding == FINDING_RUNNING)
        fprintf(out, "the log is being written; `cuscribe show -f` follows it");
    else if (missed)
        fprintf(out, "output may be missing: %.*s", SPAN_ARGS(log_field(missed, KEY_WHY)));
    else
        fprintf(out, "output went through the driver's FIFO, which drops lines silently");
    putc('\n', out);
    if (finding == FINDING_LOST && log->has_unplaced_loss)
        print_losses(out, &log->total, "    ");
}

static void print_launch(FILE *out, const struct log_id *id, const struct counts *launch,
                         enum finding verdict)
{
    fprintf(out, "  ");
    print_id(out, id);
    fprintf(out, ": ");
    print_finding(out, verdict);
    fprintf(out, ", %s", words_count(launch->lines, "line").text);
    if (launch->cut)
        fprintf(out, ", %s cut", words_count(launch->cut, "call").text);
    if (launch->fifo_lines || launch->fifo_launches)
        fprintf(out, ", through the driver's FIFO");
    putc('\n', out);
    print_losses(out, launch, "    lost ");
}

static void print_launches(FILE *out, struct check *check, const struct summary *log, bool all)
{
    uint64_t counts[FINDING_NONE + 1] = {0}, notable = 0, total = 0;
    for (struct checked_launch launch; check_next_launch(check, log, &launch); total++) {
        counts[launch.status]++;
        if (all || (launch.status < FINDING_UNCERTAIN && ++notable <= LAUNCHES_SHOWN))
            print_launch(out, &launch.id, launch.counts, launch.status);
    }
    if (!total)
        return;
    fprintf(out, "  %s with output", words_count(total, "launch").text);
    const char *separator = ": ";
    for (enum finding finding = 0; finding <= FINDING_NONE; finding++) {
        if (!counts[finding])
            continue;
        fprintf(out, "%s%s %s", separator, words_number(counts[finding]).text,
                finding_names[finding].words);
        separator = ", ";
    }
    fprintf(out, "%s\n", notable > LAUNCHES_SHOWN ? "; --all lists each" : "");
}

static void print_remarks(FILE *out, const struct summary *log)
{
    static const char *const deaths[] = {
        [DEATH_UNEXPLAINED] = "the application was killed or skipped its exit handlers",
        [DEATH_BY_DUMP] = "the application ended with a core dump",
        [DEATH_BY_SWALLOWED_FAULT] =
            "cuscribe ended the application at a fault that the driver hid",
    };
    if (log->verdict.why_empty.full)
        fprintf(out, "  no output: %s\n", log->verdict.why_empty.full);
    print_failures(out, &log->failures);
    if (log->verdict.ending == ENDING_DIED)
        fprintf(out, "  %s; the log was completed\n", deaths[log->death]);
    struct span last_reason = span_of("");
    QUEUE_EACH (note, &log->remarks.list) {
        struct span why = log_field(&note->entry, KEY_WHY);
        if (note->entry.note != NOTE_FIFO_MODULE || span_equal(why, last_reason))
            continue;
        fprintf(out, "  code was left on the driver's FIFO: %.*s\n", SPAN_ARGS(why));
        last_reason = why;
    }
    const struct log_entry *untracked = notes_find(&log->remarks, NOTE_UNTRACKED);
    if (untracked)
        fprintf(out, "  launch numbers are unknown from %s s on\n",
                words_seconds(untracked->microseconds).text);
    if (log->filtered || log->filtered_more)
        fprintf(out, "  capture filters left out %s%s\n",
                words_count(log->filtered, "printf call").text,
                log->filtered_more ? " or more; the GPU's last count could not be read" : "");
    if (log->unechoed)
        fprintf(out, "  %s of output are in the log but could not be echoed\n",
                words_bytes(log->unechoed).text);
}

static void print_failure(FILE *out, const struct summary *log)
{
    enum failure failure = log->verdict.failure;
    const struct log_entry *error = notes_find(&log->failures, NOTE_ERROR);
    if (!failure)
        return;
    print_label(out, log->process);
    print_styled(out, STYLE_BAD, "GPU %s", failure_name(failure));
    if (error && failure != FAILURE_HANG && log_field(error, KEY_NAME).size)
        fprintf(out, ", %.*s", FIELD_ARGS(error, KEY_NAME));
    fprintf(out, ": `cuscribe last` shows where\n");
}

static void print_verdict(FILE *out, const struct summary *log)
{
    print_process(out, log->process);
    fprintf(out, ": ");
    print_finding(out, log->verdict.gravest);
    fprintf(out, ", %s\n", words_count(log->total.lines, "line").text);
    for (enum finding finding = 0; finding < FINDING_NONE; finding++)
        if (log->verdict.has[finding])
            explain(out, log, finding);
}

void check_print_findings(FILE *out, const struct summary *log)
{
    print_verdict(out, log);
    if (!log->has_unplaced_loss)
        print_losses(out, &log->total, "  lost ");
    print_remarks(out, log);
}

static void print_log(FILE *out, struct check *check, const struct summary *log, bool all)
{
    print_failure(out, log);
    print_verdict(out, log);
    print_launches(out, check, log, all);
    print_remarks(out, log);
}

static void print_partial_run(FILE *out, const struct partial_run *run)
{
    fprintf(out, "run %.*s: ", SPAN_ARGS(run->id));
    print_styled(out, STYLE_BAD, "ranks missing");
    fprintf(out, ", %s\n", missing_ranks_words(run).text);
    fprintf(out, "  such a rank never used CUDA, was not recorded, or has its log elsewhere or "
                 "under another run id\n");
    if (run->unranked)
        fprintf(out, "  the run also has %s with no rank\n",
                words_count(run->unranked, "log").text);
    fprintf(out, "  --rank checks only the ranks that you expect\n");
}

/* Says which ranks have no log, and returns their number. */
static uint64_t tell_missing_ranks(struct reading *reading)
{
    struct missing_ranks *missing = need_result(missing_ranks_find(reading->logs));
    VECTOR_EACH (run, &missing->runs) {
        if (reading->wants_json)
            json_partial_run(&reading->json, run);
        else
            print_partial_run(reading->out, run);
    }
    uint64_t total = missing->total;
    missing_ranks_free(missing);
    return total;
}

/* One rank's log that was named alone is judged alone, which must not pass for the job's verdict.
 */
static void print_unread_ranks(FILE *out, const struct log_reader *logs)
{
    const struct log_process *process = log_reader_process(logs, 0);
    uint64_t ranks = log_field_number(&process->head, KEY_RANKS);
    if (ranks > 1 && !log_reader_wanted_ranks(logs))
        fprintf(out, "the job has %s; name its folder to check the others\n",
                words_count(ranks, "rank").text);
}

/* An `idle` rank cannot be told from one that dropped the preload, so the last line counts those.
 */
static void print_count(FILE *out, size_t complete, size_t logs, size_t unread, uint64_t missing,
                        size_t idle)
{
    if (missing)
        fprintf(out, "incomplete: %s missing; ", words_count(missing, "rank").text);
    fprintf(out, "%zu of %zu logs complete", complete, logs);
    if (unread)
        fprintf(out, "; %zu could not be read", unread);
    if (idle)
        fprintf(out, "; no GPU use seen in %s", words_count(idle, "rank").text);
    putc('\n', out);
}

static int check_logs(struct reading *reading, bool all)
{
    struct check *check = need_result(check_read(reading_open(reading), &reading->filter));
    size_t logs = 0, complete = 0, unopened = log_reader_unopened(reading->logs), unread = unopened;
    size_t idle = 0;
    for (const struct summary *log; (log = check_log(check, logs)); logs++) {
        unread += log->process->unreadable;
        if (log->process->unreadable)
            continue;
        complete += log->verdict.gravest == FINDING_NONE;
        idle += log->verdict.gravest == FINDING_NONE && log_is_by_run(log->process);
        if (reading->wants_json)
            json_log(&reading->json, check, log);
        else
            print_log(reading->out, check, log, all);
    }
    uint64_t missing = tell_missing_ranks(reading);
    if (!reading->wants_json && !check->query.error) {
        print_unread_ranks(reading->out, reading->logs);
        if (logs + unopened > 1)
            print_count(reading->out, complete, logs + unopened, unread, missing, idle);
    }
    return reading_close(reading, &check->query,
                         complete < logs || missing ? EXIT_FINDING : EXIT_SUCCESS);
}

static void json_stock_log(struct json *json, struct stock *stock, struct stock_log *log)
{
    json_open_log(json, log->summary.process);
    json_open(json, "overflows", '[');
    while (stock_next_overflow(stock, log)) {
        json_open(json, NULL, '{');
        json_id(json, &stock->id);
        json_number(json, "calls", stock->launch.calls);
        json_number(json, "bytes", stock->launch.bytes);
        json_number(json, "window_bytes", stock->window.bytes);
        json_number(json, "window_launches", stock->window.launches);
        json_number(json, "fifo", stock->window.fifo);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_number(json, "needed_fifo", log->fullest.bytes);
    json_known(json, "recommended_fifo", log->recommended_fifo,
               log->recommended_fifo && log->overflows);
    json_notes(json, "formats", &log->formats);
    json_string(json, "doubt", log->doubt);
    json_bool(json, "argument_types_checked", false);
    json_close(json, '}');
}

static void print_overflow(FILE *out, const struct log_id *id, const struct fifo_usage *launch,
                           const struct fifo_usage *window)
{
    fprintf(out, "  ");
    print_id(out, id);
    print_styled(out, STYLE_BAD, " would overflow");
    fprintf(out, " the FIFO of %s: %s take %s", words_bytes(window->fifo).text,
            words_count(launch->calls, "call").text, words_bytes(launch->bytes).text);
    if (window->launches > 1)
        fprintf(out, ", of %s from %s with no flush between", words_bytes(window->bytes).text,
                words_count(window->launches, "launch").text);
    putc('\n', out);
}

static void print_remedy(FILE *out, const struct stock_log *log, bool all)
{
    if (!all && log->overflows > LAUNCHES_SHOWN)
        fprintf(out, "  and %s more; --all lists them\n",
                words_number(log->overflows - LAUNCHES_SHOWN).text);
    uint64_t size = log->recommended_fifo;
    if (!size) {
        fprintf(out,
                "  No size would do: %s are needed, and the driver stops at 2 GiB.\n"
                "  Print less, or synchronise more often.\n",
                words_bytes(log->fullest.bytes).text);
        return;
    }
    fprintf(out, "  This would do, before the first launch:\n");
    print_styled(out, STYLE_BOLD, "    cudaDeviceSetLimit(cudaLimitPrintfFifoSize, %" PRIu64 ");",
                 size);
    fprintf(out, " // %" PRIu64 " MiB\n", size / MIB);
}

/* Prints a format string with C's escapes for newline and quote, so that the user can search the
 * source code for it. */
static void print_format(FILE *out, struct span text)
{
    fprintf(out, " \"");
    while (text.size) {
        const char *escape = span_starts_with(text, "\\x0a")   ? "\\n"
                             : span_starts_with(text, "\\x22") ? "\\\""
                                                               : NULL;
        print_span(out, escape ? span_of(escape) : (struct span){text.data, 1});
        text = span_from(text, escape ? strlen("\\x0a") : 1);
    }
    fprintf(out, "\"");
}

static void print_formats(FILE *out, const struct notes *formats)
{
    QUEUE_EACH (note, &formats->list) {
        fprintf(out, "  ");
        print_id(out, &note->entry.id);
        print_styled(out, STYLE_BAD, " would garble");
        print_format(out, log_field(&note->entry, KEY_TEXT));
        fprintf(out, ": %.*s\n", FIELD_ARGS(&note->entry, KEY_FAULT));
    }
}

static void print_stock_log(FILE *out, struct stock *stock, struct stock_log *log, bool all)
{
    print_process(out, log->summary.process);
    fprintf(out, ", without cuscribe:\n");
    while (stock_next_overflow(stock, log))
        if (all || log->overflows <= LAUNCHES_SHOWN)
            print_overflow(out, &stock->id, &stock->launch, &stock->window);
    if (stock->query.error)
        return;
    if (log->overflows)
        print_remedy(out, log, all);
    print_formats(out, &log->formats);
    if (log->doubt) {
        print_styled(out, STYLE_WARNING, "  cannot be judged in full");
        fprintf(out, ": %s\n", log->doubt);
    } else if (!log->overflows && !log->formats.count) {
        print_styled(out, STYLE_GOOD, "  nothing would overflow or be garbled");
        if (log->fullest.bytes)
            fprintf(out, ": at most %s of the FIFO's %s", words_bytes(log->fullest.bytes).text,
                    words_bytes(log->fullest.fifo).text);
        putc('\n', out);
    }
    fprintf(out,
            "  argument types cannot be seen: a size_t or float passed for %%d goes unnoticed\n");
}

static int check_stock(struct reading *reading, bool all)
{
    struct stock *stock = need_result(stock_read(reading_open(reading), &reading->filter));
    bool found = false;
    struct stock_log *log;
    for (size_t place = 0; (log = stock_log(stock, place)); place++) {
        if (reading->wants_json)
            json_stock_log(&reading->json, stock, log);
        else
            print_stock_log(reading->out, stock, log, all);
        found |= log->overflows || log->formats.count || log->doubt;
    }
    found |= reading_warn_of_missing_ranks(reading);
    return reading_close(reading, &stock->query, found ? EXIT_FINDING : EXIT_SUCCESS);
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
    JSON_FLAG("Print one JSON object for each log, with every launch, and one for each run that "
              "lacks ranks."),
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
                   "verified, or a rank of the job has no log; 2 if a log cannot be read.",
    .flags = {own_flags, input_flags},
    .examples = {{"cuscribe check", "Is the newest run's output all there?"},
                 {"cuscribe check --stock", "Would plain CUDA have printed it all?"},
                 {"cuscribe check --json logs/ | jq .status",
                  "One verdict for each log in a folder."}},
    .main = check_main,
};
