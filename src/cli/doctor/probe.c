#include "probe.h"

#include <dlfcn.h>
#include <err.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The probe declares the driver's API itself, so that it shares no mistake with the shim that it
 * tests. */
typedef int CUresult, CUdevice;
typedef void *CUcontext, *CUmodule, *CUfunction, *CUstream;

enum { CUDA_SUCCESS = 0, CUDA_ERROR_NOT_FOUND = 500, CU_LIMIT_PRINTF_FIFO_SIZE = 1 };
enum { ATTRIBUTE_MULTIPROCESSORS = 16, ATTRIBUTE_WATCHDOG = 17 };
enum { ATTRIBUTE_SM_MAJOR = 75, ATTRIBUTE_SM_MINOR = 76 };

// clang-format off
#define PROBE_CALLS(X) \
    X(cuInit, (unsigned)) \
    X(cuDriverGetVersion, (int *)) \
    X(cuGetErrorName, (CUresult, const char **)) \
    X(cuDeviceGetCount, (int *)) \
    X(cuDeviceGet, (CUdevice *, int)) \
    X(cuDeviceGetName, (char *, int, CUdevice)) \
    X(cuDeviceGetAttribute, (int *, int, CUdevice)) \
    X(cuDeviceTotalMem_v2, (size_t *, CUdevice)) \
    X(cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice)) \
    X(cuDevicePrimaryCtxRelease_v2, (CUdevice)) \
    X(cuCtxPushCurrent_v2, (CUcontext)) \
    X(cuCtxPopCurrent_v2, (CUcontext *)) \
    X(cuCtxGetLimit, (size_t *, int)) \
    X(cuCtxSynchronize, (void)) \
    X(cuModuleLoadData, (CUmodule *, const void *)) \
    X(cuModuleGetFunction, (CUfunction *, CUmodule, const char *)) \
    X(cuLaunchKernel, (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, \
                       unsigned, CUstream, void **, void **))
// clang-format on

static struct {
#define FIELD(name, parameters) CUresult(*name) parameters;
    PROBE_CALLS(FIELD)
} cuda;

/* The self-test's kernel: each thread prints PROBE_FORMAT, with its block and thread, and a
 * newline. `text` is that format in ASCII codes. */
static const char kernel_ptx[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".extern .func (.param .b32 result) vprintf(.param .b64 format, .param .b64 arguments);\n"
    ".global .align 1 .b8 text[20] = {98, 108, 111, 99, 107, 32, 37, 100, 32,\n"
    "    116, 104, 114, 101, 97, 100, 32, 37, 100, 10, 0};\n"
    ".visible .entry " PROBE_KERNEL "()\n"
    "{\n"
    "    .local .align 8 .b8 values[8];\n"
    "    .reg .b32 %r<2>;\n"
    "    .reg .b64 %rd<2>;\n"
    "    mov.u32 %r0, %ctaid.x;\n"
    "    mov.u32 %r1, %tid.x;\n"
    "    st.local.v2.u32 [values], {%r0, %r1};\n"
    "    cvta.global.u64 %rd0, text;\n"
    "    cvta.local.u64 %rd1, values;\n"
    "    {\n"
    "        .param .b64 format;\n"
    "        .param .b64 arguments;\n"
    "        .param .b32 result;\n"
    "        st.param.b64 [format], %rd0;\n"
    "        st.param.b64 [arguments], %rd1;\n"
    "        call.uni (result), vprintf, (format, arguments);\n"
    "    }\n"
    "    ret;\n"
    "}\n";

static void *open_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
#define LOOK_UP(name, parameters) *(void **)&cuda.name = dlsym(library, #name);
    if (library) {
        PROBE_CALLS(LOOK_UP)
    }
    return library;
}

#define CALL(name, ...) (cuda.name ? cuda.name(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND)

/* True if the call succeeds. Otherwise `error` names the call and its result. */
#define TRY(error, name, ...) succeeded(CALL(name, __VA_ARGS__), #name, error)

