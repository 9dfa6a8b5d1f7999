#ifndef CUSCRIBE_RECORDER_SPAWN_H
#define CUSCRIBE_RECORDER_SPAWN_H

#include <sys/types.h>

/* Starts the recorder so that the application gets no SIGCHLD and its wait() finds no child.
 * Returns NULL, or why it failed. `witness` is a process that ends when the recorder does. */
const char *spawn_recorder(int channel_id, pid_t *witness);

#endif
