#ifndef CUSCRIBE_RECORDER_SPAWN_H
#define CUSCRIBE_RECORDER_SPAWN_H

/* Starts the recorder so that the application gets no SIGCHLD and its wait() finds no child.
 * Returns NULL, or why it failed. */
const char *spawn_recorder(int channel_id);

#endif
