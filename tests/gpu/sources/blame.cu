// Launches for --blame to find. Tests find a line by the comment at its end.
#include <assert.h>
#include <nvtx3/nvToolsExt.h>
#if __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <nvtx3/nvToolsExtPayload.h>
#endif
#include <unistd.h>

#include <atomic>
#include <string>

#include "scenario.h"

constexpr int STEPS = 100, BAD_STEP = 21;

static int *cells;

__global__ void idle(int *data)
{
    __nanosleep(30000);
    data[threadIdx.x] = 0;
}

__global__ void reach(int *data, bool is_bad)
{
    data[threadIdx.x] = data[is_bad ? 1l << 38 : 4096];
}

// Not a kernel, so the assert's own function name gives nothing away.
__device__ void require(bool is_good)
{
    assert(is_good);
}

__global__ void insist(int *, bool is_bad)
{
    require(!is_bad);
}

static void finish()
{
    fprintf(stderr, "error %d\n", cudaDeviceSynchronize());
}

static void step(int number, bool asserts, cudaStream_t stream)
{
    auto kernel = asserts ? insist : reach;
    idle<<<4, 64, 0, stream>>>(cells);
    kernel<<<4, 64, 0, stream>>>(cells, false);
    kernel<<<4, 64, 0, stream>>>(cells, number == BAD_STEP); // second launch
    idle<<<4, 64, 0, stream>>>(cells);
}

static void steps(char **arguments)
{
    CHECK(cudaMalloc(&cells, 1 << 20));
    nvtxRangePushA("training");
    for (int number = 1; number <= STEPS; number++) {
        nvtxRangePushA(("step " + std::to_string(number)).c_str());
        step(number, same(arguments[0], "assert"), 0); // step
        nvtxRangePop();
    }
    finish();
}

// One launch that can assert, among many that cannot. Only a launch call sees the error at first.
static void crowd(char **)
{
    CHECK(cudaMalloc(&cells, 1 << 20));
    for (int i = 0; i < 10; i++)
        reach<<<4, 64>>>(cells, false);
    insist<<<4, 64>>>(cells, true);
    while (cudaPeekAtLastError() == cudaSuccess)
        idle<<<4, 64>>>(cells);
    finish();
}

struct Row {
    __device__ void reduce(int index) const
    {
        assert(index < 4);
    }
};

__global__ void reduce(int index)
{
    assert(index >= 0);
}

__global__ void softmax(int index)
{
    Row().reduce(index);
}

// The assert that fails is in a function with the name of an innocent kernel.
static void namesake(char **)
{
    reduce<<<1, 1>>>(7);
    softmax<<<1, 1>>>(7);
    finish();
}

// copy|memset: its memory goes back to the driver while it waits, with a kernel behind it.
static void stale(char **arguments)
{
    constexpr size_t SIZE = 64 << 20;
    static std::atomic<bool> is_freed;
    cudaStream_t stream, other;
    void *pooled;
    CHECK(cudaMalloc(&cells, SIZE));
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&other, cudaStreamNonBlocking));
    idle<<<1, 1, 0, stream>>>(cells);
    CHECK(cudaMallocAsync(&pooled, SIZE, other));
    CHECK(cudaDeviceSynchronize());
    auto hold = [](void *) {
        for (int i = 0; i < 5000 && !is_freed; i++)
            usleep(1000);
    };
    CHECK(cudaLaunchHostFunc(stream, hold, nullptr));
    if (same(arguments[0], "copy"))
        CHECK(cudaMemcpyAsync(cells, pooled, SIZE, cudaMemcpyDeviceToDevice, stream));
    else
        CHECK(cudaMemsetAsync(pooled, 0, SIZE, stream));
    idle<<<1, 1, 0, stream>>>(cells);
    CHECK(cudaFreeAsync(pooled, other));
    CHECK(cudaStreamSynchronize(other));
    is_freed = true;
    finish();
}

static void graph(char **arguments)
{
    CHECK(cudaMalloc(&cells, 1 << 20));
    cudaStream_t stream;
    cudaGraph_t captured;
    cudaGraphExec_t replayable;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    idle<<<4, 64, 0, stream>>>(cells);
    if (same(arguments[0], "assert"))
        insist<<<4, 64, 0, stream>>>(cells, true); // capture
    else
        reach<<<4, 64, 0, stream>>>(cells, true);
    idle<<<4, 64, 0, stream>>>(cells);
    CHECK(cudaStreamEndCapture(stream, &captured));
    CHECK(cudaGraphInstantiate(&replayable, captured, 0));
    CHECK(cudaGraphLaunch(replayable, stream)); // replay
    finish();
}

