/* The shared memory through which the shim and its recorder talk. events.h has what is said. */
#ifndef CUSCRIBE_CHANNEL_H
#define CUSCRIBE_CHANNEL_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#include "base/clock.h"
#include "environment/job.h"
#include "options.h"

/* The shim starts the recorder as `cuscribe RECORDER_VERB CHANNEL_ID`. It is no verb for users. */
#define RECORDER_VERB "--recorder"

/* In place of a first heartbeat: the recorder is of another version. */
#define CHANNEL_REFUSED UINT64_MAX

enum { CACHE_LINE = 64, PIPE_SIZE = 4 << 20 };

/* This much echo is written without waiting for more. */
enum { ECHO_BURST = 64 * 1024 };

/* Bytes from one writer to one reader. Both counts only rise. */
struct pipe {
    _Alignas(CACHE_LINE) _Atomic uint64_t written;
    _Alignas(CACHE_LINE) _Atomic uint64_t read;
    _Alignas(CACHE_LINE) char bytes[PIPE_SIZE];
};

size_t pipe_used(const struct pipe *pipe);

/* Adds the parts at one stroke. There must be room. */
void pipe_put(struct pipe *pipe, const struct iovec *parts, size_t count);

/* Where the next bytes go, for a writer that knows of room; NULL if they would wrap. */
static inline char *pipe_place(struct pipe *pipe, size_t size)
{
    size_t at = atomic_load_explicit(&pipe->written, memory_order_relaxed) % PIPE_SIZE;
    return size <= PIPE_SIZE - at ? pipe->bytes + at : NULL;
}

/* Shows the reader bytes that are in place, and fetches the lines that the next will need. */
static inline void pipe_publish(struct pipe *pipe, size_t size)
{
    uint64_t written = atomic_load_explicit(&pipe->written, memory_order_relaxed) + size;
    atomic_store_explicit(&pipe->written, written, memory_order_release);
    __builtin_prefetch(pipe->bytes + (written + CACHE_LINE) % PIPE_SIZE, 1);
    __builtin_prefetch(pipe->bytes + (written + (size_t)2 * CACHE_LINE) % PIPE_SIZE, 1);
}

/* The unread bytes, as far as they lie in one piece. */
const char *pipe_front(const struct pipe *pipe, size_t *size);
void pipe_consume(struct pipe *pipe, size_t size);

/* Copies and consumes bytes that are known to be there. */
void pipe_take(struct pipe *pipe, void *bytes, size_t size);

/* Wakes sleepers in either process, and costs no system call when there are none. */
struct bell {
    _Alignas(CACHE_LINE) _Atomic uint32_t rings;
    _Atomic uint32_t sleepers;
};

void bell_ring(struct bell *bell);

/* Read `rings` before testing the condition, so that no ring falls between test and sleep. */
void bell_wait(struct bell *bell, uint32_t rings, uint64_t nanoseconds);

enum activity {
    ACTIVITY_NONE,
    ACTIVITY_CALL, /* In a driver call, which may be busy on the CPU or blocked on the GPU. */
    ACTIVITY_WAIT, /* In a call whose purpose is to wait for the GPU. */
};

#define ALL_STREAMS UINT64_MAX

/* What one thread of the application is doing in the driver. Only that thread writes it, and the
 * recorder looks now and then, to tell a hang; see recorder/waits.c. */
struct thread_state {
    _Alignas(CACHE_LINE) _Atomic(enum activity) activity;
    _Atomic uint32_t context; /* With `stream`, what the call surely waits for; 0 if unknown. */
    _Atomic uint64_t stream;  /* Or ALL_STREAMS. */
    _Atomic uint64_t calls;   /* That have returned. */
    _Atomic uint64_t unready_polls; /* Queries of a stream or an event that found it busy. */
    _Atomic uint64_t advances;      /* Calls that end a run of those: see thread_leave_call(). */
    atomic_bool is_taken;
};

/* The waits of any further thread go unseen. */
enum { MOST_WATCHED_THREADS = 4096 };

struct channel {
    /* These two keep their place in every version. */
    char version[32];
    _Atomic uint64_t heartbeat; /* The recorder raises it as long as it is alive and not stuck. */

    /* Set by the shim before the recorder starts. */
    _Alignas(CACHE_LINE) struct options options; /* `echo` is never ECHO_AUTO. */
    struct job job;
    char command[4096];
    uint64_t started; /* On clock_now()'s clock, and the same moment in UTC. */
    uint64_t started_utc;
    int driver_version;
    bool ends_with_application; /* As under a PID 1, whose end kills all in its container. */

    /* Written by the shim. */
    _Alignas(CACHE_LINE) _Atomic uint64_t
        monitor_rounds;                 /* It stands still in a stopped process. */
    _Atomic uint32_t thread_count;      /* Of `threads` that were ever taken. */
    atomic_bool lacks_end_events;       /* A launch that should have had an end event has none. */
    _Atomic uint64_t profiled_launches; /* Under way in a profiler, which may run them again. */
    atomic_bool has_missed_output;      /* Some may have gone past the log, to the FIFO. */
    _Atomic uint64_t discarded_echo;    /* Bytes that a closed stdout did not take. */

    /* Written by the recorder. */
    _Alignas(CACHE_LINE) _Atomic uint64_t answered; /* Events up to this number have had effect. */
    _Atomic uint64_t echo_owed; /* Bytes of echo, ever: those in the pipe, and those that wait. */
    _Alignas(CACHE_LINE) atomic_bool wants_markers; /* The driver's count of grid ids was wrong. */
    bool follows_every_launch; /* Each gets a checkpoint and an end event. Set before it starts. */

    /* The log as of the last wait for it. The path is empty while none can be created. */
    _Atomic uint64_t log_size, log_members;
    char log_path[PATH_MAX];

    atomic_bool has_warned_of_stall; /* Either side may be the first to notice one. */

    struct bell recorder_bell;
    struct bell answer_bell;
    struct bell echo_bell;
    struct thread_state threads[MOST_WATCHED_THREADS];
    struct pipe events;
    struct pipe echo;
};

/*
 * System V memory needs no descriptor, which the application could close, and is not subject to
 * the size of /dev/shm or to `ulimit -f`. It vanishes with its last user, and no child inherits it.
 * Both return NULL and leave errno on failure.
 */
void *shared_create(size_t size, int *id);
void *shared_attach(int id, size_t size);
void shared_detach(void *memory);

/* Maps the pages now, which is cheaper than a fault for each in the middle of later work. */
void shared_prefault(void *memory, size_t size);

/* Whether the other process has ended, or replaced itself with exec. */
bool shared_is_deserted(int id);

#endif
