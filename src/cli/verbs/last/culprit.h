/* The answer with which `last` opens. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_CULPRIT_H
#define CUSCRIBE_CLI_VERBS_LAST_CULPRIT_H

#include "cli/render/json.h"
#include "query/postmortem/culprit.h"

/* Prints nothing, or null, if nothing went wrong. */
void print_culprit(FILE *out, const struct culprit *culprit, bool all);
void json_culprit(struct json *json, const char *key, const struct culprit *culprit,
                  bool with_suspects);

/* One indented line. */
void print_suspect(FILE *out, const struct suspect *suspect);

#endif
