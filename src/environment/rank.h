/* The launchers that have started the calling process, and the rank that each has given it. */
#ifndef CUSCRIBE_ENVIRONMENT_RANK_H
#define CUSCRIBE_ENVIRONMENT_RANK_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* HYDRA is the launcher of MPICH and Intel MPI. The last two are any program that sets RANK or
 * LOCAL_RANK. Where nothing else tells which of two launchers is the inner, the first here is. */
enum launcher_kind { OPEN_MPI, HYDRA, TORCHRUN, SLURM, BY_RANK, BY_LOCAL_RANK, LAUNCHER_KINDS };

enum { MOST_LAUNCHERS = 16 };

struct launcher {
    enum launcher_kind kind;
    int rank;
    int count;    /* How many ranks the launcher has started, or 0 if it does not say. */
    pid_t holder; /* Give this to variables_read() for the launcher's variables. */
    pid_t task;   /* The process that the launcher started: the caller or one of its ancestors. */
};

/* Lists the launchers, innermost first, and returns their number. */
size_t launchers_find(struct launcher launchers[MOST_LAUNCHERS]);

/* Whether `pid` is the program that starts the ranks of such a launcher on each node. */
bool launcher_is_daemon(enum launcher_kind kind, pid_t pid);

#endif
