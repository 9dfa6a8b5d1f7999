// Faults that no wait meets first, and faults of copies and memsets.
#include <cuda.h>
#include <unistd.h>

#include "say.cuh"

constexpr size_t SIZE = 64 << 20;

static cudaStream_t stream;
static cudaEvent_t event;
static void *on_device, *on_host;
static volatile int *may_strike, *is_striking;

__global__ void innocent()
{
}

__global__ void guilty(const volatile int *may_strike, volatile int *is_striking, int *wild)
{
    wait_for(may_strike, 2000);
    *is_striking = 1;
    __threadfence_system();
    *wild = 1;
}

static void prepare()
{
    stream = new_stream();
    may_strike = mapped_integers(1);
    is_striking = mapped_integers(1);
    CHECK(cudaMalloc(&on_device, SIZE));
    CHECK(cudaMallocHost(&on_host, SIZE));
    CHECK(cudaEventCreate(&event));
    innocent<<<1, 1, 0, stream>>>();
    CHECK(cudaEventRecord(event, stream));
    finish();
}

static void leave(cudaError_t error)
{
    printf("host: error %d\n", error);
    exit(3);
}

static cudaError_t call(const char *name)
{
    void *memory;
    if (same(name, "malloc"))
        return cudaMalloc(&memory, 2 << 20);
    if (same(name, "malloc-async"))
        return cudaMallocAsync(&memory, 64, stream);
    if (same(name, "memset"))
        return cudaMemsetAsync(on_device, 0, 64, stream);
    if (same(name, "upload"))
        return cudaMemcpyAsync(on_device, on_host, 64, cudaMemcpyHostToDevice, stream);
    if (same(name, "copy-2d"))
        return cudaMemcpy2DAsync(on_host, 64, on_device, 64, 64, 1, cudaMemcpyDeviceToHost, stream);
    CHECK(!same(name, "wait-event"));
    return cudaStreamWaitEvent(stream, event);
}

static void strike()
{
    prepare();
    guilty<<<1, 1, 0, stream>>>(may_strike, is_striking, (int *)0x100000);
    CHECK(cudaGetLastError());
    *may_strike = 1;
    await_kernel(is_striking);
}

// met CALL: the call is repeated until it fails, and no other follows.
static void met(char **arguments)
{
    strike();
    cudaError_t error = cudaSuccess;
    for (int tries = 0; tries < 1000 && (error = call(arguments[0])) == cudaSuccess; tries++)
        usleep(5000);
    leave(error);
}

// unmet return|_exit
static void unmet(char **arguments)
{
    strike();
    usleep(2000000);
    if (same(arguments[0], "_exit"))
        _exit(0);
}

static void hold(void *)
{
    for (int waited = 0; !*may_strike && waited < 2000; waited++)
        usleep(1000);
}

// The stream stands still until the memory has gone.
static void queue_transfer(const char *operation, void *doomed)
{
    CHECK(cudaLaunchHostFunc(stream, hold, NULL));
    CHECK(same(operation, "copy")
              ? cudaMemcpyAsync(on_host, doomed, SIZE, cudaMemcpyDefault, stream)
              : cudaMemsetAsync(doomed, 0, SIZE, stream));
    innocent<<<1, 1, 0, stream>>>();
}

// pooled copy|memset
static void pooled(char **arguments)
{
    cudaMemPool_t pool;
    void *doomed;
    prepare();
    CHECK(cudaDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cudaMallocAsync(&doomed, SIZE, 0));
    finish();
    queue_transfer(arguments[0], doomed);
    CHECK(cudaFreeAsync(doomed, 0));
    CHECK(cudaStreamSynchronize(0));
    CHECK(cudaMemPoolTrimTo(pool, 0));
    *may_strike = 1;
    leave(cudaDeviceSynchronize());
}

// mapped copy|memset
static void mapped(char **arguments)
{
    CUmemAllocationProp properties = {CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
    CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUmemGenericAllocationHandle memory;
    CUdeviceptr doomed;
    prepare();
    CHECK(cuMemCreate(&memory, SIZE, &properties, 0));
    CHECK(cuMemAddressReserve(&doomed, SIZE, 0, 0, 0));
    CHECK(cuMemMap(doomed, SIZE, 0, memory, 0));
    CHECK(cuMemSetAccess(doomed, SIZE, &access, 1));
    queue_transfer(arguments[0], (void *)doomed);
    CHECK(cuMemUnmap(doomed, SIZE));
    *may_strike = 1;
    leave(cudaDeviceSynchronize());
}

int main(int, char **argv)
{
    return run_scenario(argv,
                        {{"met", met}, {"unmet", unmet}, {"pooled", pooled}, {"mapped", mapped}});
}
