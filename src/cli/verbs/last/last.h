/* What the report takes from `cuscribe last`. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_LAST_H
#define CUSCRIBE_CLI_VERBS_LAST_LAST_H

#include <stdio.h>

#include "query/postmortem/last.h"

struct view {
    struct last *last;
    bool all, each;
};

/* The culprit, if there is one, and a blank line; then the rest. */
void last_print_log(FILE *out, const struct view *view, const struct last_log *log);

#endif
