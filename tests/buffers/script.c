/*
 * Runs steps on the driver API: `script CUBIN STEP...`, where CUBIN is the stem of a GPU's cubins.
 * It is built for the stand-in and for the real driver, so that the same tests run on both.
 *
 * A step is words parted by spaces; run_step() lists them. A POINTER is a letter, which names an
 * allocation or else is null, and perhaps +BYTES.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "orders.h"
#include "standin.h"

enum { MOST_WORDS = 8, WORD_SIZE = 256, MOST_ORDERS = 1 << 16, MOST_STREAMS = 65 };
enum { MAPPING = 2 << 20, STATUS_FAULT = 3, STATUS_BROKEN = 99 };

const void *standin_kernels(bool talks);

struct step {
    char words[MOST_WORDS][WORD_SIZE];
};

static CUcontext context;
static CUmodule module;
static struct poke_orders *orders;
static atomic_int order_count;
static CUdeviceptr allocations['z' + 1];
static CUstream streams[MOST_STREAMS];
static _Thread_local CUstream stream;
static CUgraph graph;
static CUgraphExec executable;
static CUgraphNode newest_node;

static void check(CUresult result, const char *call)
{
    if (!result)
        return;
    fprintf(stderr, "%s returned %d\n", call, result);
    exit(result == CUDA_ERROR_ILLEGAL_ADDRESS ? STATUS_FAULT : STATUS_BROKEN);
}

#define CU(name, ...) check(name(__VA_ARGS__), #name)

static bool is(const char *word, const char *wanted)
{
    return strcmp(word, wanted) == 0;
}

static uint64_t number(const char *word)
{
    return strtoull(word, NULL, 0);
}

static CUdeviceptr pointer(const char *word)
{
    return allocations[(int)*word] + number(word + 1);
}

enum { PINNED_TYPE = 1, ON_DEVICE = 1, READ_AND_WRITE = 3 };
static unsigned long long last_mapped;

/* Maps `size` bytes in pieces, as PyTorch's expandable segments do, and reserves one piece more. */
static void map(CUdeviceptr *address, size_t size)
{
    int properties[8] = {PINNED_TYPE, 0, ON_DEVICE};
    CU(cuMemAddressReserve, address, size + MAPPING, 0, 0, 0);
    for (size_t at = 0; at < size; at += MAPPING) {
        CU(cuMemCreate, &last_mapped, MAPPING, properties, 0);
        CU(cuMemMap, *address + at, MAPPING, 0, last_mapped, 0);
        CU(cuMemSetAccess, *address + at, MAPPING, (int[]){ON_DEVICE, 0, READ_AND_WRITE}, 1);
    }
}

/* Gives the piece that was mapped last a second address. Only a GPU shares the memory. */
static void map_again(CUdeviceptr *address)
{
    CU(cuMemAddressReserve, address, MAPPING, 0, 0, 0);
    CU(cuMemMap, *address, MAPPING, 0, last_mapped, 0);
    CU(cuMemSetAccess, *address, MAPPING, (int[]){ON_DEVICE, 0, READ_AND_WRITE}, 1);
}

/* All but host memory is zeroed. */
static void allocate(CUdeviceptr *address, const char *kind, size_t size)
{
    if (is(kind, "host")) {
        static char on_host[4096];
        *address = (uintptr_t)on_host;
        return;
    }
    if (is(kind, "pool"))
        CU(cuMemAllocAsync, address, size, stream);
    else if (is(kind, "managed"))
        CU(cuMemAllocManaged, address, size, 1);
    else if (is(kind, "pinned"))
        CU(cuMemHostAlloc, (void **)address, size, 0);
    else if (is(kind, "mapped"))
        map(address, size);
    else
        CU(cuMemAlloc_v2, address, size);
    CU(cuMemsetD8Async, *address, 0, size, stream);
    CU(cuStreamSynchronize, stream);
}

static void load_file(CUdeviceptr to, const char *path)
{
    static char bytes[16 << 20];
    FILE *file = fopen(path, "rb");
    check(!file, path);
    CU(cuMemcpyHtoDAsync_v2, to, bytes, fread(bytes, 1, sizeof bytes, file), stream);
    CU(cuStreamSynchronize, stream);
    fclose(file);
}

