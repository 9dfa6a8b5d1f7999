// Failures in inlined code and in a graph. Tests find a line by the comment at its end.
#include <nvtx3/nvToolsExt.h>

#include "scenario.h"

constexpr int LAYERS = 8, BAD_LAYER = 5, BAD_BLOCK = 37;
constexpr long FAR = 1L << 36;

static int *cells;

__device__ __forceinline__ int fetch(const int *table, long at)
{
    return __ldg(table + at); // fetch
}

__global__ void lookup(int *table, long at)
{
    table[blockIdx.x] = fetch(table, blockIdx.x == BAD_BLOCK ? at : 0); // lookup
}

__global__ void announce(int *table, long at)
{
    if (threadIdx.x == 0)
        printf("row %d\n", blockIdx.x);
    // The load must depend on the barrier, or other lanes can fault before the printf has begun.
    at += __syncthreads_count(0);
    table[blockIdx.x] = fetch(table, blockIdx.x == BAD_BLOCK ? at : 0);
}

__device__ __forceinline__ void wait_for(volatile int *flag)
{
    for (long long start = clock64(); !*flag && clock64() - start < 20000000000LL;) { // spin
    }
}

__global__ void two_waits(int *flags)
{
    if (threadIdx.x < 32) {
        wait_for(flags); // producer
        flags[512] = 1;
    } else {
        wait_for(flags + 64); // consumer
        flags[600 + threadIdx.x] = clock();
    }
}

static void inlined(char **)
{
    lookup<<<64, 32>>>(cells, 0);
    announce<<<64, 32>>>(cells, FAR);
}

static void graph(char **)
{
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t replayable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    for (int layer = 0; layer < LAYERS; layer++) {
        char name[16];
        snprintf(name, sizeof name, "layer %d", layer);
        nvtxRangePushA(name);
        long at = layer == BAD_LAYER ? FAR : 0;
        announce<<<1, 32, 0, stream>>>(cells, 0);
        lookup<<<64, 32, 0, stream>>>(cells, at); // node
        nvtxRangePop();
    }
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&replayable, captured));
    nvtxRangePushA("step 23");
    cudaGraphLaunch(replayable, stream);
}

/* Six equal launches are in flight, and the fourth faults. */
static void repeated(char **)
{
    for (int step = 1; step <= 6; step++)
        announce<<<64, 32>>>(cells, step == 4 ? FAR : 0);
}

static void hang(char **)
{
    two_waits<<<1, 128>>>(cells);
}

int main(int, char **argv)
{
    static const Scenario scenarios[] = {
        {"inlined", inlined}, {"graph", graph}, {"repeated", repeated}, {"hang", hang}};
    CHECK(cudaMalloc(&cells, 4096));
    CHECK(cudaMemset(cells, 0, 4096));
    int status = run_scenario(argv, scenarios);
    fprintf(stderr, "error %d\n", cudaDeviceSynchronize());
    return status;
}
