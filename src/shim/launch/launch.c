#include "launch.h"

#include <stdio.h>
#include <stdlib.h>

#include "events.h"
#include "protocol/timing.h"
#include "shim/blame/blame.h"
#include "shim/code/binding.h"
#include "shim/code/modules.h"
#include "shim/code/stack_limit.h"
#include "shim/context_tracking.h"
#include "shim/cuda/driver.h"
#include "shim/hot.h"
#include "shim/progress/checkpoints.h"
#include "shim/progress/end_events.h"
#include "shim/progress/sync.h"
#include "shim/progress/threads.h"
#include "shim/session/marks.h"
#include "shim/session/session.h"

enum { MODE_KNOWN = 1, MODE_BLOCKING = 2, MODE_PROFILED = 4, MODE_BLAME = 8, MODE_FOLLOW = 16 };

/* In these modes a kernel runs within its launch call, which may never return: Nsight Compute kills
 * a process that faults. */
enum { MODE_RUNS_IN_CALL = MODE_BLOCKING | MODE_PROFILED };

HOT_DATA static atomic_int known_mode;

/* The MODE_ flags, which are worked out once. MODE_PROFILED is for Nsight Compute, which runs a
 * kernel several times over and restores memory in between. */
NOT_HOT static int mode(void)
{
    if (!known_mode) {
        const char *blocking = getenv("CUDA_LAUNCH_BLOCKING");
        const struct channel *channel = session_channel();
        known_mode = MODE_KNOWN | (blocking && strtol(blocking, NULL, 10) ? MODE_BLOCKING : 0) |
                     (getenv("NV_COMPUTE_PROFILER_PERFWORKS_DIR") ? MODE_PROFILED : 0) |
                     (channel && channel->options.blame ? MODE_BLAME : 0) |
                     (channel && channel->follows_every_launch ? MODE_FOLLOW : 0);
    }
    return known_mode;
}

bool launch_find_target(struct launch_call *launch, CUstream stream, bool per_thread,
                        bool can_print)
{
    launch->can_print = can_print;
    if ((launch->is_captured = stream_is_capturing(stream, per_thread, can_print))) {
        launch->target.handle = stream_handle(stream, per_thread);
        return false;
    }
    launch->target = stream_resolve(stream, per_thread, can_print);
    return launch->target.context != NULL;
}

struct launch_shape launch_shape_of(struct cuda_context *context, struct kernel_info kernel,
                                    const unsigned grid[3], const unsigned block[3])
{
    if (kernel.printing == PRINTS_TO_RING && !binding_ensure_kernel(context, kernel))
        kernel.printing = PRINTS_TO_FIFO;
    if (kernel.printing == PRINTS_TO_FIFO || kernel.printing == PRINTS_MAYBE)
        context->owner->has_used_fifo = true;
    return (struct launch_shape){.kernel = kernel.id,
                                 .grid = {grid[0], grid[1], grid[2]},
                                 .block = {block[0], block[1], block[2]},
                                 .printing = (uint16_t)kernel.printing};
}

const uint64_t *launch_grid_count(const struct ring *ring)
{
    const struct channel *channel = session_channel();
    return channel && !channel->wants_markers ? ring->grid_count : NULL;
}

static const struct parameter_layout *layout_of(const struct launch_call *launch)
{
    if (launch->handle)
        return modules_parameters(launch->handle);
    return launch->operands ? parameters_of_transfer(launch->operands) : NULL;
}

/* For a launch that the driver has not accepted. If the kernel has no id, the driver knows no name
 * for the handle, which may then be invalid. */
static void post_arguments(const struct launch_call *launch)
{
    struct fact_builder facts;
    facts.size = 0;
    if (launch->shape.kernel)
        arguments_add_unchecked(&facts, layout_of(launch), launch->arguments, launch->begun);
    struct event_arguments event = {launch->target.context->id, launch->target.key, launch->event};
    if (facts.size)
        session_post(EVENT_ARGUMENTS, &event, sizeof event, facts.bytes, facts.size);
}

