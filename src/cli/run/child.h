/* Runs the application as a child, and passes on signals and its exit status, so that the caller of
 * `run` can hardly tell that `run` is in between. */
#ifndef CUSCRIBE_RUN_CHILD_H
#define CUSCRIBE_RUN_CHILD_H

#include <stdbool.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    int signals; /* A signalfd, readable when child_handle_signals() has work to do. */
    bool ended;
    bool interrupted; /* `run` got SIGINT or the like after the child had ended. */
    int status;       /* As from wait(); valid once `ended` is set. */
};

/* Starts `command` and returns 0; or says why it did not start and returns 126 or 127, as a shell
 * does. */
int child_start(struct child *child, char **command);

/* Forwards pending signals to the child, and sets `ended` if the child has ended. Does not
 * block. */
void child_handle_signals(struct child *child);

/* Kills this process with the signal that killed the child, or else returns the child's exit
 * status. */
int child_pass_on_status(const struct child *child);

#endif
