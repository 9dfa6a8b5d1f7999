/* What the report takes from `cuscribe last`. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_LAST_H
#define CUSCRIBE_CLI_VERBS_LAST_LAST_H

#include <stdio.h>

#include "query/postmortem/last.h"

/* The result of the analysis, and the flags --all and --each. */
struct last_view {
    struct last *last;
    bool all, each;
};

/* Prints what `last` says of one log. If there is a culprit, it comes first and ends with a blank
 * line, at which the report's verdict.js splits the text. */
void last_print_log(FILE *out, const struct last_view *view, const struct last_log *log);

#endif
