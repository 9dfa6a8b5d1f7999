/* A thread draws the line, so that it also moves while a verb sorts or copies a pipe. */
#include "progress.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "protocol/timing.h"

#define ERASE "\r\33[K"

static struct log_progress reading;
static const char *_Atomic current_stage;

static struct {
    pthread_mutex_t lock;
    bool is_shown;
    bool is_busy; /* Output has left the cursor within a line, or came since the last tick. */
    bool is_mid_line;
    bool is_over;
} screen = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void erase(void)
{
    if (screen.is_shown)
        dprintf(STDERR_FILENO, ERASE);
    screen.is_shown = false;
}

static void draw(uint64_t elapsed)
{
    uint64_t done = reading.done, total = reading.total, passes = reading.passes;
    char what[48] = "reading", share[24] = "";
    const char *stage = current_stage;
    if (total && done >= total)
        strcpy(what, "working");
    else if (passes > 1)
        snprintf(what, sizeof what, "reading, pass %u", (unsigned)passes);
    if (done < total)
        snprintf(share, sizeof share, ", %u%%", (unsigned)(100 * done / total));
    dprintf(STDERR_FILENO, ERASE "cuscribe: %s%s (%u s)", stage ? stage : what, share,
            (unsigned)(elapsed / SECOND));
    screen.is_shown = true;
}

static bool is_in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static void *keep_drawing(void *unused)
{
    uint64_t start = clock_now();
    struct timespec pause = clock_span(PROGRESS_DELAY);
    for (bool is_over = false; !is_over; pause = clock_span(PROGRESS_DELAY / 10)) {
        nanosleep(&pause, NULL);
        pthread_mutex_lock(&screen.lock);
        if (!(is_over = screen.is_over) && !screen.is_busy && !is_in_background())
            draw(clock_now() - start);
        screen.is_busy = screen.is_mid_line;
        pthread_mutex_unlock(&screen.lock);
    }
    return unused;
}

static void finish(void)
{
    pthread_mutex_lock(&screen.lock);
    erase();
    screen.is_over = true;
    pthread_mutex_unlock(&screen.lock);
}

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

static void make_way(bool is_mid_line)
{
    pthread_mutex_lock(&screen.lock);
    erase();
    screen.is_busy = true;
    screen.is_mid_line = is_mid_line;
    pthread_mutex_unlock(&screen.lock);
}

/* What goes into a pipe may reach the terminal at any later time, as through a pager. */
static ssize_t write_out(void *cookie, const char *bytes, size_t size)
{
    int fd = *(const int *)cookie;
    bool is_terminal = isatty(fd);
    if (is_terminal)
        make_way(true);
    else if (is_pipe(fd))
        finish();
    size_t sent = 0;
    while (sent < size) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, bytes + sent, size - sent));
        if (count < 0)
            break;
        sent += (size_t)count;
    }
    if (is_terminal && sent == size && size)
        make_way(bytes[size - 1] != '\n');
    return (ssize_t)sent;
}

static FILE *open_stream(int *fd)
{
    return fopencookie(fd, "w", (cookie_io_functions_t){.write = write_out});
}

static bool can_show(void)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0);
}

static void start_drawing(void)
{
    static char output_buffer[1 << 16];
    static int fds[] = {STDOUT_FILENO, STDERR_FILENO};
    FILE *out = open_stream(&fds[0]), *messages = open_stream(&fds[1]);
    pthread_t thread;
    if (!out || !messages || atexit(finish) != 0)
        return;
    setvbuf(stdout = out, output_buffer, _IOFBF, sizeof output_buffer);
    setvbuf(stderr = messages, NULL, _IONBF, 0);
    if (pthread_create(&thread, NULL, keep_drawing, NULL) == 0)
        pthread_detach(thread);
}

struct log_progress *progress_start(bool may_show)
{
    static bool has_started;
    if (!has_started && may_show && can_show())
        start_drawing();
    has_started = true;
    return &reading;
}

void progress_stage(const char *stage)
{
    current_stage = stage;
}
