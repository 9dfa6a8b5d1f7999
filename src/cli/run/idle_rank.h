/* A rank that never uses CUDA has no recorder. Its `run` leaves a log with no lines instead, so
 * that readers can tell it from a rank whose log is missing. */
#ifndef CUSCRIBE_RUN_IDLE_RANK_H
#define CUSCRIBE_RUN_IDLE_RANK_H

#include "child.h"
#include "protocol/options.h"
#include "verdict/closing_line.h"

/* Writes that log if `run` is one of several ranks, its application has succeeded, and `totals`
 * hold no sign of CUDA or of a way past the library. */
void idle_rank_log(const struct options *options, const char *program,
                   const struct child *application, const struct run_totals *totals);

#endif
