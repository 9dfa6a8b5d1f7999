// One kernel that prints, whose stack is FIXED, RECURSIVE or ALLOCATING.
#include <alloca.h>
#include <cstdio>

#ifdef RECURSIVE
__device__ __noinline__ int descend(int depth)
{
    return depth ? descend(depth - 1) * descend(depth / 2) : printf("%d\n", depth);
}
#endif

__global__ void kernel(int n)
{
#ifdef RECURSIVE
    descend(n);
#else
#ifdef ALLOCATING
    volatile int *frame = (int *)alloca(n);
#else
    volatile int frame[64];
#endif
    frame[n / 8] = n;
    printf("%d\n", frame[n / 16]);
#endif
}
