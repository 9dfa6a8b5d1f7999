/* Where a process stands in its job, from the variables of torchrun, MPI and Slurm. */
#ifndef CUSCRIBE_ENVIRONMENT_JOB_H
#define CUSCRIBE_ENVIRONMENT_JOB_H

#include <stdint.h>
#include <sys/types.h>

#include "base/buffer.h"

/* The user sets this variable to one value in all processes that are to count as one run. */
#define JOB_RUN_ID_VARIABLE "CUSCRIBE_RUN_ID"

/* `cuscribe run` sets this variable to the address of its socket; see protocol/run_socket.h. */
#define RUN_SOCKET_VARIABLE "CUSCRIBE_REPORT_TO"

enum { JOB_NO_RANK = -1, JOB_RUN_ID_SIZE = 65 };

struct job {
    int rank;                     /* JOB_NO_RANK if no launcher started the process. */
    int ranks;                    /* How many ranks the job has, or 0 if that is not known. */
    char run_id[JOB_RUN_ID_SIZE]; /* job_run_id() in hexadecimal. */
    /* Where a launcher has given the id: that of the outermost job around this one, or the one that
     * the `cuscribe run` above this process would have given. Empty if there is neither. */
    char outer_run_id[JOB_RUN_ID_SIZE];
    char program[256]; /* The program's name, without its folder. */
    char host[256];
    pid_t pid;
};

/* Describes the calling process. */
void job_describe(struct job *job);

/* An id that is the same in every rank of the caller's run, and in no other run. It is a hash, so
 * that no variable's value reaches the log. */
uint64_t job_run_id(void);

/* Appends a --name template with its % codes filled in. The result holds no slash. */
void job_expand_name(const struct job *job, const char *name, struct buffer *out);

/* Whether a --name template has only known % codes, and no slash. */
bool job_name_is_valid(const char *name);

#endif
