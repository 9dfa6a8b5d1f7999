/* Renders who made a launch: its NVTX ranges and its host stack. */
#ifndef CUSCRIBE_CLI_RENDER_CALLER_H
#define CUSCRIBE_CLI_RENDER_CALLER_H

#include "json.h"
#include "query/postmortem/callers.h"

/* Adds the members `ranges`, `capture_ranges`, `stack` and `stack_cut`. */
void json_caller(struct json *json, const struct caller *caller);

/* Prints the `during:` and `from:` lines, if there is anything to put in them. */
void print_caller(FILE *out, const struct caller *caller, bool all);

/* Prints `FILE:LINE in FUNCTION    SOURCE` and a newline. */
void print_frame(FILE *out, const struct host_frame *frame, bool with_folder);

#endif
