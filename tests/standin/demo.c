/* examples/grid.cu for the stand-in driver: prints more than stock printf's FIFO holds. */
#include <stdio.h>
#include <stdlib.h>

#include "standin.h"
#include "support/fake_cubin.h"

enum { DEFAULT_SIDE = 200, BLOCK_SIDE = 2 };

KERNEL(grid)
{
    gpu->printf("block %u,%u thread %u,%u\n", gpu->block[0], gpu->block[1], gpu->thread[0],
                gpu->thread[1]);
}

static void check(CUresult result)
{
    const char *name;
    if (result && !cuGetErrorName(result, &name)) {
        fprintf(stderr, "demo: %s\n", name);
        exit(EXIT_FAILURE);
    }
}

int main(int argc, char **argv)
{
    unsigned side = argc > 1 ? (unsigned)strtoul(argv[1], NULL, 10) : DEFAULT_SIDE;
    struct buffer cubin = {0};
    fake_cubin(&cubin, STANDIN_SM,
               &(struct fake_function){.name = "grid", .calls = {"vprintf"}, .is_kernel = true}, 1);
    CUcontext context;
    CUmodule module;
    CUfunction function;
    check(cuInit(0));
    check(cuCtxCreate_v2(&context, 0, 0));
    check(cuModuleLoadData(&module, cubin.data));
    check(cuModuleGetFunction(&function, module, "grid"));
    fprintf(stderr, "launching %u threads that print one line each\n",
            side * side * BLOCK_SIDE * BLOCK_SIDE);
    check(cuLaunchKernel(function, side, side, 1, BLOCK_SIDE, BLOCK_SIDE, 1, 0, NULL, NULL, NULL));
    check(cuCtxSynchronize());
    check(cuCtxDestroy_v2(context));
    buffer_free(&cubin);
    return EXIT_SUCCESS;
}
