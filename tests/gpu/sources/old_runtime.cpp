// Launches through cudart 11, which loads modules past every hook. Today's nvcc cannot build for
// that runtime, so this makes the calls that nvcc 11 would have generated.
#include <vector_types.h>

#include "scenario.h"

extern "C" {
void **__cudaRegisterFatBinary(void *wrapper);
void __cudaRegisterFatBinaryEnd(void **handle);
void __cudaRegisterFunction(void **handle, const char *key, const char *symbol, const char *name,
                            int thread_limit, void *, void *, void *, void *, void *);
int cudaLaunchKernel(const void *key, dim3 grid, dim3 block, void **arguments, size_t shared,
                     void *stream);
int cudaDeviceSynchronize();
}

// old_runtime FATBIN
int main(int, char **argv)
{
    static const char name[] = "loaded";
    static struct {
        int magic, version;
        const void *image, *unused;
    } wrapper = {0x466243B1, 1, contents(argv[1]), NULL};
    void **handle = __cudaRegisterFatBinary(&wrapper);
    __cudaRegisterFunction(handle, name, name, name, -1, NULL, NULL, NULL, NULL, NULL);
    __cudaRegisterFatBinaryEnd(handle);
    for (int launch = 1; launch <= 2; launch++) {
        void *arguments[] = {&launch};
        CHECK(cudaLaunchKernel(name, 2, 4, arguments, 0, NULL));
        CHECK(cudaDeviceSynchronize());
    }
    return 0;
}