static bool succeeded(CUresult result, const char *call, char error[PROBE_TEXT_SIZE])
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *name = NULL;
    CALL(cuGetErrorName, result, &name);
    snprintf(error, PROBE_TEXT_SIZE, "%s gave %s (%d)", call, name ? name : "an error", result);
    return false;
}

/* Makes the device's primary context current, which is the context that the CUDA runtime and the
 * frameworks use. */
static bool enter_context(CUdevice device, char *error)
{
    CUcontext context = NULL;
    return TRY(error, cuDevicePrimaryCtxRetain, &context, device) &&
           TRY(error, cuCtxPushCurrent_v2, context);
}

static void leave_context(CUdevice device)
{
    CUcontext context;
    CALL(cuCtxPopCurrent_v2, &context);
    CALL(cuDevicePrimaryCtxRelease_v2, device);
}

static int attribute(CUdevice device, int which)
{
    int value = 0;
    CALL(cuDeviceGetAttribute, &value, which, device);
    return value;
}

static void describe_gpu(int ordinal, struct gpu_info *gpu)
{
    CUdevice device = 0;
    if (!TRY(gpu->error, cuDeviceGet, &device, ordinal))
        return;
    CALL(cuDeviceGetName, gpu->name, sizeof gpu->name - 1, device);
    CALL(cuDeviceTotalMem_v2, &gpu->memory, device);
    gpu->major = attribute(device, ATTRIBUTE_SM_MAJOR);
    gpu->minor = attribute(device, ATTRIBUTE_SM_MINOR);
    gpu->multiprocessors = attribute(device, ATTRIBUTE_MULTIPROCESSORS);
    gpu->has_watchdog = attribute(device, ATTRIBUTE_WATCHDOG);
    if (enter_context(device, gpu->error)) {
        CALL(cuCtxGetLimit, &gpu->fifo, CU_LIMIT_PRINTF_FIFO_SIZE);
        leave_context(device);
    }
}

static void describe_driver(struct driver_info *driver)
{
    void *library = open_driver();
    struct link_map *map;
    if (!library || dlinfo(library, RTLD_DI_LINKMAP, &map) != 0) {
        snprintf(driver->error, sizeof driver->error, "%s", dlerror());
        return;
    }
    if (!realpath(map->l_name, driver->driver_path))
        snprintf(driver->driver_path, sizeof driver->driver_path, "%s", map->l_name);
    CALL(cuDriverGetVersion, &driver->driver_version);
    driver->init_result = CALL(cuInit, 0);
    int count = 0;
    if (succeeded(driver->init_result, "cuInit", driver->error))
        TRY(driver->error, cuDeviceGetCount, &count);
    for (int i = 0; i < count && i < PROBE_MOST_GPUS; i++)
        describe_gpu(driver->gpu_count++, &driver->gpus[i]);
}

static bool print_on(int ordinal, char *error)
{
    CUdevice device = 0;
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    return TRY(error, cuInit, 0) && TRY(error, cuDeviceGet, &device, ordinal) &&
           enter_context(device, error) && TRY(error, cuModuleLoadData, &module, kernel_ptx) &&
           TRY(error, cuModuleGetFunction, &kernel, module, PROBE_KERNEL) &&
           TRY(error, cuLaunchKernel, kernel, PROBE_BLOCKS, 1, 1, PROBE_THREADS, 1, 1, 0, NULL,
               NULL, NULL) &&
           TRY(error, cuCtxSynchronize, );
}

int probe_main(const char *task)
{
    if (strcmp(task, PROBE_DESCRIBE) == 0) {
        struct driver_info *driver =
            mmap(NULL, sizeof *driver, PROT_READ | PROT_WRITE, MAP_SHARED, STDIN_FILENO, 0);
        if (driver == MAP_FAILED)
            err(EXIT_FAILURE, "cannot map the probe's answer");
        describe_driver(driver);
        return EXIT_SUCCESS;
    }
    if (!open_driver())
        errx(EXIT_FAILURE, "%s", dlerror());
    char error[PROBE_TEXT_SIZE];
    if (!print_on(atoi(task), error))
        errx(EXIT_FAILURE, "%s", error);
    return EXIT_SUCCESS;
}