/* Every launch, copy and replay gets its facts here, whichever path launch_begin() took. */
static void collect_facts(struct fact_builder *facts, const struct launch_call *launch,
                          bool is_accepted)
{
    facts->size = 0;
    if (is_accepted)
        arguments_add_accepted(facts, layout_of(launch), launch->arguments, launch->begun);
    if (launch->bracket)
        fact_add(facts, FACT_BRACKET, &(struct fact_bracket){bracket_id(launch->bracket)},
                 sizeof(struct fact_bracket));
    if (known_mode != MODE_KNOWN && mode() & MODE_BLAME)
        blame_add_launch_facts(facts);
}

static void post(struct launch_call *launch, struct event_launch *event)
{
    struct fact_builder facts;
    collect_facts(&facts, launch, event->is_accepted);
    event->context = launch->target.context->id;
    event->stream = launch->target.key;
    event->mark = current_mark();
    event->is_dependent = launch->is_dependent;
    event->operation = launch->operation;
    event->bytes = launch->bytes;
    event->checkpoint = launch->checkpoint;
    event->shape = launch->shape;
    launch->event = session_post_launch(event, facts_built(&facts));
}

void launch_announce(struct launch_call *launch, struct event_launch *event)
{
    struct channel *channel = session_channel();
    if (launch->stream)
        launch->entered = stream_enter(launch->stream);
    event->time = launch->can_print ? clock_now() : 0;
    post(launch, event);
    launch->is_announced = true;
    if (channel && launch->can_print && mode() & MODE_PROFILED)
        channel->profiled_launches++;
    if (mode() & MODE_RUNS_IN_CALL)
        post_arguments(launch);
    if ((launch->is_blocking = mode() & MODE_BLOCKING))
        thread_begin_wait(launch->target.context, launch->target.key);
}

void launch_queue_marker(struct launch_call *launch, const struct ring *ring)
{
    if ((launch->lacks_marker = launch->is_dependent)) /* A marker would make the launch wait. */
        return;
    struct saved_context saved = driver_enter(launch->target.context->handle);
    launch->lacks_marker =
        driver.cuLaunchKernel(ring->marker, 1, 1, 1, 1, 1, 1, 0, launch->target.handle,
                              (void *[]){&launch->event}, NULL) != 0;
    driver_leave(saved);
}

/* Where the driver keeps the last grid id of the launch's stream, or NULL. A default stream has no
 * handle to follow, and a block that is shared with our own stream holds no one stream's id. */
static const uint64_t *own_grid_id(const struct launch_call *launch)
{
    const struct ring *ring = launch->counted_in;
    if (!ring || !ring->stream_path.own_block || !launch->stream ||
        (uintptr_t)launch->target.handle <= CU_STREAM_PER_THREAD)
        return NULL;
    const uint64_t *const *links = *(const uint64_t *const **)launch->target.handle;
    const uint64_t *block = links[ring->stream_path.link];
    return block && block != ring->stream_path.own_block ? block + ring->stream_path.word : NULL;
}

static void begin_in_ring(struct launch_call *launch, struct ring *ring)
{
    const uint64_t *count = launch_grid_count(ring);
    struct event_launch event = {.has_marker = !count};
    launch->counted_in = count ? ring : NULL;
    launch->lock = own_grid_id(launch) ? &launch->stream->launch_lock : &ring->launch_lock;
    bool may_block =
        mode() & MODE_BLOCKING ||
        (launch->stream && checkpoint_is_far_behind(launch->target.context->owner, launch->stream));
    launch->token = launch_lock_acquire(launch->lock, count, may_block, &event.raced);
    launch->ids_after = event.ids_after = count ? driver_word(count) : 0;
    launch_announce(launch, &event);
    if (event.has_marker)
        launch_queue_marker(launch, ring);
}

NOT_HOT static void queue_checkpoint(struct launch_call *launch)
{
    if (!launch->is_dependent && !stream_is_capturing(launch->target.handle, false, true))
        launch->checkpoint = checkpoint_queue(&launch->target, launch->stream);
}

