/* The opening part of `last`: what failed, in which launch or among which suspects, and what a core
 * dump adds. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_CULPRIT_H
#define CUSCRIBE_CLI_VERBS_LAST_CULPRIT_H

#include "cli/render/json.h"
#include "query/postmortem/culprit.h"

/* If nothing failed, print_culprit() prints nothing and json_culprit() writes null. */
void print_culprit(FILE *out, const struct culprit *culprit, bool all);
void json_culprit(struct json *json, const char *key, const struct culprit *culprit,
                  bool with_suspects);

/* The start of what print_culprit() prints of a failure, the most telling lines first. */
void print_findings(FILE *out, const struct culprit *culprit, bool all);

/* Appends the flags with which a second run would tell more, each after a space. */
void put_second_run_flags(struct buffer *flags, const struct culprit *culprit);

/* Prints one suspect as an indented line. */
void print_suspect(FILE *out, const struct suspect *suspect);

#endif
