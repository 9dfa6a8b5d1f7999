/* What we keep for each stream that the application launches in. */
#ifndef CUSCRIBE_SHIM_CONTEXT_STREAMS_H
#define CUSCRIBE_SHIM_CONTEXT_STREAMS_H

#include <sys/queue.h>

#include "contexts.h"
#include "launch_lock.h"

/* One of the application's streams, and its context. */
struct stream_ref {
    CUstream handle; /* Means the same to the legacy calls that we make. */
    uint64_t key;    /* As events name it. */
    struct cuda_context *context;
};

/* The handle that means the same stream to the legacy calls that we make. */
static inline CUstream stream_handle(CUstream stream, bool per_thread)
{
    return stream       ? stream
           : per_thread ? (CUstream)CU_STREAM_PER_THREAD
                        : (CUstream)CU_STREAM_LEGACY;
}

/* Stream captures that our hooks have seen begin and not end. */
extern atomic_int open_captures;

/* Whether work put in `stream` goes into a graph, and so does not run. Without `must_be_sure`, the
 * driver is asked only while our hooks know of an open capture. */
bool stream_is_capturing(CUstream stream, bool per_thread, bool must_be_sure);

/* Never freed, only reused, so that a look-up mostly needs no lock. */
struct stream_state {
    _Atomic uint64_t identity; /* 0 while unused. */
    const struct cuda_context *context;
    SLIST_ENTRY(stream_state) unused_link;
    _Atomic uint64_t old_numbers[2]; /* See checkpoint_is_far_behind(). */
    _Atomic uint64_t checkpointed;   /* How many launch calls were ahead of its last checkpoint. */
    _Atomic uint64_t marking;        /* The process's, at that checkpoint. */
    uint64_t padding;                /* Every thread reads the identity of the first stream. */
    _Atomic uint64_t
        call_counts; /* Launch calls begun, times STREAM_CALL, plus those not returned. */
    _Atomic uint32_t bound_through; /* The last module whose binding has been queued in it. */
    struct launch_lock launch_lock;
};

#define STREAM_CALL (UINT64_C(1) << 20)

/* `key` is the stream's name in events. NULL if memory ran out. */
struct stream_state *streams_find(const struct cuda_context *context, uint64_t key);

void streams_forget(struct stream_state *stream);
void streams_forget_context(const struct cuda_context *context);

/* Waits, for so long at most, until no launch call is under way in the context. */
void streams_await_calls(const struct cuda_context *context, uint64_t limit);

static inline uint64_t stream_calls(uint64_t call_counts)
{
    return call_counts / STREAM_CALL;
}

/* Around a launch call. stream_enter() returns the traffic, with this call counted. */
static inline uint64_t stream_enter(struct stream_state *stream)
{
    return atomic_fetch_add(&stream->call_counts, STREAM_CALL + 1) + STREAM_CALL + 1;
}

static inline void stream_leave(struct stream_state *stream)
{
    stream->call_counts--;
}

/* Whether no other launch call has been in the stream since this one entered. */
static inline bool stream_is_undisturbed(const struct stream_state *stream, uint64_t entered)
{
    return entered % STREAM_CALL == 1 && stream->call_counts == entered;
}

#endif