/* A bind kernel in the launch's stream would make a dependent launch wait, so our own stream gets
 * the first try. */
void launch_prepare_stream(struct launch_call *launch)
{
    const struct stream_ref *target = &launch->target;
    launch->stream = streams_find(target->context, target->key);
    if (launch->stream && (mode() & MODE_FOLLOW || checkpoint_is_due(launch->stream)))
        queue_checkpoint(launch);
    if (launch->is_dependent && launch->can_print)
        bindings_queue_in_own_stream(target->context, OWN_STREAM_TIMEOUT);
    if (!launch->is_dependent || launch->can_print)
        bindings_queue(target->context, target->handle, launch->stream);
}

/* Under capture the launch has no target, and only the current context can be had safely. */
void launch_open_bracket(struct launch_call *launch, bool may_have_our_nodes)
{
    if (!are_buffers_wanted)
        return;
    struct bracketed_work work = {launch->is_captured ? context_current() : launch->target.context,
                                  launch->target.handle, launch->is_captured, may_have_our_nodes,
                                  .written = launch->written};
    if (launch->handle && launch->shape.kernel) {
        work.kernel = launch->shape.kernel;
        work.layout = modules_parameters(launch->handle);
        work.arguments = launch->arguments;
    }
    launch->bracket = bracket_open(&work);
    launch->can_print |= launch->bracket != NULL;
}

void launch_queue_bracket(const struct launch_call *launch)
{
    if (launch->bracket)
        bracket_queue_ahead(launch->bracket);
}

NOT_HOT static void begin_slow_path(struct launch_call *launch, const void *handle, CUstream stream,
                                    bool per_thread)
{
    struct kernel_info kernel = modules_find_kernel(handle);
    launch->shape.kernel = kernel.id;
    if (!launch_find_target(launch, stream, per_thread, kernel.printing != PRINTS_NEVER)) {
        if (launch->is_captured) { /* The node may have only the CUfunction. */
            modules_find_function(NULL, handle);
            launch_open_bracket(launch, false);
            launch_queue_bracket(launch);
        }
        return;
    }
    struct cuda_context *context = launch->target.context;
    if (kernel.printing == PRINTS_TO_RING &&
        !(launch->target.context = context = context_verified(context->handle)))
        return;
    struct loaded_module *library =
        kernel.module && !kernel.is_guess && !kernel.module->context ? kernel.module : NULL;
    launch->is_first_of_library =
        library && !library->has_run && !atomic_exchange(&library->has_run, true);
    modules_find_function(context, handle);
    stack_limit_note_kernel(context, kernel, handle);
    launch->shape = launch_shape_of(context, kernel, launch->shape.grid, launch->shape.block);
    launch_open_bracket(launch, false);
    launch_prepare_stream(launch);
    if (launch->shape.printing == PRINTS_TO_RING)
        begin_in_ring(launch, context->owner->ring);
    else if (launch->can_print || mode() & MODE_RUNS_IN_CALL)
        launch_announce(launch, &(struct event_launch){0});
    else if (launch->stream)
        launch->entered = stream_enter(launch->stream);
    launch_queue_bracket(launch);
}

/* Most launches are of a kernel that cannot print, in a process's only context. Their fast path
 * takes no lock and makes no driver call. */
HOT_CODE void launch_begin(struct launch_call *launch, const void *handle, const unsigned grid[3],
                           const unsigned block[3], CUstream stream, bool per_thread)
{
    launch->begun = session_last_event();
    launch->shape = (struct launch_shape){silent_kernel((uintptr_t)handle),
                                          {grid[0], grid[1], grid[2]},
                                          {block[0], block[1], block[2]},
                                          .printing = PRINTS_NEVER};
    struct cuda_context *context = contexts_only();
    CUstream own = stream_handle(stream, per_thread);
    if (launch->shape.kernel && context && !context->first_pending && !context->our_stack &&
        !open_captures && !are_buffers_wanted && known_mode == MODE_KNOWN &&
        (uintptr_t)own != CU_STREAM_PER_THREAD &&
        (launch->stream = streams_find(context, (uintptr_t)own))) {
        launch->target = (struct stream_ref){own, (uintptr_t)own, context};
        if (checkpoint_is_due(launch->stream))
            queue_checkpoint(launch);
        launch->entered = stream_enter(launch->stream);
    } else {
        begin_slow_path(launch, handle, stream, per_thread);
    }
}

