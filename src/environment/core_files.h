/* How `run` asks the driver for core dumps, and where the recorder and `last` then find them. */
#ifndef CUSCRIBE_ENVIRONMENT_CORE_FILES_H
#define CUSCRIBE_ENVIRONMENT_CORE_FILES_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Sets the variables for the processes that this one starts. With `seconds`, a wait that makes no
 * progress for so long is dumped too. Returns NULL, or what stands in the way. */
const char *core_request(const char *dir, uint32_t seconds);

/* What was requested for the application with this pid. A zeroed struct asks for nothing. */
struct core_request {
    struct buffer file; /* Where the driver writes. */
    struct buffer pipe; /* A byte written here has it write at once. */
    uint32_t seconds;
};

void core_find_request(pid_t application, struct core_request *request);

/* Appends NAME.core for the log NAME.log.gz or NAME.log. */
void core_path_beside(const char *log, struct buffer *out);

#endif
