/* What the report takes from `cuscribe last`. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_LAST_H
#define CUSCRIBE_CLI_VERBS_LAST_LAST_H

#include "blocks.h"

/* The culprit, if there is one, and a blank line; then the rest. */
void last_print_log(const struct view *view, const struct last_log *log);

#endif