struct kernel_call {
    struct kernel_node node;
    struct poke_orders *orders;
    struct pointer_in_struct packed;
    int number;
    void *parameters[3];
};

/* KERNEL POINTER [TARGET BITS SIZE [COUNT [MILLISECONDS]]]: the kernel gets POINTER as argument 1,
 * and writes at TARGET. A SIZE of `fault` makes it fault. */
static void prepare_call(struct kernel_call *call, const char (*words)[WORD_SIZE])
{
    *call = (struct kernel_call){{.grid = {1, 1, 1}, .block = {1, 1, 1}},
                                 &orders[order_count++ % MOST_ORDERS],
                                 .packed = {7, pointer(words[1])}};
    *call->orders = (struct poke_orders){pointer(words[2]), number(words[3]),
                                         number(words[4]),  *words[5] ? number(words[5]) : 1,
                                         number(words[6]),  is(words[4], "fault")};
    CU(cuModuleGetFunction, &call->node.function, module, words[0]);
    call->parameters[0] = &call->orders;
    call->parameters[1] = is(words[0], "packed") ? (void *)&call->packed : &call->packed.pointer;
    call->parameters[2] = &call->number;
    call->node.parameters = call->parameters;
}

static CUresult launch(const char (*words)[WORD_SIZE], unsigned threads)
{
    struct kernel_call call;
    prepare_call(&call, words);
    return cuLaunchKernel(call.node.function, 1, 1, 1, threads, 1, 1, 0, stream, call.parameters,
                          NULL);
}

static void build_by_hand(const char (*words)[WORD_SIZE])
{
    struct kernel_call call;
    prepare_call(&call, words);
    CU(cuGraphCreate, &graph, 0);
    CU(cuGraphAddKernelNode_v2, &(CUgraphNode){0}, graph, NULL, 0, &call.node);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
}

/* Gives new arguments to the graph's nodes of this kernel. */
static void update_nodes(const char (*words)[WORD_SIZE])
{
    struct kernel_call call;
    CUgraphNode nodes[64];
    size_t count = sizeof nodes / sizeof(void *);
    prepare_call(&call, words);
    CU(cuGraphGetNodes, graph, nodes, &count);
    for (size_t i = 0; i < count; i++) {
        struct kernel_node old = {0};
        if (!cuGraphKernelNodeGetParams_v2(nodes[i], &old) && old.function == call.node.function)
            CU(cuGraphExecKernelNodeSetParams_v2, executable, nodes[i], &call.node);
    }
}

/* Adds a kernel to the graph, behind the newest node or else as a root, and instantiates again. */
static void add_by_hand(const char (*words)[WORD_SIZE])
{
    struct kernel_call call;
    prepare_call(&call, words);
    CU(cuGraphAddKernelNode_v2, &(CUgraphNode){0}, graph, &newest_node, newest_node != NULL,
       &call.node);
    CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
}

static void print_nodes(const char *title, const CUgraphNode *nodes, size_t count)
{
    CUgraphNode all[64];
    size_t known = sizeof all / sizeof(void *);
    CU(cuGraphGetNodes, graph, all, &known);
    printf("%s", title);
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        while (place < known && all[place] != nodes[i])
            place++;
        printf(place < known ? " %zu" : " ?", place);
    }
    printf("\n");
}

/* Prints the graph's shape around the newest node, by each node's place in cuGraphGetNodes. */
static void print_shape(void)
{
    enum { ROOM = 64 };
    CUgraphNode nodes[ROOM], others[ROOM];
    size_t count;
    print_nodes("newest", &newest_node, 1);
    CU(cuGraphGetRootNodes, graph, nodes, (count = ROOM, &count));
    print_nodes("roots", nodes, count);
    CU(cuGraphNodeGetDependencies, newest_node, nodes, (count = ROOM, &count));
    print_nodes("ahead", nodes, count);
    CU(cuGraphNodeGetDependentNodes, newest_node, nodes, (count = ROOM, &count));
    print_nodes("behind", nodes, count);
    CU(cuGraphGetEdges, graph, NULL, NULL, &count);
    CU(cuGraphGetEdges, graph, nodes, others, &count);
    print_nodes("from", nodes, count);
    print_nodes("to", others, count);
}

