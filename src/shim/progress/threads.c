#include "threads.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "end_events.h"
#include "shim/context/streams.h"
#include "shim/hot.h"
#include "shim/session/session.h"

static _Thread_local __attribute__((tls_model("initial-exec"))) struct {
    struct thread_state *state;
    uint64_t stream_key;
    bool is_main;
} own;

/* Threads that find no free state in the channel share `unwatched`, which nobody reads. */
static struct thread_state unwatched;

static pthread_key_t exit_key;
static bool has_exit_key;

/* A thread has a per-thread default stream in each context. */
static void close_own_streams(void)
{
    HOLD_EACH_CONTEXT (each, WITH_GREEN) {
        struct stream_state *stream = streams_find(each, own.stream_key);
        end_events_close_stream(each, own.stream_key);
        if (stream)
            streams_forget(stream);
    }
}

/* end_thread() makes no driver call, as the driver may already have freed what it kept for the
 * thread. */
static void end_thread(void *unused)
{
    (void)unused;
    if (!session_is_open())
        return;
    if (own.stream_key)
        close_own_streams();
    if (own.state)
        atomic_store_explicit(&own.state->is_taken, false, memory_order_release);
    own.state = NULL;
    own.stream_key = 0;
}

static void make_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, end_thread) == 0;
}

NOT_HOT static void take_state(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (has_exit_key)
        pthread_setspecific(exit_key, &own);
    struct channel *channel = session_channel();
    uint32_t index = 0;
    while (index < MOST_WATCHED_THREADS &&
           (channel->threads[index].is_taken ||
            atomic_exchange(&channel->threads[index].is_taken, true)))
        index++;
    own.state = index < MOST_WATCHED_THREADS ? &channel->threads[index] : &unwatched;
    for (uint32_t count = channel->thread_count;
         count <= index &&
         !atomic_compare_exchange_weak(&channel->thread_count, &count, index + 1);)
        ;
}

/* Only its own thread writes a thread_state, and the recorder draws no conclusion from a single
 * look. So relaxed stores will do, which cost a launch next to nothing. */
#define STORE(field, value) atomic_store_explicit(&own.state->field, value, memory_order_relaxed)
#define RAISE(field) STORE(field, atomic_load_explicit(&own.state->field, memory_order_relaxed) + 1)

HOT_CODE void thread_enter_call(void)
{
    if (!own.state)
        take_state();
    STORE(activity, ACTIVITY_CALL);
    STORE(context, 0);
}

HOT_CODE void thread_leave_call(CUresult result, bool is_plain)
{
    STORE(activity, ACTIVITY_NONE);
    RAISE(calls);
    if (result == CUDA_ERROR_NOT_READY)
        RAISE(unready_polls);
    else if (!is_plain)
        RAISE(advances);
}

void thread_begin_wait(const struct cuda_context *context, uint64_t stream)
{
    if (!own.state)
        return;
    STORE(stream, stream);
    STORE(context, context ? context->id : 0);
    STORE(activity, ACTIVITY_WAIT);
}

void thread_end_wait(void)
{
    if (own.state)
        STORE(activity, ACTIVITY_NONE);
}

uint64_t thread_stream_key(CUstream handle)
{
    static _Atomic uint64_t threads;
    if ((uintptr_t)handle != CU_STREAM_PER_THREAD)
        return (uintptr_t)handle;
    if (!own.stream_key) {
        own.stream_key = 2 * ++threads + 1;
        own.is_main = syscall(SYS_gettid) == getpid();
    }
    return own.stream_key;
}

bool thread_stream_ends_early(uint64_t key)
{
    return key == own.stream_key && !own.is_main;
}
