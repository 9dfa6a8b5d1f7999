/* Echo is the GPU's output, formatted by the recorder and sent back. This writes it to the
 * application's own stdout or stderr, so that it follows freopen() and dup2(). */
#ifndef CUSCRIBE_SHIM_SESSION_ECHO_H
#define CUSCRIBE_SHIM_SESSION_ECHO_H

#include "session.h"

/* How long to keep writing echo. Where stock CUDA prints its FIFO, we wait for a slow stdout as
 * stock does (ECHO_ALL). Elsewhere we must not block on stdout. */
enum echo_effort { ECHO_NONE, ECHO_UNTIL_BLOCKED, ECHO_ALL };

/* Starts the thread that writes echo while the application is not synchronising. */
void echo_start(struct channel *channel);

/* Writes what the recorder has produced by now. */
void echo_flush(enum echo_effort effort);

/* Waits until the recorder has dealt with event number `event`, and then flushes. False if the
 * recorder stopped responding. */
bool echo_await(uint64_t event, enum echo_effort effort);

#endif