static void use_stream(uint64_t index)
{
    if (!streams[index])
        CU(cuStreamCreate, &streams[index], CU_STREAM_NON_BLOCKING);
    stream = streams[index];
}

static uint64_t crowd_rounds;

static void *crowd_member(void *argument)
{
    CU(cuCtxSetCurrent, context);
    use_stream((uintptr_t)argument);
    struct step own = {{"poke", "a"}};
    snprintf(own.words[2], WORD_SIZE, "a+%zu", 4 * ((size_t)argument - 1));
    strcpy(own.words[4], "4");
    for (uint64_t round = 1; round <= crowd_rounds; round++) {
        snprintf(own.words[3], WORD_SIZE, "%zu", (size_t)round);
        check(launch((const char(*)[WORD_SIZE])own.words, 1), "poke");
    }
    return NULL;
}

/* crowd THREADS ROUNDS: each thread counts up its own 32-bit element of `a`, in its own stream. */
static void crowd(const struct step *step)
{
    pthread_t threads[MOST_STREAMS];
    uint64_t count = number(step->words[1]);
    crowd_rounds = number(step->words[2]);
    for (uintptr_t i = 1; i <= count; i++)
        check(pthread_create(&threads[i], NULL, crowd_member, (void *)i), "pthread_create");
    for (uintptr_t i = 1; i <= count; i++)
        pthread_join(threads[i], NULL);
}

static void write_in_batch(CUdeviceptr first, CUdeviceptr second, uint64_t value)
{
    enum { WRITE_64 = 5 };
    struct memory_operation writes[] = {{WRITE_64, first, {value}}, {WRITE_64, second, {value}}};
    CU(cuStreamBatchMemOp_v2, stream, 2, writes, 0);
}

static bool run_memory_step(const char (*word)[WORD_SIZE])
{
    if (is(word[0], "alloc"))
        allocate(&allocations[(int)*word[1]], word[2], number(word[3]));
    else if (is(word[0], "load"))
        load_file(pointer(word[1]), word[2]);
    else if (is(word[0], "set"))
        CU(cuMemsetD8Async, pointer(word[1]), (unsigned char)number(word[2]), number(word[3]),
           stream);
    else if (is(word[0], "copy"))
        CU(cuMemcpyDtoDAsync_v2, pointer(word[1]), pointer(word[2]), number(word[3]), stream);
    else if (is(word[0], "write"))
        CU(cuStreamWriteValue64_v2, stream, pointer(word[1]), number(word[2]), 0);
    else if (is(word[0], "batch"))
        write_in_batch(pointer(word[1]), pointer(word[2]), number(word[3]));
    else if (is(word[0], "access"))
        CU(cuMemSetAccess, pointer(word[1]), MAPPING,
           (int[]){ON_DEVICE, (int)number(word[3]), (int)number(word[2])}, 1);
    else if (is(word[0], "alias"))
        map_again(&allocations[(int)*word[1]]);
    else if (is(word[0], "export"))
        CU(cuIpcGetMemHandle, &(struct ipc_handle){0}, pointer(word[1]));
    else if (is(word[0], "host_writes"))
        *(char *)pointer(word[1]) = (char)number(word[2]);
    else if (is(word[0], "free"))
        CU(cuMemFree_v2, pointer(word[1]));
    else if (is(word[0], "free_async"))
        CU(cuMemFreeAsync, pointer(word[1]), stream);
    else if (is(word[0], "unmap"))
        CU(cuMemUnmap, pointer(word[1]), MAPPING);
    else
        return false;
    return true;
}

