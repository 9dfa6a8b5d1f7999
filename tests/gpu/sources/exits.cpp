// exits CHORE IMAGE MICROSECONDS: main() returns while other threads repeat a chore. It uses the
// driver alone, since the runtime's own teardown can crash beside such threads.
#include <cuda.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "scenario.h"

constexpr int THREADS = 3;

static const void *image;
static CUcontext primary;
static CUfunction shared_function;
static std::atomic<int> chores_done;

// The driver's refusal at exit is the only error that a chore may meet.
#define UNTIL_EXIT(call) stop_if_exiting((call), #call)

static void stop_if_exiting(CUresult result, const char *call)
{
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_DEINITIALIZED)
        dprintf(STDERR_FILENO, "error %d in %s\n", result, call);
    while (result != CUDA_SUCCESS)
        pause();
}

static void launch_and_wait(CUfunction function, CUstream stream, int launch = 0)
{
    void *parameters[] = {&launch};
    UNTIL_EXIT(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, parameters, NULL));
    UNTIL_EXIT(cuStreamSynchronize(stream));
}

static CUfunction load_function()
{
    CUmodule module;
    CUfunction function;
    UNTIL_EXIT(cuModuleLoadData(&module, image));
    UNTIL_EXIT(cuModuleGetFunction(&function, module, "loaded"));
    return function;
}

static void use_context()
{
    CUcontext context;
    UNTIL_EXIT(cuCtxCreate(&context, NULL, 0, 0));
    launch_and_wait(load_function(), NULL);
    UNTIL_EXIT(cuCtxDestroy(context));
}

static void use_library()
{
    CUlibrary library;
    CUkernel kernel;
    UNTIL_EXIT(cuLibraryLoadData(&library, image, NULL, NULL, 0, NULL, NULL, 0));
    UNTIL_EXIT(cuLibraryGetKernel(&kernel, library, "loaded"));
    launch_and_wait((CUfunction)kernel, NULL);
    UNTIL_EXIT(cuLibraryUnload(library));
}

static void use_stream()
{
    CUstream stream;
    UNTIL_EXIT(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    launch_and_wait(shared_function, stream);
    UNTIL_EXIT(cuStreamDestroy(stream));
}

static void use_thread()
{
    std::thread([] {
        UNTIL_EXIT(cuCtxSetCurrent(primary));
        launch_and_wait(shared_function, CU_STREAM_PER_THREAD);
    }).join();
}

static void repeat(void (*chore)())
{
    UNTIL_EXIT(cuCtxSetCurrent(primary));
    for (;; chores_done++)
        chore();
}

template <void (*CHORE)()> static void exit_beside(char **arguments)
{
    alarm(30);
    image = contents(arguments[0]);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&primary, 0));
    CHECK(cuCtxSetCurrent(primary));
    shared_function = load_function();
    launch_and_wait(shared_function, NULL, 1);
    for (int i = 0; i < THREADS; i++)
        std::thread(repeat, CHORE).detach();
    while (!chores_done)
        usleep(100);
    usleep(number(arguments[1]));
    printf("host: returns\n");
}

int main(int, char **argv)
{
    return run_scenario(argv, {{"contexts", exit_beside<use_context>},
                               {"libraries", exit_beside<use_library>},
                               {"streams", exit_beside<use_stream>},
                               {"threads", exit_beside<use_thread>}});
}
