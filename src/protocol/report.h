/* What a recorder tells `cuscribe run` about its process. */
#ifndef CUSCRIBE_REPORT_H
#define CUSCRIBE_REPORT_H

#include <inttypes.h>
#include <sys/types.h>

#include "closing_line.h"

/* Tells the `cuscribe run` above this process, if any, that `application` is being recorded.
 * Returns a descriptor for report_finish(), or -1 under bare preload. */
int report_begin(pid_t application);

/* Tells the `cuscribe run` above this process, if any, that it has GPU output and no recorder. */
void report_unlogged_output(void);

/* Hands the totals to `cuscribe run`, or with none listening prints the closing line on stderr. */
void report_finish(int listener, const struct report *report, bool quiet);

/* The other side, which is `cuscribe run`. */

/* Holds a report_address. A recorder sends a report_greeting, and later a report. */
#define REPORT_SOCKET_VARIABLE "CUSCRIBE_REPORT_TO"
#define REPORT_ADDRESS_FORMAT "%" PRIx64 ":%u:%s"

/* `run` listens twice under one name. A file cannot be reached from behind a private /tmp, and an
 * abstract socket not from another network namespace. */
enum report_route { REPORT_BY_FILE, REPORT_BY_ABSTRACT_NAME, REPORT_ROUTES };

struct report_address {
    uint64_t secret; /* Shows that a process of another user descends from `run`. */
    uid_t owner;
    char path[100]; /* Fits a sockaddr_un. */
};

struct report_greeting {
    uint64_t secret;
    uint64_t started; /* Tells the application from a later process with the same pid. */
    pid_t application;
    bool is_unlogged; /* From report_unlogged_output(), so no report follows. */
};

/* A listening, non-blocking socket, or -1. */
int report_listen(const char *path, enum report_route route);

/* The user at the other end, as this process's user namespace numbers it, or -1. */
uid_t report_peer(int connection);

#endif
