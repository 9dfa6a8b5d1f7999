// Short kernels that end on a bad access, of which the driver dumps only some.
#include <iostream>
#include <thread>
#include <unistd.h>

#include "scenario.h"

__global__ void store(int *wild, int *)
{
    *wild = 7;
}

__global__ void add(int *wild, int *)
{
    atomicAdd(wild, 1);
}

__global__ void load(int *wild, int *good)
{
    *good = *wild;
}

__global__ void prefetch(int *wild, int *)
{
    asm volatile("prefetch.global.L2 [%0];" : : "l"(wild));
}

__global__ void innocent(int *good)
{
    *good = 1;
}

// Lets the host queue the launches behind it.
__global__ void linger()
{
    for (int i = 0; i < 100; i++)
        __nanosleep(1000000);
}

__global__ void greet()
{
    printf("kernel\n");
}

// swallowed KERNEL sync|exit|idle|polled|queued
int main(int, char **argv)
{
    int *good;
    CHECK(cudaMalloc(&good, 4));
    int *wild = good + (1L << 33);
    std::ios::sync_with_stdio(false);
    printf("stdio %p\n", wild);
    std::cout << "iostream\n";
    fputs("file\n", fopen("own-file", "w"));
    if (same(argv[2], "polled")) {
        cudaStream_t idle;
        CHECK(cudaStreamCreateWithFlags(&idle, cudaStreamNonBlocking));
        for (int i = 0; i < 4; i++)
            std::thread([=] {
                while (cudaStreamQuery(idle) == cudaSuccess)
                    ;
            }).detach();
    }
    auto kernel = same(argv[1], "store")  ? store
                  : same(argv[1], "add")  ? add
                  : same(argv[1], "load") ? load
                                          : prefetch;
    int others = same(argv[2], "queued") ? 200 : 0;
    cudaFuncAttributes loaded;
    CHECK(cudaFuncGetAttributes(&loaded, kernel));
    CHECK(cudaFuncGetAttributes(&loaded, innocent));
    greet<<<1, 1>>>();
    CHECK(cudaDeviceSynchronize());
    if (others)
        linger<<<1, 1>>>();
    for (int i = 0; i <= 2 * others; i++)
        if (i == others)
            kernel<<<1, 1>>>(wild, good);
        else
            innocent<<<1, 1>>>(good);
    if (same(argv[2], "idle"))
        sleep(60);
    if (same(argv[2], "exit"))
        return usleep(500000);
    fprintf(stderr, "went on with %d\n", cudaDeviceSynchronize());
}
