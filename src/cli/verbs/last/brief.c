#include "brief.h"

#include <stdlib.h>

#include "cli/render/text.h"
#include "culprit.h"

enum { BRIEF_LINES = 12, BRIEF_WIDTH = 240, LONGEST_ARGUMENTS = 160 };

static void put_other_failures(struct buffer *out, const struct last *last)
{
    const struct summary *summary = &last->first_failure->summary;
    size_t errors = 0;
    QUEUE_EACH (note, &summary->failures.list)
        errors += note->entry.note == NOTE_ERROR;
    if (errors > 1 || notes_dropped(&summary->failures, NOTE_ERROR))
        buffer_puts(out, "  this is the first of several errors in that process\n");
    if (last->failed_logs > 1)
        buffer_printf(out, "  %s failed or hung too\n",
                      words_count(last->failed_logs - 1, "other process").text);
}

/* The new flags follow the user's, since of two values for one flag the later counts. */
static void put_second_run(struct buffer *out, const struct culprit *culprit,
                           const struct run_words *words)
{
    static const struct run_words unknown = {"", " ..."};
    if (!words || strlen(words->flags) + strlen(words->command) > LONGEST_ARGUMENTS)
        words = &unknown;
    struct buffer flags = {0};
    put_second_run_flags(&flags, culprit);
    if (flags.size)
        buffer_printf(out, "  to learn more: cuscribe run%s%s%s\n", words->flags,
                      buffer_string(&flags), words->command);
    else if (culprit->is_swallowed)
        buffer_puts(out, "  to learn more: run it again with --blame, and without --core\n");
    buffer_free(&flags);
}

static size_t count_lines(struct span text)
{
    size_t count = 0;
    for (struct span line; span_take_line(&text, &line);)
        count++;
    return count;
}

/* Prints `text` in at most `room` lines, each shortened to BRIEF_WIDTH bytes. */
static void print_within(FILE *out, struct span text, size_t room)
{
    bool is_cut = count_lines(text) > room;
    struct span line;
    for (room -= is_cut; room && span_take_line(&text, &line); room--) {
        if (is_cut && room == 1 && span_ends_with(line, ":")) /* A heading without its rows. */
            break;
        size_t whole = line.size;
        size_t size = span_cut(line, BRIEF_WIDTH).size;
        fprintf(out, "%.*s", (int)size, line.data);
        fprintf(out, "%s%s\n", size < whole ? style(STYLE_PLAIN) : "", size < whole ? "..." : "");
    }
    if (is_cut)
        fputs("  (`cuscribe last` has the rest)\n", out);
}

void print_brief(FILE *out, const struct last *last, const struct run_words *words)
{
    const struct last_log *log = last->first_failure;
    char *text = NULL;
    size_t size = 0;
    FILE *findings = open_memstream(&text, &size);
    if (!findings)
        output_fail("out of memory");
    if (log->summary.process->rank != LOG_NO_RANK)
        fprintf(findings, "rank%d: ", log->summary.process->rank);
    else
        print_label(findings, log->summary.process);
    print_findings(findings, &log->culprit, false);
    if (fclose(findings) != 0 || !text)
        output_fail("out of memory");

    struct buffer ending = {0};
    put_other_failures(&ending, last);
    put_second_run(&ending, &log->culprit, words);
    print_within(out, (struct span){text, size}, BRIEF_LINES - count_lines(need_span(&ending)));
    fputs(buffer_string(&ending), out);
    buffer_free(&ending);
    free(text);
}
