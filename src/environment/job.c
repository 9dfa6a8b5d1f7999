#include "job.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

#include "base/process.h"
#include "base/table.h"
#include "locate.h"
#include "rank.h"
#include "variables.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void mix(uint64_t *id, const void *bytes, size_t size)
{
    *id = table_hash(bytes, size, *id);
}

static void mix_text(uint64_t *id, const char *text)
{
    mix(id, text, strlen(text) + 1);
}

/* Hashes into `id` the name and the value of each of `names` that is set. */
static void mix_variables(uint64_t *id, const struct variables *variables, const char *const *names)
{
    for (; *names; names++) {
        const char *value = variables_text(variables, *names);
        if (value && *value) {
            mix_text(id, *names);
            mix_text(id, value);
        }
    }
}

static void mix_process(uint64_t *id, const struct process *process)
{
    struct utsname system = {0};
    uname(&system);
    mix_text(id, system.nodename);
    mix(id, &process->pid, sizeof process->pid);
    mix(id, &process->started, sizeof process->started);
}

/* The proxy is no ancestor of a process whose parent has ended, but is still at the other end of
 * the caller's PMI_FD. */
static bool find_hydra_proxy(const struct launcher *hydra, const struct variables *variables,
                             struct process *proxy)
{
    for (pid_t pid = hydra->task; process_describe(pid, proxy); pid = proxy->parent)
        if (launcher_is_daemon(HYDRA, pid))
            return true;
    struct ucred peer;
    return !hydra->holder &&
           getsockopt(variables_number(variables, "PMI_FD"), SOL_SOCKET, SO_PEERCRED, &peer,
                      &(socklen_t){sizeof peer}) == 0 &&
           launcher_is_daemon(HYDRA, peer.pid) && process_describe(peer.pid, proxy);
}

/* MPICH's mpiexec sets no id, but gives its proxy on each node the same address to call back. */
static bool mix_control_address(uint64_t *id, pid_t proxy)
{
    struct buffer words = {0};
    const char *flag_end = process_find(proxy, "cmdline", "--control-port", &words);
    bool found = flag_end && !*flag_end && flag_end + 1 < words.data + words.size;
    if (found)
        mix_text(id, flag_end + 1);
    buffer_free(&words);
    return found;
}

/* Every launcher inside Intel MPI's passes I_MPI_HYDRA_UUID on unchanged, even Intel's own. So that
 * variable is the last resort, and never the id of a job whose PMI is srun's, as PMI_JOBID
 * shows. */
static void mix_hydra(uint64_t *id, const struct launcher *hydra, const struct variables *variables)
{
    struct process proxy;
    bool has_proxy = find_hydra_proxy(hydra, variables, &proxy);
    if (has_proxy && mix_control_address(id, proxy.pid))
        return;
    if (has_proxy && variables_number(variables, "MPI_LOCALNRANKS") == hydra->count)
        mix_process(id, &proxy);
    else if (has_proxy || !variables_text(variables, "PMI_JOBID"))
        mix_variables(id, variables, NAMES("I_MPI_HYDRA_UUID"));
}

/* TORCHELASTIC_RUN_ID is often "none" or a constant in a script. So a job on one node is known by
 * the torchrun process instead: the nearest that did not start with what torchrun sets. */
static bool mix_torchrun_process(uint64_t *id, const struct launcher *torchrun,
                                 const struct variables *variables)
{
    struct process agent;
    if (variables_number(variables, "LOCAL_WORLD_SIZE") != torchrun->count ||
        !process_describe(torchrun->task, &agent))
        return false;
    bool found = false;
    struct variables earlier = {0};
    while (!found && process_describe(agent.parent, &agent)) {
        variables_read(&earlier, agent.pid);
        found = variables_changed(&earlier, variables, "TORCHELASTIC_RUN_ID") ||
                variables_changed(&earlier, variables, "TORCHELASTIC_ERROR_FILE");
    }
    variables_free(&earlier);
    if (found)
        mix_process(id, &agent);
    return found;
}

/* The id of the launcher's job, or 0 if it has none. `around` is the id of the MPI job or
 * Slurm step in which the launcher runs, or 0. */
static uint64_t id_of_job(const struct launcher *launcher, uint64_t around)
{
    if (launcher->count == 1)
        return 0;
    uint64_t id = 0;
    struct variables variables = {0};
    variables_read(&variables, launcher->holder);
    if (launcher->kind == OPEN_MPI) {
        mix_variables(&id, &variables,
                      NAMES("PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"));
    } else if (launcher->kind == HYDRA) {
        mix_hydra(&id, launcher, &variables);
    } else if (launcher->kind == SLURM) {
        mix_variables(
            &id, &variables,
            NAMES("SLURM_CLUSTER_NAME", "SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_RESTART_COUNT"));
    } else if (launcher->kind == TORCHRUN && !mix_torchrun_process(&id, launcher, &variables)) {
        /* These values are often the same in every run of a script, unlike `around`. */
        id = around;
        mix_variables(&id, &variables,
                      NAMES("TORCHELASTIC_RUN_ID", "MASTER_ADDR", "MASTER_PORT", "SLURM_JOB_ID",
                            "PBS_JOBID", "LSB_JOBID"));
    }
    variables_free(&variables);
    return id;
}

static bool is_preloaded(pid_t pid, struct buffer *scratch)
{
    const char *libraries = process_find(pid, "environ", "LD_PRELOAD=", scratch);
    return libraries && strstr(libraries, LIBRARY_NAME);
}

