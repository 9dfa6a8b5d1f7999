// Five threads print from a kernel and from a device function.
//
//     nvcc -arch=native -lineinfo -o hello hello.cu
//     cuscribe run ./hello [VALUE]
#include <stdio.h>
#include <stdlib.h>

__device__ __noinline__ void show_share(float value)
{
    printf("thread %d has %.2f\n", threadIdx.x, value * threadIdx.x);
}

__global__ void hello(float last_value)
{
    printf("hello from thread %d\n", threadIdx.x);
    show_share(threadIdx.x == blockDim.x - 1 ? last_value : 1.5F);
}

int main(int argc, char **argv)
{
    hello<<<1, 5>>>(argc > 1 ? strtof(argv[1], NULL) : 1.5F);
    cudaError_t status = cudaGetLastError();
    if (status != cudaSuccess) {
        fprintf(stderr, "hello: %s\n", cudaGetErrorString(status));
        return 1;
    }
    cudaDeviceReset();
    return 0;
}