static void read_grid_ids(const struct launch_call *launch, struct event_launched *event)
{
    const struct ring *ring = launch->counted_in;
    event->ids_through = driver_word(ring->grid_count);
    if (event->code)
        return;
    const uint64_t *own = own_grid_id(launch);
    if (event->ids_through <= launch->ids_after) {
        event->refutes_count = true;
    } else if (own) {
        uint64_t id = driver_word(own);
        event->grid_id = stream_is_undisturbed(launch->stream, launch->entered) ? id : 0;
    }
}

enum {
    INVALID_VALUE = 1,
    OUT_OF_RESOURCES = 701,
    TOO_LARGE_TO_COOPERATE = 720,
    INVALID_CLUSTER = 912
};
enum { ATTRIBUTE_MOST_THREADS = 0, ATTRIBUTE_REGISTERS = 4, ATTRIBUTE_MOST_DYNAMIC_SHARED = 8 };

/* These limits hold for every GPU that can run our code. */
enum { MOST_THREADS = 1024, MOST_BLOCK_DEPTH = 64, MOST_GRID_HEIGHT = 65535 };
enum { BLOCK_REGISTERS = 65536, REGISTER_STEP = 8, THREAD_STEP = 128 };

/* An attribute of the launch's kernel, or -1 if the driver does not tell. The handle is a
 * CUfunction or a CUkernel, and each call refuses the other kind. */
static int kernel_attribute(const struct launch_call *launch, int which)
{
    int value;
    bool is_told = !driver.cuFuncGetAttribute(&value, which, (CUfunction)launch->handle) ||
                   !driver.cuKernelGetAttribute(&value, which, (CUkernel)launch->handle,
                                                launch->target.context->device);
    return is_told ? value : -1;
}

static int threads_that_fit(int registers)
{
    int allotted = (registers + REGISTER_STEP - 1) / REGISTER_STEP * REGISTER_STEP;
    return BLOCK_REGISTERS / allotted / THREAD_STEP * THREAD_STEP;
}

static uint64_t thread_count(const uint32_t block[3])
{
    uint64_t plane = (uint64_t)block[0] * block[1];
    return plane > MOST_THREADS ? plane : plane * block[2];
}

static const char *broken_size_limit(const uint32_t grid[3], const uint32_t block[3])
{
    if (!grid[0] || !grid[1] || !grid[2])
        return "a grid needs at least 1 block in each dimension";
    if (!block[0] || !block[1] || !block[2])
        return "a block needs at least 1 thread in each dimension";
    if (thread_count(block) > MOST_THREADS)
        return "a block has at most 1024 threads";
    if (block[2] > MOST_BLOCK_DEPTH)
        return "a block has at most 64 threads in z";
    if (grid[1] > MOST_GRID_HEIGHT || grid[2] > MOST_GRID_HEIGHT)
        return "a grid has at most 65535 blocks in y and in z";
    return grid[0] > INT32_MAX ? "a grid has at most 2147483647 blocks in x" : NULL;
}

static void explain_kernel_limit(const struct launch_call *launch, char *text, size_t size)
{
    int most_threads = kernel_attribute(launch, ATTRIBUTE_MOST_THREADS);
    int registers = kernel_attribute(launch, ATTRIBUTE_REGISTERS);
    int most_shared = kernel_attribute(launch, ATTRIBUTE_MOST_DYNAMIC_SHARED);
    bool is_crowded =
        most_threads > 0 && thread_count(launch->shape.block) > (uint64_t)most_threads;
    if (is_crowded && registers > 0 && threads_that_fit(registers) <= most_threads)
        snprintf(text, size, "%d registers a thread allow at most %d threads", registers,
                 most_threads);
    else if (is_crowded)
        snprintf(text, size, "the kernel's launch bounds allow at most %d threads", most_threads);
    else if (most_shared >= 0 && launch->shared_bytes > (unsigned)most_shared)
        snprintf(text, size, "the kernel allows at most %d bytes of dynamic shared memory, not %u",
                 most_shared, launch->shared_bytes);
}

