// The kernel that Hello.java loads.
#include <stdio.h>

extern "C" __global__ void hello()
{
    printf("hello from block %d thread %d\n", blockIdx.x, threadIdx.x);
}