// Aligned as a CUtensorMap, which not every toolkit has.
struct alignas(64) Map {
    long cells[16];
};

__global__ void with_map(const Map map, int *data)
{
    data[0] = data[map.cells[0]];
}

// As cuTensorMapEncodeTiled, it takes arguments on the stack. GCC then describes the frame of its
// caller by a DWARF expression.
static void fill(Map *map, ...)
{
    map->cells[0] = 1l << 38;
}
static void (*volatile encode)(Map *, ...) = fill;

__attribute__((noinline)) static void launch_with_map()
{
    Map map = {};
    encode(&map, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    with_map<<<1, 1>>>(map, cells); // with map
    finish();
}

static void aligned(char **)
{
    CHECK(cudaMalloc(&cells, 1 << 20));
    launch_with_map(); // aligned
    fflush(stderr);
}

static void payloads(char **)
{
#ifdef NVTX_EXT_PAYLOAD_MODULEID
    nvtxDomainHandle_t domain = nvtxDomainCreateA("library");
    nvtxEventAttributes_t event = {};
    event.version = NVTX_VERSION;
    event.size = NVTX_EVENT_ATTRIB_STRUCT_SIZE;
    event.messageType = NVTX_MESSAGE_TYPE_ASCII;
    event.message.ascii = "popped as by NCCL";
    nvtxDomainRangePushEx(domain, &event);
    nvtxRangePopPayload(domain, nullptr, 0);

    struct {
        int rank;
        const char *name;
    } data = {3, "from a payload"};
    nvtxPayloadSchemaEntry_t entries[2] = {};
    entries[0].type = NVTX_PAYLOAD_ENTRY_TYPE_INT;
    entries[1].type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING;
    entries[1].flags = NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER;
    nvtxPayloadSchemaAttr_t schema = {};
    schema.fieldMask = 1 << 2 | 1 << 4 | 1 << 5; // The next three, whose macros were renamed.
    schema.type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC;
    schema.entries = entries;
    schema.numEntries = 2;
    nvtxPayloadData_t payload = {nvtxPayloadSchemaRegister(domain, &schema), sizeof data, &data};
    nvtxRangeEndPayload(domain, nvtxRangeStartPayload(domain, &payload, 1), nullptr, 0);
    nvtxRangePushPayload(domain, &payload, 1);
    aligned(nullptr);
#else
    puts("no payload extension");
#endif
}

__global__ void label(const char *text)
{
    printf("%s\n", "checking");
    printf("bad value in %s\n", text); // label
}

static void host_string(char **)
{
    std::string text(40, 'p');
    label<<<1, 1>>>(text.c_str());
    finish();
}

// Most threads are reading good strings when one faults.
__global__ void chatter(int *data, const char *pinned, const char *managed)
{
    for (int i = 0; i < 20; i++) {
        printf("%s%s%s%s\n", "literal", (char *)data + 64 * blockIdx.x, pinned, managed);
        if (i == 3 && blockIdx.x == 7)
            data[4096] = data[1l << 38];
    }
}

static void good_strings(char **)
{
    char *pinned, *managed;
    CHECK(cudaMalloc(&cells, 1 << 20));
    CHECK(cudaMemset(cells, 0, 1 << 20));
    CHECK(cudaMallocHost(&pinned, 16));
    CHECK(cudaMallocManaged(&managed, 16));
    chatter<<<256, 32>>>(cells, strcpy(pinned, "pinned"), strcpy(managed, "managed"));
    finish();
}

__global__ void hungry(volatile float *data)
{
    float held[90];
#pragma unroll
    for (int i = 0; i < 90; i++)
        held[i] = data[i * 1024 + threadIdx.x];
#pragma unroll
    for (int i = 0; i < 90; i++)
        data[i * 1024 + threadIdx.x] = held[89 - i];
}

static void refusals(char **)
{
    cudaFuncAttributes facts;
    CHECK(cudaMalloc(&cells, 1 << 20));
    CHECK(cudaFuncGetAttributes(&facts, hungry));
    printf("%d %d\n", facts.numRegs, facts.maxThreadsPerBlock);
    hungry<<<1, 1024>>>((float *)cells);
    idle<<<1, 32, 100000>>>(cells);
    finish();
}

int main(int, char **argv)
{
    static const Scenario scenarios[] = {
        {"steps", steps},
        {"crowd", crowd},
        {"namesake", namesake},
        {"stale", stale},
        {"graph", graph},
        {"aligned", aligned},
        {"payloads", payloads},
        {"host-string", host_string},
        {"good-strings", good_strings},
        {"refusals", refusals},
    };
    return run_scenario(argv, scenarios);
}
