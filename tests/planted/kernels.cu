// The interpreter's kernels on a GPU. standin_kernels.c has the same for the stand-in.
#include <assert.h>
#include <stdio.h>

#include "orders.h"

constexpr uint64_t WILD_ADDRESS = 0x100000;

static __device__ __forceinline__ uint64_t nanoseconds()
{
    uint64_t now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

static __device__ __forceinline__ void wait_for(const volatile int *flag, uint64_t microseconds)
{
    for (uint64_t start = nanoseconds();
         !(flag && *flag) && nanoseconds() - start < microseconds * 1000;)
        __nanosleep(10000);
}

// Returns false if the thread is to fail its assert.
static __device__ __forceinline__ bool obey(const orders *own)
{
#if __CUDA_ARCH__ >= 900
    cudaTriggerProgrammaticLaunchCompletion();
    if (own->awaits)
        cudaGridDependencySynchronize();
#endif
    int action = own->action;
    if (action == ACT_LINGER)
        wait_for(nullptr, 200);
    if (action < ACT_LOAD || blockIdx.x != BLOCKS - 1 || threadIdx.x)
        return true;
    volatile gate *shared = (gate *)own->gate;
    volatile int *scratch = (int *)own->scratch;
    volatile int *bad = (int *)(action == ACT_MISALIGN ? own->scratch + 1 : WILD_ADDRESS);
    wait_for(&shared->is_open, GATE_MILLISECONDS * 1000);
    shared->is_passed = 1;
    __threadfence_system();
    if (action == ACT_LOAD || action == ACT_MISALIGN)
        *scratch = *bad;
    else if (action == ACT_STORE)
        *bad = 1;
    else if (action == ACT_TRAP)
        __trap();
    else if (action == ACT_HANG)
        wait_for(nullptr, HANG_MILLISECONDS * 1000);
    return action != ACT_ASSERT;
}

static __device__ __forceinline__ void say(const orders *own)
{
    if (!threadIdx.x)
        printf("line %d block %u\n", own->line, blockIdx.x);
}

__global__ void silent(const orders *own)
{
    obey(own);
}

__global__ void talker(const orders *own)
{
    say(own);
    obey(own);
}

__global__ void reduce(const orders *own)
{
    bool is_fine = obey(own);
    assert(is_fine);
}

struct Row {
    __device__ void reduce(bool is_fine) const
    {
        assert(is_fine);
    }
};

__global__ void softmax(const orders *own)
{
    Row().reduce(obey(own));
}

template <typename T> __global__ void twin(const orders *own)
{
    say(own);
    bool is_fine = obey(own);
    assert(is_fine);
}

template __global__ void twin<int>(const orders *);
template __global__ void twin<float>(const orders *);
