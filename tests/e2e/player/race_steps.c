/* Steps that keep all their state to themselves, so that many threads can take them at once. Each
 * gives up at a call that fails, as all do once another thread's exit has ended the driver. */
#include <pthread.h>

#include "player.h"

static void launch_and_wait(void *kernel, unsigned blocks, uint64_t argument)
{
    if (CU(cuLaunchKernel, kernel, blocks, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&argument}, NULL))
        CU(cuCtxSynchronize, );
}

/* The body of a conditional node can come from any library, so the shim binds all that are loaded.
 */
STEP(brief_graph)
{
    CUgraph graph;
    CUgraphExec exec;
    if (!CU(cuGraphCreate, &graph, 0))
        return;
    if (CU(standinAddConditionalNode, graph) && CU(cuGraphInstantiateWithFlags, &exec, graph, 0))
        CU(cuGraphExecDestroy, exec);
    CU(cuGraphDestroy, graph);
}

/* brief_library [ptx] */
STEP(brief_library)
{
    struct buffer image = {0};
    CUlibrary library;
    CUkernel kernel;
    if (is(words.at[0], "ptx"))
        build_ptx(&image);
    else
        build_cubin(&image, STANDIN_SM);
    if (CU(cuLibraryLoadData, &library, image.data, NULL, NULL, 0, NULL, NULL, 0) &&
        CU(cuLibraryGetKernel, &kernel, library, "alpha")) {
        play("brief_graph");
        launch_and_wait(kernel, 1, 1);
        CU(cuLibraryUnload, library);
    }
    buffer_free(&image);
}

/* Leaves the module loaded. */
static void load_and_run(const char *name, unsigned blocks, uint64_t argument)
{
    struct buffer image = {0};
    CUmodule module;
    CUfunction function;
    build_cubin(&image, STANDIN_SM);
    if (CU(cuModuleLoadData, &module, image.data) &&
        CU(cuModuleGetFunction, &function, module, name))
        launch_and_wait(function, blocks, argument);
    buffer_free(&image);
}

static void run_in_new_context(const char *name, unsigned blocks, uint64_t argument)
{
    CUcontext context;
    if (!CU(cuCtxCreate_v2, &context, 0, 0))
        return;
    load_and_run(name, blocks, argument);
    CU(cuCtxDestroy_v2, context);
}

STEP(brief_context)
{
    run_in_new_context("alpha", 1, 1);
}

STEP(brief_faulting_context)
{
    run_in_new_context("fault", 2, CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* brief_primary [green]: with `green`, a green context has the last reference to it. */
STEP(brief_primary)
{
    CUcontext context;
    CUgreenCtx green;
    if (!CU(cuDevicePrimaryCtxRetain, &context, 0) || !CU(cuCtxSetCurrent, context))
        return;
    load_and_run("alpha", 1, 1);
    bool has_green = is(words.at[0], "green") && CU(cuGreenCtxCreate, &green, NULL, 0, 0);
    CU(cuCtxSetCurrent, NULL);
    CU(cuDevicePrimaryCtxRelease_v2, 0);
    if (has_green)
        CU(cuGreenCtxDestroy, green);
}

struct chore {
    CUcontext context;
    char steps[256];
    atomic_bool has_done_a_round;
};

static void *repeat_until_exit(void *argument)
{
    struct chore *chore = argument;
    CUcontext current;
    if (cu.cuCtxSetCurrent(chore->context))
        abort();
    for (; cu.cuCtxGetCurrent(&current) == CUDA_SUCCESS; chore->has_done_a_round = true)
        play(chore->steps);
    return NULL;
}

/* until_exit STEP[;STEP...]: a thread that nobody joins repeats them. Returns after one round. */
STEP(until_exit)
{
    static struct chore chores[8];
    static size_t count;
    struct chore *chore = &chores[count++];
    pthread_t thread;
    snprintf(chore->steps, sizeof chore->steps, "repeat 1 %s", words.text);
    CU(cuCtxGetCurrent, &chore->context);
    if (pthread_create(&thread, NULL, repeat_until_exit, chore) || pthread_detach(thread))
        abort();
    while (!chore->has_done_a_round)
        sched_yield();
}
