/*
 * A stand-in for libcuda that runs kernels on CPU threads, as programs see it. It reads:
 *
 *   STANDIN_DEVICES=... each device's architecture, as 90,120; one sm_90 if unset
 *   STANDIN_QUIRKS=...  any of these words:
 *     hidden-counter    the last grid id is not where the shim looks for it
 *     branch-ids        each branch and join of a graph takes a grid id of its own
 *     old-driver        the calls that came after CUDA 12.2 give CUDA_ERROR_NOT_FOUND
 *     lazy-libraries    a library's image is not looked at until a context needs it
 *     skewed-counter    after 20 ids, the count that the shim finds runs ahead of the ids
 *     shared-queue      the shim's own stream waits for all that was queued before, anywhere
 *     one-queue         work starts in the order of queueing, whatever its stream, as where streams
 *                       share a hardware queue. Event records hold nothing up
 *     loads-wait        a module's load waits for the work of its context, and meanwhile no
 *                       event can be created or destroyed
 *     moved-entry       a CUfunction has its code's address in another word than usual
 *     short-reply       the reply about warp errors has another size than usual
 *     no-stream-ids     a stream does not keep its last grid id
 *     shared-stream-ids all streams keep it in one place
 *     no-stream-writes  cuStreamWriteValue64 fails
 *     many-registers    each kernel has 76 registers, so a block has at most 768 threads
 *     no-pinning        cuMemHostRegister fails
 *     scarce-pins       it fails for more than 2 MiB
 *     no-linker         cuLinkComplete fails
 *     no-grafts         an image that defines our vprintf for its own kernels is refused
 *     late-refusal      such an image loads, and its kernel `beta` is refused when it is asked for
 *     no-groups         cubins are not found in a fatbin's group of entries (nvcc --concat)
 *     linker-takes-all  the linker disregards CUDA_FORCE_JIT, CUDA_DISABLE_JIT and their kin
 */
#ifndef CUSCRIBE_STANDIN_H
#define CUSCRIBE_STANDIN_H

#include "shim/cuda/driver.h"

enum {
    CUDA_ERROR_INVALID_VALUE = 1,
    CUDA_ERROR_NOT_INITIALIZED = 3,
    CUDA_ERROR_DEINITIALIZED = 4,
    CUDA_ERROR_INVALID_DEVICE = 101,
    CUDA_ERROR_INVALID_IMAGE = 200,
    CUDA_ERROR_INVALID_CONTEXT = 201,
    CUDA_ERROR_NO_BINARY_FOR_GPU = 209,
    CUDA_ERROR_INVALID_PTX = 218,
    CUDA_ERROR_JIT_COMPILATION_DISABLED = 223,
    CUDA_ERROR_FILE_NOT_FOUND = 301,
    CUDA_ERROR_INVALID_HANDLE = 400,
    CUDA_ERROR_CONTEXT_IS_DESTROYED = 709,
    CUDA_ERROR_ASSERT = 710,
    CUDA_ERROR_LAUNCH_FAILED = 719,
    CUDA_ERROR_NOT_SUPPORTED = 801,
    CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED = 900,
    CUDA_ERROR_STREAM_CAPTURE_INVALIDATED = 901,
    CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE = 910,
};

enum { STANDIN_SM = 90, STANDIN_VERSION = 13000, DEFAULT_FIFO_SIZE = 8650752 };
enum { PROC_ADDRESS_PER_THREAD = 2, CU_LIBRARY_BINARY_IS_PRESERVED = 1 };
enum { DEPENDENT_LAUNCH_ATTRIBUTE = 6 }; /* CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION */
enum { ASK_CONTEXT = 1, ASK_MEMORY_TYPE = 2, ASK_IS_MANAGED = 8, ASK_DEVICE_ORDINAL = 9 };
enum { ASK_RANGE_START = 11, ASK_RANGE_SIZE = 12 };

/* CUipcMemHandle. The stand-in puts `size` bytes at `address`, if `check` is their sum. */
struct ipc_handle {
    uint64_t address, size, unused[5], check;
};

/* What one thread of a kernel knows and can do. */
struct gpu {
    unsigned block[3];
    unsigned thread[3];
    int (*printf)(const char *format, ...);
    /* The same, from a call at that offset in a function; one that the module lacks is inlined. */
    int (*printf_at)(const char *function, unsigned offset, const char *format, ...);
    void (*fail_assert)(const char *expression, const char *file, unsigned line);
    void (*fail_assert_in)(const char *function, const char *expression, const char *file,
                           unsigned line);
    void (*fault)(CUresult error);
    /* The same, with a warp error of the instruction at that offset in a function. */
    void (*fault_at)(CUresult error, const char *function, unsigned offset, uint64_t address);
    void (*fault_in_next_printf)(void);
    void (*pause_in_next_printf)(unsigned milliseconds); /* Before it seals its record. */
    void (*pause)(void);                                 /* For loops that wait. */
    void (*await_primary)(void);                         /* cudaGridDependencySynchronize */
    /* The child runs once the calling grid has ended. */
    void (*launch)(const char *kernel, unsigned blocks, unsigned threads, uint64_t argument);
};

