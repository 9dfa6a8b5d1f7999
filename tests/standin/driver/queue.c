/* Each stream is a queue with a thread of its own. A destroyed one is kept, and used again. */
#include <sys/syscall.h>
#include <unistd.h>

#include "internal.h"

enum { MOST_OVERLAPPING = 8 };

static CUstream streams;
static uint64_t last_sequence;
static unsigned trailing_writes, splitting_writes;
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
        return event.stream == stream || (event.is_legacy && are_ordered(event.stream, stream));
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

static bool has_unstarted_work(CUstream stream, uint64_t before)
{
    for (const struct work *work = stream->first; work && work->sequence < before;
         work = work->next)
        if (work->kind != WORK_NOTHING && !work->has_started)
            return true;
    return false;
}

/* As far as other streams go. */
static bool may_start(CUstream own, const struct work *work)
{
    bool is_one_queue = has_quirk("one-queue");
    for (CUstream stream = streams; stream; stream = stream->next) {
        if (stream != own && (own->shares_queue || are_ordered(own, stream)) &&
            is_busy_until(stream, work->sequence - 1))
            return false;
        if (is_one_queue && stream->context == own->context &&
            has_unstarted_work(stream, work->sequence))
            return false;
    }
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

static void fill(const struct work *work)
{
    for (size_t i = 0; i < work->size; i++)
        ((unsigned char *)work->to)[i] = (unsigned char)(work->argument >> i % 4 * 8);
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
        fill(work);
    else if (work->kind == WORK_COPY)
        copy(work);
    else if (work->kind == WORK_WRITE)
        __atomic_store_n((uint64_t *)work->to, work->argument, __ATOMIC_RELEASE);
    else if (work->kind == WORK_CALL)
        call_host(stream, work);
}

static void run(struct work *work)
{
    CUcontext home = work->stream->context->home;
    bool moves_memory = work->kind == WORK_COPY || work->kind == WORK_FILL;
    if (!home->error && moves_memory && (has_vanished(work->to) || has_vanished(work->from)))
        home->error = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (work->kind == WORK_FREE) {
        vanish(work->to);
    } else if (!home->error) {
        pthread_mutex_unlock(&driver_lock);
        perform(work->stream, work);
        pthread_mutex_lock(&driver_lock);
    }
    work->has_ended = true;
}

static void start_thread(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, body, argument))
        abort();
    pthread_setname_np(thread, "standin");
    pthread_detach(thread);
}

static void *run_dependent(void *argument)
{
    struct work *work = argument;
    pthread_mutex_lock(&driver_lock);
    while (!may_start(work->stream, work))
        pthread_cond_wait(&progress, &driver_lock);
    run(work);
    pthread_cond_broadcast(&progress);
    pthread_mutex_unlock(&driver_lock);
    return NULL;
}

/* A program's kernels release their dependents as they start; the shim's, only as they end. */
static bool releases_dependents(const struct work *work)
{
    return work->kind == WORK_KERNEL && strcmp(work->function->name, TAP_BIND) != 0 &&
           strcmp(work->function->name, TAP_MARKER) != 0;
}

/* Gives a thread to each dependent launch that has only running kernels and event records ahead. */
static void start_dependents(CUstream stream)
{
    unsigned running = 0;
    for (struct work *work = stream->first; work && running < MOST_OVERLAPPING; work = work->next) {
        if (work->kind == WORK_NOTHING)
            continue;
        if (running && work->is_dependent && !work->has_started) {
            work->has_started = true;
            start_thread(run_dependent, work);
            pthread_cond_broadcast(&progress);
        }
        if (!work->has_started || !releases_dependents(work))
            return;
        running++;
    }
}

void await_turn(const struct work *work)
{
    pthread_mutex_lock(&driver_lock);
    while (work->stream && work->stream->first != work)
        pthread_cond_wait(&progress, &driver_lock);
    pthread_mutex_unlock(&driver_lock);
}

static void *serve(void *argument)
{
    CUstream stream = argument;
    pthread_mutex_lock(&driver_lock);
    for (;;) {
        while (!stream->first)
            pthread_cond_wait(&stream->has_work, &driver_lock);
        struct work *work = stream->first;
        bool is_ours = !work->has_started;
        while (is_ours && !may_start(stream, work))
            pthread_cond_wait(&progress, &driver_lock);
        work->has_started = true;
        start_dependents(stream);
        if (has_quirk("one-queue"))
            pthread_cond_broadcast(&progress);
        if (is_ours)
            run(work);
        while (!work->has_ended)
            pthread_cond_wait(&progress, &driver_lock);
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
        start_thread(serve, stream);
    }
    stream->context = context;
    stream->is_blocking = is_blocking;
    stream->is_legacy = stream->shares_queue = stream->is_destroyed = false;
    stream->owner = 0;
    stream->trailing_writes = 0;
    return stream;
}

static pthread_key_t thread_end;

/* A thread's default streams end with it, and still finish their work. */
static void destroy_own_streams(void *owner)
{
    pthread_mutex_lock(&driver_lock);
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->owner == (intptr_t)owner) {
            stream->owner = 0;
            stream->is_destroyed = true;
        }
    pthread_mutex_unlock(&driver_lock);
}

static void watch_thread_ends(void)
{
    if (pthread_key_create(&thread_end, destroy_own_streams))
        abort();
}

static CUstream default_stream(CUcontext context, pid_t owner)
{
    for (CUstream stream = streams; stream; stream = stream->next)
        if (stream->context == context && (owner ? stream->owner == owner : stream->is_legacy))
            return stream;
    CUstream stream = stream_new(context, true);
    stream->owner = owner;
    stream->is_legacy = !owner;
    if (owner) {
        static pthread_once_t once = PTHREAD_ONCE_INIT;
        pthread_once(&once, watch_thread_ends);
        pthread_setspecific(thread_end, (void *)(intptr_t)owner);
    }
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

static void count_writes(CUstream stream, const struct work *work)
{
    if (work->kind == WORK_WRITE && stream->first) {
        stream->trailing_writes++;
        trailing_writes++;
    } else if (work->kind != WORK_WRITE && work->kind != WORK_NOTHING) {
        splitting_writes += work->is_dependent ? stream->trailing_writes : 0;
        trailing_writes -= stream->trailing_writes;
        stream->trailing_writes = 0;
    }
}

CUresult standinCountWrites(unsigned *trailing, unsigned *splitting)
{
    ENTER();
    *trailing = trailing_writes;
    *splitting = splitting_writes;
    return CUDA_SUCCESS;
}

void enqueue(CUstream stream, struct work work)
{
    struct work *queued = allocate(sizeof work);
    *queued = work;
    queued->sequence = ++last_sequence;
    queued->stream = stream;
    count_writes(stream, queued);
    if (work.kind == WORK_KERNEL && work.function->module->uses_fifo)
        stream->context->home->fifo.is_allocated = true;
    *(stream->first ? &stream->last->next : &stream->first) = queued;
    stream->last = queued;
    if (work.is_dependent)
        start_dependents(stream);
    pthread_cond_signal(&stream->has_work);
}

struct CUevent_st moment(CUcontext context, CUstream stream)
{
    return (struct CUevent_st){context, stream, last_sequence, stream && stream->is_legacy};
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