/* Writes which limit a refused launch broke, since the driver's error does not tell; an empty text
 * if the launch keeps all limits that we know. After any error but INVALID_VALUE and
 * OUT_OF_RESOURCES, the kernel's handle may be invalid. */
static void explain_refusal(const struct launch_call *launch, CUresult result, char *text,
                            size_t size)
{
    *text = '\0';
    if (!launch->handle || (result != INVALID_VALUE && result != OUT_OF_RESOURCES))
        return;
    const char *limit = broken_size_limit(launch->shape.grid, launch->shape.block);
    if (limit)
        snprintf(text, size, "%s", limit);
    else
        explain_kernel_limit(launch, text, size);
}

/* Whether the driver has refused a launch's sizes or arguments, and so has found its kernel. */
static bool has_valid_kernel(CUresult result)
{
    return result == INVALID_VALUE || result == OUT_OF_RESOURCES ||
           result == TOO_LARGE_TO_COOPERATE || result == INVALID_CLUSTER;
}

static uint64_t post_refusal(const struct launch_call *launch, const struct event_launched *event)
{
    char words[2 * EVENT_NAME_SIZE + 64];
    snprintf(words, EVENT_NAME_SIZE, "%s", driver_error_name(event->code));
    char *limit = strchr(words, '\0') + 1;
    explain_refusal(launch, event->code, limit, sizeof words - EVENT_NAME_SIZE);
    return session_post(EVENT_LAUNCHED, event, sizeof *event, words,
                        (size_t)(strchr(limit, '\0') - words));
}

/* Posts EVENT_LAUNCHED, and releases the launch lock. A blocking launch that returns its context's
 * first fatal error has run and may be the cause, so it is posted as accepted. */
static uint64_t post_result(struct launch_call *launch, CUresult result)
{
    bool is_fatal = result != CUDA_SUCCESS && driver_error_is_fatal(result);
    bool has_run = is_fatal && launch->is_blocking && !launch->target.context->owner->has_faulted;
    struct event_launched event = {launch->target.context->id, has_run ? CUDA_SUCCESS : result,
                                   launch->target.key, launch->event,
                                   .lacks_marker = launch->lacks_marker};
    if (launch->counted_in)
        read_grid_ids(launch, &event);
    if (launch->lock)
        launch_lock_release(launch->lock, launch->token);
    /* After the grid ids are read, and before a wait can count as proof that the launch has ended.
     */
    if (launch->bracket)
        bracket_close(launch->bracket, result == CUDA_SUCCESS);
    if (result != CUDA_SUCCESS)
        return is_fatal ? POST(EVENT_LAUNCHED, &event) : post_refusal(launch, &event);
    struct fact_builder facts;
    facts.size = 0;
    arguments_add_accepted(&facts, layout_of(launch), launch->arguments, launch->begun);
    return session_post(EVENT_LAUNCHED, &event, sizeof event, facts.bytes, facts.size);
}

NOT_HOT static void record_end(const struct launch_call *launch, bool is_movable)
{
    if (!stream_is_capturing(launch->target.handle, false, true))
        end_event_record(&launch->target, is_movable);
}

/* Records an end event where no checkpoint can follow: in a long run of dependent launches or
 * copies, and in a per-thread stream, which ends with its thread too late for a driver call. */
