/* The verdict in a dozen lines, as `run` and `last --brief` print it. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_BRIEF_H
#define CUSCRIBE_CLI_VERBS_LAST_BRIEF_H

#include <stdio.h>

#include "query/postmortem/last.h"

/* The words after `run`, quoted for a shell, each with a blank in front. */
struct run_words {
    const char *flags, *command;
};

/* Prints what went wrong in `last->first_failure`, in a dozen lines at most. If a second run would
 * tell more, the last line is its command. With `words` NULL, that command has `...` for the user's
 * own flags and program. */
void print_brief(FILE *out, const struct last *last, const struct run_words *words);

#endif
