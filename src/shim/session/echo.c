#include "echo.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "protocol/timing.h"

enum { FILE_CHUNK = 256 * 1024, MOST_HELD_BACK = 128 << 20 };
enum readiness { READY, BLOCKED, CLOSED };

static struct channel *channel;

static FILE *target(void)
{
    return channel->options.echo_to == ECHO_TO_STDERR ? stderr : stdout;
}

/* Polling before a write keeps us from blocking with the FILE locked, and from raising SIGPIPE. */
static enum readiness readiness_of(int fd, int milliseconds)
{
    struct pollfd waiter = {fd, POLLOUT, 0};
    if (fd < 0) /* A FILE in memory, or a closed one, which fwrite refuses. */
        return READY;
    if (poll(&waiter, 1, milliseconds) != 1)
        return BLOCKED;
    return waiter.revents == POLLOUT ? READY : CLOSED;
}

/* How much of `bytes` to write at once. A writable pipe is only sure to take PIPE_BUF bytes. A
 * chunk ends on a newline, so that the host's lines, and other ranks', do not land inside a GPU
 * line. */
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

/* write_bytes() bypasses the FILE's buffer, since a fork at this moment would inherit the buffered
 * text and print it again. */
static ssize_t write_bytes(FILE *stream, const char *bytes, size_t size)
{
    int fd = fileno(stream);
    if (fd < 0)
        return fwrite(bytes, 1, size, stream) == size && !fflush(stream) ? (ssize_t)size : -1;
    ssize_t written = write(fd, bytes, size);
    return written < 0 && (errno == EINTR || errno == EAGAIN) ? 0 : written;
}

/* The caller has locked `stream`, which also makes this thread the echo pipe's only reader. Returns
 * whether the chunk ended in mid-line because the pipe wraps around. */
static bool write_chunk(FILE *stream)
{
    size_t size;
    const char *bytes = pipe_front(&channel->echo, &size);
    int fd = fileno(stream);
    enum readiness readiness = readiness_of(fd, 0);
    if (readiness == READY && __fpending(stream)) {
        fflush(stream);
        readiness = readiness_of(fd, 0);
    }
    if (!size || readiness == BLOCKED)
        return false;
    size = chunk_size(fd, bytes, size);
    ssize_t written = readiness == CLOSED ? -1 : write_bytes(stream, bytes, size);
    if (written < 0)
        channel->discarded_echo += size;
    else
        size = (size_t)written;
    bool wraps = bytes + size == channel->echo.bytes + PIPE_SIZE && bytes[size - 1] != '\n';
    pipe_consume(&channel->echo, size);
    return wraps;
}

/* glibc has no call that shows the bytes in a stream's buffer. */
static bool is_in_mid_line(const FILE *stream)
{
    return stream->_IO_write_ptr > stream->_IO_write_base && stream->_IO_write_ptr[-1] != '\n';
}

/* Writes one chunk of echo if the FILE is unlocked and writable, and returns whether it wrote
 * any. */
static bool pump_once(bool may_split_line)
{
    FILE *stream = target();
    uint64_t before = channel->echo.read;
    if (!pipe_used(&channel->echo) || ftrylockfile(stream) != 0)
        return false;
    if ((may_split_line || !is_in_mid_line(stream)) && write_chunk(stream))
        write_chunk(stream);
    funlockfile(stream);
    return channel->echo.read != before;
}

/* Pauses between tries at writing. False if the output is blocked, because its reader is slow. */
static bool pause_for_stream(uint64_t since, int milliseconds)
{
    if (readiness_of(fileno_unlocked(target()), milliseconds) == BLOCKED)
        return false;
    clock_pause(since);
    return true;
}

void echo_flush(enum echo_effort effort)
{
    uint64_t end = channel->echo_owed;
    struct watchdog watchdog = {0};
    for (uint64_t since = 0; effort != ECHO_NONE && channel->echo.read < end;) {
        if (pump_once(true)) {
            since = 0;
            continue;
        }
        since = since ? since : clock_now();
        if (!pipe_used(&channel->echo)) {
            bell_ring(&channel->recorder_bell);
            if (!session_is_worth_waiting(channel, &watchdog))
                return;
        }
        if (!pause_for_stream(since, effort == ECHO_ALL ? 50 : 0) && effort != ECHO_ALL)
            return;
    }
}

bool echo_await(uint64_t event, enum echo_effort effort)
{
    if (!event)
        return false;
    bell_ring(&channel->recorder_bell);
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now();;) {
        uint32_t rings = channel->answer_bell.rings;
        if (channel->answered >= event)
            break;
        if (clock_now() - since < ANSWER_SPIN) {
            clock_pause(since);
            continue;
        }
        if (!session_is_worth_waiting(channel, &watchdog))
            return false;

        /* Write echo here: the echo thread cannot if our caller has locked stdout, or has left a
         * line unfinished. */
        while (effort != ECHO_NONE && channel->answered < event && pump_once(true))
            ;
        bell_wait(&channel->answer_bell, rings, 10 * MILLISECOND);
    }
    echo_flush(effort);
    return true;
}

static bool is_any_thread_waiting(void)
{
    for (size_t i = 0; i < channel->thread_count && i < MOST_WATCHED_THREADS; i++)
        if (channel->threads[i].activity == ACTIVITY_WAIT)
            return true;
    return false;
}

/* Whether echo may go into the middle of the host's unfinished line. A host that waits for a hung
 * kernel will never finish that line. */
static bool may_split_line(uint64_t last_write)
{
    return channel->echo_owed - channel->echo.read > MOST_HELD_BACK ||
           (clock_now() - last_write > LONG_WAIT && is_any_thread_waiting());
}

/* The echo thread. We cannot see a line that the host has flushed in part, so a trickle of echo is
 * written only every ECHO_INTERVAL, to split few such lines. */
static void *echo_forever(void *unused)
{
    pthread_setname_np(pthread_self(), "cuscribe-echo");
    for (uint64_t last_write = 0, held_since = 0;;) {
        uint32_t rings = channel->echo_bell.rings;
        size_t used = pipe_used(&channel->echo);
        uint64_t now = clock_now();
        if (!used || (!held_since && used < ECHO_BURST && now - last_write < ECHO_INTERVAL)) {
            held_since = 0;
            bell_wait(&channel->echo_bell, rings,
                      used ? last_write + ECHO_INTERVAL - now : 3600 * SECOND);
        } else if (pump_once(held_since && may_split_line(held_since))) {
            last_write = held_since = now;
        } else {
            pause_for_stream(held_since = held_since ? held_since : now, 50);
        }
    }
    return unused;
}

/* If the echo thread cannot start, synchronising calls still write the echo. */
void echo_start(struct channel *new_channel)
{
    channel = new_channel;
    if (channel->options.echo != ECHO_OFF)
        thread_start(NULL, echo_forever, NULL);
}
