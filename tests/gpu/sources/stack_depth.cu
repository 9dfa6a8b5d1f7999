// Each argument is a step. With FIXED_STACKS, no kernel's stack can grow.
#include <alloca.h>

#include "scenario.h"

template <int BYTES, bool PRINTS> __global__ void framed(int at, int *out)
{
    volatile int frame[BYTES / sizeof(int)];
    frame[at] = BYTES;
    *out = frame[at / 2];
    if (PRINTS)
        printf("frame of %d\n", frame[at]);
}

#ifndef FIXED_STACKS
__device__ __noinline__ int descend(int depth, volatile int *above)
{
    volatile int frame[8];
    frame[depth & 7] = *above + 1;
    if (depth == 0)
        return printf("reached %d\n", frame[0]);
    return descend(depth - 1, frame + (depth & 7)) + frame[depth & 7];
}

__global__ void recursive(int depth, int *out)
{
    *out = descend(depth, out + 1);
}

__global__ void allocating(int depth, int *out)
{
    volatile int *block = (int *)alloca(16 * depth + 16);
    block[out[1]] = depth + 1;
    printf("reached %d\n", block[0]);
    *out = block[0];
}
#endif

typedef void Kernel(int, int *);

static Kernel *kernel_named(const char *name)
{
    static const struct {
        const char *name;
        Kernel *kernel;
    } kernels[] = {
        {"silent-1100", framed<1100, false>},
        {"silent-4000", framed<4000, false>},
        {"printing-16", framed<16, true>},
        {"printing-960", framed<960, true>},
        {"printing-3000", framed<3000, true>},
#ifndef FIXED_STACKS
        {"recursive", recursive},
        {"allocating", allocating},
#endif
    };
    for (const auto &each : kernels)
        if (same(name, each.name))
            return each.kernel;
    exit(2);
}

static void replay(Kernel *kernel, int *out)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t instance;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    kernel<<<1, 1, 0, stream>>>(0, out);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphInstantiate(&instance, graph));
    CHECK(cudaGraphLaunch(instance, stream));
}

// Steps: a limit to set, KERNEL, graph:KERNEL, or deepen:KERNEL, which goes on until it overflows.
int main(int, char **argv)
{
    int *out;
    CHECK(cudaMalloc(&out, 8));
    CHECK(cudaMemset(out, 0, 8));
    for (const char *step; (step = *++argv);) {
        if (*step <= '9') {
            printf("host: set returned %d\n", cudaDeviceSetLimit(cudaLimitStackSize, number(step)));
        } else if (!strncmp(step, "graph:", 6)) {
            replay(kernel_named(step + 6), out);
        } else if (!strncmp(step, "deepen:", 7)) {
            for (int depth = 0; cudaDeviceSynchronize() == cudaSuccess; depth++)
                kernel_named(step + 7)<<<1, 1>>>(depth, out);
            return 0;
        } else {
            kernel_named(step)<<<1, 1>>>(0, out);
        }
        size_t limit;
        CHECK(cudaDeviceSynchronize());
        CHECK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
        printf("host: after %s the limit is %zu\n", step, limit);
    }
}
