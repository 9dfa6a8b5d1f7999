/* Shows a launch's arguments, and what they say about a fault. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_ARGUMENTS_H
#define CUSCRIBE_CLI_VERBS_LAST_ARGUMENTS_H

#include "cli/render/json.h"
#include "query/postmortem/culprit.h"

/* `list` may be NULL, which gives an empty array. */
void json_arguments(struct json *json, const char *key, const struct argument_list *list);

/* These add members to an open object: of a suspect, of the culprit's address, of the culprit. */
void json_suspect_arguments(struct json *json, const struct suspect *suspect);
void json_address_leads(struct json *json, const struct leads *leads);
void json_leads(struct json *json, const struct leads *leads);

/* Prints what the address points to, the likely launch, and the nearest pointer. */
void print_leads(FILE *out, const struct culprit *culprit);

/* Prints the arguments of `culprit->leads`; failing that, of a few suspects that were given freed
 * memory. With `all`, prints those of every suspect. */
void print_culprit_arguments(FILE *out, const struct culprit *culprit, bool all);

/* These tell what an `earlier` launch was given of the culprit's memory. The first adds a member to
 * that launch's object, and the second prints a row, or nothing. */
void json_shared_memory(struct json *json, const struct leads *leads,
                        const struct suspect *earlier);
void print_shared_memory(FILE *out, const struct leads *leads, const struct suspect *earlier);

/* Prints a title, and a row for each argument. Without `all`, long lists and types are cut. */
void print_arguments(FILE *out, const struct argument_list *list, bool all);

#endif
