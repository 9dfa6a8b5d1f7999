/* Steps that queue work and wait for it. */
#include <pthread.h>
#include <sched.h>
#include <unistd.h>

#include "player.h"

enum { MOST_THREADS = 64 };

_Thread_local CUstream current_stream;

static void parse_size(unsigned size[3], const char *word, unsigned otherwise)
{
    char *end = (char *)word;
    size[0] = *word ? (unsigned)strtoul(word, &end, 10) : otherwise;
    for (int axis = 1; axis < 3; axis++)
        size[axis] = *end ? (unsigned)strtoul(end + 1, &end, 10) : 1;
}

void parse_launch(struct launch *launch, const char *const *words)
{
    *launch = (struct launch){
        .node = {.function = find_kernel(words[0]), .parameters = &launch->parameter},
        .argument = number(words[3], 1),
        .parameter = &launch->argument};
    parse_size(launch->node.grid, words[1], 2);
    parse_size(launch->node.block, words[2], 4);
}

#define SHAPE(node)                                                                   \
    (node).function, (node).grid[0], (node).grid[1], (node).grid[2], (node).block[0], \
        (node).block[1], (node).block[2], 0, current_stream, (node).parameters

STEP(launch)
{
    struct launch launch;
    parse_launch(&launch, words.at);
    CU(cuLaunchKernel, SHAPE(launch.node), NULL);
}

STEP(launch_cooperative)
{
    struct launch launch;
    parse_launch(&launch, words.at);
    CU(cuLaunchCooperativeKernel, SHAPE(launch.node));
}

/* Inlined, so that a stack begins at the step. */
__attribute__((always_inline)) static inline void
launch_configured(struct words words, const struct launch_attribute *attribute)
{
    struct launch launch;
    parse_launch(&launch, words.at);
    struct launch_config config = {
        .stream = current_stream, .attributes = attribute, .attribute_count = attribute != NULL};
    memcpy(config.grid, launch.node.grid, sizeof config.grid);
    memcpy(config.block, launch.node.block, sizeof config.block);
    CU(cuLaunchKernelEx, &config, launch.node.function, launch.node.parameters, NULL);
}

STEP(launch_ex)
{
    launch_configured(words, NULL);
}

STEP(launch_dependent)
{
    launch_configured(words, &(struct launch_attribute){DEPENDENT_LAUNCH_ATTRIBUTE, {1}});
}

/* From here on, the calls of a program built with a default stream per thread. */
STEP(per_thread)
{
    cu.cuLaunchKernel = cu.cuLaunchKernel_ptsz;
    cu.cuLaunchKernelEx = cu.cuLaunchKernelEx_ptsz;
    cu.cuLaunchCooperativeKernel = cu.cuLaunchCooperativeKernel_ptsz;
    cu.cuGraphLaunch = cu.cuGraphLaunch_ptsz;
    cu.cuStreamSynchronize = cu.cuStreamSynchronize_ptsz;
    cu.cuStreamQuery = cu.cuStreamQuery_ptsz;
    cu.cuStreamAddCallback = cu.cuStreamAddCallback_ptsz;
    cu.cuLaunchHostFunc = cu.cuLaunchHostFunc_ptsz;
    cu.cuEventRecord = cu.cuEventRecord_ptsz;
    cu.cuMemcpyAsync = cu.cuMemcpyAsync_ptsz;
    cu.cuMemcpyDtoDAsync_v2 = cu.cuMemcpyDtoDAsync_v2_ptsz;
    cu.cuMemcpyHtoDAsync_v2 = cu.cuMemcpyHtoDAsync_v2_ptsz;
    cu.cuMemsetD8Async = cu.cuMemsetD8Async_ptsz;
    cu.cuMemsetD32Async = cu.cuMemsetD32Async_ptsz;
    cu.cuMemcpyDtoH_v2 = cu.cuMemcpyDtoH_v2_ptds;
}

STEP(stream)
{
    CU(cuStreamCreate, &current_stream, CU_STREAM_NON_BLOCKING);
}

STEP(destroy_stream)
{
    CU(cuStreamDestroy_v2, current_stream);
    current_stream = NULL;
}

