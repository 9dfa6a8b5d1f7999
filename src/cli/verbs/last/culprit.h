/* The answer with which `last` opens. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_CULPRIT_H
#define CUSCRIBE_CLI_VERBS_LAST_CULPRIT_H

#include "query/postmortem/culprit.h"

/* Prints nothing, or null, if nothing went wrong. */
void print_culprit(const struct culprit *culprit, bool all);
void json_culprit(const char *key, const struct culprit *culprit, bool with_suspects);

/* One indented line. */
void print_suspect(const struct suspect *suspect);

#endif
