// fault_sites FAULT [graph|abort]: one fault among innocent launches. Prints the address that it
// will use, and the error. A comment `// at FAULT` marks each faulting line.
#include <stdint.h>

#include "scenario.h"

__global__ void innocent(int *to)
{
    to[threadIdx.x] += 1;
}

__device__ __forceinline__ void put(int *to)
{
    *to = 7; // at misaligned, at beyond
}

__global__ void store(int *to)
{
    put(to); // at call
}

__global__ void load(int *to, const int *from)
{
    *to = *from;
}

__global__ void in_global(int *to, int index)
{
    __shared__ int tile[32];
    asm volatile("red.global.add.s32 [%0], 1;" ::"l"(tile + index)); // at space
    *to = tile[0];
}

__global__ void add(int *to)
{
    atomicAdd(to, 1);
}

__global__ void scratch(int *to, int index)
{
    __shared__ int tile[32];
    tile[index] = 1; // at shared
    __syncthreads();
    *to = tile[0];
}

__device__ __noinline__ int descend(int depth)
{
    volatile int frame[2] = {depth, depth};
    return depth ? descend(depth - 1) + frame[0] * frame[1] : 0;
}

__global__ void recurse(int *to, int depth)
{
    *to = descend(depth);
}

int main(int, char **argv)
{
    const char *fault = argv[1], *then = argv[2] ? argv[2] : "";
    int *good;
    cudaStream_t stream;
    CHECK(cudaMalloc(&good, 1 << 20));
    CHECK(cudaStreamCreate(&stream));
    uintptr_t distance = same(fault, "misaligned") ? 1
                         : same(fault, "beyond")   ? 1UL << 60
                                                   : 1UL << 35;
    int *bad = (int *)((uintptr_t)good + distance + 0x1230);
    fprintf(stderr, "address: %p\n", bad);

    if (same(then, "graph"))
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    innocent<<<1, 32, 0, stream>>>(good);
    if (same(fault, "load"))
        load<<<1, 1, 0, stream>>>(good, bad);
    else if (same(fault, "add"))
        add<<<1, 1, 0, stream>>>(bad);
    else if (same(fault, "shared"))
        scratch<<<1, 1, 0, stream>>>(good, 1 << 20);
    else if (same(fault, "space"))
        in_global<<<1, 1, 0, stream>>>(good, 4);
    else if (same(fault, "stack"))
        recurse<<<1, 1, 0, stream>>>(good, 1 << 20);
    else if (!same(fault, "none"))
        store<<<1, 1, 0, stream>>>(bad);
    innocent<<<1, 32, 0, stream>>>(good);
    if (same(then, "graph")) {
        cudaGraph_t graph;
        cudaGraphExec_t exec;
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&exec, graph, 0));
        CHECK(cudaGraphLaunch(exec, stream));
    }
    fprintf(stderr, "error: %d\n", cudaDeviceSynchronize());
    if (same(then, "abort"))
        abort();
}
