#include "output.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "protocol/timing.h"

#define ERASE "\r\33[K"

static FILE *results, *messages;
static struct log_progress counters;
static const char *_Atomic current_stage;

static struct {
    pthread_mutex_t lock;
    bool is_shown;
    /* Text reached the terminal since the last tick, or `is_mid_line` is set: do not draw. */
    bool is_busy;
    /* The cursor is within a line of text, which drawing would erase. */
    bool is_mid_line;
    bool is_over;
} screen = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void erase_progress(void)
{
    if (screen.is_shown)
        dprintf(STDERR_FILENO, ERASE);
    screen.is_shown = false;
}

static void draw_progress(uint64_t elapsed)
{
    uint64_t done = counters.done, total = counters.total, passes = counters.passes;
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

/* The progress line has a thread of its own, so that it also moves while a verb sorts or copies a
 * pipe. */
static void *keep_drawing(void *unused)
{
    uint64_t start = clock_now();
    uint64_t pause = PROGRESS_DELAY;
    for (bool is_over = false; !is_over; pause = PROGRESS_DELAY / 10) {
        clock_sleep(pause);
        pthread_mutex_lock(&screen.lock);
        if (!(is_over = screen.is_over) && !screen.is_busy && !is_in_background())
            draw_progress(clock_now() - start);
        screen.is_busy = screen.is_mid_line;
        pthread_mutex_unlock(&screen.lock);
    }
    return unused;
}

static void end_progress_line(void)
{
    pthread_mutex_lock(&screen.lock);
    erase_progress();
    screen.is_over = true;
    pthread_mutex_unlock(&screen.lock);
}

static bool is_pipe(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/* Erases the progress line, and keeps it off the screen for the next tick, or for as long as
 * `is_mid_line` holds. */
static void make_way(bool is_mid_line)
{
    pthread_mutex_lock(&screen.lock);
    erase_progress();
    screen.is_busy = true;
    screen.is_mid_line = is_mid_line;
    pthread_mutex_unlock(&screen.lock);
}

/* Writes for the streams `results` and `messages`. A write to a pipe ends the progress line for
 * good, because a pager may put that text on the terminal at any later time. */
static ssize_t write_out(void *cookie, const char *bytes, size_t size)
{
    int fd = *(const int *)cookie;
    bool is_terminal = isatty(fd);
    if (is_terminal)
        make_way(true);
    else if (is_pipe(fd))
        end_progress_line();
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

static void start_progress_line(void)
{
    static int fds[] = {STDOUT_FILENO, STDERR_FILENO};
    FILE *out = open_stream(&fds[0]), *errors = open_stream(&fds[1]);
    if (!out || !errors || atexit(end_progress_line) != 0)
        return;
    results = out;
    messages = errors;
    setvbuf(messages, NULL, _IONBF, 0);
    thread_start(NULL, keep_drawing, NULL);
}

FILE *output_start(bool with_progress)
{
    static char buffer[1 << 16];
    if (results)
        return results;
    results = stdout;
    if (with_progress && terminal_takes_escapes(STDERR_FILENO))
        start_progress_line();
    setvbuf(results, buffer, _IOFBF, sizeof buffer);
    return results;
}

FILE *output_messages(void)
{
    return messages ? messages : stderr;
}

__attribute__((format(printf, 1, 0))) static void print_message(const char *format,
                                                                va_list arguments)
{
    FILE *out = output_messages();
    fprintf(out, "%s: ", program_invocation_short_name);
    vfprintf(out, format, arguments);
    putc('\n', out);
}

void output_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
}

void output_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    exit(EXIT_USAGE);
}

void print_span(FILE *out, struct span text)
{
    if (fwrite_unlocked(text.data, 1, text.size, out) != text.size)
        output_flush(out);
}

void output_flush(FILE *out)
{
    if (fflush(out) != 0 || ferror(out))
        output_fail("cannot write: %s", strerror(errno));
}

struct span need_span(const struct buffer *buffer)
{
    if (buffer->failed)
        output_fail("out of memory");
    return span_of_buffer(buffer);
}

struct log_progress *progress_counters(void)
{
    return &counters;
}

void progress_stage(const char *stage)
{
    current_stage = stage;
}

bool terminal_takes_escapes(int fd)
{
    const char *kind = getenv("TERM");
    return isatty(fd) && !(kind && strcmp(kind, "dumb") == 0);
}

bool terminal_size(struct winsize *size)
{
    return ioctl(STDOUT_FILENO, TIOCGWINSZ, size) == 0 && size->ws_col;
}
