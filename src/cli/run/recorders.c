#include "recorders.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/files.h"
#include "base/process.h"

/* Open connections stay under the usual limit of 1024 descriptors. More wait in the listen
 * backlog. */
enum { MOST_AT_ONCE = 1000 };

struct recorder_peer {
    int connection;
    /* The peer is this user, or has sent the secret. Any process can connect to the socket. */
    bool trusted;
    struct run_greeting greeting; /* Zeroed until the recorder sends it. */
};

struct recorders {
    struct run_address address;
    int listeners[RUN_ROUTES]; /* A socket for each way to connect; -1 if it could not be opened. */
    size_t count;
    struct recorder_peer open[MOST_AT_ONCE];
    struct run_totals totals;
    struct failed_logs failed;
    unlogged_list unlogged;
};

static bool choose_address(struct run_address *address)
{
    enum { NAME_ROOM = 32 };
    uint64_t random[2];
    if (getrandom(random, sizeof random, 0) != (ssize_t)sizeof random)
        return false;
    const char *folder = temporary_folder();
    if (*folder != '/' || strcspn(folder, "\n") != strlen(folder) ||
        strlen(folder) > sizeof address->path - NAME_ROOM)
        folder = P_tmpdir;
    *address = (struct run_address){.secret = random[0], .owner = geteuid()};
    snprintf(address->path, sizeof address->path, "%s/cuscribe-%016" PRIx64, folder, random[1]);
    char text[2 * sizeof address->path];
    snprintf(text, sizeof text, RUN_ADDRESS_FORMAT, address->secret, address->owner, address->path);
    return setenv(RUN_SOCKET_VARIABLE, text, 1) == 0;
}

struct recorders *recorders_new(void)
{
    struct recorders *recorders = calloc(1, sizeof *recorders);
    bool listening = false;
    if (recorders && choose_address(&recorders->address))
        for (enum run_route route = 0; route < RUN_ROUTES; route++)
            listening |= (recorders->listeners[route] =
                              run_socket_listen(recorders->address.path, route)) >= 0;
    if (listening)
        return recorders;
    free(recorders);
    return NULL;
}

/* The job's texts come from another process, and so may lack their NUL. */
static void add_unlogged(struct recorders *recorders, const struct recorder_peer *recorder,
                         uint64_t lost)
{
    struct job job = recorder->greeting.job;
    job.run_id[sizeof job.run_id - 1] = job.outer_run_id[sizeof job.outer_run_id - 1] = '\0';
    job.program[sizeof job.program - 1] = job.host[sizeof job.host - 1] = '\0';
    vector_push(&recorders->unlogged, (struct unlogged_process){job, lost});
}

enum receive_status { MORE_TO_COME, REPORTED, HUNG_UP };

static enum receive_status receive(struct recorders *recorders, struct recorder_peer *recorder)
{
    for (;;) {
        union {
            struct run_greeting greeting;
            struct process_counts report;
        } message;
        ssize_t size = recv(recorder->connection, &message, sizeof message, MSG_TRUNC);
        if (size == sizeof message.report && recorder->trusted) {
            run_totals_add(&recorders->totals, &message.report);
            failed_logs_add(&recorders->failed, &message.report);
            if (message.report.lost && !message.report.path[0])
                add_unlogged(recorders, recorder, message.report.lost);
            return REPORTED;
        }
        if (size != sizeof message.greeting)
            return size < 0 && errno == EAGAIN ? MORE_TO_COME : HUNG_UP;
        recorder->greeting = message.greeting;
        recorder->trusted |= message.greeting.secret == recorders->address.secret;
        enum run_news news = message.greeting.news;
        if (news != RUN_RECORDING && recorder->trusted) {
            recorders->totals.unlogged += news == RUN_UNLOGGED;
            recorders->totals.vanished += news == RUN_NO_RECORDER;
            recorders->totals.nested += news == RUN_NESTED;
            if (news != RUN_NESTED)
                add_unlogged(recorders, recorder, 0);
            return REPORTED;
        }
    }
}

static void accept_waiting(struct recorders *recorders, int listener)
{
    for (int connection;
         recorders->count < MOST_AT_ONCE &&
         (connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        recorders->open[recorders->count++] = (struct recorder_peer){
            .connection = connection, .trusted = run_socket_peer(connection) == geteuid()};
}

static void take_messages(struct recorders *recorders)
{
    for (enum run_route route = 0; route < RUN_ROUTES; route++)
        accept_waiting(recorders, recorders->listeners[route]);
    /* When all slots are taken, untrusted connections are dropped, so that they cannot lock
     * recorders out. */
    bool full = recorders->count == MOST_AT_ONCE;
    for (size_t i = recorders->count; i-- > 0;) {
        struct recorder_peer *recorder = &recorders->open[i];
        enum receive_status status = receive(recorders, recorder);
        if (status == MORE_TO_COME && (recorder->trusted || !full))
            continue;
        recorders->totals.vanished += status == HUNG_UP && recorder->trusted;
        close(recorder->connection);
        *recorder = recorders->open[--recorders->count];
    }
}

void recorders_serve(struct recorders *recorders, int wake, int milliseconds)
{
    struct pollfd watched[1 + RUN_ROUTES + MOST_AT_ONCE] = {{.fd = wake, .events = POLLIN}};
    nfds_t count = 1;
    for (size_t i = 0; i < RUN_ROUTES && recorders->count < MOST_AT_ONCE; i++)
        watched[count++] = (struct pollfd){.fd = recorders->listeners[i], .events = POLLIN};
    for (size_t i = 0; i < recorders->count; i++)
        watched[count++] = (struct pollfd){.fd = recorders->open[i].connection, .events = POLLIN};
    poll(watched, count, milliseconds);
    take_messages(recorders);
}

static bool application_is_running(const struct run_greeting *greeting)
{
    struct process process;
    return process_describe(greeting->job.pid, &process) && process.started == greeting->started &&
           !process.ended;
}

bool recorders_are_finishing(const struct recorders *recorders)
{
    for (size_t i = 0; i < recorders->count; i++)
        if (recorders->open[i].trusted && !application_is_running(&recorders->open[i].greeting))
            return true;
    return false;
}

void recorders_close(struct recorders *recorders, struct run_totals *totals,
                     struct failed_logs *failed, unlogged_list *unlogged)
{
    /* After shutdown(), a recorder's report is either already queued here or is refused, and then
     * the recorder prints it. So no report is lost. */
    for (enum run_route route = 0; route < RUN_ROUTES; route++)
        shutdown(recorders->listeners[route], SHUT_RD);
    take_messages(recorders);
    for (size_t i = 0; i < recorders->count; i++) {
        shutdown(recorders->open[i].connection, SHUT_RD);
        if (receive(recorders, &recorders->open[i]) != REPORTED)
            recorders->totals.still_running += recorders->open[i].trusted;
        close(recorders->open[i].connection);
    }
    for (enum run_route route = 0; route < RUN_ROUTES; route++)
        close(recorders->listeners[route]);
    unlink(recorders->address.path);
    *totals = recorders->totals;
    *failed = recorders->failed;
    *unlogged = recorders->unlogged;
    free(recorders);
}