STEP(count_markers)
{
    unsigned count;
    CU(standinCountMarkers, &count);
    fprintf(stderr, "markers: %u\n", count);
}

STEP(count_writes)
{
    unsigned trailing, splitting;
    CU(standinCountWrites, &trailing, &splitting);
    fprintf(stderr, "trailing writes: %u\nsplitting writes: %u\n", trailing, splitting);
}

static CUevent recorded;

/* Records an event, for the next two steps. */
STEP(record)
{
    if (recorded || CU(cuEventCreate, &recorded, CU_EVENT_DISABLE_TIMING))
        CU(cuEventRecord, recorded, current_stream);
}

STEP(wait_event)
{
    CU(cuStreamWaitEvent, current_stream, recorded, 0);
}

STEP(query_event)
{
    CU(cuEventQuery, recorded);
}

static void say_called(void *unused)
{
    puts("called");
}

static void say_called_back(CUstream stream, CUresult status, void *unused)
{
    say_called(unused);
}

STEP(host_function)
{
    CU(cuLaunchHostFunc, current_stream, say_called, NULL);
}

static void nap(void *milliseconds)
{
    usleep((useconds_t)(1000 * (uintptr_t)milliseconds));
}

/* slow_callback MILLISECONDS */
STEP(slow_callback)
{
    CU(cuLaunchHostFunc, current_stream, nap, (void *)number(words.at[0], 0));
}

STEP(write_value)
{
    static uint64_t word;
    CU(cuStreamWriteValue64_v2, current_stream, (uintptr_t)&word, 1, 0);
}

STEP(host_function_v2)
{
    CU(cuLaunchHostFunc_v2, current_stream, say_called, NULL, 0);
}

STEP(callback)
{
    CU(cuStreamAddCallback, current_stream, say_called_back, NULL, 0);
}

static void wait_for_event(void)
{
    CUevent event;
    if (!CU(cuEventCreate, &event, 0))
        return;
    CU(cuEventRecord, event, current_stream);
    CU(cuEventSynchronize, event);
    CU(cuEventDestroy_v2, event);
}

/* sync [v2|stream|event|copy|free|query] */
STEP(sync)
{
    const char *how = words.at[0];
    static const char device_byte;
    char byte;
    if (is(how, "v2"))
        CU(cuCtxSynchronize_v2, NULL);
    else if (is(how, "stream"))
        CU(cuStreamSynchronize, current_stream);
    else if (is(how, "event"))
        wait_for_event();
    else if (is(how, "copy"))
        CU(cuMemcpyDtoH_v2, &byte, (uintptr_t)&device_byte, 1);
    else if (is(how, "free"))
        CU(cuMemFreeHost, NULL);
    else if (is(how, "query"))
        while (cu.cuStreamQuery(current_stream) == CUDA_ERROR_NOT_READY)
            sched_yield();
    else
        CU(cuCtxSynchronize, );
}

struct errand {
    CUcontext context;
    const char *step;
};

static void *run_errand(void *argument)
{
    const struct errand *errand = argument;
    /* Not CU(): where /sys is missing, a thread's first malloc can change errno by itself. */
    if (cu.cuCtxSetCurrent(errand->context))
        abort();
    play(errand->step);
    return NULL;
}

/* in_own_stream STEP */
STEP(in_own_stream)
{
    play("stream");
    play(words.text);
}

/* request STEP: what a server's thread does. */
STEP(request)
{
    play("repeat 20 launch quiet 1 1");
    play(words.text);
}

/* threads COUNT STEP */
STEP(threads)
{
    struct errand errand = {.step = strchr(words.text, ' ') + 1};
    CU(cuCtxGetCurrent, &errand.context);
    pthread_t threads[MOST_THREADS];
    size_t count = 0;
    while (count < number(words.at[0], 0))
        pthread_create(&threads[count++], NULL, run_errand, &errand);
    while (count)
        pthread_join(threads[--count], NULL);
}

/* Refused launches without end. Between them it does nothing that a signal could harm. */
STEP(storm)
{
    CUfunction kernel = find_kernel("quiet");
    for (;;)
        cu.cuLaunchKernel(kernel, 0, 0, 0, 0, 0, 0, 0, NULL, NULL, NULL);
}
