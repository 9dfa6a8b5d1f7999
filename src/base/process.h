/* What /proc says about a process. */
#ifndef CUSCRIBE_PROCESS_H
#define CUSCRIBE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "buffer.h"

struct process {
    pid_t pid;
    pid_t parent;
    pid_t group;
    uint64_t started; /* In ticks since boot. Tells apart processes that had one pid. */
    bool stopped;     /* By a signal or a debugger. */
    bool ended;       /* A zombie: it has exited, and its parent has yet to wait for it. */
};

/* False if there is no such process. */
bool process_describe(pid_t pid, struct process *process);

/*
 * Searches /proc/PID/`list`, which is `environ` or `cmdline`, for the first string that starts with
 * `prefix`. Returns the rest of that string, or NULL. The whole list is left in `storage`.
 */
const char *process_find(pid_t pid, const char *list, const char *prefix, struct buffer *storage);

#endif
