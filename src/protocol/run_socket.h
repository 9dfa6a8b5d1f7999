/* The socket over which each recorder tells `cuscribe run` about its process. */
#ifndef CUSCRIBE_PROTOCOL_RUN_SOCKET_H
#define CUSCRIBE_PROTOCOL_RUN_SOCKET_H

#include <inttypes.h>
#include <sys/types.h>

#include "environment/job.h"
#include "verdict/closing_line.h"

/* Tells the `cuscribe run` above this process, if any, that `job`'s process is being recorded.
 * Returns a descriptor for run_socket_finish(), or -1 under bare preload. */
int run_socket_connect(const struct job *job);

enum run_news {
    RUN_RECORDING,   /* Only for run_socket_connect(). Counts follow. */
    RUN_UNLOGGED,    /* This process has GPU output that went past the hooks. */
    RUN_NO_RECORDER, /* This process could not start its recorder. */
    RUN_NESTED, /* This process is a `run` too, and takes the reports of those that it starts. */
};

/* Tells the `cuscribe run` above this process, if any. */
void run_socket_tell(enum run_news news);

/* Sends the counts to `cuscribe run`. If no `run` listens, prints the closing line on stderr
 * instead. */
void run_socket_finish(int listener, const struct process_counts *counts, bool quiet);

/* The other side, which is `cuscribe run`. */

/* RUN_SOCKET_VARIABLE holds a run_address in this format. A recorder connects, sends a
 * run_greeting, and at its end a process_counts. */
#define RUN_ADDRESS_FORMAT "%" PRIx64 ":%u:%s"

/* `run` listens on a socket file and on an abstract socket of the same name, because the file
 * cannot be reached from behind a private /tmp, nor the abstract socket from another network
 * namespace. */
enum run_route { RUN_ROUTE_FILE, RUN_ROUTE_ABSTRACT, RUN_ROUTES };

struct run_address {
    uint64_t secret; /* Shows that a process of another user descends from `run`. */
    uid_t owner;
    char path[100]; /* Fits a sockaddr_un. */
};

struct run_greeting {
    uint64_t secret;
    uint64_t started; /* Tells the application from a later process with the same pid. */
    struct job job;
    enum run_news news;
};

/* A listening, non-blocking socket, or -1. */
int run_socket_listen(const char *path, enum run_route route);

/* The user at the other end, as this process's user namespace numbers it, or -1. */
uid_t run_socket_peer(int connection);

#endif
