/* The shared memory through which the shim and its recorder talk. events.h has the messages. */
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

/* The shim starts the recorder as `cuscribe RECORDER_VERB CHANNEL_ID`. Help does not list this
 * verb. */
#define RECORDER_VERB "--recorder"

/* A recorder of another version than the shim's stores this in `heartbeat`, and exits. */
#define CHANNEL_REFUSED UINT64_MAX

enum { CACHE_LINE = 64, PIPE_SIZE = 4 << 20 };

/* Once ECHO_BURST bytes of echo are waiting, they are written without waiting for more. */
enum { ECHO_BURST = 64 * 1024 };

/* A ring buffer of bytes, with one writer and one reader. `written` and `read` never wrap. */
struct pipe {
    _Alignas(CACHE_LINE) _Atomic uint64_t written;
    _Alignas(CACHE_LINE) _Atomic uint64_t read;
    _Alignas(CACHE_LINE) char bytes[PIPE_SIZE];
};

size_t pipe_used(const struct pipe *pipe);

/* Appends the parts, and publishes them all at once. The caller has made sure that there
 * is room. */
void pipe_put(struct pipe *pipe, const struct iovec *parts, size_t count);

/* Where to write `size` bytes in place, for a writer that knows there is room. NULL if they would
 * wrap. */
static inline char *pipe_place(struct pipe *pipe, size_t size)
{
    size_t at = atomic_load_explicit(&pipe->written, memory_order_relaxed) % PIPE_SIZE;
    return size <= PIPE_SIZE - at ? pipe->bytes + at : NULL;
}

/* Publishes bytes that were written in place, and prefetches the cache lines for the next write. */
static inline void pipe_publish(struct pipe *pipe, size_t size)
{
    uint64_t written = atomic_load_explicit(&pipe->written, memory_order_relaxed) + size;
    atomic_store_explicit(&pipe->written, written, memory_order_release);
    __builtin_prefetch(pipe->bytes + (written + CACHE_LINE) % PIPE_SIZE, 1);
    __builtin_prefetch(pipe->bytes + (written + (size_t)2 * CACHE_LINE) % PIPE_SIZE, 1);
}

/* The unread bytes, up to the point where the buffer wraps. */
const char *pipe_front(const struct pipe *pipe, size_t *size);
void pipe_consume(struct pipe *pipe, size_t size);

/* Copies and consumes bytes that are known to be there. */
void pipe_take(struct pipe *pipe, void *bytes, size_t size);

/* A futex that wakes sleepers in either process. Ringing costs no system call if nobody sleeps. */
struct bell {
    _Alignas(CACHE_LINE) _Atomic uint32_t rings;
    _Atomic uint32_t sleepers;
};

void bell_ring(struct bell *bell);

/* Sleeps unless the bell has rung since its count was `rings`. The caller reads that count before
 * it tests its condition, so that a ring between the test and the sleep is not missed. */
void bell_wait(struct bell *bell, uint32_t rings, uint64_t nanoseconds);

enum activity {
    ACTIVITY_NONE,
    ACTIVITY_CALL, /* In a driver call, which may be busy on the CPU or blocked on the GPU. */
    ACTIVITY_WAIT, /* In a call whose purpose is to wait for the GPU. */
};

#define ALL_STREAMS UINT64_MAX

/* What one thread of the application is doing in the driver. Only that thread writes it, and the
 * recorder looks now and then, to tell a hang; see recorder/hangs.c. */
struct thread_state {
    _Alignas(CACHE_LINE) _Atomic(enum activity) activity;
    _Atomic uint32_t context; /* With `stream`, what the call surely waits for; 0 if unknown. */
    _Atomic uint64_t stream;  /* Or ALL_STREAMS. */
    _Atomic uint64_t calls;   /* Driver calls that have returned. */
    _Atomic uint64_t unready_polls; /* Queries of a stream or an event that found it busy. */
    _Atomic uint64_t advances;      /* Other waits and submissions, which end such polling. */
    atomic_bool is_taken;
};

/* A thread beyond MOST_WATCHED_THREADS gets no thread_state, so a hang in it goes unseen. */
enum { MOST_WATCHED_THREADS = 4096 };

struct channel {
    /* `version` and `heartbeat` keep their offsets in every version, so that a mismatch can be
     * reported. */
    char version[32];
    _Atomic uint64_t heartbeat; /* Rises as long as the recorder is alive and not stuck. */

    /* Set by the shim before the recorder starts. */
    _Alignas(CACHE_LINE) struct options options; /* `echo` is never ECHO_AUTO. */
    struct job job;
    char command[4096];
    uint64_t started;     /* When recording began, on clock_now()'s clock. */
    uint64_t started_utc; /* The same moment in UTC. */
    int driver_version;
    char driver_release[32];    /* As 580.178.04; empty if the driver's file does not tell. */
    bool ends_with_application; /* As under a PID 1, whose end kills all in its container. */

    /* Written by the shim. */
    _Alignas(CACHE_LINE) _Atomic uint64_t
        monitor_rounds;                 /* Stands still while the application is stopped. */
    _Atomic uint32_t thread_count;      /* How many of `threads` were ever taken. */
    atomic_bool lacks_end_events;       /* A launch that should have had an end event has none. */
    _Atomic uint64_t profiled_launches; /* Launches that a profiler may be replaying. */
    atomic_bool has_missed_output;      /* Output may have bypassed the log, by way of the FIFO. */
    char why_missed[128];               /* From session_note_missed(), or empty. */
    _Atomic uint64_t discarded_echo;    /* Bytes that a closed stdout did not take. */
    _Atomic uint32_t freed_watches;     /* Bit N: the buffer of --watch's Nth spec was freed. */

    /* Written by the recorder. */
    _Alignas(CACHE_LINE) _Atomic uint64_t answered; /* Events up to this number have had effect. */
    _Atomic uint64_t echo_owed; /* All bytes of echo so far, including those not yet in the pipe. */
    _Alignas(CACHE_LINE) atomic_bool wants_markers; /* The driver's count of grid ids was wrong. */
    bool follows_every_launch; /* Every launch gets a checkpoint and an end event. Never changes. */

    /* The log's state when the shim last waited for it. `log_path` is empty while no log can be
     * created. */
    _Atomic uint64_t log_size, log_members;
    char log_path[PATH_MAX];

    struct spec_match spec_matches[MOST_SPECS]; /* The answer to the last event_match_specs. */

    atomic_bool has_warned_of_stall; /* Set by whichever side first warns of a stall. */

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
 * shared_create() and shared_attach() return NULL and leave errno on failure.
 */
void *shared_create(size_t size, int *id);
void *shared_attach(int id, size_t size);
void shared_detach(void *memory);

/* Maps the pages now, which is cheaper than a fault for each in the middle of later work. */
void shared_prefault(void *memory, size_t size);

/* Whether the other process has ended, or replaced itself with exec. */
bool shared_is_deserted(int id);

#endif
