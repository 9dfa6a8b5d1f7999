// Workloads of scripts/bench for --print-arg and --watch. Each launches one kernel COUNT times.
#include "serve.h"

enum { ELEMENTS = 1 << 20, THREADS = 256 };

__global__ void fill(float *buffer)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    buffer[i] = sinf(i);
}

__global__ void idle(float *)
{
}

__global__ void print_own(float *buffer)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    printf("a[%d] = %f\n", i, buffer[i]);
}

struct Workload {
    const char *name;
    void (*kernel)(float *);
    int blocks;
};

static const Workload workloads[] = {
    {"fill", fill, ELEMENTS / THREADS},
    {"idle", idle, 1},
    {"print-own", print_own, ELEMENTS / THREADS},
};

static Timing measure(const Workload &workload, int count)
{
    static float *buffer;
    if (!buffer)
        CHECK(cudaMalloc(&buffer, ELEMENTS * sizeof *buffer));
    double start = now();
    for (int i = 0; i < count; i++)
        workload.kernel<<<workload.blocks, THREADS>>>(buffer);
    CHECK(cudaDeviceSynchronize());
    fflush(stdout);
    double end = now();
    return {start, end, end - start};
}

int main(int argc, char **argv)
{
    return serve(argc, argv, workloads, measure);
}
