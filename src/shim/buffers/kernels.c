#include "kernels.h"

#include <stdio.h>

#include "image/cubin.h"
#include "shim/context/rings.h"
#include "shim/cuda/linker.h"
#include "shim/progress/threads.h"
#include "shim/session/session.h"

extern const char buffers_ptx[] __attribute__((visibility("hidden")));

static struct buffer_kernels *_Atomic newest;

/* For adding to that list, and for the descriptions. */
static pthread_mutex_t setup_lock = PTHREAD_MUTEX_INITIALIZER;

/* Our module stays until the driver frees it with the context. */
static bool load_kernels(struct buffer_kernels *kernels)
{
    struct link_input input = {CU_JIT_INPUT_PTX, buffers_ptx, strlen(buffers_ptx) + 1};
    struct buffer cubin = {0};
    CUmodule module;
    size_t size;
    bool is_loaded =
        !link_cubin(&input, 1, (struct jit_options){0}, 0, &cubin) &&
        !driver.cuModuleLoadData(&module, cubin.data) &&
        !driver.cuModuleGetFunction(&kernels->print, module, BUFFERS_PRINT) &&
        !driver.cuModuleGetFunction(&kernels->check, module, BUFFERS_CHECK) &&
        !driver.cuModuleGetGlobal_v2(&kernels->lease_states, &size, module, BUFFERS_LEASES);
    buffer_free(&cubin);
    return is_loaded;
}

/* A graph with brackets gets a marker at each replay. The marker's module learns of the ring from
 * the first bind kernel, and a program with no printf has none. This writes what that would. */
static bool bind_markers(struct buffer_kernels *kernels)
{
    const struct ring *ring = kernels->ring;
    struct tap_state state = ring->state;
    state.module = state.entry_distance = 0;
    CUdeviceptr address;
    size_t size;
    struct event_chain *chain = chain_join(kernels, ring->stream, false);
    if (!chain || driver.cuModuleGetGlobal_v2(&address, &size, ring->module, TAP_STATE) ||
        driver.cuMemcpyHtoDAsync_v2(address, &state, offsetof(struct tap_state, unbound_calls),
                                    ring->stream))
        return false;
    chain_extend(chain, ring->stream);
    chain_await(chain);
    return chain->is_recorded;
}

static struct buffer_kernels *entry_of(const struct cuda_context *context)
{
    struct buffer_kernels *each = newest;
    while (each && (each->life.context != context->owner || context_life_is_over(each->life)))
        each = each->next;
    return each;
}

struct buffer_kernels *buffer_kernels_known(const struct cuda_context *context)
{
    struct buffer_kernels *kernels = entry_of(context);
    return kernels && kernels->ring ? kernels : NULL;
}

static void add_entry(struct cuda_context *context)
{
    struct buffer_kernels *kernels = malloc(sizeof *kernels);
    if (!kernels)
        return;
    *kernels = (struct buffer_kernels){newest, context_current_life(context), ring_opened(context),
                                       .lock = PTHREAD_MUTEX_INITIALIZER};
    struct saved_context saved = driver_enter(context->handle);
    if (kernels->ring && load_kernels(kernels) && bind_markers(kernels))
        POST(EVENT_MODULE, (&(struct event_module){context->id, BUFFERS_MODULE, 0}));
    else
        kernels->ring = NULL;
    driver_leave(saved);
    newest = kernels;
}

struct buffer_kernels *buffer_kernels_of(struct cuda_context *context)
{
    if (!entry_of(context)) {
        pthread_mutex_lock(&setup_lock);
        if (!entry_of(context))
            add_entry(context->owner);
        pthread_mutex_unlock(&setup_lock);
    }
    struct buffer_kernels *kernels = buffer_kernels_known(context);
    if (!kernels && !session_is_exiting())
        session_note_missed("our kernels for --print-arg and --watch could not be loaded");
    return kernels;
}

struct buffer_kernels *buffer_kernels_next(const struct buffer_kernels *previous)
{
    struct buffer_kernels *each = previous ? previous->next : newest;
    while (each && (!each->ring || context_life_is_over(each->life)))
        each = each->next;
    return each;
}

/* No lock is taken, since no call may use a context that is being ended. */
void buffer_kernels_close(struct context_life life)
{
    struct channel *channel = session_channel();
    for (const struct buffer_kernels *each = newest; channel && each; each = each->next)
        if (each->life.context == life.context && each->life.number == life.number)
            VECTOR_EACH (watch, &each->watches)
                channel->freed_watches |= 1U << watch->spec_number;
}

bool buffer_kernels_have_function(CUfunction function)
{
    for (const struct buffer_kernels *each = NULL; (each = buffer_kernels_next(each));)
        if (function == each->print || function == each->check)
            return true;
    return false;
}

uint32_t buffer_describe(const char *label, const char *suffix, const char *site,
                         const struct buffer_shape *shape)
{
    static struct table described;
    struct event_buffer event;
    memset(&event, 0, sizeof event);
    event.shape = *shape;
    snprintf(event.label, sizeof event.label, "%s%s", label, suffix);
    snprintf(event.site, sizeof event.site, "%s", site);
    pthread_mutex_lock(&setup_lock);
    uint32_t *id = table_ensure(&described, table_hash(&event, sizeof event, 0), sizeof *id);
    if (id && !*id) {
        *id = event.id = (uint32_t)described.count;
        POST(EVENT_BUFFER, &event);
    }
    pthread_mutex_unlock(&setup_lock);
    if (!id)
        session_note_no_memory();
    return id ? *id : 0;
}

