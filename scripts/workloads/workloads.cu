// The CUDA workloads of scripts/bench.
//
// Usage: workloads REPLY_DESCRIPTOR [FIFO_BYTES]
// Each line on stdin is `NAME COUNT`. The reply is when those launches began and when their sync
// returned, on the monotonic clock, and the time that the GPU took, all in seconds.
#include <time.h>

#include "scenario.h"

__global__ void grid()
{
    printf("block %d,%d\n", blockIdx.x, blockIdx.y);
}

__global__ void dense()
{
    printf("block %d thread %d\n", blockIdx.x, threadIdx.x);
}

__global__ void real()
{
    int index = blockIdx.x * blockDim.x + threadIdx.x;
    printf("index %d value %f\n", index, index * 0.37F);
}

__global__ void string()
{
    printf("thread %d is %s\n", threadIdx.x, threadIdx.x % 3 ? "inside the tile" : "on its edge");
}

__global__ void sparse()
{
    if (threadIdx.x == 0)
        printf("block %d of %d\n", blockIdx.x, gridDim.x);
}

__global__ void cannot_print()
{
}

__global__ void could_print()
{
    if (threadIdx.x > 0)
        printf("thread %d\n", threadIdx.x);
}

struct Workload {
    const char *name;
    void (*kernel)();
    dim3 blocks;
    dim3 threads;
    bool sync_each;
};

static const Workload workloads[] = {
    {"grid", grid, dim3(600, 600), dim3(2, 2), false},
    {"dense", dense, 4096, 256, false},
    {"float", real, 4096, 256, false},
    {"string", string, 4096, 256, false},
    {"sparse", sparse, 200000, 256, false},
    {"line", dense, 1, 1, true},
    {"cannot-print", cannot_print, 1, 1, false},
    {"could-print", could_print, 1, 1, false},
};

static double now()
{
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void measure(const Workload &workload, int count, int replies)
{
    cudaEvent_t before, after;
    CHECK(cudaEventCreate(&before));
    CHECK(cudaEventCreate(&after));
    // Loads the kernel, and takes the GPU back from the process that this one alternates with.
    workload.kernel<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());

    double start = now();
    CHECK(cudaEventRecord(before));
    for (int i = 0; i < count; i++) {
        workload.kernel<<<workload.blocks, workload.threads>>>();
        if (workload.sync_each)
            CHECK(cudaDeviceSynchronize());
    }
    CHECK(cudaEventRecord(after));
    CHECK(cudaDeviceSynchronize());
    fflush(stdout);
    double end = now();

    float milliseconds;
    CHECK(cudaGetLastError());
    CHECK(cudaEventElapsedTime(&milliseconds, before, after));
    CHECK(cudaEventDestroy(before));
    CHECK(cudaEventDestroy(after));
    dprintf(replies, "%.9f %.9f %.9f\n", start, end, milliseconds * 1e-3);
}

int main(int argc, char **argv)
{
    CHECK(argc < 2);
    if (argc > 2)
        CHECK(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, number(argv[2])));
    char name[32], count[32];
    while (scanf("%31s %31s", name, count) == 2) {
        for (const Workload &workload : workloads) {
            if (same(workload.name, name))
                measure(workload, number(count), number(argv[1]));
        }
    }
    return 0;
}
