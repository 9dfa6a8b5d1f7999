/* Variables are inherited, so a process may have those of several launchers. The innermost launcher
 * is the one whose variables were set last, which the environments of the ancestors tell. The
 * environment of that launcher's own process then shows the next one in the same way. */
#include "rank.h"

#include <unistd.h>

#include "base/process.h"
#include "variables.h"

static const struct {
    const char *rank, *count;
    /* These show the launcher at work even where it gives the rank that was inherited. */
    const char *job, *daemons[3];
} signs[LAUNCHER_KINDS] = {
    [OPEN_MPI] = {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "PMIX_NAMESPACE", {NULL}},
    [HYDRA] = {"PMI_RANK", "PMI_SIZE", NULL, {"hydra_pmi_proxy", "pmi_proxy"}},
    [TORCHRUN] = {"RANK", "WORLD_SIZE", "TORCHELASTIC_RUN_ID", {NULL}},
    [SLURM] = {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_STEP_ID", {"slurmstepd"}},
    [BY_RANK] = {"RANK", "WORLD_SIZE", "WORLD_SIZE", {NULL}},
    [BY_LOCAL_RANK] = {"LOCAL_RANK", "WORLD_SIZE", NULL, {NULL}},
};

typedef unsigned kind_set; /* A bit for each enum launcher_kind. */

bool launcher_is_daemon(enum launcher_kind kind, pid_t pid)
{
    struct buffer name = {0};
    bool is_daemon = false;
    for (const char *const *daemon = signs[kind].daemons; *daemon && !is_daemon; daemon++)
        is_daemon = process_find(pid, "comm", *daemon, &name);
    buffer_free(&name);
    return is_daemon;
}

static struct launcher launcher_in(const struct variables *variables, enum launcher_kind kind)
{
    int rank = variables_number(variables, signs[kind].rank);
    int count = variables_number(variables, signs[kind].count);
    return (struct launcher){kind, rank, count > rank ? count : 0, .holder = variables->pid};
}

/* Those of `kinds` that may have started more than one rank. */
static kind_set with_several_ranks(const struct variables *variables, kind_set kinds)
{
    for (enum launcher_kind kind = 0; kind < LAUNCHER_KINDS; kind++)
        if (launcher_in(variables, kind).count == 1)
            kinds &= ~(1u << kind);
    return kinds;
}

/* LOCAL_RANK is all that Lightning gives its workers, and it is the rank only on the first node.
 * Scripts also derive it from the rank that one of `others` gave them, and that rank then stands.
 * But a RANK beside NODE_RANK may be the number of a pod in which Lightning runs. */
static bool local_rank_is_global(const struct variables *variables, kind_set others)
{
    if (!variables_text(variables, "NODE_RANK"))
        return !with_several_ranks(variables, others);
    return variables_number(variables, "NODE_RANK") == 0 &&
           !with_several_ranks(variables, others & ~(1u << BY_RANK));
}

/* `earlier` holds those before `kind` that give a rank. */
static bool gives_a_rank(const struct variables *variables, enum launcher_kind kind,
                         kind_set earlier)
{
    if (launcher_in(variables, kind).rank < 0)
        return false;
    switch (kind) {
    case TORCHRUN:
        return variables_text(variables, "TORCHELASTIC_RUN_ID");
    case SLURM:
        /* A batch script has SLURM_PROCID too, but no step. A shell from `srun --pty` or salloc has
         * both, and hands them to every command typed into it. */
        return variables_number(variables, "SLURM_STEP_ID") >= 0 &&
               !variables_text(variables, "SLURM_PTY_PORT");
    case BY_RANK:
        return !(earlier & 1u << TORCHRUN) && variables_number(variables, "WORLD_SIZE") > 0;
    case BY_LOCAL_RANK:
        return local_rank_is_global(variables, earlier);
    default:
        return true;
    }
}

static kind_set kinds_in(const struct variables *variables)
{
    kind_set kinds = 0;
    for (enum launcher_kind kind = 0; kind < LAUNCHER_KINDS; kind++)
        if (gives_a_rank(variables, kind, kinds))
            kinds |= 1u << kind;
    return kinds;
}

/* The launchers whose variables one process has set. There are several on another node, whose
 * daemon hands a rank its own variables together with inherited ones. */
struct level {
    kind_set kinds;
    kind_set by_daemon; /* The one among `kinds`, if any, whose daemon `setter` is. */
    pid_t setter;       /* 0 if it is out of sight, as from inside a container. */
    pid_t task;
};

/* Those of `kinds` whose values in `variables` were set after `pid` started. */
static struct level set_after(pid_t pid, const struct variables *variables, kind_set kinds)
{
    struct level level = {.setter = pid};
    struct variables earlier = {0};
    variables_read(&earlier, pid);
    for (enum launcher_kind kind = 0; kind < LAUNCHER_KINDS; kind++) {
        if (!(kinds & 1u << kind))
            continue;
        if (launcher_is_daemon(kind, pid))
            level.by_daemon = 1u << kind;
        if (variables_changed(&earlier, variables, signs[kind].rank) ||
            (signs[kind].job && variables_changed(&earlier, variables, signs[kind].job)))
            level.kinds |= 1u << kind;
    }
    level.kinds |= level.by_daemon;
    variables_free(&earlier);
    return level;
}

static struct level innermost_level(const struct variables *variables)
{
    kind_set kinds = kinds_in(variables);
    if (!kinds)
        return (struct level){0};
    pid_t task = variables->pid ? variables->pid : getpid();
    /* Variables that the caller has set itself come last. If all seem so, the caller may have put
     * its title over the environment that /proc shows. */
    struct level level = variables->pid ? (struct level){0} : set_after(task, variables, kinds);
    level.kinds = level.kinds == kinds ? 0 : level.kinds;
    level.task = task;
    for (struct process child; !level.kinds; task = child.parent) {
        if (!process_describe(task, &child) || !child.parent)
            return (struct level){.kinds = kinds, .task = task};
        level = set_after(child.parent, variables, kinds);
        level.task = task;
    }
    return level;
}

/* Takes the innermost launcher out of `level`. One of a single rank comes after the others, since
 * it tells no processes apart. */
static struct launcher take_innermost(struct level *level, const struct variables *variables)
{
    kind_set several = with_several_ranks(variables, level->kinds);
    kind_set choice = several ? several : level->kinds;
    choice = choice & level->by_daemon ? level->by_daemon : choice;
    struct launcher launcher = launcher_in(variables, (enum launcher_kind)__builtin_ctz(choice));
    launcher.task = level->task;
    level->kinds &= ~(1u << launcher.kind);
    return launcher;
}

size_t launchers_find(struct launcher launchers[MOST_LAUNCHERS])
{
    size_t count = 0;
    struct variables variables = {0};
    do {
        struct level level = innermost_level(&variables);
        while (level.kinds && count < MOST_LAUNCHERS)
            launchers[count++] = take_innermost(&level, &variables);
        variables_read(&variables, level.setter);
    } while (variables.pid && count < MOST_LAUNCHERS);
    variables_free(&variables);
    return count;
}