/* A kernel is a function that the program exports under the name that its cubin has for it. */
typedef void kernel_body(const struct gpu *gpu, uint64_t argument);

#define KERNEL(name)                                         \
    __attribute__((visibility("default"))) kernel_body name; \
    void name(__attribute__((unused)) const struct gpu *gpu, \
              __attribute__((unused)) uint64_t argument)

// clang-format off
#define LAUNCH_PARAMETERS \
    CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
    unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream stream, void **parameters

/* The calls that only applications make. standinLoadUnseen loads as cudart 11.8 does.
 * standinDeclare gives a kernel parameters of these sizes, and keeps both pointers.
 * standinCountWrites counts the stream writes, made in a busy stream, that change what overlaps:
 * those with no work behind them, and those directly ahead of a dependent launch. */
#define APPLICATION_CALLS(X) \
    X(standinLoadUnseen, (CUmodule *module, const void *image)) \
    X(standinDeclare, (const char *kernel, unsigned count, const unsigned *sizes)) \
    X(standinAddConditionalNode, (CUgraph graph)) \
    X(standinCountMarkers, (unsigned *count)) \
    X(standinCountWrites, (unsigned *trailing, unsigned *splitting)) \
    X(cuInit, (unsigned flags)) \
    X(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags)) \
    X(cuGetProcAddress_v2, (const char *name, void **function, int version, uint64_t flags, \
                            int *status)) \
    X(cuGetExportTable, (const void **table, const void *id)) \
    X(cuDeviceGet, (CUdevice *device, int ordinal)) \
    X(cuDeviceTotalMem_v2, (size_t *bytes, CUdevice device)) \
    X(cuDevicePrimaryCtxRelease, (CUdevice device)) \
    X(cuDevicePrimaryCtxReset, (CUdevice device)) \
    X(cuDevicePrimaryCtxReset_v2, (CUdevice device)) \
    X(cuCtxCreate, (CUcontext *context, unsigned flags, CUdevice device)) \
    X(cuCtxCreate_v3, (CUcontext *context, void *affinities, int count, unsigned flags, \
                       CUdevice device)) \
    X(cuCtxCreate_v4, (CUcontext *context, void *parameters, unsigned flags, CUdevice device)) \
    X(cuCtxSetCurrent, (CUcontext context)) \
    X(cuCtxDetach, (CUcontext context)) \
    X(cuCtxSynchronize_v2, (CUcontext context)) \
    X(cuGreenCtxCreate, (CUgreenCtx *green, void *resources, CUdevice device, unsigned flags)) \
    X(cuGreenCtxDestroy, (CUgreenCtx green)) \
    X(cuGreenCtxStreamCreate, (CUstream *stream, CUgreenCtx green, unsigned flags, int priority)) \
    X(cuModuleLoad, (CUmodule *module, const char *path)) \
    X(cuModuleLoadDataEx, (CUmodule *module, const void *image, unsigned count, int *options, \
                           void **values)) \
    X(cuModuleLoadFatBinary, (CUmodule *module, const void *image)) \
    X(cuLibraryLoadFromFile, (CUlibrary *library, const char *path, int *jit_options, \
                              void **jit_values, unsigned jit_count, int *options, void **values, \
                              unsigned count)) \
    X(cuMemcpyHtoDAsync_v2_ptsz, (CUdeviceptr to, const void *from, size_t size, CUstream stream)) \
    X(cuMemcpyDtoDAsync_v2, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemcpyDtoDAsync_v2_ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemcpyAsync_ptsz, (CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemsetD8_v2, (CUdeviceptr to, unsigned char value, size_t size)) \
    X(cuMemsetD8Async_ptsz, (CUdeviceptr to, unsigned char value, size_t size, CUstream stream)) \
    X(cuMemsetD32Async_ptsz, (CUdeviceptr to, unsigned value, size_t count, CUstream stream)) \
    X(cuMemAllocPitch_v2, (CUdeviceptr *address, size_t *pitch, size_t width, size_t height, \
                           unsigned element)) \
    X(cuMemAllocManaged, (CUdeviceptr *address, size_t size, unsigned flags)) \
    X(cuMemHostAlloc, (void **memory, size_t size, unsigned flags)) \
    X(cuIpcGetMemHandle, (struct ipc_handle *handle, CUdeviceptr address)) \
    X(cuIpcOpenMemHandle_v2, (CUdeviceptr *address, struct ipc_handle handle, unsigned flags)) \
    X(cuMemAllocAsync, (CUdeviceptr *address, size_t size, CUstream stream)) \
    X(cuMemFreeAsync, (CUdeviceptr address, CUstream stream)) \
    X(cuMemAddressReserve, (CUdeviceptr *address, size_t size, size_t alignment, \
                            CUdeviceptr wanted, unsigned long long flags)) \
    X(cuMemCreate, (unsigned long long *handle, size_t size, const void *properties, \
                    unsigned long long flags)) \
    X(cuMemMap, (CUdeviceptr address, size_t size, size_t offset, unsigned long long handle, \
                 unsigned long long flags)) \
    X(cuMemSetAccess, (CUdeviceptr address, size_t size, const void *access, size_t count)) \
    X(cuMemUnmap, (CUdeviceptr address, size_t size)) \
    X(cuMemFreeHost, (void *memory)) \
    X(cuStreamDestroy_v2, (CUstream stream)) \
    X(cuLibraryGetUnifiedFunction, (void **function, CUlibrary library, const char *name)) \
    X(cuLaunchHostFunc_v2, (CUstream stream, host_function *function, void *argument, \
                            unsigned mode)) \
    X(cuMemcpyDtoH_v2_ptds, (void *to, CUdeviceptr from, size_t size)) \
    X(cuMemsetD8Async, (CUdeviceptr to, unsigned char value, size_t size, CUstream stream)) \
    X(cuStreamSynchronize, (CUstream stream)) \
    X(cuStreamSynchronize_ptsz, (CUstream stream)) \
    X(cuStreamQuery_ptsz, (CUstream stream)) \
    X(cuEventRecord_ptsz, (CUevent event, CUstream stream)) \
    X(cuStreamBeginCapture_v2, (CUstream stream, int mode)) \
    X(cuStreamBeginRecaptureToGraph, (CUstream stream, int mode, CUgraph graph, void *callback, \
                                      void *argument)) \
    X(cuStreamEndCapture, (CUstream stream, CUgraph *graph)) \
    X(cuStreamAddCallback_ptsz, (CUstream stream, stream_callback *callback, void *argument, \
                                 unsigned flags)) \
    X(cuLaunchHostFunc, (CUstream stream, host_function *function, void *argument)) \
    X(cuLaunchHostFunc_ptsz, (CUstream stream, host_function *function, void *argument)) \
    X(cuLaunchKernel_ptsz, (LAUNCH_PARAMETERS, void **extra)) \
    X(cuLaunchCooperativeKernel, (LAUNCH_PARAMETERS)) \
    X(cuLaunchCooperativeKernel_ptsz, (LAUNCH_PARAMETERS)) \
    X(cuLaunchKernelEx, (const struct launch_config *config, CUfunction function, \
                         void **parameters, void **extra)) \
    X(cuLaunchKernelEx_ptsz, (const struct launch_config *config, CUfunction function, \
                              void **parameters, void **extra)) \
    X(cuGraphAddKernelNode_v2, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, \
                                size_t count, const struct kernel_node *parameters)) \
    X(cuGraphAddChildGraphNode, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, \
                                 size_t count, CUgraph child)) \
    X(cuGraphGetRootNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count)) \
    X(cuStreamBatchMemOp_v2, (CUstream stream, unsigned count, struct memory_operation *operations, \
                              unsigned flags)) \
    X(cuGraphInstantiate_v2, (CUgraphExec *exec, CUgraph graph, CUgraphNode *culprit, char *log, \
                              size_t log_size)) \
    X(cuGraphExecUpdate_v2, (CUgraphExec exec, CUgraph graph, void *result)) \
    X(cuGraphExecKernelNodeSetParams_v2, (CUgraphExec exec, CUgraphNode node, \
                                          const struct kernel_node *parameters)) \
    X(cuGraphNodeSetEnabled, (CUgraphExec exec, CUgraphNode node, unsigned is_enabled)) \
    X(cuGraphLaunch, (CUgraphExec exec, CUstream stream)) \
    X(cuGraphLaunch_ptsz, (CUgraphExec exec, CUstream stream))
// clang-format on

#define STANDIN_CALLS(X) DRIVER_CALLS(X) APPLICATION_CALLS(X)

#define DECLARE_CALL(name, parameters) \
    __attribute__((visibility("default"))) CUresult name parameters;
STANDIN_CALLS(DECLARE_CALL)
#undef DECLARE_CALL

#endif
