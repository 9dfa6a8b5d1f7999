#include "run_socket.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/process.h"

enum { UNMAPPED_USER = 65534 };

static socklen_t make_address(const char *path, enum run_route route, struct sockaddr_un *address)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    char *end = stpcpy(address->sun_path + (route == RUN_ROUTE_ABSTRACT), path);
    return (socklen_t)(end - (char *)address);
}

/* The socket never blocks, so a `run` that is stopped cannot hold up a recorder. */
static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

uid_t run_socket_peer(int connection)
{
    struct ucred peer = {.uid = (uid_t)-1};
    getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    return peer.uid;
}

static bool send_message(int connection, const void *message, size_t size)
{
    return send(connection, message, size, MSG_NOSIGNAL) == (ssize_t)size;
}

int run_socket_listen(const char *path, enum run_route route)
{
    struct sockaddr_un address;
    socklen_t size = make_address(path, route, &address);
    int listener = new_socket();
    if (bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0) {
        close(listener);
        return -1;
    }
    if (route == RUN_ROUTE_FILE)
        chmod(path, DEFFILEMODE); /* The application may change its user. */
    return listener;
}

/* Checks who listens, because anyone can take the socket's name once `run` has ended. From within a
 * user namespace, the owner of `run` may look like root, like this user or like nobody. */
static bool may_be_owner(uid_t peer, uid_t owner)
{
    return peer == owner || peer == geteuid() || peer == 0 || peer == UNMAPPED_USER;
}

static int greet(const struct run_address *run, enum run_route route,
                 const struct run_greeting *greeting)
{
    struct sockaddr_un address;
    socklen_t size = make_address(run->path, route, &address);
    int connection = new_socket();
    if (connect(connection, (struct sockaddr *)&address, size) == 0 &&
        may_be_owner(run_socket_peer(connection), run->owner) &&
        send_message(connection, greeting, sizeof *greeting))
        return connection;
    close(connection);
    return -1;
}

static int announce(const struct job *job, enum run_news news)
{
    const char *text = getenv(RUN_SOCKET_VARIABLE);
    struct run_address run;
    if (!text || sscanf(text, "%" SCNx64 ":%u:%99[^\n]", &run.secret, &run.owner, run.path) != 3)
        return -1;

    struct process process = {0};
    process_describe(job->pid, &process);
    struct run_greeting greeting;
    memset(&greeting, 0, sizeof greeting); /* The struct's padding is sent too. */
    greeting.secret = run.secret;
    greeting.started = process.started;
    greeting.job = *job;
    greeting.news = news;
    int connection = greet(&run, RUN_ROUTE_FILE, &greeting);
    return connection >= 0 ? connection : greet(&run, RUN_ROUTE_ABSTRACT, &greeting);
}

int run_socket_connect(const struct job *job)
{
    return announce(job, RUN_RECORDING);
}

void run_socket_tell(enum run_news news)
{
    if (!getenv(RUN_SOCKET_VARIABLE))
        return;
    struct job job;
    job_describe(&job);
    int connection = announce(&job, news);
    if (connection >= 0)
        close(connection);
}

void run_socket_finish(int listener, const struct process_counts *counts, bool quiet)
{
    if (listener < 0 || !send_message(listener, counts, sizeof *counts)) {
        struct run_totals totals = {0};
        run_totals_add(&totals, counts);
        closing_line_print(&totals, quiet);
    }
    if (listener >= 0)
        close(listener);
}
