/* Passes the recorder's echo to the application's own C stream, wherever that points by now. */
#ifndef CUSCRIBE_SHIM_SESSION_ECHO_H
#define CUSCRIBE_SHIM_SESSION_ECHO_H

#include "session.h"

/* At stock CUDA's flush points we wait for stdout as it does; elsewhere we must not. */
enum echo_effort { ECHO_NONE, ECHO_UNTIL_BLOCKED, ECHO_ALL };

/* Starts the thread that writes echo while the application is not synchronising. */
void echo_start(struct channel *channel);

/* Writes what the recorder has produced by now. */
void echo_flush(enum echo_effort effort);

/* Waits until the recorder has dealt with the event, and then flushes. False if the recorder
 * stopped responding. */
bool echo_await(uint64_t event, enum echo_effort effort);

#endif
