/* The part of the CUDA driver's ABI that the shim uses, so that building needs no toolkit. */
#ifndef CUSCRIBE_SHIM_CUDA_DRIVER_H
#define CUSCRIBE_SHIM_CUDA_DRIVER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int CUresult;
typedef int CUdevice;
typedef uint64_t CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUgreenCtx_st *CUgreenCtx;
typedef struct CUmod_st *CUmodule;
typedef struct CUlib_st *CUlibrary;
typedef struct CUfunc_st *CUfunction;
typedef struct CUkern_st *CUkernel;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct CUlinkState_st *CUlinkState;
typedef struct CUgraph_st *CUgraph;
typedef struct CUgraphNode_st *CUgraphNode;
typedef struct CUgraphExec_st *CUgraphExec;
typedef void stream_callback(CUstream stream, CUresult status, void *argument);
typedef void host_function(void *argument);

enum {
    CUDA_SUCCESS = 0,
    CUDA_ERROR_OUT_OF_MEMORY = 2,
    CUDA_ERROR_NOT_FOUND = 500,
    CUDA_ERROR_NOT_READY = 600,
    CUDA_ERROR_ILLEGAL_ADDRESS = 700,
    CUDA_ERROR_MISALIGNED_ADDRESS = 716,
    CUDA_ERROR_INVALID_ADDRESS_SPACE = 717,
};

enum { CU_LIMIT_STACK_SIZE = 0, CU_LIMIT_PRINTF_FIFO_SIZE = 1 };
enum { CU_FUNC_LOCAL_SIZE = 3 };
enum { CU_ATTRIBUTE_SM_MAJOR = 75, CU_ATTRIBUTE_SM_MINOR = 76 };
enum { CU_STREAM_LEGACY = 1, CU_STREAM_PER_THREAD = 2, CU_STREAM_NON_BLOCKING = 1 };
enum { CU_EVENT_DISABLE_TIMING = 2, CU_MEMHOSTREGISTER_DEVICEMAP = 2 };
enum { CU_STREAM_CAPTURE_MODE_RELAXED = 2, CU_GRAPH_INSTANTIATE_DEVICE_LAUNCH = 4 };
enum { CU_JIT_INPUT_CUBIN = 0, CU_JIT_INPUT_PTX = 1, CU_JIT_INPUT_FATBINARY = 2 };

enum {
    CU_JIT_MAX_REGISTERS = 0,
    CU_JIT_WALL_TIME = 2,
    CU_JIT_ERROR_LOG_BUFFER_SIZE = 6,
    CU_JIT_GENERATE_LINE_INFO = 13,
    CU_JIT_LTO = 20,
};

enum {
    CU_GRAPH_NODE_KERNEL = 0,
    CU_GRAPH_NODE_MEMCPY = 1,
    CU_GRAPH_NODE_MEMSET = 2,
    CU_GRAPH_NODE_GRAPH = 4,
    CU_GRAPH_NODE_ALLOCATION = 10,
    CU_GRAPH_NODE_MEMORY_OPERATIONS = 12,
    CU_GRAPH_NODE_CONDITIONAL = 13,
};

struct launch_config {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    CUstream stream;
    const struct launch_attribute {
        int id;
        _Alignas(8) int value[16];
    } * attributes;
    unsigned attribute_count;
};

/* CUDA_KERNEL_NODE_PARAMS. The first version ends before `kernel`. */
struct kernel_node {
    CUfunction function;
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    void **parameters;
    void **extra;
    CUkernel kernel;
    CUcontext context;
};

/* CUDA_MEMCPY3D */
struct copy_node {
    struct copy_side {
        size_t x, y, z, level;
        int memory_type;
        const void *host;
        CUdeviceptr device;
        void *array, *reserved;
        size_t pitch, height;
    } from, to;
    size_t width, height, depth;
};