struct buffer_request buffer_request_for(uint64_t address, const struct buffer_shape *shape,
                                         struct readable *readable)
{
    uint32_t size = shape_type(shape)->size;
    if (readable->size && address % size)
        *readable = (struct readable){.notice = NOTICE_MISALIGNED};
    return (struct buffer_request){.address = address,
                                   .count = (uint32_t)(readable->size / size),
                                   .element_size = size,
                                   .notice = readable->notice};
}

/* Up to IN_ORDER_ELEMENTS are printed by one warp, so that the log has them in order. A thread of a
 * check takes WORDS_PER_THREAD, which keeps the warps that must count themselves few. */
enum { IN_ORDER_ELEMENTS = 4096, WORDS_PER_THREAD = 8, BLOCK_THREADS = 128 };

static uint32_t threads_for(const struct buffer_request *request, bool is_check)
{
    uint64_t wanted = is_check ? (uint64_t)request->count * request->element_size /
                                     (sizeof(uint64_t) * WORDS_PER_THREAD)
                      : request->count > IN_ORDER_ELEMENTS && !request->is_notice_only
                          ? request->count
                          : 0;
    if (wanted < BLOCK_THREADS)
        return WARP_SIZE;
    return wanted < MOST_BUFFER_THREADS ? (uint32_t)wanted / BLOCK_THREADS * BLOCK_THREADS
                                        : MOST_BUFFER_THREADS;
}

bool buffer_kernels_launch(const struct buffer_kernels *kernels, CUfunction kernel,
                           struct buffer_request request, CUstream stream)
{
    request.state = kernels->ring->state;
    request.threads = threads_for(&request, kernel == kernels->check);
    unsigned block = request.threads < BLOCK_THREADS ? request.threads : BLOCK_THREADS;
    CUresult result = driver.cuLaunchKernel(kernel, request.threads / block, 1, 1, block, 1, 1, 0,
                                            stream, (void *[]){&request}, NULL);
    if (result != CUDA_SUCCESS && !driver_error_is_fatal(result) && !session_is_exiting())
        session_note_missed("the driver refused a kernel of --print-arg or --watch");
    return result == CUDA_SUCCESS;
}

struct event_chain *chain_join(struct buffer_kernels *kernels, CUstream stream, bool is_captured)
{
    uint64_t capture = is_captured ? stream_capture_of(stream).id : 0;
    struct event_chain *chain =
        is_captured ? &kernels->captured[capture % CAPTURE_CHAINS] : &kernels->running;
    if (!chain->event && driver.cuEventCreate(&chain->event, CU_EVENT_DISABLE_TIMING))
        return NULL;
    chain->is_recorded &= chain->capture == capture;
    chain->capture = capture;
    /* In the same stream a wait would only add an edge to the graph, which the program may list or
     * add itself. */
    uint64_t key = thread_stream_key(stream);
    if (chain->is_recorded && !(is_captured && key == chain->stream))
        driver.cuStreamWaitEvent(stream, chain->event, 0);
    chain->stream = key;
    return chain;
}

void chain_extend(struct event_chain *chain, CUstream stream)
{
    CUresult result = chain ? driver.cuEventRecord(chain->event, stream) : CUDA_ERROR_OUT_OF_MEMORY;
    if (chain && result == CUDA_SUCCESS)
        chain->is_recorded = true;
    else if (!driver_error_is_fatal(result) && !session_is_exiting())
        session_note_missed("a stream could not be put in order for --print-arg or --watch");
}

void chain_await(const struct event_chain *chain)
{
    if (chain->is_recorded)
        driver.cuEventSynchronize(chain->event);
}

static CUdeviceptr state_of(const struct buffer_kernels *kernels, const struct lease *lease)
{
    return kernels->lease_states +
           (size_t)(lease - kernels->leases.items) * sizeof(struct lease_state);
}

bool lease_begin(struct buffer_kernels *kernels, struct lease lease, struct buffer_request *request)
{
    static _Atomic uint32_t last_id;
    struct lease *slot = NULL;
    VECTOR_EACH (each, &kernels->leases) {
        bool is_same = each->id && !each->is_of_watch && !lease.is_of_watch &&
                       each->address == lease.address && each->size == lease.size;
        if (is_same || (!slot && !each->id))
            slot = each;
    }
    if (!slot && kernels->leases.count < MOST_LEASES &&
        vector_push(&kernels->leases, (struct lease){0}))
        slot = &kernels->leases.items[kernels->leases.count - 1];
    if (!slot)
        return false;
    if (!slot->id) {
        *slot = lease;
        slot->id = ++last_id;
    }
    request->lease = slot->id;
    request->lease_state = state_of(kernels, slot);
    return true;
}

bool has_leases(const struct buffer_kernels *kernels)
{
    VECTOR_EACH (each, &kernels->leases)
        if (each->id)
            return true;
    return false;
}

/* Every kernel of ours that has a lease is in the running chain, by itself or by its graph's
 * replay. */
void lease_end(struct buffer_kernels *kernels, struct lease *lease)
{
    CUstream own = kernels->ring->stream;
    struct event_chain *chain = chain_join(kernels, own, false);
    driver.cuMemsetD32Async(state_of(kernels, lease) + offsetof(struct lease_state, ended),
                            lease->id, 1, own);
    chain_extend(chain, own);
    chain_await(&kernels->running);
    lease->id = 0;
}
