/* What `last` shows of a core dump, beyond the culprit. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_CORE_H
#define CUSCRIBE_CLI_VERBS_LAST_CORE_H

#include "query/postmortem/core.h"

/* Prints nothing, or null, for a log that has no dump. */
void print_core(const struct core *core, bool all);
void json_core(const char *key, const struct core *core);

#endif
