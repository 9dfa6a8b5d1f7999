// The first of two warp groups gives up all but 24 registers, as FlashAttention's producers do.
#include <stdio.h>

extern "C" __global__ void __maxnreg__(64) loaded(int launch)
{
    if (threadIdx.x < 128) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
        printf("loaded#%d b(%u,0,0) t(%u,0,0) %s\n", launch, blockIdx.x, threadIdx.x, "0");
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 104;");
    }
}
