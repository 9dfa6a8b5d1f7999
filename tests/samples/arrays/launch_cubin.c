/* Launches the kernel that warp_tile.py compiled, as Warp would: launch_cubin CUBIN. */
#include <cuda.h>
#include <stdint.h>

enum { THREADS = 32, SHARED_BYTES = 1024 };

int main(int argc, char **argv)
{
    struct {
        uint32_t shape;
        size_t size, threads_per_coordinate;
    } bounds = {THREADS, THREADS, 1};
    void *arguments[] = {&bounds};
    CUcontext context;
    CUmodule module;
    CUfunction kernel;
    return argc != 2 || cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) ||
           cuCtxSetCurrent(context) || cuModuleLoad(&module, argv[1]) ||
           cuModuleGetFunction(&kernel, module, "tiles_cuda_kernel_forward") ||
           cuLaunchKernel(kernel, 1, 1, 1, THREADS, 1, 1, SHARED_BYTES, NULL, arguments, NULL) ||
           cuCtxSynchronize();
}
