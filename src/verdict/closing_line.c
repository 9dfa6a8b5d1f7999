#include "closing_line.h"

#include <ctype.h>
#include <stdio.h>
#include <unistd.h>

#include "base/words.h"

#define UNLOGGED " with GPU output that went past our hooks and is NOT LOGGED"

void run_totals_add(struct run_totals *totals, const struct process_counts *counts)
{
    struct process_counts *sum = &totals->sum;
    sum->lines += counts->lines;
    sum->fifo_lines += counts->fifo_lines;
    sum->lost += counts->lost;
    sum->capped += counts->capped;
    sum->is_stopped |= counts->is_stopped;
    sum->has_missed_output |= counts->has_missed_output;
    sum->cut += counts->cut;
    sum->filtered += counts->filtered;
    sum->filtered_more |= counts->filtered_more;
    sum->unechoed_bytes += counts->unechoed_bytes;
    sum->asserts += counts->asserts;
    sum->launches += counts->launches;
    sum->printing_launches += counts->printing_launches;
    sum->fifo_launches += counts->fifo_launches;
    sum->unfinished += counts->unfinished;
    sum->failed_loads += counts->failed_loads;
    sum->failed_launches += counts->failed_launches;
    sum->hangs += counts->hangs;
    sum->core_dumps += counts->core_dumps;
    if (!sum->error[0])
        memcpy(sum->error, counts->error, sizeof sum->error - 1);
    if (!sum->path[0])
        memcpy(sum->path, counts->path, sizeof sum->path - 1);
    for (size_t i = 0; i < MOST_SPECS; i++)
        if (counts->specs[i].outcome > sum->specs[i].outcome)
            sum->specs[i] = counts->specs[i];
    totals->past_hooks += counts->fifo_lines && !counts->fifo_launches;
    totals->reports++;
    totals->logs += counts->path[0] != '\0';
}

static struct verdict judge(const struct run_totals *totals)
{
    enum ending ending = totals->vanished ? ENDING_UNFINISHED : ENDING_EXITED;
    return verdict_of(&totals->sum, (struct circumstances){.ending = ending});
}

bool run_totals_has_losses(const struct run_totals *totals)
{
    return judge(totals).gravest <= FINDING_LOST || totals->unlogged ||
           totals->sum.has_missed_output;
}

static void put_count(struct buffer *out, uint64_t count, const char *one, const char *many)
{
    buffer_printf(out, "%s %s", words_number(count).text, count == 1 ? one : many);
}

static void put_clause(struct buffer *out, uint64_t count, const char *one, const char *many)
{
    if (count) {
        buffer_puts(out, ", ");
        put_count(out, count, one, many);
    }
}

void put_shell_word(struct buffer *out, const char *text, size_t size)
{
    bool plain = size;
    bool has_controls = false;
    for (size_t i = 0; i < size; i++) {
        plain &= isalnum((unsigned char)text[i]) || strchr("%+,-./:=@_", text[i]);
        has_controls |= iscntrl((unsigned char)text[i]) != 0;
    }
    buffer_puts(out, plain ? "" : has_controls ? "$'" : "'");
    for (size_t i = 0; i < size; i++) {
        if (has_controls && (iscntrl((unsigned char)text[i]) || strchr("'\\", text[i])))
            buffer_printf(out, "\\%03o", (unsigned)text[i]);
        else if (text[i] == '\'')
            buffer_puts(out, "'\\''");
        else
            buffer_append(out, text + i, 1);
    }
    buffer_puts(out, plain ? "" : "'");
}

/* Appends the log's path, or the folder's if there are several logs. A path under the current
 * folder is made relative. */
static void put_place(struct buffer *out, const struct run_totals *totals)
{
    const char *path = totals->sum.path;
    char here[PATH_MAX];
    size_t length = getcwd(here, sizeof here) ? strlen(here) : 0;
    if (length > 1 && strncmp(path, here, length) == 0 && path[length] == '/' &&
        !strchr("-/", path[length + 1]))
        path += length + 1;
    const char *slash = strrchr(path, '/');
    if (totals->logs == 1)
        put_shell_word(out, path, strlen(path));
    else if (slash)
        put_shell_word(out, path, (size_t)(slash + 1 - path));
    else
        buffer_puts(out, "./");
}

static void put_failure(struct buffer *out, const struct run_totals *totals)
{
    const struct process_counts *sum = &totals->sum;
    enum failure failure = judge(totals).failure;
    if (!failure)
        return;
    if (sum->asserts)
        put_count(out, sum->asserts, "failed assert", "failed asserts");
    else
        buffer_printf(out, "GPU %s", failure_name(failure));
    if (sum->error[0])
        buffer_printf(out, ", %s", sum->error);
    put_clause(out, sum->core_dumps, "core dump", "core dumps");
    buffer_puts(out, "; ");
}

static void put_outcome(struct buffer *out, const struct run_totals *totals)
{
    const struct process_counts *sum = &totals->sum;
    struct verdict verdict = judge(totals);
    if (verdict.why_empty.brief && !verdict.failure && !totals->unlogged &&
        !sum->has_missed_output) {
        buffer_printf(out, "no GPU output %s: %s", totals->still_running ? "yet" : "seen",
                      verdict.why_empty.brief);
        return;
    }
    bool has_all_logs = !totals->vanished && !totals->unlogged;
    put_count(out, sum->lines, "line", "lines");
    put_clause(out, sum->capped, "older dropped for --max-size", "older dropped for --max-size");
    if (sum->lost > sum->capped)
        put_clause(out, sum->lost - sum->capped, "LOST", "LOST");
    else if (sum->has_missed_output)
        buffer_puts(out, ", and some output may be MISSING");
    else if (has_all_logs && !verdict.has[FINDING_FIFO])
        buffer_puts(out, sum->capped ? "" : ", none lost");
    else if (has_all_logs)
        buffer_puts(out, ", no loss seen (the driver's FIFO was used, which cannot be verified)");
    if (sum->is_stopped)
        buffer_puts(out, ", --stop-at matched");
    if (sum->filtered_more)
        buffer_printf(out, ", %s or more calls filtered out", words_number(sum->filtered).text);
    else
        put_clause(out, sum->filtered, "call filtered out", "calls filtered out");
}

