/* What we keep for each stream that the application launches in. */
#ifndef CUSCRIBE_SHIM_CONTEXT_STREAMS_H
#define CUSCRIBE_SHIM_CONTEXT_STREAMS_H

#include <sys/queue.h>

#include "contexts.h"
#include "launch_lock.h"

/* Names one of the application's streams; see stream_resolve(). */
struct stream_ref {
    CUstream handle; /* From stream_handle(). */
    uint64_t key;    /* Names the stream in events. */
    struct cuda_context *context;
};

/* Replaces a null `stream` by the handle of the default stream that the application meant, since
 * our own calls always take null for the legacy stream. */
static inline CUstream stream_handle(CUstream stream, bool per_thread)
{
    return stream       ? stream
           : per_thread ? (CUstream)CU_STREAM_PER_THREAD
                        : (CUstream)CU_STREAM_LEGACY;
}

/* `open_captures` counts the stream captures that our hooks have seen begin and not end. */
extern atomic_int open_captures;

/* Whether work put in `stream` goes into a graph, and so does not run. Without `must_be_sure`, the
 * driver is asked only while our hooks know of an open capture. */
bool stream_is_capturing(CUstream stream, bool per_thread, bool must_be_sure);

/* A stream's open capture. Each field is 0 if the driver does not tell. */
struct stream_capture {
    uint64_t id;
    /* The node just captured, which is the only one that the next node would depend on. */
    CUgraphNode newest_node;
};

struct stream_capture stream_capture_of(CUstream stream);

/* What we keep for one stream. The struct is never freed, only reused, so that a look-up mostly
 * needs no lock. */
struct stream_state {
    _Atomic uint64_t identity; /* 0 while unused. */
    const struct cuda_context *context;
    SLIST_ENTRY(stream_state) unused_link;
    _Atomic uint64_t old_numbers[2]; /* Two earlier checkpoints, to tell a long queue by. */
    _Atomic uint64_t checkpointed;   /* Launch calls ahead of the last checkpoint. */
    _Atomic uint64_t marking;        /* The global `marking` (marks.h) at that checkpoint. */
    /* `padding` keeps `call_counts` off the cache line of `identity`, which every thread reads in
     * the first stream. */
    uint64_t padding;
    /* `call_counts` holds two counts, so that one atomic read gives both. Divided by STREAM_CALL,
     * it gives the launch calls begun; the remainder is those that have not returned. */
    _Atomic uint64_t call_counts;
    /* `bound_through` is the id of the last module whose bind kernel was queued in this stream.
     * They are queued in order of id, so only higher ids can still need one. */
    _Atomic uint32_t bound_through;
    struct launch_lock launch_lock;
};

#define STREAM_CALL (UINT64_C(1) << 20)

/* Finds or adds the stream that events name by `key`. NULL if memory ran out. */
struct stream_state *streams_find(const struct cuda_context *context, uint64_t key);

void streams_forget(struct stream_state *stream);
void streams_forget_context(const struct cuda_context *context);

/* Waits, for at most `limit`, until no launch call is under way in the context. */
void streams_await_calls(const struct cuda_context *context, uint64_t limit);

static inline uint64_t stream_calls(uint64_t call_counts)
{
    return call_counts / STREAM_CALL;
}

/* stream_enter() and stream_leave() go around a launch call. The first returns `call_counts`, with
 * this call counted. */
static inline uint64_t stream_enter(struct stream_state *stream)
{
    return atomic_fetch_add(&stream->call_counts, STREAM_CALL + 1) + STREAM_CALL + 1;
}

static inline void stream_leave(struct stream_state *stream)
{
    stream->call_counts--;
}

/* Whether the call that got `entered` from stream_enter() has had the stream to itself. */
static inline bool stream_is_undisturbed(const struct stream_state *stream, uint64_t entered)
{
    return entered % STREAM_CALL == 1 && stream->call_counts == entered;
}

#endif