static bool run_graph_step(const char (*word)[WORD_SIZE])
{
    if (is(word[0], "capture")) {
        CU(cuStreamBeginCapture_v2, stream, 0);
    } else if (is(word[0], "instantiate")) {
        CU(cuStreamEndCapture, stream, &graph);
        CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    } else if (is(word[0], "recapture")) {
        CU(cuStreamEndCapture, stream, &graph);
        CU(cuGraphExecUpdate_v2, executable, graph, (uint64_t[4]){0});
    } else if (is(word[0], "by_hand")) {
        build_by_hand(word + 1);
    } else if (is(word[0], "add_node")) {
        add_by_hand(word + 1);
    } else if (is(word[0], "shape")) {
        print_shape();
    } else if (is(word[0], "update")) {
        update_nodes(word + 1);
    } else if (is(word[0], "newest")) {
        const CUgraphNode *nodes;
        CU(cuStreamGetCaptureInfo_v2, stream, &(int){0}, NULL, NULL, &nodes, &(size_t){0});
        newest_node = *nodes;
    } else if (is(word[0], "disable_newest")) {
        CU(cuGraphNodeSetEnabled, executable, newest_node, 0);
    } else if (is(word[0], "destroy_newest")) {
        CU(cuGraphDestroyNode, newest_node);
        CU(cuGraphInstantiateWithFlags, &executable, graph, 0);
    } else if (is(word[0], "count_nodes")) {
        size_t count;
        CU(cuGraphGetNodes, graph, NULL, &count);
        printf("%zu nodes\n", count);
    } else if (is(word[0], "update_newest")) {
        struct kernel_call call;
        prepare_call(&call, word + 1);
        CU(cuGraphExecKernelNodeSetParams_v2, executable, newest_node, &call.node);
    } else if (is(word[0], "replay")) {
        CU(cuGraphLaunch, executable, stream);
    } else {
        return false;
    }
    return true;
}

static void replace_context(void)
{
    CU(cuCtxDestroy_v2, context);
    CU(cuCtxCreate_v2, &context, 0, 0);
}

static void run_step(const struct step *step)
{
    const char(*word)[WORD_SIZE] = step->words;
    if (is(word[0], "stream"))
        use_stream(number(word[1]));
    else if (is(word[0], "sync"))
        check(cuCtxSynchronize(), "sync");
    else if (is(word[0], "new_context"))
        replace_context();
    else if (is(word[0], "crowd"))
        crowd(step);
    else if (is(word[0], "refused"))
        check(!launch(word + 1, 2048), "a launch of 2048 threads");
    else if (!run_memory_step(word) && !run_graph_step(word))
        check(launch(word, 1), word[0]);
}

/* Python's tests load this file as a library, and call the next three functions. */
#define FOR_PYTHON __attribute__((visibility("default")))
FOR_PYTHON void script_start(const char *cubin, bool talks);
FOR_PYTHON void script_step(const char *text);
FOR_PYTHON uint64_t script_pointer(const char *word);

void script_start(const char *cubin, bool talks)
{
    CU(cuInit, 0);
    CU(cuCtxCreate_v2, &context, 0, 0);
#ifdef ON_GPU
    char path[4096];
    snprintf(path, sizeof path, "%s%s.cubin", cubin, talks ? "-talk" : "");
    CU(cuModuleLoad, &module, path);
#else
    CU(cuModuleLoadData, &module, standin_kernels(talks));
#endif
    CU(cuMemHostAlloc, (void **)&orders, MOST_ORDERS * sizeof *orders, 0);
    use_stream(0);
}

void script_step(const char *text)
{
    struct step step = {0};
    for (int i = 0, used; i < MOST_WORDS && sscanf(text, "%255s%n", step.words[i], &used) == 1; i++)
        text += used;
    run_step(&step);
}

uint64_t script_pointer(const char *word)
{
    return pointer(word);
}

int main(int argc, char **argv)
{
    /* Most real programs have no printf, so no module of theirs is bound to the ring. */
    bool talks = false;
    for (int i = 2; i < argc; i++)
        talks |= strncmp(argv[i], "talk", strlen("talk")) == 0;
    script_start(argv[1], talks);
    for (int i = 2; i < argc; i++)
        script_step(argv[i]);
    check(cuCtxSynchronize(), "sync");
    return EXIT_SUCCESS;
}
