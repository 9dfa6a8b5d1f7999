/* The verdict in a dozen lines, as `run` and `last --brief` print it. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_BRIEF_H
#define CUSCRIBE_CLI_VERBS_LAST_BRIEF_H

#include <stdio.h>

#include "query/postmortem/last.h"

/* `last` is from last_read_first_failure(), and has a failure. `arguments` are those of the
 * `cuscribe run` that recorded it, quoted for a shell, or NULL if they are not known. */
void print_brief(FILE *out, const struct last *last, const char *arguments);

#endif
