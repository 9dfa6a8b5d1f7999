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

// Prints the very text that --print-arg does for half the buffer, before and after a launch.
__global__ void print_exact(float *buffer)
{
    int i = (blockIdx.x * blockDim.x + threadIdx.x) % (ELEMENTS / 2);
    printf(blockIdx.x < gridDim.x / 2 ? "arg0.in[%d] = %.17g\n" : "arg0.out[%d] = %.17g\n", i,
           buffer[i]);
}

__global__ void print_rounded(float *buffer)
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
    {"print-exact", print_exact, ELEMENTS / THREADS},
    {"print-rounded", print_rounded, ELEMENTS / THREADS},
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
