/* The log that `run` writes itself, for what no recorder's log can tell readers: that a process's
 * output is in no log, or that a rank is not missing but never used CUDA. */
#ifndef CUSCRIBE_RUN_OWN_LOG_H
#define CUSCRIBE_RUN_OWN_LOG_H

#include "child.h"
#include "protocol/options.h"
#include "verdict/closing_line.h"

/* Writes that log if there is need of it. One that tells of a loss is counted in `totals`. */
void own_log_write(const struct options *options, const char *program,
                   const struct child *application, struct run_totals *totals);

#endif
