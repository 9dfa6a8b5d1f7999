/* Launches with arguments, and the memory behind them, on the stand-in: `arguments SCENARIO
 * [WORD]`. Addresses that a test needs go to stderr as `NAME: VALUE`. */
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "standin.h"
#include "support/fake_cubin.h"

#define CU(call) expect(call, CUDA_SUCCESS, #call)

enum { MIB = 1 << 20, PAGE = 4096, STATUS_BROKEN = 99, HUGE_BYTES = 8000 };

static void expect(CUresult result, CUresult wanted, const char *call)
{
    if (result != wanted) {
        fprintf(stderr, "%s returned %d, not %d\n", call, result, wanted);
        _exit(STATUS_BROKEN);
    }
}

static bool is(const char *word, const char *wanted)
{
    return word && strcmp(word, wanted) == 0;
}

static void tell(const char *name, uint64_t value)
{
    fprintf(stderr, "%s: 0x%" PRIx64 "\n", name, value);
}

static atomic_bool is_gate_open;

/* All that is queued behind the gate stays a suspect. */
KERNEL(gate)
{
    while (!is_gate_open)
        gpu->pause();
    gpu->fault(CUDA_ERROR_ILLEGAL_ADDRESS);
}

#define SCALE _Z5scalePKfifm
#define TALK _Z4talkPKfifm
#define PACKED _Z6packed6Params
#define NAME_OF(symbol) TEXT_OF(symbol)
#define TEXT_OF(symbol) #symbol

KERNEL(SCALE)
{
}

KERNEL(TALK)
{
    gpu->printf("talk\n");
}

KERNEL(PACKED)
{
}

KERNEL(huge)
{
}

KERNEL(lse)
{
}

static CUmodule module;
static struct buffer cubin;
static CUstream stream;

static CUfunction kernel(const char *symbol)
{
    CUfunction function;
    CU(cuModuleGetFunction(&function, module, symbol));
    return function;
}

static CUresult launch(const char *symbol, unsigned threads, void **parameters, void **extra)
{
    return cuLaunchKernel(kernel(symbol), 1, 1, 1, threads, 1, 1, 0, stream, parameters, extra);
}

struct scale_arguments {
    CUdeviceptr data;
    int count;
    float factor;
    uint64_t stride;
};

#define USUAL(data)                       \
    {                                     \
        data, -7, 0.1F, UINT64_C(1) << 40 \
    }
#define POINTERS_TO(given) \
    ((void *[]){&(given).data, &(given).count, &(given).factor, &(given).stride})

static void scale(CUdeviceptr data)
{
    struct scale_arguments given = USUAL(data);
    CU(launch(NAME_OF(SCALE), 1, POINTERS_TO(given), NULL));
}

static void close_gate(void)
{
    CU(launch("gate", 1, NULL, NULL));
}

/* With a `page`, uvm.c queues a fault there. */
static void crash(uint64_t page)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, page / PAGE * PAGE);
    if (page && !setenv("UVM_FAULT_PAGE", text, 1))
        raise(SIGUSR2);
    is_gate_open = true;
    expect(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "the crash");
}

static CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address;
    CU(cuMemAlloc_v2(&address, size));
    return address;
}

static void forms(const char *unused)
{
    struct scale_arguments given = USUAL(allocate(MIB) + 256);
    size_t size = sizeof given;
    struct launch_config config = {{1, 1, 1}, {1, 1, 1}, .stream = stream};
    tell("data", given.data);
    close_gate();
    for (int prints = 0; prints < 2; prints++) {
        const char *symbol = prints ? NAME_OF(TALK) : NAME_OF(SCALE);
        void *extra[] = {(void *)1, &given, (void *)2, &size, NULL};
        CU(launch(symbol, 1, POINTERS_TO(given), NULL));
        CU(launch(symbol, 1, NULL, extra));
        CU(cuLaunchKernelEx(&config, kernel(symbol), POINTERS_TO(given), NULL));
        CU(cuLaunchKernelEx(&config, kernel(symbol), NULL, extra));
        CU(cuLaunchCooperativeKernel(kernel(symbol), 1, 1, 1, 1, 1, 1, 0, stream,
                                     POINTERS_TO(given)));
    }
    crash(0);
}

