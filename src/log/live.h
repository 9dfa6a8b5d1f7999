/* How a reader and the writer of a running log find each other: a file lock and a socket. */
#ifndef CUSCRIBE_LOG_LIVE_H
#define CUSCRIBE_LOG_LIVE_H

#include <stdbool.h>
#include <stdint.h>

/* The writer holds a lock on its log to show that it is alive. Where the file system has no locks,
 * the only harm is that readers take a running log for an abandoned one. */
void log_lock(int fd);
bool log_has_writer(int fd);

/* To have a running log brought up to date, a reader connects to an abstract socket that is named
 * by the log's key. The writer hangs up once the file has all that was printed by then. This
 * returns the writer's listening socket, or -1. */
int log_listen_for_readers(uint64_t log_key);

/* Asks the writer of the log in `fd` to bring it up to date, and waits. False only if the writer
 * listens but does not answer in time. */
bool log_request_flush(int fd);

#endif