/* With no launcher, a run is the first preloaded process and all that it starts. The search for
 * that process stays within the process group, so that each command of a preloaded shell is a run
 * of its own. */
static uint64_t id_of_preloaded_family(void)
{
    struct buffer scratch = {0};
    struct process eldest = {.pid = getpid(), .started = (uint64_t)time(NULL)};
    process_describe(eldest.pid, &eldest);
    for (struct process parent; process_describe(eldest.parent, &parent) &&
                                parent.group == eldest.group && is_preloaded(parent.pid, &scratch);)
        eldest = parent;
    buffer_free(&scratch);
    uint64_t id = 0;
    mix_process(&id, &eldest);
    return id;
}

/* Mixes into `id` the values that `pid` started with, or that the caller has if `pid` is 0. */
static uint64_t id_with_variables(uint64_t id, pid_t pid, const char *const *names)
{
    struct variables variables = {0};
    variables_read(&variables, pid);
    mix_variables(&id, &variables, names);
    variables_free(&variables);
    return id;
}

/* 0 if the variable is not set. */
static uint64_t id_in_variable(pid_t pid, const char *name)
{
    return id_with_variables(0, pid, NAMES(name));
}

/* Each restart of a torchrun job is a run, or a rank's earlier log could stand in for its missing
 * one. On several nodes the count of restarts can differ from node to node, and is no use. */
static uint64_t id_of_attempt(const struct launcher *launcher, uint64_t job)
{
    if (launcher->kind != TORCHRUN)
        return job;
    struct variables variables = {0};
    variables_read(&variables, launcher->holder);
    int restarts = variables_number(&variables, "TORCHELASTIC_RESTART_COUNT");
    if (restarts > 0 && variables_number(&variables, "LOCAL_WORLD_SIZE") == launcher->count)
        mix(&job, &restarts, sizeof restarts);
    variables_free(&variables);
    return job;
}

/* Whether the innermost rank numbers the workers of a real launcher's tasks, as with mp.spawn. If
 * the two counts are equal, RANK is more likely a copy of the rank that the launcher gave. */
static bool numbers_workers(const struct launcher *launchers, size_t count)
{
    if (!count || launchers->kind != BY_RANK || launchers->count < 2)
        return false;
    for (size_t i = 1; i < count; i++)
        if (launchers[i].kind < BY_RANK)
            return launchers[i].count != launchers->count;
    return false;
}

/* Groups of workers that run side by side on a node need a port each. MASTER_ADDR is left out,
 * since one group may spell it differently on each node. */
static uint64_t id_of_workers(const struct launcher *launcher, uint64_t around)
{
    return id_with_variables(around, launcher->holder, NAMES("WORLD_SIZE", "MASTER_PORT"));
}

struct run_ids {
    uint64_t own;
    uint64_t outer; /* 0 or `own` if nothing is around the run. */
};

/* The innermost job is the run, so that no rank of another job can stand in for a missing one. The
 * outermost job, or a `cuscribe run` around that, lets readers find all that one command started.
 * A job's id is preferred to RUN_SOCKET_VARIABLE, because each rank may have a `cuscribe run` of
 * its own, and that variable may not reach other nodes. */
static struct run_ids find_run_ids(const struct launcher *launchers, size_t count)
{
    struct run_ids ids = {.own = id_in_variable(0, JOB_RUN_ID_VARIABLE)};
    if (ids.own)
        return ids;
    uint64_t supervisor = id_in_variable(0, RUN_SOCKET_VARIABLE);
    uint64_t around = 0;
    for (size_t i = count; i--;) {
        uint64_t id = id_of_job(&launchers[i], around);
        if (!id)
            continue;
        if (!ids.own) {
            uint64_t above = id_in_variable(launchers[i].task, RUN_SOCKET_VARIABLE);
            ids.outer = supervisor && above == supervisor ? supervisor : id;
        }
        ids.own = id_of_attempt(&launchers[i], id);
        /* torchrun is listed twice in those of its ranks that have changed RANK. */
        around = launchers[i].kind == TORCHRUN ? around : id;
    }
    if (!ids.own)
        ids.own = ids.outer = supervisor ? supervisor : id_of_preloaded_family();
    if (numbers_workers(launchers, count))
        ids.own = id_of_workers(launchers, ids.own);
    ids.outer = ids.outer == ids.own ? supervisor : ids.outer;
    return ids;
}

uint64_t job_run_id(void)
{
    struct launcher launchers[MOST_LAUNCHERS];
    size_t count = launchers_find(launchers);
    return find_run_ids(launchers, count).own;
}

void job_describe(struct job *job)
{
    int saved_errno = errno;
    struct launcher launchers[MOST_LAUNCHERS] = {{.rank = JOB_NO_RANK}};
    size_t count = launchers_find(launchers);
    *job = (struct job){.pid = getpid(), .rank = launchers->rank, .ranks = launchers->count};
    snprintf(job->program, sizeof job->program, "%s", program_invocation_short_name);
    gethostname(job->host, sizeof job->host - 1);
    struct run_ids ids = find_run_ids(launchers, count);
    snprintf(job->run_id, sizeof job->run_id, "%016" PRIx64, ids.own);
    if (ids.outer && ids.outer != ids.own)
        snprintf(job->outer_run_id, sizeof job->outer_run_id, "%016" PRIx64, ids.outer);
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