static void kinds(const char *unused)
{
    static char registered[PAGE];
    CUdeviceptr pitched, managed, pooled, mapped, imported, freed = allocate(MIB),
                                                            reused = allocate(MIB);
    void *pinned, *host = malloc(64);
    size_t pitch;
    CU(cuMemAllocPitch_v2(&pitched, &pitch, 500, 10, 4));
    CU(cuMemAllocManaged(&managed, 3000, 1));
    CU(cuMemHostAlloc(&pinned, 2000, 0));
    CU(cuMemHostRegister_v2(registered, PAGE, 0));
    CU(cuMemAllocAsync(&pooled, 1000, stream));
    CU(cuMemAddressReserve(&mapped, MIB, 0, 0, 0));
    CU(cuMemMap(mapped, MIB, 0, 1, 0));
    CU(cuMemFree_v2(freed));
    CU(cuMemFree_v2(reused));
    CU(cuIpcOpenMemHandle_v2(&imported, (struct ipc_handle){reused, 512, .check = reused + 512},
                             1));
    close_gate();
    const CUdeviceptr all[] = {pitched + pitch,
                               managed,
                               (uintptr_t)pinned,
                               (uintptr_t)registered,
                               pooled,
                               mapped,
                               imported,
                               freed + 8,
                               (uintptr_t)host,
                               0,
                               0x100};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        scale(all[i]);
    uint64_t words[5] = {7, managed + 16, 0, freed};
    CU(launch(NAME_OF(PACKED), 1, (void *[]){words}, NULL));
    static char bytes[HUGE_BYTES];
    memcpy(bytes + 8, &managed, sizeof managed);
    CU(launch("huge", 1, (void *[]){bytes, &managed}, NULL));
    crash(0);
    free(host);
}

