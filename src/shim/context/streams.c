#include "streams.h"

#include <stdlib.h>

#include "protocol/channel.h"
#include "shim/hot.h"

enum { RECENT_BITS = 10 };

_Static_assert(sizeof(struct stream_state) <= (size_t)2 * CACHE_LINE, "threads would share lines");

static struct stream_state *_Atomic recent[1 << RECENT_BITS];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table streams;

/* Most programs launch in one stream, so `first_stream` lies among the hot data. */
HOT_DATA _Alignas(CACHE_LINE) static struct stream_state first_stream;
static SLIST_HEAD(, stream_state) unused = {&first_stream};

HOT_DATA atomic_int open_captures;

bool stream_is_capturing(CUstream stream, bool per_thread, bool must_be_sure)
{
    int capture = 0;
    return (must_be_sure || open_captures) &&
           driver.cuStreamIsCapturing(stream_handle(stream, per_thread), &capture) ==
               CUDA_SUCCESS &&
           capture;
}

static struct stream_state *unused_stream(void)
{
    struct stream_state *stream = SLIST_FIRST(&unused);
    if (stream)
        SLIST_REMOVE_HEAD(&unused, unused_link);
    else if ((stream = aligned_alloc(CACHE_LINE, (size_t)2 * CACHE_LINE)))
        *stream = (struct stream_state){0};
    return stream;
}

static void set_aside(struct stream_state *stream)
{
    stream->identity = 0;
    stream->call_counts = 0;
    stream->bound_through = 0;
    stream->checkpointed = 0;
    stream->marking = 0;
    stream->old_numbers[0] = 0;
    stream->old_numbers[1] = 0;
    SLIST_INSERT_HEAD(&unused, stream, unused_link);
}

NOT_HOT static struct stream_state *find_or_add(const struct cuda_context *context,
                                                uint64_t identity)
{
    pthread_mutex_lock(&lock);
    struct stream_state *stream = table_get(&streams, identity);
    if (!stream && (stream = unused_stream())) {
        stream->context = context;
        stream->identity = identity;
        if (!table_put(&streams, identity, stream)) {
            set_aside(stream);
            stream = NULL;
        }
    }
    pthread_mutex_unlock(&lock);
    return stream;
}

/* `key` is an address or a small number, which leaves the top bits for the context's id. */
HOT_CODE struct stream_state *streams_find(const struct cuda_context *context, uint64_t key)
{
    uint64_t identity = key ^ (uint64_t)context->id << 48;
    if (first_stream.identity == identity)
        return &first_stream;
    size_t slot = table_index(identity, RECENT_BITS);
    struct stream_state *stream = recent[slot];
    if (!stream || stream->identity != identity)
        recent[slot] = stream = find_or_add(context->owner, identity);
    return stream;
}

void streams_forget(struct stream_state *stream)
{
    pthread_mutex_lock(&lock);
    if (table_remove(&streams, stream->identity))
        set_aside(stream);
    pthread_mutex_unlock(&lock);
}

static bool has_open_call(const struct cuda_context *context)
{
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    const struct stream_state *stream;
    while ((stream = table_next(&streams, &cursor)) &&
           (stream->context != context || stream->call_counts % STREAM_CALL == 0))
        ;
    pthread_mutex_unlock(&lock);
    return stream != NULL;
}

void streams_await_calls(const struct cuda_context *context, uint64_t limit)
{
    for (uint64_t since = clock_now(); has_open_call(context) && clock_now() - since < limit;)
        clock_pause(since);
}

void streams_forget_context(const struct cuda_context *context)
{
    pthread_mutex_lock(&lock);
    size_t cursor = 0;
    for (const struct stream_state *stream; (stream = table_next(&streams, &cursor));)
        if (stream->context == context)
            set_aside(table_remove_current(&streams, &cursor));
    pthread_mutex_unlock(&lock);
}

struct stream_capture stream_capture_of(CUstream stream)
{
    int status = 0;
    uint64_t id = 0;
    const CUgraphNode *nodes = NULL;
    const void *edges;
    size_t count = 0;
    CUresult result =
        driver.cuStreamGetCaptureInfo_v3(stream, &status, &id, NULL, &nodes, &edges, &count);
    if (result == CUDA_ERROR_NOT_FOUND)
        result = driver.cuStreamGetCaptureInfo_v2(stream, &status, &id, NULL, &nodes, &count);
    return result == CUDA_SUCCESS ? (struct stream_capture){id, count == 1 ? *nodes : NULL}
                                  : (struct stream_capture){0};
}
