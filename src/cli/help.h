/* --help, from the table of verbs. */
#ifndef CUSCRIBE_HELP_H
#define CUSCRIBE_HELP_H

#include <stdio.h>

#include "buffer.h"
#include "verbs.h"

#define HELP_PURPOSE "record every line that a CUDA program prints from the GPU"

void help_print_overview(FILE *out);
void help_print_verb(const struct verb *verb);

/* These append what the manual page says in the same words. */
void help_usage(const struct verb *verb, struct buffer *out);
void help_flag_forms(const struct flag *flag, struct buffer *out);
void help_flag_meaning(const struct flag *flag, struct buffer *out);

#endif