/* A stride and a struct's word that equal the address of host memory below 4 GiB. */
static void low(const char *unused)
{
    void *wanted = (void *)(uintptr_t)(512 * MIB);
    CU(mmap(wanted, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != wanted);
    struct scale_arguments given = {(uintptr_t)wanted, .stride = (uintptr_t)wanted};
    close_gate();
    CU(launch(NAME_OF(SCALE), 1, POINTERS_TO(given), NULL));
    CU(launch(NAME_OF(PACKED), 1, (void *[]){(uint64_t[5]){given.stride}}, NULL));
    crash(0);
}

/* A launch before and after a free that is queued behind the gate. */
static void ordered(const char *unused)
{
    CUdeviceptr pooled;
    CU(cuMemAllocAsync(&pooled, MIB, stream));
    close_gate();
    scale(pooled);
    CU(cuMemFreeAsync(pooled, stream));
    scale(pooled);
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    scale(pooled);
    crash(0);
}

static void dangling(const char *has_address)
{
    CUdeviceptr table = allocate(MIB), other = allocate(MIB);
    scale(table);
    CU(cuMemFree_v2(table));
    close_gate();
    scale(other);
    scale(table);
    scale(table);
    crash(has_address ? table + 2 * (size_t)PAGE : 0);
}

/* The gate's one argument is the culprit's. */
static void neighbours(const char *unused)
{
    static const unsigned pointer_size = sizeof(CUdeviceptr);
    CUdeviceptr other = allocate(MIB), ids = allocate(MIB) + 512;
    CU(standinDeclare("gate", 1, &pointer_size));
    scale(ids);
    scale(other);
    scale(ids - 512);
    CU(cuCtxSynchronize());
    CU(launch("gate", 1, (void *[]){&ids}, NULL));
    crash(0);
}

/* A block that ends where an inaccessible page begins. */
static void *before_a_hole(size_t size)
{
    size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CU(mprotect(pages + page, page, PROT_NONE));
    return pages + page - size;
}

/* Only the first of these launches has arguments that can be read. */
static void refused(const char *unused)
{
    struct scale_arguments given = USUAL(allocate(MIB));
    void **short_array = before_a_hole(sizeof(void *)), *hole = before_a_hole(0);
    size_t size = sizeof given, too_small = 4;
    *short_array = &given;
    void **const lists[][2] = {
        {POINTERS_TO(given), NULL},
        {NULL, NULL},
        {short_array, NULL},
        {hole, NULL},
        {(void *[]){&given, NULL, NULL, NULL}, NULL},
        {(void *[]){&given, hole, hole, hole}, NULL},
        {NULL, hole},
        {NULL, (void *[]){(void *)1, hole, (void *)2, &size, NULL}},
        {NULL, (void *[]){(void *)1, &given, (void *)2, hole, NULL}},
        {NULL, (void *[]){(void *)1, &given, (void *)2, &too_small, NULL}},
        {NULL, (void *[]){(void *)1, &given, NULL}},
        {NULL, (void *[]){(void *)9, &given, NULL}},
    };
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        expect(launch(i % 2 ? NAME_OF(TALK) : NAME_OF(SCALE), 2000, lists[i][0], lists[i][1]),
               CUDA_ERROR_INVALID_VALUE, "a refusal");
    uint64_t no_kernel[16] = {0};
    expect(cuLaunchKernel((CUfunction)no_kernel, 1, 1, 1, 1, 1, 1, 0, stream, hole, NULL),
           CUDA_ERROR_INVALID_HANDLE, "a bad handle");
}

enum { NODES = 3 };

static CUgraphExec instantiate(CUgraphNode nodes[NODES], CUdeviceptr data, CUgraph *graph)
{
    CUgraphExec exec;
    CU(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    for (size_t i = 0; i < NODES; i++)
        scale(data + i);
    CU(cuStreamEndCapture(stream, graph));
    CU(cuGraphGetNodes(*graph, nodes, &(size_t){NODES}));
    CU(cuGraphInstantiateWithFlags(&exec, *graph, 0));
    return exec;
}

static void set_node(CUgraphExec exec, CUgraphNode node, CUdeviceptr data)
{
    struct scale_arguments given = USUAL(data);
    struct kernel_node parameters = {
        kernel(NAME_OF(SCALE)), {1, 1, 1}, {1, 1, 1}, .parameters = POINTERS_TO(given)};
    CU(cuGraphExecKernelNodeSetParams_v2(exec, node, &parameters));
}

/* Three replays are in flight: as captured, with one node set, and after an update of all. */
static void replays(const char *unused)
{
    CUdeviceptr data = allocate(MIB), freed = allocate(MIB);
    CUgraphNode nodes[NODES], others[NODES];
    CUgraph graph, update;
    CUgraphExec exec = instantiate(nodes, data, &graph);
    CU(cuGraphExecDestroy(instantiate(others, data + 10, &update)));
    CU(cuMemFree_v2(freed));
    close_gate();
    CU(cuGraphLaunch(exec, stream));
    set_node(exec, nodes[1], freed + 100);
    CU(cuGraphLaunch(exec, stream));
    CU(cuGraphExecUpdate_v2(exec, update, NULL));
    CU(cuGraphLaunch(exec, stream));
    CU(cuGraphDestroy(graph));
    CU(cuGraphDestroy(update));
    CU(cuGraphExecDestroy(exec));
    crash(0);
}

/* A graph of two launches around a memset. `freed` says whose memory goes: the "kernel"'s, the
 * "memset"'s, or that of the memset once it is "disabled". */
static void transfers(const char *freed)
{
    CUdeviceptr own = allocate(MIB), other = allocate(MIB), filled = allocate(MIB);
    CUgraph graph;
    CUgraphExec exec;
    CU(cuStreamBeginCapture_v2(stream, 0));
    scale(own);
    CU(cuMemsetD8Async(filled + 64, 0, 64, stream));
    scale(is(freed, "kernel") ? other : own);
    CU(cuStreamEndCapture(stream, &graph));
    CU(cuGraphInstantiateWithFlags(&exec, graph, 0));
    CUgraphNode nodes[3];
    CU(cuGraphGetNodes(graph, nodes, &(size_t){3}));
    if (is(freed, "disabled"))
        CU(cuGraphNodeSetEnabled(exec, nodes[1], 0));
    CU(cuMemFree_v2(is(freed, "kernel") ? other : filled));
    close_gate();
    CU(cuGraphLaunch(exec, stream));
    crash(0);
}

static void range_end(const char *unused)
{
    CUdeviceptr data = allocate(MIB + 1);
    close_gate();
    scale(data + MIB + 1);
    crash(0);
}

/* Waits for the test; see meeting() in playing.py. */
static void meet(const char *name)
{
    fprintf(stderr, "%s: %d\n", name, getpid());
    while (access(name, F_OK))
        usleep(2000);
}

/* Leaves the cubin in the current folder, for the test to make a cache of. */
static void triton(const char *unused)
{
    FILE *file = fopen("lse.cubin", "wb");
    CU(!file || fwrite(cubin.data, cubin.size, 1, file) != 1 || fclose(file));
    meet("cached");
    CUdeviceptr logits = allocate(MIB), scratch = 0;
    int stride = 128256;
    close_gate();
    CU(launch("lse", 1, (void *[]){&logits, &stride, &scratch, &scratch}, NULL));
    crash(0);
}

/* The stand-in keeps a record of each allocation, but none of registered memory. */
static void churn(const char *count)
{
    CUgraphNode nodes[NODES];
    CUgraph graph;
    CUgraphExec exec = instantiate(nodes, 0, &graph);
    for (int round = 0; round < 2; round++) {
        for (uintptr_t i = 1; i <= strtoul(count, NULL, 10); i++) {
            CU(cuMemHostRegister_v2((void *)(i * PAGE), PAGE, 0));
            if (i % 16 == 0) {
                scale(i * PAGE);
                set_node(exec, nodes[i % NODES], i * PAGE);
                CU(cuGraphLaunch(exec, stream));
            }
            CU(cuMemHostUnregister((void *)(i * PAGE)));
        }
        CU(cuCtxSynchronize());
        meet(round ? "done" : "warm");
    }
}

static void start(void)
{
    static const struct fake_function kernels[] = {
        {"gate", .is_kernel = true},
        {NAME_OF(SCALE), .is_kernel = true},
        {NAME_OF(TALK), {"vprintf"}, .is_kernel = true},
        {NAME_OF(PACKED), .is_kernel = true},
        {"huge", .is_kernel = true},
        {"lse", .is_kernel = true},
    };
    static const unsigned scale_sizes[] = {8, 4, 4, 8}, packed_sizes[] = {40},
                          huge_sizes[] = {HUGE_BYTES, 8}, lse_sizes[] = {8, 4, 8, 8};
    CUcontext context;
    CU(cuInit(0));
    CU(standinDeclare("gate", 0, NULL));
    CU(standinDeclare(NAME_OF(SCALE), 4, scale_sizes));
    CU(standinDeclare(NAME_OF(TALK), 4, scale_sizes));
    CU(standinDeclare(NAME_OF(PACKED), 1, packed_sizes));
    CU(standinDeclare("huge", 2, huge_sizes));
    CU(standinDeclare("lse", 4, lse_sizes));
    CU(cuDevicePrimaryCtxRetain(&context, 0));
    CU(cuCtxSetCurrent(context));
    fake_cubin(&cubin, STANDIN_SM, kernels, sizeof kernels / sizeof *kernels);
    CU(cuModuleLoadData(&module, cubin.data));
    CU(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(const char *word);
    } scenarios[] = {{"forms", forms},       {"kinds", kinds},         {"ordered", ordered},
                     {"dangling", dangling}, {"refused", refused},     {"replays", replays},
                     {"triton", triton},     {"churn", churn},         {"neighbours", neighbours},
                     {"low", low},           {"transfers", transfers}, {"range-end", range_end}};
    start();
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (is(argv[1], scenarios[i].name)) {
            scenarios[i].run(argv[2]);
            return EXIT_SUCCESS;
        }
    return STATUS_BROKEN;
}
