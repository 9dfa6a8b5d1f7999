/* What the report takes from `cuscribe check`. */
#ifndef CUSCRIBE_CLI_VERBS_CHECK_H
#define CUSCRIBE_CLI_VERBS_CHECK_H

#include <stdio.h>

#include "query/check/summary.h"

const char *check_status_name(enum finding finding); /* As in JSON. */

/* All that `check` says of a log but its failure and its launches. */
void check_print_findings(FILE *out, const struct summary *log);

#endif