static void leave_stream(const struct launch_call *launch, CUresult result)
{
    struct stream_state *stream = launch->stream;
    if (!stream)
        return;
    bool is_kept = known_mode & MODE_FOLLOW ||
                   (stream_calls(launch->entered) % LAUNCHES_PER_CHECKPOINT == 0 &&
                    stream_calls(launch->entered) > stream->checkpointed + LAUNCHES_PER_CHECKPOINT);
    if (result == CUDA_SUCCESS &&
        (is_kept || ((uintptr_t)launch->target.handle == CU_STREAM_PER_THREAD &&
                     thread_stream_ends_early(launch->target.key))))
        record_end(launch, !is_kept);
    stream_leave(stream);
}

/* CUDA_LAUNCH_BLOCKING makes a launch a flush point. The driver is asked whether the launch has
 * ended, since not every kind of launch blocks. */
static void end_blocking(const struct launch_call *launch, CUresult result, uint64_t result_event)
{
    struct saved_context saved = driver_enter(launch->target.context->handle);
    bool has_ended = result == CUDA_SUCCESS && !driver.cuStreamQuery(launch->target.handle);
    driver_leave(saved);
    thread_end_wait();
    if (has_ended)
        sync_reached(launch->target.context, stream_proof(launch->target.key, result_event, false));
    else
        sync_flush();
}

NOT_HOT static void end_slow_path(struct launch_call *launch, CUresult result)
{
    struct channel *channel = session_channel();
    if (!launch->is_announced)
        post(launch, &(struct event_launch){0});
    if (!(mode() & MODE_RUNS_IN_CALL) && has_valid_kernel(result))
        post_arguments(launch);
    uint64_t result_event = post_result(launch, result);
    leave_stream(launch, result);
    if (channel && launch->can_print && mode() & MODE_PROFILED)
        channel->profiled_launches--;
    if (launch->can_print && result == CUDA_SUCCESS) {
        sync_note_printing_launch(&launch->target,
                                  result_event ? result_event : session_last_event());
        if (channel && channel->options.sync)
            sync_wait_for_launch(&launch->target, session_last_event());
    }
    if (launch->is_blocking)
        end_blocking(launch, result, result_event);
}

HOT_CODE void launch_end(struct launch_call *launch, CUresult result)
{
    if (!launch->target.context) {
        if (launch->can_print && !launch->is_captured && result == CUDA_SUCCESS)
            session_note_missed("a launch was in a stream whose context the driver would not tell");
        if (launch->is_captured && result == CUDA_SUCCESS && mode() & MODE_BLAME)
            blame_capture(launch->target.handle, launch->shape.kernel);
        if (launch->bracket)
            bracket_close(launch->bracket, result == CUDA_SUCCESS);
        return;
    }
    if (launch->is_announced || result != CUDA_SUCCESS) {
        end_slow_path(launch, result);
    } else {
        post(launch, &(struct event_launch){.is_accepted = true});
        leave_stream(launch, result);
    }
    /* A library's first launch loads it, at which stock CUDA prints its FIFO. */
    if (launch->is_first_of_library)
        sync_flush();
}

static uint64_t transfer_names[OPERATIONS];

static void announce_transfer_names(void)
{
    static const char *const names[] = {[OPERATION_COPY] = "cuMemcpy",
                                        [OPERATION_MEMSET] = "cuMemset",
                                        [OPERATION_MEMORY] = "cuStreamMemOp",
                                        [OPERATION_CALLBACK] = "cuLaunchHostFunc"};
    for (size_t i = OPERATION_COPY; i < OPERATIONS; i++) {
        kernel_announce(names[i]);
        transfer_names[i] = kernel_id(names[i]);
    }
}

void launch_begin_transfer(struct launch_call *launch)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, announce_transfer_names);
    launch->begun = session_last_event();
    launch->shape.kernel = transfer_names[launch->operation];
    launch->stream = streams_find(launch->target.context, launch->target.key);
    if (launch->bracket)
        launch_announce(launch, &(struct event_launch){0});
    else if (launch->stream)
        launch->entered = stream_enter(launch->stream);
}

void launch_end_transfer(struct launch_call *launch, bool may_run)
{
    if (may_run || launch->bracket)
        launch_end(launch, CUDA_SUCCESS);
    else if (launch->stream)
        stream_leave(launch->stream);
}
