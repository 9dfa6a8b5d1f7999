// Faults whose cause lies in a launch's arguments. Each is behind a gate, so that the host has
// queued all its launches by then.
#include <cuda.h>
#include <stdint.h>

#include "scenario.h"

constexpr size_t MIB = 1 << 20;

struct Params {
    int count;
    float *managed, *pinned, *pitched, *pooled, *variable, *host;
};

__device__ float variable[100];

__global__ void gate(volatile int *is_open)
{
    for (long long start = clock64(); !*is_open && clock64() - start < 4000000000LL;)
        ;
}

__global__ void innocent(float *data)
{
    *data += 1;
}

__global__ void scale(const float *table, float *data, int count, float factor)
{
    *data = table[count] * factor;
}

__global__ void packed(Params params, const __grid_constant__ CUtensorMap map)
{
    if (params.count)
        __trap();
}

static float *allocate(size_t size)
{
    float *data;
    CHECK(cudaMalloc(&data, size));
    return data;
}

static cudaStream_t stream;
static float *data;
static int *is_open;

// A kernel's first launch can wait for an idle GPU, so each has one before the gate.
static void start()
{
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocHost(&is_open, sizeof *is_open));
    data = allocate(4 * MIB);
    *is_open = 1;
    gate<<<1, 1, 0, stream>>>(is_open);
    innocent<<<1, 1, 0, stream>>>(data);
    scale<<<1, 1, 0, stream>>>(data, data, 0, 1);
    packed<<<1, 1, 0, stream>>>({}, {});
    CHECK(cudaDeviceSynchronize());
}

static void close_gate()
{
    *is_open = 0;
    gate<<<1, 1, 0, stream>>>(is_open);
}

static void crash()
{
    *(volatile int *)is_open = 1;
    printf("error %d\n", cudaDeviceSynchronize());
}

static void dangling(char **)
{
    float *table = allocate(64 * MIB);
    CHECK(cudaFree(table));
    close_gate();
    for (int i = 0; i < 3; i++) {
        innocent<<<1, 1, 0, stream>>>(data);
        scale<<<1, 1, 0, stream>>>(table, data + 4, 2048, 0.1F);
    }
    crash();
}

// The middle node of three is given a freed table, by a call for that node or by a whole update.
static void replays(char **how)
{
    float *table = allocate(64 * MIB);
    cudaGraph_t graphs[2];
    cudaGraphExec_t exec;
    for (int i = 0; i < 2; i++) {
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        for (int node = 0; node < 3; node++)
            scale<<<1, 1, 0, stream>>>(i && node == 1 ? table : data, data, node, 1);
        CHECK(cudaStreamEndCapture(stream, &graphs[i]));
    }
    CHECK(cudaGraphInstantiate(&exec, graphs[0]));
    CHECK(cudaGraphLaunch(exec, stream));
    CHECK(cudaDeviceSynchronize());
    if (same(*how, "update")) {
        cudaGraphExecUpdateResultInfo info;
        CHECK(cudaGraphExecUpdate(exec, graphs[1], &info));
    } else {
        cudaGraphNode_t nodes[3];
        size_t count = 3;
        cudaKernelNodeParams parameters;
        CHECK(cudaGraphGetNodes(graphs[0], nodes, &count));
        CHECK(cudaGraphKernelNodeGetParams(nodes[1], &parameters));
        void *given[] = {&table, &data, parameters.kernelParams[2], parameters.kernelParams[3]};
        parameters.kernelParams = given;
        CHECK(cudaGraphExecKernelNodeSetParams(exec, nodes[1], &parameters));
    }
    CHECK(cudaFree(table));
    CHECK(cudaGraphLaunch(exec, stream));
    crash();
}

static void kinds(char **)
{
    Params params = {1};
    size_t pitch;
    CHECK(cudaMallocManaged(&params.managed, 3000));
    CHECK(cudaMallocHost(&params.pinned, 2000));
    CHECK(cudaMallocPitch(&params.pitched, &pitch, 512, 10));
    CHECK(cudaMallocAsync(&params.pooled, 1000, stream));
    CHECK(cudaGetSymbolAddress((void **)&params.variable, variable));
    params.host = (float *)malloc(64);
    CUtensorMap map = {};
    cuuint64_t sizes[] = {1024, 64}, strides[] = {4096};
    cuuint32_t box[] = {32, 8}, steps[] = {1, 1};
    printf("map %d\n", cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, data + 256,
                                              sizes, strides, box, steps, {}, {}, {}, {}));
    close_gate();
    packed<<<1, 1, 0, stream>>>(params, map);
    CHECK(cudaFreeAsync(params.pooled, stream));
    innocent<<<1, 1, 0, stream>>>(params.pooled);
    crash();
}

// Prints each error, which must be stock's. Only the last launch is accepted, and faults.
static void refused(char **)
{
    CUfunction function;
    CHECK(cudaGetFuncBySymbol(&function, (void *)scale));
    struct {
        float *table, *data;
        int count;
        float factor;
    } given = {nullptr, data, 5, 2.5F};
    size_t size = sizeof given;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &given, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    printf("%d\n", cuLaunchKernel(function, 1, 1, 1, 2000, 1, 1, 0, stream, nullptr, extra));
    printf("%d\n", cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr));
    printf("%d\n", cuLaunchKernel(nullptr, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra));
    printf("%d\n", cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, extra));
    crash();
}

// cuIpcOpenMemHandle takes a struct by value, which its hook must pass on whole.
static void share(char **)
{
    cudaIpcMemHandle_t handle;
    CHECK(cudaIpcGetMemHandle(&handle, data));
    FILE *file = fopen("handle", "wb");
    CHECK(!file || fwrite(&handle, sizeof handle, 1, file) != 1 || fclose(file));
    CHECK(system("/proc/$PPID/exe import"));
}

static void import(char **)
{
    float *theirs;
    cudaError_t result =
        cudaIpcOpenMemHandle((void **)&theirs, *(const cudaIpcMemHandle_t *)contents("handle"),
                             cudaIpcMemLazyEnablePeerAccess);
    printf("opened %d\n", result);
}

int main(int, char **argv)
{
    start();
    return run_scenario(argv, {{"dangling", dangling},
                               {"replays", replays},
                               {"kinds", kinds},
                               {"refused", refused},
                               {"share", share},
                               {"import", import}});
}
