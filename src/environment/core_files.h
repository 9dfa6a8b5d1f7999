/* How `run` asks the driver for core dumps, and where the recorder and `last` then find them. */
#ifndef CUSCRIBE_ENVIRONMENT_CORE_FILES_H
#define CUSCRIBE_ENVIRONMENT_CORE_FILES_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Sets the driver's variables for the processes that this one starts, so that a fault is dumped
 * into `dir`. Unless `seconds` is 0, so is a launch that makes no progress for that long. Returns
 * NULL, or why that cannot be done. */
const char *core_request(const char *dir, uint32_t seconds);

/* What core_request() asked for, with the paths of one application. A zeroed struct asks for
 * nothing. */
struct core_request {
    struct buffer file; /* The path to which the driver writes the dump. */
    struct buffer pipe; /* The path of a pipe; a byte written to it triggers a dump. */
    uint32_t seconds;
};

void core_find_request(pid_t application, struct core_request *request);

/* Appends NAME.core for the log NAME.log.gz or NAME.log. */
void core_path_beside(const char *log, struct buffer *out);

#endif
