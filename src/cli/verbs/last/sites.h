/* Renders an inline chain. Text leads with the user's own line, since the innermost is often in one
 * of NVIDIA's headers. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_SITES_H
#define CUSCRIBE_CLI_VERBS_LAST_SITES_H

#include "cli/render/json.h"
#include "query/postmortem/sites.h"

void json_sites(struct json *json, const char *key, struct site_chain chain);

/* Prints the `at:` lines, with the source's text. Without `all`, a long chain is shortened. */
void print_sites(FILE *out, struct site_chain chain, bool all);

/* Prints `a.cu:12 from a.cu:36`, with no newline. */
void print_sites_in_a_row(FILE *out, struct site_chain chain);

#endif
