/* How `last` shows a fault's address and instruction. */
#ifndef CUSCRIBE_CLI_VERBS_LAST_FAULT_H
#define CUSCRIBE_CLI_VERBS_LAST_FAULT_H

#include "cli/render/json.h"
#include "query/postmortem/fault.h"

/* Prints, with no newline, words such as `a write at 0x7f5a36002xxx`. The address must be known. */
void print_access(FILE *out, const struct fault_address *address);

/* Prints the `code:` row if there is no source line, and advice on -lineinfo, a stack overflow or a
 * fault in our printf. */
void print_instruction(FILE *out, const struct fault_instruction *instruction);

void json_instruction(struct json *json, const char *key,
                      const struct fault_instruction *instruction);

#endif
