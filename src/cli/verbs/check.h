/* What the report takes from `cuscribe check`. */
#ifndef CUSCRIBE_CLI_VERBS_CHECK_H
#define CUSCRIBE_CLI_VERBS_CHECK_H

#include <stdio.h>

#include "query/check/summary.h"

const char *check_status_name(enum finding finding); /* The finding's name in `check --json`. */

/* Prints what `check` says of a log, without the line on a GPU failure and the list of launches. */
void check_print_findings(FILE *out, const struct summary *log);

#endif
