#include "job.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/process.h"
#include "base/table.h"
#include "locate.h"
#include "rank.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void mix(uint64_t *id, const void *bytes, size_t size)
{
    *id = table_hash(bytes, size, *id);
}

static void mix_text(uint64_t *id, const char *text)
{
    mix(id, text, strlen(text) + 1);
}

/* Hashes the variables' names and values into `id`. False if none of the variables is set. */
static bool mix_variables(uint64_t *id, const char *const *variables)
{
    bool any = false;
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        if (value && *value) {
            mix_text(id, *variables);
            mix_text(id, value);
            any = true;
        }
    }
    return any;
}

static void mix_process(uint64_t *id, const struct process *process)
{
    struct utsname system = {0};
    uname(&system);
    mix_text(id, system.nodename);
    mix(id, &process->pid, sizeof process->pid);
    mix(id, &process->started, sizeof process->started);
}

/* Finds the launcher: the nearest ancestor whose own environment lacks the `NAME=` that it sets. */
static bool find_launcher(const char *assignment, struct process *process, struct buffer *scratch)
{
    for (pid_t pid = getppid(); process_describe(pid, process); pid = process->parent)
        if (!process_find(pid, "environ", assignment, scratch))
            return true;
    return false;
}

/* MPICH's launcher sets no id, but gives its proxy on each node the same address to call back. */
static bool mix_hydra(uint64_t *id, struct buffer *scratch)
{
    struct process proxy;
    if (launcher_number("PMI_SIZE") < 2 || !find_launcher("PMI_RANK=", &proxy, scratch))
        return false;
    const char *flag_end = process_find(proxy.pid, "cmdline", "--control-port", scratch);
    if (!flag_end || *flag_end || flag_end + 1 >= scratch->data + scratch->size)
        return false;
    mix_text(id, flag_end + 1);
    return true;
}

static bool mix_intel_mpi(uint64_t *id)
{
    return launcher_number("PMI_SIZE") > 1 && mix_variables(id, NAMES("I_MPI_HYDRA_UUID"));
}

static bool mix_open_mpi(uint64_t *id)
{
    return launcher_number("OMPI_COMM_WORLD_SIZE") > 1 &&
           mix_variables(id, NAMES("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"));
}

static bool mix_slurm(uint64_t *id)
{
    return launcher_is_slurm_step() && launcher_number("SLURM_STEP_NUM_TASKS") != 1 &&
           mix_variables(id, NAMES("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID",
                                   "SLURM_RESTART_COUNT"));
}

/* TORCHELASTIC_RUN_ID is often "none" or a constant in a script. So a job on one node is known by
 * the torchrun process instead. */
static bool mix_torchrun(uint64_t *id, struct buffer *scratch)
{
    if (!getenv("TORCHELASTIC_RUN_ID"))
        return false;
    struct process agent;
    if (launcher_number("LOCAL_WORLD_SIZE") == launcher_number("WORLD_SIZE") &&
        find_launcher("TORCHELASTIC_RUN_ID=", &agent, scratch)) {
        mix_process(id, &agent);
        return true;
    }
    return mix_variables(id, NAMES("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT",
                                   "SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID"));
}

static bool is_preloaded(pid_t pid, struct buffer *scratch)
{
    const char *libraries = process_find(pid, "environ", "LD_PRELOAD=", scratch);
    return libraries && strstr(libraries, LIBRARY_NAME);
}

/* With no launcher, a run is the first preloaded process and all that it starts. The search for
 * that process stays within the process group, so that each command of a preloaded shell is a run
 * of its own. */
static void mix_preloaded_family(uint64_t *id, struct buffer *scratch)
{
    struct process eldest = {.pid = getpid(), .started = (uint64_t)time(NULL)};
    process_describe(eldest.pid, &eldest);
    for (struct process parent; process_describe(eldest.parent, &parent) &&
                                parent.group == eldest.group && is_preloaded(parent.pid, scratch);)
        eldest = parent;
    mix_process(id, &eldest);
}

/* A launcher's id is preferred to RUN_SOCKET_VARIABLE, because each rank may have a `cuscribe run`
 * of its own, and that variable may not reach other nodes. */
uint64_t job_run_id(void)
{
    uint64_t id = 0;
    struct buffer scratch = {0};
    if (!mix_variables(&id, NAMES(JOB_RUN_ID_VARIABLE)) && !mix_open_mpi(&id) &&
        !mix_hydra(&id, &scratch) && !mix_intel_mpi(&id) && !mix_slurm(&id) &&
        !mix_torchrun(&id, &scratch) && !mix_variables(&id, NAMES(RUN_SOCKET_VARIABLE)))
        mix_preloaded_family(&id, &scratch);
    buffer_free(&scratch);
    return id;
}

void job_describe(struct job *job)
{
    int saved_errno = errno;
    struct rank rank = rank_find();
    *job = (struct job){.pid = getpid(), .rank = rank.number, .ranks = rank.count};
    snprintf(job->program, sizeof job->program, "%s", program_invocation_short_name);
    gethostname(job->host, sizeof job->host - 1);
    uint64_t id = job_run_id(), outer = 0;
    snprintf(job->run_id, sizeof job->run_id, "%016llx", (unsigned long long)id);
    if (!mix_variables(&(uint64_t){0}, NAMES(JOB_RUN_ID_VARIABLE)) &&
        mix_variables(&outer, NAMES(RUN_SOCKET_VARIABLE)) && outer != id)
        snprintf(job->outer_run_id, sizeof job->outer_run_id, "%016llx", (unsigned long long)outer);
    errno = saved_errno;
}

/* The length of the % code at `text`, or 0 if there is no known code. */
static size_t code_length(const char *text)
{
    if (text[0] != '%' || !text[1])
        return 0;
    if (strchr("ehpr%", text[1]))
        return 2;
    if (strncmp(text, "%q{", 3) != 0)
        return 0;
    size_t name = strcspn(text + 3, "}/=");
    return name > 0 && name <= NAME_MAX && text[3 + name] == '}' ? name + strlen("%q{}") : 0;
}

bool job_name_is_valid(const char *name)
{
    while (*(name += strcspn(name, "%/"))) {
        size_t length = code_length(name);
        if (!length)
            return false;
        name += length;
    }
    return true;
}

static void expand_code(const struct job *job, const char *code, size_t length, struct buffer *out)
{
    if (code[1] == 'q') {
        char variable[NAME_MAX + 1];
        snprintf(variable, sizeof variable, "%.*s", (int)(length - strlen("%q{}")), code + 3);
        const char *value = getenv(variable);
        buffer_puts(out, value ? value : "");
    } else if (code[1] == 'e') {
        buffer_puts(out, job->program);
    } else if (code[1] == 'h') {
        buffer_puts(out, job->host);
    } else if (code[1] == 'p') {
        buffer_printf(out, "%d", job->pid);
    } else if (code[1] == 'r') {
        buffer_printf(out, "%d", job->rank == JOB_NO_RANK ? 0 : job->rank);
    } else {
        buffer_puts(out, "%");
    }
}

void job_expand_name(const struct job *job, const char *name, struct buffer *out)
{
    size_t start = out->size;
    while (*name) {
        size_t length = code_length(name);
        if (length)
            expand_code(job, name, length, out);
        else
            buffer_append(out, name, 1);
        name += length ? length : 1;
    }
    /* An empty name would make the log a hidden file, .log.gz. */
    if (out->size == start)
        buffer_puts(out, "cuscribe");
    for (size_t at = start; at < out->size; at++)
        if (out->data[at] == '/' || iscntrl((unsigned char)out->data[at]))
            out->data[at] = '_';
}
