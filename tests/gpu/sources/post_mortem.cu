// Crashes and hangs whose culprit is known. Tests find a line by the comment at its end.
#include <assert.h>
#include <unistd.h>

#include "scenario.h"

constexpr int BLOCKS = 64, THREADS = 128, STEPS = 60, BAD_STEP = 21;
constexpr int BAD_BLOCK = 37, BAD_WARP = 2, BAD_THREAD = 32 * BAD_WARP + 5;

static int *cells;

static void allocate()
{
    CHECK(cudaMalloc(&cells, 1 << 20));
    CHECK(cudaMemset(cells, 0, 1 << 20));
    CHECK(cudaDeviceSynchronize());
}

static void finish()
{
    fprintf(stderr, "error %d\n", cudaDeviceSynchronize());
}

__device__ unsigned long long nanoseconds()
{
    unsigned long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

__global__ void innocent(int *data, unsigned long long duration)
{
    for (unsigned long long start = nanoseconds(); nanoseconds() - start < duration;)
        continue;
    data[blockIdx.x * blockDim.x + threadIdx.x] = 0;
}

// Crashes

__device__ bool is_bad(int step)
{
    return step == BAD_STEP && blockIdx.x == BAD_BLOCK && threadIdx.x == BAD_THREAD;
}

__global__ void wild_load(int *data, int step)
{
    data[threadIdx.x] = data[is_bad(step) ? 1l << 38 : 4096]; // wild_load
}

__global__ void wild_store(int *data, int step)
{
    data[is_bad(step) ? 1l << 38 : threadIdx.x] = 0; // wild_store
}

__global__ void misaligned(int *data, int step)
{
    data[threadIdx.x] = *(int *)((char *)data + 4096 + is_bad(step)); // misaligned
}

__global__ void trapping(int *, int step)
{
    if (is_bad(step))
        __trap(); // trapping
}

__global__ void asserting(int *, int step)
{
    assert(!is_bad(step) && "a \"bad\" step"); // asserting
}

__global__ void wild_string(int *data, int step)
{
    if (is_bad(step))
        printf("%s\n", (char *)data + (1l << 40)); // wild_string
}

using Kernel = void (*)(int *, int);

static Kernel kernel_named(const char *name)
{
    return same(name, "wild_load")    ? wild_load
           : same(name, "wild_store") ? wild_store
           : same(name, "misaligned") ? misaligned
           : same(name, "trapping")   ? trapping
           : same(name, "asserting")  ? asserting
                                      : wild_string;
}

static void queue_steps(Kernel kernel, cudaStream_t stream)
{
    for (int step = 1; step <= STEPS; step++) {
        innocent<<<BLOCKS, THREADS, 0, stream>>>(cells, 50000);
        kernel<<<BLOCKS, THREADS, 0, stream>>>(cells, step);
    }
}

// KERNEL: its 21st launch of 60 fails, with an innocent launch before each.
static void crash(char **arguments)
{
    allocate();
    queue_steps(kernel_named(arguments[0]), 0);
    finish();
}

static void crash_in_graph(char **arguments)
{
    allocate();
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replayable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    queue_steps(kernel_named(arguments[0]), stream);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&replayable, graph, 0));
    CHECK(cudaGraphLaunch(replayable, stream));
    finish();
}

// Hangs, which give up in the end so that a failed test leaves the GPU free.

constexpr unsigned long long TIMEOUT = 15000000000;

// A macro, so that all of the loop is on the line that uses it.
#define AWAIT(flag)                                                                \
    for (unsigned long long start = 0, now = 0; !*(flag) && now - start < TIMEOUT; \
         start = start ? start : now)                                              \
    asm volatile("nanosleep.u32 1000; mov.u64 %0, %%globaltimer;" : "=l"(now))

template <bool PRINTS> __global__ void stages(volatile int *flags)
{
    int warp = threadIdx.x / 32;
    bool prints = PRINTS && threadIdx.x % 32 == 0;
    for (int stage = 0; stage < 4; stage++) {
        if (prints)
            printf("warp %d awaits stage %d\n", warp, stage);
        if (blockIdx.x == BAD_BLOCK && warp == BAD_WARP && stage == 2)
            AWAIT(flags + 65536); // stages spin
        if (prints)
            printf("warp %d at barrier %d\n", warp, stage);
        __syncthreads(); // stages barrier
    }
    if (prints)
        printf("warp %d done\n", warp);
    flags[threadIdx.x] = 0;
}

// Each block waits for the one before it, and one never tells the next.
__global__ void chain(volatile int *flags)
{
    if (threadIdx.x == 0) {
        printf("tile %d waits\n", blockIdx.x);
        if (blockIdx.x)
            AWAIT(flags + blockIdx.x - 1); // chain spin
        flags[blockIdx.x] = blockIdx.x != BAD_BLOCK;
        printf("tile %d done\n", blockIdx.x);
    }
    __syncthreads();
}

static void hang_warp(char **)
{
    allocate();
    innocent<<<1, 1>>>(cells, 0);
    stages<true><<<BLOCKS, THREADS>>>(cells);
    finish();
}

static void hang_chain(char **)
{
    allocate();
    chain<<<4000, 256>>>(cells);
    finish();
}

// BEFORE MILLISECONDS AFTER: so many launches of that length come first, and so many follow.
static void hang_silently(char **arguments)
{
    allocate();
    for (int i = 0; i < number(arguments[0]); i++)
        innocent<<<1, 1>>>(cells, number(arguments[1]) * 1000000ull);
    stages<false><<<BLOCKS, THREADS>>>(cells);
    for (int i = 0; i < number(arguments[2]); i++)
        innocent<<<1, 1>>>(cells, 0);
    finish();
}

static void hang_polling(char **)
{
    allocate();
    stages<false><<<BLOCKS, THREADS>>>(cells);
    while (cudaStreamQuery(0) == cudaErrorNotReady)
        usleep(1000);
    finish();
}

// The only launch has ended, and what holds up the stream is the host.
static void hang_in_callback(char **)
{
    allocate();
    innocent<<<1, 1>>>(cells, 0);
    CHECK(cudaLaunchHostFunc(
        0, [](void *) { sleep(15); }, nullptr));
    finish();
}

// One wait of two seconds, throughout which launches end.
static void slow(char **)
{
    allocate();
    for (int i = 0; i < 400; i++)
        innocent<<<1, 1>>>(cells, 5000000);
    finish();
}

int main(int, char **argv)
{
    static const Scenario scenarios[] = {
        {"crash", crash},
        {"crash-in-graph", crash_in_graph},
        {"hang-warp", hang_warp},
        {"hang-chain", hang_chain},
        {"hang-silently", hang_silently},
        {"hang-polling", hang_polling},
        {"hang-in-callback", hang_in_callback},
        {"slow", slow},
    };
    return run_scenario(argv, scenarios);
}
