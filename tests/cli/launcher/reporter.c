/*
 * An application with a recorder that only reports. The recorder outlives it by a moment, as one
 * with a backlog does.
 * Usage: reporter LINES LOST exit|killed|daemon|vanish
 * A daemon lives until its stdin ends.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "protocol/run_socket.h"

enum { BACKLOG_MICROSECONDS = 200000 };

static void await_end(int file)
{
    for (char byte; read(file, &byte, 1) > 0;)
        continue;
}

static int record(pid_t application, int ready, int lifeline, char **argv)
{
    setsid();
    int listener = run_socket_connect(&(struct job){JOB_NO_RANK, .pid = application});
    close(ready);
    await_end(lifeline);
    usleep(BACKLOG_MICROSECONDS);
    if (strcmp(argv[3], "vanish") == 0)
        raise(SIGKILL);
    struct process_counts report = {.lines = strtoull(argv[1], NULL, 10),
                                    .lost = strtoull(argv[2], NULL, 10),
                                    .path = "/logs/app.log.gz"};
    run_socket_finish(listener, &report, false);
    return 0;
}

int main(int argc, char **argv)
{
    int ready[2];
    int lifeline[2];
    if (argc != 4 || pipe(ready) != 0 || pipe(lifeline) != 0)
        return 2;
    bool is_daemon = strcmp(argv[3], "daemon") == 0;
    if (!is_daemon || fork() == 0) {
        pid_t application = getpid();
        if (fork() == 0) {
            close(lifeline[1]);
            return record(application, ready[1], lifeline[0], argv);
        }
        if (is_daemon) {
            close(ready[1]);
            await_end(STDIN_FILENO);
            return 0;
        }
    }
    close(ready[1]);
    await_end(ready[0]);
    if (strcmp(argv[3], "killed") == 0)
        raise(SIGKILL);
    return 0;
}
