/* The file that --output names. What is wrong with it ends the process. */
#ifndef CUSCRIBE_CLI_ARGS_DESTINATION_H
#define CUSCRIBE_CLI_ARGS_DESTINATION_H

#include "log/read/reader.h"

/* Refuses a path that is an input, or a log by its name. */
void destination_check(const struct log_inputs *inputs, const char *path);

/* Sends stdout there. */
void destination_open(const char *path);

#endif
