// Inlined calls: of our own, from NVIDIA's headers, and in several functions.
__device__ __forceinline__ void wait_for(volatile int *flag)
{
    while (*flag == 0) { // SPIN
    }
}

__device__ __forceinline__ void wait_for_next(int *flags)
{
    wait_for(flags + threadIdx.x); // NESTED
}

__global__ void two_waits(int *flags, int *out)
{
    if (threadIdx.x < 32) {
        wait_for(flags); // FIRST
        out[0] = __ldg(flags + 7);
    } else {
        wait_for_next(flags); // SECOND
        atomicAdd(out, 1);
    }
}

__device__ __noinline__ void called(int *flags)
{
    wait_for_next(flags); // OTHER
}

__global__ void caller(int *flags)
{
    called(flags);
}
