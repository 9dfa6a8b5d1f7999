#include "recorder_spawn.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/descriptors.h"
#include "environment/locate.h"
#include "protocol/channel.h"

/* NVIDIA's tools wrap clone, exec and posix_spawn to follow children. The recorder is none of their
 * business, and their wrappers do not survive a shared address space; hence libc's inner name. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
int __clone(int (*function)(void *), void *stack, int flags, void *argument, ...);

enum { STACK_SIZE = 64 * 1024 };

struct plan {
    char tool[PATH_MAX];
    char channel[16];
    char **environment;
    char *stacks;
    bool must_linger;
    int error;
    pid_t watched;
};

static char library_path[PATH_MAX];

void spawn_remember_library(void)
{
    Dl_info info;
    if (!dladdr(library_path, &info) || !realpath(info.dli_fname, library_path))
        *library_path = '\0';
}

/* Whatever is preloaded into the application has no business in the recorder. */
static char **environment_without_preloads(void)
{
    size_t count = 0;
    while (environ && environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t from = 0, to = 0; kept && from < count; from++)
        if (strncmp(environ[from], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            kept[to++] = environ[from];
    return kept;
}

/* Orphans come back to such a process as children of its own. */
static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

/* It does not return, so AddressSanitizer's marks on its frame would stay in the shared heap. */
__attribute__((no_sanitize("address"))) static int become_recorder(void *argument)
{
    static char verb[] = RECORDER_VERB;
    struct plan *plan = argument;
    char *words[] = {plan->tool, verb, plan->channel, NULL};
    syscall(SYS_execve, plan->tool, words, plan->environment);
    plan->error = errno;
    return EXIT_FAILURE;
}

/* A clone with no exit signal is hidden from wait(), but exec would undo that. So it starts the
 * recorder as its own child, and then leaves it an orphan or stays to be its parent. */
static int go_between(void *argument)
{
    struct plan *plan = argument;
    syscall(SYS_setsid);
    pid_t recorder =
        __clone(become_recorder, plan->stacks + STACK_SIZE, CLONE_VM | CLONE_VFORK | SIGCHLD, plan);
    if (recorder < 0)
        plan->error = errno;
    plan->watched = recorder;
    if (plan->must_linger && !plan->error) {
        descriptors_close_from(0);
        syscall(SYS_wait4, recorder, NULL, 0, NULL);
    }
    return EXIT_SUCCESS;
}

static int run_go_between(struct plan *plan)
{
    /* One that stays must not share our memory, or it would outlive us and hold the GPU. */
    int flags = plan->must_linger ? 0 : CLONE_VM | CLONE_VFORK;
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pid_t child = __clone(go_between, plan->stacks + (size_t)2 * STACK_SIZE, flags, plan);
    int error = child < 0 ? errno : plan->error;
    if (plan->must_linger)
        plan->watched = child;
    else if (child > 0)
        syscall(SYS_wait4, child, NULL, __WALL, NULL);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
    return error;
}

const char *spawn_recorder(int channel_id, pid_t *watched)
{
    struct plan plan = {.must_linger = adopts_orphans()};
    if (!locate_tool(library_path, plan.tool))
        return "the cuscribe program is not beside " LIBRARY_NAME;
    snprintf(plan.channel, sizeof plan.channel, "%d", channel_id);
    plan.environment = environment_without_preloads();
    plan.stacks = malloc((size_t)2 * STACK_SIZE);
    int error = plan.environment && plan.stacks ? run_go_between(&plan) : ENOMEM;
    *watched = plan.watched;
    free(plan.stacks);
    free(plan.environment);
    return error ? strerror(error) : NULL;
}
