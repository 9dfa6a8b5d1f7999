/* The logs that `run` writes itself, for what no recorder's log can tell readers: that a process's
 * output is in no log, or that a rank is not missing but never used CUDA. */
#ifndef CUSCRIBE_RUN_OWN_LOG_H
#define CUSCRIBE_RUN_OWN_LOG_H

#include "base/vector.h"
#include "child.h"
#include "environment/job.h"
#include "protocol/options.h"
#include "verdict/closing_line.h"

struct unlogged_process {
    struct job job;
    uint64_t lost; /* The lines that its recorder could not write; 0 if it had no recorder. */
};

typedef VECTOR(struct unlogged_process) unlogged_list;

/* Writes a log in the name of each process in `unlogged`, and counts those logs in `totals`. */
void own_logs_for_losses(const struct options *options, const unlogged_list *unlogged,
                         struct run_totals *totals);

/* Writes a log with no lines if `run` is one of several ranks, its application has succeeded, and
 * `totals` hold no sign of CUDA or of a way past the library. */
void own_log_if_idle(const struct options *options, const char *program,
                     const struct child *application, const struct run_totals *totals);

#endif
