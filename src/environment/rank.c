/* Variables are inherited, so a process may have those of several launchers. The innermost launcher
 * is the one whose variables were set last, which the environments of the ancestors tell. */
#include "rank.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/process.h"

/* Where one process has set the variables of several launchers, the first here wins. That happens
 * on another node, whose daemon hands a rank its own variables together with inherited ones. */
enum launcher { OPEN_MPI, HYDRA, TORCHRUN, SLURM, BY_RANK, BY_LOCAL_RANK, LAUNCHER_COUNT };

static const struct {
    const char *rank, *count;
    const char
        *job; /* Shows the launcher at work even where it gives the rank that was inherited. */
} variables[LAUNCHER_COUNT] = {
    [OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE"},
    [HYDRA] = {"PMI_RANK", "PMI_SIZE", NULL},
    [TORCHRUN] = {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID"},
    [SLURM] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID"},
    [BY_RANK] = {"RANK", "WORLD_SIZE", NULL},
    [BY_LOCAL_RANK] = {"LOCAL_RANK", "WORLD_SIZE", NULL},
};

typedef unsigned launcher_set; /* A bit for each enum launcher. */

int launcher_number(const char *variable)
{
    const char *text = getenv(variable);
    if (!text || !*text)
        return -1;
    char *end;
    long value = strtol(text, &end, 10);
    return *end || value < 0 || value > INT_MAX ? -1 : (int)value;
}

bool launcher_is_slurm_step(void)
{
    return launcher_number("SLURM_STEP_ID") >= 0 && !getenv("SLURM_PTY_PORT");
}

static struct rank rank_under(enum launcher launcher)
{
    int number = launcher_number(variables[launcher].rank);
    int count = launcher_number(variables[launcher].count);
    return (struct rank){number, count > number ? count : 0};
}

/* Those of `launchers` that may have started more than one rank. */
static launcher_set with_several_ranks(launcher_set launchers)
{
    for (enum launcher launcher = 0; launcher < LAUNCHER_COUNT; launcher++)
        if (rank_under(launcher).count == 1)
            launchers &= ~(1u << launcher);
    return launchers;
}

/* LOCAL_RANK is all that Lightning gives its workers, and it is the rank only on the first node.
 * Scripts also derive it from the rank that one of `others` gave them, and that rank then stands.
 * But a RANK beside NODE_RANK may be the number of a pod in which Lightning runs. */
static bool local_rank_is_global(launcher_set others)
{
    if (!getenv("NODE_RANK"))
        return !with_several_ranks(others);
    return launcher_number("NODE_RANK") == 0 && !with_several_ranks(others & ~(1u << BY_RANK));
}

/* `earlier` holds those before `launcher` that give a rank. */
static bool gives_a_rank(enum launcher launcher, launcher_set earlier)
{
    if (rank_under(launcher).number < 0)
        return false;
    switch (launcher) {
    case TORCHRUN:
        return getenv("TORCHELASTIC_RUN_ID");
    case SLURM:
        return launcher_is_slurm_step();
    case BY_RANK:
        return launcher_number("WORLD_SIZE") > 0;
    case BY_LOCAL_RANK:
        return local_rank_is_global(earlier);
    default:
        return true;
    }
}

/* Whether `environment`, a list from process_find(), gives the variable the value that we have. */
static bool agrees(const struct buffer *environment, const char *variable)
{
    const char *own = variable ? getenv(variable) : NULL;
    if (!own)
        return true;
    size_t length = strlen(variable);
    for (size_t at = 0; !environment->failed && at < environment->size;) {
        const char *entry = environment->data + at;
        if (strncmp(entry, variable, length) == 0 && entry[length] == '=')
            return strcmp(entry + length + 1, own) == 0;
        at += strlen(entry) + 1;
    }
    return false;
}

/* Those of `launchers` whose variables were set after `pid` started. That is all of them if its
 * environment cannot be read, as with a daemon of root's. */
static launcher_set set_after(pid_t pid, launcher_set launchers, struct buffer *environment)
{
    process_find(pid, "environ", "", environment);
    for (enum launcher launcher = 0; launcher < LAUNCHER_COUNT; launcher++)
        if (agrees(environment, variables[launcher].rank) &&
            agrees(environment, variables[launcher].job))
            launchers &= ~(1u << launcher);
    return launchers;
}

static launcher_set innermost(launcher_set launchers)
{
    struct buffer environment = {0};
    /* Variables that this process has set itself come last. If all seem so, the process may have
     * put its title over the environment that /proc shows. */
    launcher_set latest = set_after(getpid(), launchers, &environment);
    latest = latest == launchers ? 0 : latest;
    struct process ancestor = {.parent = getppid()};
    while (!latest && process_describe(ancestor.parent, &ancestor))
        latest = set_after(ancestor.pid, launchers, &environment);
    buffer_free(&environment);
    return latest ? latest : launchers;
}

struct rank rank_find(void)
{
    launcher_set launchers = 0;
    for (enum launcher launcher = 0; launcher < LAUNCHER_COUNT; launcher++)
        if (gives_a_rank(launcher, launchers))
            launchers |= 1u << launcher;
    if (!launchers)
        return (struct rank){-1, 0};
    launchers = innermost(launchers);
    /* In a tie, a launcher of one rank yields: it tells no processes apart. */
    launcher_set several = with_several_ranks(launchers);
    return rank_under((enum launcher)__builtin_ctz(several ? several : launchers));
}
