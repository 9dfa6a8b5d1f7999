#include "child.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/args/slips.h"

enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127, EXIT_SIGNAL_BASE = 128 };

/* The signal state that `run` inherited, which the application must inherit in turn. */
struct signal_state {
    sigset_t mask;
    struct sigaction on_child;
};

/* Blocks all signals, and returns a signalfd for them. Handlers would not do: exec resets a handled
 * signal to its default, so the child would lose an inherited SIG_IGN. */
static int take_over_signals(struct signal_state *inherited)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited->mask);
    /* While SIGCHLD is ignored, the kernel throws a child's status away. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inherited->on_child);
    return signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK);
}

static _Noreturn void exec_command(char **command, const struct signal_state *inherited,
                                   pid_t parent, int failure_pipe)
{
    /* `run` cannot forward SIGKILL, so the kernel is asked to kill the application when `run`
     * dies. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        raise(SIGKILL);
    sigaction(SIGCHLD, &inherited->on_child, NULL);
    sigprocmask(SIG_SETMASK, &inherited->mask, NULL);
    execvp(command[0], command);
    int error = errno;
    _exit(write(failure_pipe, &error, sizeof error) > 0 ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* Forks and runs `command`. Returns 0, or the errno of the fork or exec that failed. */
static int spawn(struct child *child, char **command)
{
    struct signal_state inherited;
    *child = (struct child){.signals = take_over_signals(&inherited)};
    int failure_pipe[2];
    if (child->signals < 0 || pipe2(failure_pipe, O_CLOEXEC) != 0)
        return errno;
    pid_t parent = getpid();
    child->pid = fork();
    if (child->pid == 0)
        exec_command(command, &inherited, parent, failure_pipe[1]);
    int error = child->pid < 0 ? errno : 0;
    close(failure_pipe[1]);
    if (read(failure_pipe[0], &error, sizeof error) > 0)
        waitpid(child->pid, NULL, 0);
    close(failure_pipe[0]);
    return error;
}

int child_start(struct child *child, char **command)
{
    int error = spawn(child, command);
    if (!error)
        return 0;
    const char *advice = slip_of_command(command[0]);
    if (error != ENOENT || strchr(command[0], '/'))
        warnx("cannot run %s: %s%s", command[0], strerror(error), advice);
    else
        warnx("%s: command not found%s", command[0], advice);
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Raises a signal with its default action. If that action only stops the process, the signal is
 * blocked again afterwards. */
static void raise_by_default(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    signal(number, SIG_DFL);
    raise(number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    sigprocmask(SIG_BLOCK, &only, NULL);
}

static void check_child_status(struct child *child)
{
    int status;
    while (!child->ended && waitpid(child->pid, &status, WNOHANG | WUNTRACED) > 0) {
        if (!WIFSTOPPED(status)) {
            child->ended = true;
            child->status = status;
        } else if (WSTOPSIG(status) != SIGSTOP) {
            /* `run` stops with the child, so that the shell sees its job stop. SIGSTOP is the
             * exception: its sender will continue only the child. */
            raise_by_default(WSTOPSIG(status));
        }
    }
}

/* Whether a signal must not be forwarded, because the child sent it or got it too. The terminal
 * signals its whole foreground group, except that SIGHUP goes to the session leader alone. The only
 * other signal from the kernel is SIGALRM, from an alarm set before `run` was started. */
static bool reached_child_too(const struct child *child, const struct signalfd_siginfo *info)
{
    if (info->ssi_code != SI_KERNEL)
        return (pid_t)info->ssi_pid == child->pid;
    bool for_us_alone =
        info->ssi_signo == SIGALRM || (info->ssi_signo == SIGHUP && getsid(0) == getpid());
    return !for_us_alone && getpgid(child->pid) == getpgrp();
}

static bool asks_to_stop(int number)
{
    return number == SIGINT || number == SIGTERM || number == SIGQUIT || number == SIGHUP;
}

void child_handle_signals(struct child *child)
{
    bool had_ended = child->ended;
    struct signalfd_siginfo info;
    while (read(child->signals, &info, sizeof info) == sizeof info) {
        int number = (int)info.ssi_signo;
        if (number == SIGCHLD)
            check_child_status(child);
        else if (child->ended)
            child->interrupted |= had_ended && asks_to_stop(number);
        else if (!reached_child_too(child, &info))
            kill(child->pid, number);
    }
    /* Check even without a SIGCHLD: a thread that a profiler has put into this process can swallow
     * that signal. */
    check_child_status(child);
}

int child_pass_on_status(const struct child *child)
{
    if (WIFEXITED(child->status))
        return WEXITSTATUS(child->status);
    prctl(PR_SET_DUMPABLE, 0); /* A core dump of `run` would overwrite the application's. */
    raise_by_default(WTERMSIG(child->status));
    /* Reached only as a container's PID 1, which signals with the default action do not kill. */
    return EXIT_SIGNAL_BASE + WTERMSIG(child->status);
}