/* CUDA_MEMSET_NODE_PARAMS */
struct memset_node {
    CUdeviceptr to;
    size_t pitch;
    unsigned value, element_size;
    size_t width, height;
};

/* CUstreamBatchMemOpParams, as a write has it. */
struct memory_operation {
    int type;
    CUdeviceptr address;
    uint64_t rest[4];
};

/* CUDA_MEM_ALLOC_NODE_PARAMS */
struct allocation_node {
    uint64_t pool_and_access[13];
    size_t size;
    CUdeviceptr address;
};

/* The start of CUgraphNodeParams. */
struct any_node {
    int type;
    int reserved[3];
    union {
        struct kernel_node kernel;
        CUgraph child;
        struct allocation_node allocation;
    };
};

/* DRIVER_CALLS lists each driver function that we call ourselves. A function that the installed
 * driver lacks gives CUDA_ERROR_NOT_FOUND. */
// clang-format off
#define DRIVER_CALLS(X) \
    X(cuDriverGetVersion, (int *version)) \
    X(cuGetErrorName, (CUresult error, const char **name)) \
    X(cuDeviceGetCount, (int *count)) \
    X(cuDeviceGetName, (char *name, int size, CUdevice device)) \
    X(cuDeviceGetAttribute, (int *value, int attribute, CUdevice device)) \
    X(cuDevicePrimaryCtxRetain, (CUcontext *context, CUdevice device)) \
    X(cuDevicePrimaryCtxRelease_v2, (CUdevice device)) \
    X(cuDevicePrimaryCtxGetState, (CUdevice device, unsigned *flags, int *active)) \
    X(cuCtxCreate_v2, (CUcontext *context, unsigned flags, CUdevice device)) \
    X(cuCtxDestroy_v2, (CUcontext context)) \
    X(cuCtxFromGreenCtx, (CUcontext *context, CUgreenCtx green)) \
    X(cuCtxGetCurrent, (CUcontext *context)) \
    X(cuCtxGetDevice, (CUdevice *device)) \
    X(cuCtxGetId, (CUcontext context, unsigned long long *id)) \
    X(cuCtxPushCurrent_v2, (CUcontext context)) \
    X(cuCtxPopCurrent_v2, (CUcontext *context)) \
    X(cuCtxGetLimit, (size_t *value, int limit)) \
    X(cuCtxSetLimit, (int limit, size_t value)) \
    X(cuCtxSynchronize, (void)) \
    X(cuCtxRecordEvent, (CUcontext context, CUevent event)) \
    X(cuThreadExchangeStreamCaptureMode, (int *mode)) \
    X(cuLinkCreate_v2, (unsigned count, int *options, void **values, CUlinkState *link)) \
    X(cuLinkAddData_v2, (CUlinkState link, int type, const void *data, size_t size, \
                         const char *name, unsigned count, int *options, void **values)) \
    X(cuLinkComplete, (CUlinkState link, void **cubin, size_t *size)) \
    X(cuLinkDestroy, (CUlinkState link)) \
    X(cuModuleLoadData, (CUmodule *module, const void *image)) \
    X(cuModuleUnload, (CUmodule module)) \
    X(cuModuleGetFunction, (CUfunction *function, CUmodule module, const char *name)) \
    X(cuModuleGetGlobal_v2, (CUdeviceptr *address, size_t *size, CUmodule module, \
                             const char *name)) \
    X(cuLibraryLoadData, (CUlibrary *library, const void *image, int *jit_options, \
                          void **jit_values, unsigned jit_count, int *options, void **values, \
                          unsigned count)) \
    X(cuLibraryUnload, (CUlibrary library)) \
    X(cuLibraryGetModule, (CUmodule *module, CUlibrary library)) \
    X(cuLibraryGetKernel, (CUkernel *kernel, CUlibrary library, const char *name)) \
    X(cuKernelGetFunction, (CUfunction *function, CUkernel kernel)) \
    X(cuFuncGetName, (const char **name, CUfunction function)) \
    X(cuFuncGetModule, (CUmodule *module, CUfunction function)) \
    X(cuFuncGetAttribute, (int *value, int attribute, CUfunction function)) \
    X(cuKernelGetAttribute, (int *value, int attribute, CUkernel kernel, CUdevice device)) \
    X(cuFuncGetParamInfo, (CUfunction function, size_t index, size_t *offset, size_t *size)) \
    X(cuKernelGetParamInfo, (CUkernel kernel, size_t index, size_t *offset, size_t *size)) \
    X(cuKernelGetName, (const char **name, CUkernel kernel)) \
    X(cuKernelGetLibrary, (CUlibrary *library, CUkernel kernel)) \
    X(cuMemAlloc_v2, (CUdeviceptr *address, size_t size)) \
    X(cuMemFree_v2, (CUdeviceptr address)) \
    X(cuMemGetAccess, (unsigned long long *flags, const int location[2], CUdeviceptr address)) \
    X(cuMemsetD32Async, (CUdeviceptr to, unsigned value, size_t count, CUstream stream)) \
    X(cuMemHostRegister_v2, (void *memory, size_t size, unsigned flags)) \
    X(cuMemHostUnregister, (void *memory)) \
    X(cuMemHostGetDevicePointer_v2, (CUdeviceptr *address, void *memory, unsigned flags)) \
    X(cuMemcpyHtoDAsync_v2, (CUdeviceptr to, const void *from, size_t size, CUstream stream)) \
    X(cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size, CUstream stream)) \
    X(cuMemcpyDtoH_v2, (void *to, CUdeviceptr from, size_t size)) \
    X(cuPointerGetAttributes, (unsigned count, int *names, void **values, CUdeviceptr address)) \
    X(cuStreamCreate, (CUstream *stream, unsigned flags)) \
    X(cuStreamQuery, (CUstream stream)) \
    X(cuStreamGetCtx, (CUstream stream, CUcontext *context)) \
    X(cuStreamGetCtx_v2, (CUstream stream, CUcontext *context, CUgreenCtx *green)) \
    X(cuStreamWriteValue64_v2, (CUstream stream, CUdeviceptr address, uint64_t value, \
                                unsigned flags)) \
    X(cuStreamIsCapturing, (CUstream stream, int *status)) \
    X(cuStreamGetCaptureInfo_v2, (CUstream stream, int *status, uint64_t *id, CUgraph *graph, \
                                  const CUgraphNode **last, size_t *count)) \
    X(cuStreamGetCaptureInfo_v3, (CUstream stream, int *status, uint64_t *id, CUgraph *graph, \
                                  const CUgraphNode **last, const void **edges, size_t *count)) \
    X(cuStreamWaitEvent, (CUstream stream, CUevent event, unsigned flags)) \
    X(cuStreamAddCallback, (CUstream stream, stream_callback *callback, void *argument, \
                            unsigned flags)) \
    X(cuEventCreate, (CUevent *event, unsigned flags)) \
    X(cuEventRecord, (CUevent event, CUstream stream)) \
    X(cuEventQuery, (CUevent event)) \
    X(cuEventSynchronize, (CUevent event)) \
    X(cuEventDestroy_v2, (CUevent event)) \
    X(cuLaunchKernel, (CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z, \
                       unsigned block_x, unsigned block_y, unsigned block_z, \
                       unsigned shared_bytes, CUstream stream, void **parameters, void **extra)) \
    X(cuGraphCreate, (CUgraph *graph, unsigned flags)) \
    X(cuGraphDestroy, (CUgraph graph)) \
    X(cuGraphDestroyNode, (CUgraphNode node)) \
    X(cuGraphAddKernelNode, (CUgraphNode *node, CUgraph graph, const CUgraphNode *after, \
                             size_t count, const struct kernel_node *parameters)) \
    X(cuGraphInstantiateWithFlags, (CUgraphExec *exec, CUgraph graph, unsigned long long flags)) \
    X(cuGraphExecDestroy, (CUgraphExec exec)) \
    X(cuGraphGetNodes, (CUgraph graph, CUgraphNode *nodes, size_t *count)) \
    X(cuGraphGetEdges, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)) \
    X(cuGraphGetEdges_v2, (CUgraph graph, CUgraphNode *from, CUgraphNode *to, uint64_t *data, \
                           size_t *count)) \
    X(cuGraphNodeGetDependencies, (CUgraphNode node, CUgraphNode *nodes, size_t *count)) \
    X(cuGraphNodeGetDependencies_v2, (CUgraphNode node, CUgraphNode *nodes, uint64_t *data, \
                                      size_t *count)) \
    X(cuGraphNodeGetDependentNodes, (CUgraphNode node, CUgraphNode *nodes, size_t *count)) \
    X(cuGraphNodeGetDependentNodes_v2, (CUgraphNode node, CUgraphNode *nodes, uint64_t *data, \
                                        size_t *count)) \
    X(cuGraphMemcpyNodeGetParams, (CUgraphNode node, struct copy_node *parameters)) \
    X(cuGraphMemsetNodeGetParams, (CUgraphNode node, struct memset_node *parameters)) \
    X(cuGraphNodeGetType, (CUgraphNode node, int *type)) \
    X(cuGraphChildGraphNodeGetGraph, (CUgraphNode node, CUgraph *graph)) \
    X(cuGraphKernelNodeGetParams, (CUgraphNode node, struct kernel_node *parameters)) \
    X(cuGraphKernelNodeGetParams_v2, (CUgraphNode node, struct kernel_node *parameters))
