/* Each stream is a queue with a thread of its own. A destroyed one is kept, and used again. */
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

static CUstream streams;
static uint64_t last_sequence;
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

static bool is_busy_until(CUstream stream, uint64_t sequence)
{
    return stream->first && stream->first->sequence <= sequence;
}

/* The legacy stream and the blocking streams of its context take turns. */
static bool are_ordered(CUstream a, CUstream b)
{
    return a == b || (a->context == b->context && (a->is_legacy || b->is_legacy) &&
                      a->is_blocking && b->is_blocking);
}

static bool covers(struct CUevent_st event, CUstream stream)
{
    if (event.stream)
        return event.stream == stream ||
               (event.stream->is_legacy && are_ordered(event.stream, stream));
    return stream->context &&
           (stream->context == event.context || stream->context->home == event.context);
}

bool has_passed(struct CUevent_st event)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (covers(event, stream) && is_busy_until(stream, event.sequence))
            return false;
    return true;
}

static bool may_start(CUstream own, const struct work *work)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if ((own->shares_queue || are_ordered(own, stream)) &&
            is_busy_until(stream, work->sequence - 1))
            return false;
    return work->kind != WORK_WAIT || has_passed(work->awaited);
}

static void call_host(CUstream stream, const struct work *work)
{
    fifo_flush(&stream->context->home->fifo);
    if (work->callback)
        work->callback(stream, CUDA_SUCCESS, work->to);
    else
        work->host_function(work->to);
}

/* A GPU lets a copy read whole words that another stream's kernel is counting in. */
static void copy(const struct work *work)
{
    size_t words = (uintptr_t)work->from % sizeof(uint64_t) ? 0 : work->size / sizeof(uint64_t);
    for (size_t i = 0; i < words; i++) {
        uint64_t word = __atomic_load_n((const uint64_t *)work->from + i, __ATOMIC_RELAXED);
        memcpy((char *)work->to + i * sizeof word, &word, sizeof word);
    }
    size_t done = words * sizeof(uint64_t);
    if (done < work->size)
        memcpy((char *)work->to + done, (const char *)work->from + done, work->size - done);
}

static void perform(CUstream stream, const struct work *work)
{
    if (work->kind == WORK_KERNEL)
        grid_run(work);
    else if (work->kind == WORK_FILL)
        memset(work->to, (int)work->argument, work->size);
    else if (work->kind == WORK_COPY)
        copy(work);
    else if (work->kind == WORK_WRITE)
        __atomic_store_n((uint64_t *)work->to, work->argument, __ATOMIC_RELEASE);
    else if (work->kind == WORK_CALL)
        call_host(stream, work);
}

static void *serve(void *argument)
{
    CUstream stream = argument;
    pthread_mutex_lock(&driver_lock);
    for (;;) {
        while (!stream->first)
            pthread_cond_wait(&stream->has_work, &driver_lock);
        struct work *work = stream->first;
        while (!may_start(stream, work))
            pthread_cond_wait(&progress, &driver_lock);
        if (!stream->context->home->error) {
            pthread_mutex_unlock(&driver_lock);
            perform(stream, work);
            pthread_mutex_lock(&driver_lock);
        }
        stream->first = work->next;
        free(work->staging);
        free(work);
        pthread_cond_broadcast(&progress);
    }
    return NULL;
}

/* As on a real heap, another of the stream's blocks lies ahead of the one with the grid id, at a
 * distance that differs from stream to stream. */
static uint64_t **new_words(void)
{
    static uint64_t shared_block[STREAM_GRID_WORD + 1];
    static size_t made;
    size_t distance = 4 + made++ % 16;
    uint64_t **words = allocate(STREAM_WORDS * sizeof *words);
    uint64_t *blocks = allocate((distance + STREAM_GRID_WORD + 1) * sizeof *blocks);
    words[STREAM_OTHER_LINK] = blocks;
    words[STREAM_GRID_LINK] = has_quirk("shared-stream-ids") ? shared_block : blocks + distance;
    return words;
}

CUstream stream_new(CUcontext context, bool is_blocking)
{
    CUstream stream = streams;
    while (stream && stream->context && !(stream->is_destroyed && !stream->first))
        stream = stream->next;
    if (!stream) {
        stream = allocate(sizeof *stream);
        stream->words = new_words();
        pthread_cond_init(&stream->has_work, NULL);
        stream->next = streams;
        streams = stream;
        pthread_t thread;
        if (pthread_create(&thread, NULL, serve, stream))
            abort();
        pthread_setname_np(thread, "standin");
    }
    stream->context = context;
    stream->is_blocking = is_blocking;
    stream->is_legacy = stream->shares_queue = stream->is_destroyed = false;
    stream->owner = 0;
    return stream;
}

static CUstream default_stream(CUcontext context, pid_t owner)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == context && (owner ? stream->owner == owner : stream->is_legacy))
            return stream;
    CUstream stream = stream_new(context, true);
    stream->owner = owner;
    stream->is_legacy = !owner;
    return stream;
}

CUresult resolve_stream(CUstream *stream)
{
    if ((uintptr_t)*stream > CU_STREAM_PER_THREAD)
        return (*stream)->context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    CUcontext context;
    CUresult result = current_context(&context);
    if (!context || !context->id)
        return result;
    bool is_per_thread = (uintptr_t)*stream == CU_STREAM_PER_THREAD;
    *stream = default_stream(context, is_per_thread ? (pid_t)syscall(SYS_gettid) : 0);
    return CUDA_SUCCESS;
}

void streams_destroy(CUcontext context)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == context && !stream->first)
            stream->context = NULL;
}

void enqueue(CUstream stream, struct work work)
{
    struct work *queued = allocate(sizeof work);
    *queued = work;
    queued->sequence = ++last_sequence;
    if (work.kind == WORK_KERNEL && work.function->module->uses_fifo)
        stream->context->home->fifo.is_allocated = true;
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    pthread_cond_signal(&stream->has_work);
}

struct CUevent_st moment(CUcontext context, CUstream stream)
{
    return (struct CUevent_st){context, stream, last_sequence};
}

CUresult synchronize(struct CUevent_st event)
{
    while (!has_passed(event))
        pthread_cond_wait(&progress, &driver_lock);
    CUcontext home = event.context->home;
    pthread_mutex_unlock(&driver_lock);
    fifo_flush(&home->fifo);
    pthread_mutex_lock(&driver_lock);
    return home->error;
}
