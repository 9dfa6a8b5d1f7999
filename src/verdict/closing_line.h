/* The closing line: what was recorded and what to type next, or why there is nothing. */
#ifndef CUSCRIBE_VERDICT_CLOSING_LINE_H
#define CUSCRIBE_VERDICT_CLOSING_LINE_H

#include "base/buffer.h"
#include "verdict.h"

/* The sum over the processes of a run. A zeroed struct is a run in which nothing was recorded. */
struct run_totals {
    struct process_counts sum; /* With the first error and the first path. */
    unsigned reports;          /* Recorders whose counts are in `sum`. */
    unsigned logs;
    unsigned nested;        /* Other `run`s that this one started. */
    unsigned vanished;      /* Recorders that did not start, or died without reporting. */
    unsigned still_running; /* Recorded processes that were not waited for. */
    unsigned past_hooks;    /* Processes with output of launches that no hook saw. */
    unsigned unlogged;      /* Processes with GPU output from a context that no hook saw. */
    const char *bypass;     /* Why the program cannot have loaded the library, or NULL. */
    bool suggests_front;    /* Set by a `run` without --front, whose line may advise that flag. */
};

void run_totals_add(struct run_totals *totals, const struct process_counts *counts);
bool run_totals_has_losses(const struct run_totals *totals);

/* Appends `text` so that it can be pasted into a shell, and holds no control character. */
void put_shell_word(struct buffer *out, const char *text, size_t size);

/* Appends the closing line and its newline. If `quiet`, it does so only if output was lost or cut,
 * or `totals->unlogged` is not 0. */
void closing_line_format(const struct run_totals *totals, bool quiet, struct buffer *out);

/* Prints the closing line on stderr. */
void closing_line_print(const struct run_totals *totals, bool quiet);

#endif