// clang-format on

struct driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a declarator's parts.
#define DRIVER_FIELD(name, parameters) CUresult(*name) parameters;
    DRIVER_CALLS(DRIVER_FIELD)
#undef DRIVER_FIELD
};

/* `driver` is filled in before any hook's handler runs. */
extern struct driver driver;

/* Fills in `driver` once the application has loaded libcuda, which we never do ourselves. */
bool driver_attach(void);

/* The driver's own export of `name`, past any hook or preload; NULL if there is none. */
void *driver_symbol(const char *name);

/* What dlopen and dlsym give the application for `name`, which another preload may have
 * replaced. */
void *driver_symbol_as_offered(const char *name);

bool driver_owns_address(const void *address);

const char *driver_error_name(CUresult error);

/* Whether `error` is sticky: a context that has returned it runs nothing more. */
bool driver_error_is_fatal(CUresult error);

/* The device's architecture as one number: 90 for sm_90. */
unsigned driver_device_sm(CUdevice device);

/* Polls `stream`, and returns whether it became idle within `timeout`. */
bool driver_await_stream(CUstream stream, uint64_t timeout);

/* Reads a word of the driver's own memory, which its threads write under no lock of ours. */
__attribute__((no_sanitize("thread"))) static inline uint64_t driver_word(const uint64_t *word)
{
    return *(const volatile uint64_t *)word;
}

/* Copies the driver's memory by a system call, so that a `from` that is no pointer gives zeros and
 * not a crash. */
void driver_peek(void *to, const void *from, size_t size);

/* driver_enter() and driver_leave() go around our own driver calls. In between, the given context
 * is current, and the capture mode is relaxed, so that our calls spoil no stream capture. */
struct saved_context {
    int capture_mode;
    bool pushed;
};

struct saved_context driver_enter(CUcontext context);
void driver_leave(struct saved_context saved);

/* What the driver knows of an address. `holder` is NULL for mapped and pooled memory. */
struct pointer_attributes {
    CUresult result; /* If the query failed, all else is zero. */
    bool is_known, is_host_visible;
    CUcontext holder;
    CUdevice device;
    CUdeviceptr base;
    size_t size;
};

struct pointer_attributes pointer_attributes_of(uint64_t address);

#endif
