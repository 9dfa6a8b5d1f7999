#include "echo.h"

#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>

enum { FILE_CHUNK = 256 * 1024 };
enum readiness { READY, BLOCKED, CLOSED };

static struct channel *channel;

static FILE *target(void)
{
    return channel->options.echo_to == ECHO_TO_STDERR ? stderr : stdout;
}

/* Asking first keeps us from blocking with the stream locked, and from raising SIGPIPE. */
static enum readiness readiness_of(int fd, int milliseconds)
{
    struct pollfd waiter = {fd, POLLOUT, 0};
    if (fd < 0) /* A stream in memory, or a closed one, which fwrite refuses. */
        return READY;
    if (poll(&waiter, 1, milliseconds) != 1)
        return BLOCKED;
    return waiter.revents == POLLOUT ? READY : CLOSED;
}

/* A writable pipe is only sure to take PIPE_BUF bytes. Ending on a whole line keeps the host's own
 * lines, and other ranks', from landing in the middle of one. */
static size_t chunk_size(int fd, const char *bytes, size_t size)
{
    struct stat status;
    if (size <= PIPE_BUF)
        return size;
    bool is_pipe = !fstat(fd, &status) && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
    size_t limit = is_pipe ? PIPE_BUF : FILE_CHUNK;
    if (size <= limit)
        return size;
    const char *newline = memrchr(bytes, '\n', limit);
    return newline ? (size_t)(newline + 1 - bytes) : limit;
}

/* The stream's lock also makes this thread the pipe's one reader. Returns whether a line ended. */
static bool write_chunk(FILE *stream)
{
    size_t size;
    const char *bytes = pipe_front(&channel->echo, &size);
    int fd = fileno(stream);
    enum readiness readiness = readiness_of(fd, 0);
    if (readiness == READY && __fpending(stream) + size > PIPE_BUF && __fpending(stream)) {
        fflush(stream);
        readiness = readiness_of(fd, 0);
    }
    if (!size || readiness == BLOCKED)
        return true;
    size = chunk_size(fd, bytes, size);
    if (readiness == CLOSED || fwrite(bytes, 1, size, stream) != size || fflush(stream) != 0)
        channel->discarded_echo += size;
    bool ends_line = bytes[size - 1] == '\n';
    bool ends_at_wrap = bytes + size == channel->echo.bytes + PIPE_SIZE;
    pipe_consume(&channel->echo, size);
    return ends_line || !ends_at_wrap;
}

/* Returns whether anything was written. */
static bool pump_once(void)
{
    FILE *stream = target();
    uint64_t before = channel->echo.read;
    if (!pipe_used(&channel->echo) || ftrylockfile(stream) != 0)
        return false;
    if (!write_chunk(stream))
        write_chunk(stream);
    funlockfile(stream);
    return channel->echo.read != before;
}

void echo_pump(void)
{
    uint64_t end = channel->echo.written;
    while (channel->echo.read < end && pump_once())
        ;
}

static void wait_for_stream(uint64_t since)
{
    if (readiness_of(fileno_unlocked(target()), 50) != BLOCKED)
        clock_pause(since); /* Then another thread has it locked. */
}

void echo_flush(void)
{
    uint64_t end = channel->echo.written;
    struct watchdog watchdog = {0};
    for (uint64_t since = 0, read; (read = channel->echo.read) < end;) {
        if (pump_once())
            continue;
        if (read == channel->echo_stuck_at - 1 ||
            watchdog_stillness(&watchdog, read) > ECHO_PATIENCE_NS) {
            channel->echo_stuck_at = read + 1;
            return;
        }
        since = since ? since : clock_now();
        wait_for_stream(since);
    }
}

static void *echo_forever(void *unused)
{
    pthread_setname_np(pthread_self(), "cuscribe-echo");
    for (uint64_t since = 0;;) {
        uint32_t rings = channel->echo_bell.rings;
        if (!pipe_used(&channel->echo))
            bell_wait(&channel->echo_bell, rings, 3600 * SECOND);
        else if (pump_once())
            since = clock_now();
        else
            wait_for_stream(since);
    }
    return unused;
}

/* Without the thread, synchronising calls still write the echo. */
void echo_start(struct channel *new_channel)
{
    channel = new_channel;
    if (channel->options.echo == ECHO_OFF)
        return;
    sigset_t all;
    sigset_t old;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &old);
    pthread_t thread;
    if (pthread_create(&thread, NULL, echo_forever, NULL) == 0)
        pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &old, NULL);
}
