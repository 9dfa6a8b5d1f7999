// 600 x 600 blocks of 2 x 2 threads print 1,440,000 lines, more than the default FIFO holds.
//
//     nvcc -arch=native -o grid grid.cu
//     ./grid | wc -l                  # stock CUDA loses lines
//     ./grid 536870912 | wc -l        # unless its FIFO has enough bytes
//     cuscribe run ./grid | wc -l
#include <stdio.h>
#include <stdlib.h>

__global__ void grid()
{
    printf("block %d,%d thread %d,%d\n", blockIdx.x, blockIdx.y, threadIdx.x, threadIdx.y);
}

static void check(cudaError_t status)
{
    if (status != cudaSuccess) {
        fprintf(stderr, "grid: %s\n", cudaGetErrorString(status));
        exit(1);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1)
        check(cudaDeviceSetLimit(cudaLimitPrintfFifoSize, strtoull(argv[1], NULL, 10)));
    grid<<<dim3(600, 600), dim3(2, 2)>>>();
    check(cudaGetLastError());
    check(cudaDeviceSynchronize());
    return 0;
}
