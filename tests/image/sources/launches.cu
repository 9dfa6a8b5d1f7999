// Launches from the device, and kernels whose names nvcc decorates. It needs -rdc.
#include <cstdio>

namespace outer
{
namespace
{
template <typename Action> __global__ void child(Action action)
{
    action();
}
} // namespace
} // namespace outer

static __global__ void hidden()
{
    printf("hidden\n");
}

__global__ void parent()
{
    outer::child<<<1, 1>>>([] { printf("child\n"); });
}

__global__ void bystander(int *x)
{
    *x = 1;
}

void launch()
{
    hidden<<<1, 1>>>();
}