static void put_troubles(struct buffer *out, const struct run_totals *totals)
{
    const struct process_counts *sum = &totals->sum;
    put_clause(out, totals->vanished, "log left UNFINISHED by a recorder that died",
               "logs left UNFINISHED by recorders that died");
    put_clause(out, totals->unlogged, "process" UNLOGGED, "processes" UNLOGGED);
    put_clause(out, sum->cut, "call cut short", "calls cut short");
    put_clause(out, sum->unechoed_bytes, "byte not echoed", "bytes not echoed");
    put_clause(out, sum->unfinished, "launch unfinished", "launches unfinished");
    if (sum->lines || judge(totals).failure)
        put_clause(out, sum->failed_launches, "failed launch", "failed launches");
    put_clause(out, totals->still_running, "process still being recorded",
               "processes still being recorded");
    put_clause(out, totals->nested, "inner `cuscribe run` not counted",
               "inner `cuscribe run`s not counted");
}

static bool is_worth_telling(const struct spec_report *report)
{
    return report->outcome != SPEC_ABSENT && report->outcome != SPEC_USED;
}

/* The texts hold kernels' names, which could hold a terminal's control codes. */
static void put_specs(struct buffer *out, const struct run_totals *totals)
{
    for (const struct spec_report *each = totals->sum.specs; each < totals->sum.specs + MOST_SPECS;
         each++) {
        if (!is_worth_telling(each))
            continue;
        buffer_puts(out, ". ");
        for (const char *at = each->text; at < each->text + sizeof each->text && *at; at++)
            buffer_append(out, iscntrl((unsigned char)*at) ? "?" : at, 1);
    }
}

static void put_front_advice(struct buffer *out, const struct run_totals *totals)
{
    struct verdict verdict = judge(totals);
    bool saw_nothing = verdict.why_empty.brief && !verdict.failure && !totals->sum.filtered &&
                       !totals->sum.failed_launches &&
                       totals->sum.specs[0].outcome <= SPEC_NO_LAUNCH;
    if (!totals->suggests_front)
        return;
    if (totals->unlogged)
        buffer_puts(out, ". To record it, run with --front");
    else if (saw_nothing || totals->past_hooks)
        buffer_puts(out, ". If a library or a child goes past the preload, run with --front");
}

static const char *next_verb(const struct run_totals *totals)
{
    const struct process_counts *sum = &totals->sum;
    if (judge(totals).failure || sum->unfinished)
        return "last";
    if (sum->lines && sum->capped && sum->lost == sum->capped && !sum->cut && !totals->vanished)
        return "show";
    return judge(totals).gravest <= FINDING_CUT || !sum->lines || totals->unlogged ? "check"
                                                                                   : "show";
}

static void put_next_command(struct buffer *out, const struct run_totals *totals)
{
    if (!totals->logs) {
        buffer_puts(out, totals->vanished ? ". Next: cuscribe check" : ". No log could be written");
        return;
    }
    if (totals->logs > 1)
        buffer_printf(out, ", in %u logs", totals->logs);
    buffer_printf(out, ". Next: cuscribe %s ", next_verb(totals));
    /* The folder may hold earlier runs too. An inner run would be newer than this one. */
    if (totals->logs > 1 && !totals->nested)
        buffer_puts(out, "--run=newest ");
    put_place(out, totals);
}

static void put_why_no_report(struct buffer *out, const struct run_totals *totals)
{
    if (totals->unlogged) {
        put_count(out, totals->unlogged, "process" UNLOGGED, "processes" UNLOGGED);
        put_clause(out, totals->still_running, "process still being recorded",
                   "processes still being recorded");
        put_front_advice(out, totals);
    } else if (totals->still_running) {
        put_count(out, totals->still_running, "process is", "processes are");
        buffer_puts(out, " still being recorded. Next: cuscribe show -f");
    } else if (totals->nested) {
        buffer_puts(out, "no GPU output seen, other than by an inner `cuscribe run`");
    } else if (totals->bypass) {
        buffer_printf(out, "no GPU output seen: the program is %s, so it bypasses LD_PRELOAD",
                      totals->bypass);
    } else {
        buffer_puts(
            out, "no GPU output seen: no process here created a CUDA context in our sight (OpenCL, "
                 "and a child with an environment of its own, escape)");
        put_front_advice(out, totals);
        buffer_puts(out, ". Next: cuscribe doctor");
    }
}

void closing_line_format(const struct run_totals *totals, bool quiet, struct buffer *out)
{
    if (quiet && judge(totals).gravest > FINDING_CUT && !run_totals_has_losses(totals))
        return;
    buffer_puts(out, "cuscribe: ");
    if (totals->reports || totals->vanished) {
        put_failure(out, totals);
        put_outcome(out, totals);
        put_troubles(out, totals);
        put_specs(out, totals);
        put_front_advice(out, totals);
        put_next_command(out, totals);
    } else {
        put_why_no_report(out, totals);
    }
    buffer_puts(out, "\n");
}

void closing_line_print(const struct run_totals *totals, bool quiet)
{
    struct buffer line = {0};
    closing_line_format(totals, quiet, &line);
    fputs(buffer_string(&line), stderr);
    buffer_free(&line);
}
