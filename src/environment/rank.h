/* A process's rank, from the variables of the innermost launcher that started it. */
#ifndef CUSCRIBE_ENVIRONMENT_RANK_H
#define CUSCRIBE_ENVIRONMENT_RANK_H

#include <stdbool.h>

struct rank {
    int number; /* -1 if no launcher started the process. */
    int count;  /* How many ranks that launcher has started, or 0 if it does not say. */
};

struct rank rank_find(void);

/* The variable's value if that is a number from 0 up, or else -1. */
int launcher_number(const char *variable);

/* Whether SLURM_PROCID is a rank. A batch script has that variable too, but no step. A shell from
 * `srun --pty` or salloc has both, and hands them to every command typed into it. */
bool launcher_is_slurm_step(void);

#endif
