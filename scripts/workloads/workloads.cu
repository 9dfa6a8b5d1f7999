// Workloads of scripts/bench that launch one kernel COUNT times, and measure the GPU's time.
#include "serve.h"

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

// The digits of real data follow no pattern, so they compress far worse than those of real().
__global__ void sines()
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    printf("a[%d] = %f\n", i, sinf(i));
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
    {"sines", sines, 4096, 256, false},
    {"string", string, 4096, 256, false},
    {"sparse", sparse, 200000, 256, false},
    {"line", dense, 1, 1, true},
    {"cannot-print", cannot_print, 1, 1, false},
    {"could-print", could_print, 1, 1, false},
};

static Timing measure(const Workload &workload, int count)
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
    return {start, end, milliseconds * 1e-3};
}

int main(int argc, char **argv)
{
    return serve(argc, argv, workloads, measure);
}
