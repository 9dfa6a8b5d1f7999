// As module.cu, with no printf but with as many system-wide fences as cuscribe's has.
constexpr int FENCES = 5;

__device__ volatile int word;

extern "C" __global__ void loaded(int launch)
{
#pragma unroll
    for (int i = 0; i < FENCES; i++) {
        word = launch + i;
        __threadfence_system();
    }
}
