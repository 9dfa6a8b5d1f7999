/*
 * Launches from known places, for --blame: `caller SCENARIO`, or as a library for Python. Tests
 * find a line by the comment at its end.
 */
#include <alloca.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "standin.h"
#include "support/fake_cubin.h"

#define PUBLIC __attribute__((visibility("default")))
#define APART __attribute__((noinline))

PUBLIC void begin(void);
PUBLIC int launch(const char *kernel, uint64_t argument);
PUBLIC int finish(void);

/* Kernels */

static _Atomic bool is_open;

/* Holds up the stream until finish(), so that all that follows it is in flight. */
KERNEL(gate)
{
    while (!is_open)
        gpu->pause();
}

KERNEL(work)
{
    if (argument)
        gpu->fault(CUDA_ERROR_ILLEGAL_ADDRESS);
}

KERNEL(_Z6boundsv)
{
    if (argument)
        gpu->fail_assert("index < size", "bounds.cu", 41);
}

/* The stand-in gives the symbol as the assert's function, a likeness that must not count. */
KERNEL(shapes)
{
    if (argument)
        gpu->fail_assert("made at run time", "nowhere.cu", 7);
}

static const struct gpu *printing_gpu;

static void fault_as_gpu(int signal_number)
{
    (void)signal_number;
    printing_gpu->fault(CUDA_ERROR_ILLEGAL_ADDRESS);
}

KERNEL(label)
{
    printing_gpu = gpu;
    signal(SIGSEGV, fault_as_gpu);
    gpu->printf_at("label", 32, "%s\n", "checking");
    gpu->printf_at("label", FAKE_TEXT_SIZE - 16, "%s\n", (const char *)argument);
}

/* A variable's name is the way to get an assert's strings into a fake cubin. */
static const struct fake_function first_module[] = {
    {"gate", .is_kernel = true},
    {"work", .is_kernel = true},
    {"label", {"vprintf"}, .line = 30, .is_kernel = true},
    {"_Z6boundsv", {"check"}, .is_kernel = true},
    {"check", {"__assertfail"}, "bounds.cu: index < size", .variable_size = 8},
};

static const struct fake_function second_module[] = {
    {"shapes", {"__assertfail"}, .is_kernel = true}};

/* The driver */

static CUcontext context;
static CUmodule modules[2];
static CUstream stream;

static void load(CUmodule *module, const struct fake_function *functions, size_t count)
{
    struct buffer cubin = {0};
    fake_cubin(&cubin, STANDIN_SM, functions, count);
    if (cuModuleLoadData(module, cubin.data))
        abort();
    buffer_free(&cubin);
}

void begin(void)
{
    if (cuInit(0) || cuCtxCreate_v2(&context, 0, 0) || cuStreamCreate(&stream, 0))
        abort();
    load(&modules[0], first_module, sizeof first_module / sizeof *first_module);
    load(&modules[1], second_module, 1);
}

static volatile int last_result; /* Storing it keeps a call from being a jump. */

APART int launch(const char *kernel, uint64_t argument)
{
    CUfunction f;
    void *parameters[] = {&argument};
    cuCtxSetCurrent(context);
    bool is_second = strcmp(kernel, "shapes") == 0;
    const char *symbol = strcmp(kernel, "bounds") == 0 ? "_Z6boundsv" : kernel;
    if (cuModuleGetFunction(&f, modules[is_second], symbol))
        return -1;
    return last_result = cuLaunchKernel(f, 1, 1, 1, 1, 1, 1, 0, stream, parameters, 0); /* driver */
}

int finish(void)
{
    is_open = true;
    return cuCtxSynchronize();
}

/* A client of NVTX, as its header makes one. Without a tool, the functions stay null. */

struct nvtx_event {
    uint16_t version, size;
    uint32_t unused[7];
    int32_t message_type;
    const void *message;
};

static struct {
    uint64_t (*start)(const char *name);
    void (*end)(uint64_t id);
    int (*push)(const char *name);
    int (*pop)(void);
    int (*push_in)(void *domain, const struct nvtx_event *event);
    void *(*register_name)(void *domain, const char *name);
    void *(*create_domain)(const char *name);
} nvtx;

static int get_nvtx_table(int module, void ***table, unsigned *size)
{
    static void *core[16] = {
        [5] = &nvtx.start, [7] = &nvtx.end, [9] = &nvtx.push, [11] = &nvtx.pop};
    static void *domains[16] = {
        [4] = &nvtx.push_in, [10] = &nvtx.register_name, [12] = &nvtx.create_domain};
    *table = module == 1 ? core : domains;
    *size = 15;
    return 1;
}

static const void *get_nvtx_export(uint32_t id)
{
    static const struct {
        size_t size;
        int (*get_table)(int module, void ***table, unsigned *size);
    } callbacks = {sizeof callbacks, get_nvtx_table};
    return id == 1 ? &callbacks : NULL;
}

/* The same for the payload extension. */

struct nvtx_entry {
    uint64_t flags, type;
    const char *name, *description;
    uint64_t length, offset;
    const void *unused[2];
};

struct nvtx_schema {
    uint64_t fields;
    const char *name;
    uint64_t type, flags;
    const struct nvtx_entry *entries;
    size_t entry_count, size, packing;
    uint64_t id;
};

struct nvtx_payload {
    uint64_t schema;
    size_t size;
    const void *data;
};

static struct {
    uint64_t (*register_schema)(void *domain, const struct nvtx_schema *schema);
    void *unused[2];
    int (*push)(void *domain, const struct nvtx_payload *payloads, size_t count);
    int (*pop)(void *domain, const struct nvtx_payload *payloads, size_t count);
    uint64_t (*start)(void *domain, const struct nvtx_payload *payloads, size_t count);
    void (*end)(void *domain, uint64_t id, const struct nvtx_payload *payloads, size_t count);
} extension;

static void attach_extension(void)
{
    struct {
        size_t id, slot_count;
        void *slots;
    } segment = {0, sizeof extension / sizeof(void *), &extension};
    struct {
        uint16_t nvtx_version, size, module, version;
        size_t segment_count;
        void *segments, *unused[2];
    } module = {3, sizeof module, 2, 0x104, 1, &segment, {0}};
    int (*initialize)(void *) = dlsym(RTLD_DEFAULT, "InitializeInjectionNvtxExtension");
    if (!initialize || !initialize(&module))
        abort();
}

static bool attach_nvtx(void)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(const void *(*)(uint32_t)) =
        tool ? dlsym(tool, "InitializeInjectionNvtx2") : NULL;
    fprintf(stderr, "tool: %s\n", path ? path : "");
    return initialize && initialize(get_nvtx_export);
}

static void push_handle(void *domain, const void *handle)
{
    nvtx.push_in(domain,
                 &(struct nvtx_event){3, sizeof(struct nvtx_event), .message_type = 3, handle});
}

/* Scenarios */

__attribute__((always_inline)) static inline void inlined(bool is_bad)
{
    last_result = launch("work", is_bad); /* inlined */
}

/* Its frame has no fixed size. */
APART static void with_alloca(int step)
{
    volatile char *room = alloca((size_t)step * 64);
    *room = 0;
    inlined(step == 21); /* alloca */
}

APART static void steps(void)
{
    for (int step = 1; step <= 100; step++)
        with_alloca(step); /* step */
}

static void *work_in_thread(void *unused)
{
    last_result = launch("work", true); /* thread */
    return unused;
}

static void thread(void)
{
    pthread_t worker;
    if (attach_nvtx())
        nvtx.push("main's");
    pthread_create(&worker, NULL, work_in_thread, NULL);
    pthread_join(worker, NULL);
}

static void ranges(void)
{
    if (attach_nvtx()) {
        uint64_t over = nvtx.start("over");
        nvtx.start("whole run");
        nvtx.push("say \"21\"");
        nvtx.push("popped");
        void *domain = nvtx.create_domain("library");
        push_handle(domain, nvtx.register_name(domain, "registered"));
        nvtx.pop();
        nvtx.end(over);
        for (int i = 0; i < 2000; i++)
            last_result = i < 1000 ? nvtx.push("too deep") : nvtx.pop();
    }
    launch("work", true);
    if (nvtx.push)
        nvtx.push("too late");
}

static void payloads(void)
{
    enum { MESSAGE = 1 << 10, POINTER = 2, CHAR = 1, STRING = 75, HANDLE = 80, HAS_ID = 1 << 8 };
    if (!attach_nvtx())
        return;
    attach_extension();
    void *domain = nvtx.create_domain("NCCL");
    for (int i = 0; i < 1000; i++) {
        push_handle(domain, nvtx.register_name(domain, "ncclCommInitRank"));
        extension.pop(domain, NULL, 0);
    }
    extension.end(domain, nvtx.start("over"), NULL, 0);

    struct {
        char rank;
        const char *pointer;
        void *handle;
        char text[8];
    } data = {0, "pointer", nvtx.register_name(domain, "handle"), "in place"};
    for (int i = 1; i <= 3; i++) {
        struct nvtx_entry entries[] = {{.type = CHAR},
                                       {POINTER, .type = STRING},
                                       {.type = HANDLE},
                                       {.type = STRING, .length = 8}};
        entries[i].flags |= MESSAGE;
        struct nvtx_schema schema = {i == 2 ? HAS_ID : 0, .type = 1, .entries = entries, 4,
                                     .id = 1 << 24};
        struct nvtx_payload payload = {extension.register_schema(domain, &schema), sizeof data,
                                       &data};
        if (i == 1)
            extension.start(domain, &payload, 1);
        else
            extension.push(domain, &payload, 1);
    }
    extension.push(domain, NULL, 0);
    extension.pop(domain, NULL, 0);

    /* With no flag and no length, nothing says that these bytes are a pointer. */
    struct nvtx_entry vague = {MESSAGE, .type = STRING};
    struct nvtx_schema schema = {.type = 1, .entries = &vague, 1};
    extension.push(
        domain, &(struct nvtx_payload){extension.register_schema(domain, &schema), 8, "no address"},
        1);
    launch("work", true);
}

static void names(void)
{
    if (!attach_nvtx())
        return;
    const void *handles[4] = {nvtx.register_name(NULL, "first")};
    for (int i = 0; i <= 400000; i++) {
        char name[32];
        snprintf(name, sizeof name, "step %d", i);
        handles[3] = nvtx.register_name(NULL, name);
        if (i == 100000) {
            handles[1] = nvtx.register_name(NULL, "in use");
            handles[2] = nvtx.register_name(NULL, "long unused");
        }
        push_handle(NULL, handles[1]);
        nvtx.pop();
    }
    for (int i = 0; i < 4; i++)
        push_handle(NULL, handles[i]);
    launch("work", true);
}

static void *push_and_end(void *unused)
{
    nvtx.push("of a dead thread");
    return unused;
}

static void leaks(void)
{
    if (!attach_nvtx())
        return;
    for (int i = 0; i < 300; i++) {
        pthread_t worker;
        pthread_create(&worker, NULL, push_and_end, NULL);
        pthread_join(worker, NULL);
        nvtx.start("");
    }
    nvtx.push("last");
    launch("work", true);
}

/* As a function that holds a CUtensorMap. With alloca, GCC finds its caller by an expression. */
APART static void realigned(size_t size)
{
    _Alignas(64) volatile char map[128];
    volatile char *room = alloca(size);
    *room = *map = 0;
    last_result = launch("work", true); /* realigned */
}

APART static void around_realigned(void)
{
    volatile char *room = alloca((size_t)last_result + 1);
    *room = 0;
    realigned((size_t)last_result + 1); /* around */
    *room = 1;
}

static void launch_bad(void)
{
    last_result = launch("work", true);
}

static void launch_good(void)
{
    last_result = launch("work", false);
}

/* Each path has a stack of its own, which branches off near the outer end. */
// NOLINTNEXTLINE(misc-no-recursion)
APART static void descend(int depth, unsigned path, void (*leaf)(void))
{
    static void (*volatile const ways[])(int, unsigned, void (*)(void)) = {descend, descend};
    if (!depth) {
        leaf();
        last_result = 0;
    } else if (path & 1) {
        ways[0](depth - 1, path / 2, leaf);
        last_result = 1;
    } else {
        ways[1](depth - 1, path / 2, leaf);
        last_result = 2;
    }
}

/* Makes about 100 new frames for each path, in a stream of its own. */
static void make_frames(unsigned paths)
{
    CUstream former = stream;
    cuStreamCreate(&stream, 1);
    for (unsigned path = 0; path < paths; path++)
        descend(115, path, launch_good);
    cuStreamSynchronize(stream);
    stream = former;
}

/* The bad launch is made "before" or "after" more than 2^20 frames, or "captured" before them. */
static void many_frames(const char *when)
{
    CUgraph captured;
    CUgraphExec replayable;
    bool is_captured = strcmp(when, "captured") == 0;
    if (strcmp(when, "after") == 0)
        make_frames(12000);
    if (is_captured)
        cuStreamBeginCapture_v2(stream, 0);
    else
        launch("gate", 0);
    last_result = launch("bounds", true); /* among many */
    if (is_captured)
        cuStreamEndCapture(stream, &captured);
    if (strcmp(when, "after") != 0)
        make_frames(12000);
    if (is_captured && !cuGraphInstantiateWithFlags(&replayable, captured, 0))
        cuGraphLaunch(replayable, stream);
}

static void launch_in_handler(int number)
{
    (void)number;
    last_result = launch("work", true); /* handler */
}

static void handler(void)
{
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = launch_in_handler}, NULL);
    raise(SIGUSR1);
}

static void fibre(void)
{
    static char room[1 << 20];
    ucontext_t outer;
    ucontext_t inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
    inner.uc_link = &outer;
    makecontext(&inner, launch_bad, 0);
    swapcontext(&outer, &inner);
}

static void graph(const char *kernel)
{
    CUgraph captured;
    CUgraphExec replayable;
    cuStreamBeginCapture_v2(stream, 0);
    launch("work", false);
    launch(kernel, true); /* capture */
    cuStreamEndCapture(stream, &captured);
    cuGraphInstantiateWithFlags(&replayable, captured, 0);
    last_result = cuGraphLaunch(replayable, stream); /* replay */
}

static void late_nan(void)
{
    if (!attach_nvtx())
        return;
    nvtx.push("step 7");
    launch("label", (uintptr_t) "sum 1.5");
    nvtx.push("layer 1");
    launch("label", (uintptr_t) "sum nan"); /* the NaN */
}

/* A graph of three layers that print, of which the last fails an assert. */
static void layers(void)
{
    CUgraph captured;
    CUgraphExec replayable;
    if (!attach_nvtx())
        return;
    cuStreamBeginCapture_v2(stream, 0);
    for (int layer = 0; layer < 3; layer++) {
        nvtx.push((const char *[]){"layer 0", "layer 1", "layer 2"}[layer]);
        launch("label", (uintptr_t)(layer ? "sum nan" : "sum 1.5")); /* printing node */
        launch(layer == 2 ? "bounds" : "work", layer == 2);
        nvtx.pop();
    }
    cuStreamEndCapture(stream, &captured);
    cuGraphInstantiateWithFlags(&replayable, captured, 0);
    nvtx.push("step 23");
    launch("work", false);
    last_result = cuGraphLaunch(replayable, stream);
}

/* Captures `kernel`, and then makes its node a failing `bounds` with that many blocks. */
static void update(const char *kernel, unsigned blocks)
{
    CUgraph captured;
    CUgraphExec replayable;
    CUgraphNode node;
    struct kernel_node failing = {
        NULL, {blocks, 1, 1}, {1, 1, 1}, .parameters = (void *[]){&(uint64_t){true}}};
    cuModuleGetFunction(&failing.function, modules[0], "_Z6boundsv");
    cuStreamBeginCapture_v2(stream, 0);
    launch(kernel, false); /* before update */
    cuStreamEndCapture(stream, &captured);
    cuGraphGetNodes(captured, &node, &(size_t){1});
    cuGraphInstantiateWithFlags(&replayable, captured, 0);
    cuGraphExecKernelNodeSetParams_v2(replayable, node, &failing);
    last_result = cuGraphLaunch(replayable, stream); /* after update */
}

/* KERNEL... Those that end in ! fail, and after `poll` a launch has returned the error. */
static void list(char **words)
{
    launch("gate", 0);
    for (; *words; words++) {
        bool fails = strchr(*words, '!');
        (*words)[strcspn(*words, "!")] = '\0';
        if (strcmp(*words, "poll") != 0)
            launch(*words, fails);
        else
            for (is_open = true; !launch("work", false);)
                continue;
    }
}

/* To the recorder, memory with no access is what the GPU's own looks like. */
static void string(const char *kind)
{
    void *reserved = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    launch("label", strcmp(kind, "unmapped") == 0 ? 0x1234 : (uintptr_t)reserved);
}

int main(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : "";
    begin();
    if (strcmp(name, "steps") == 0)
        steps(); /* main */
    else if (strcmp(name, "thread") == 0)
        thread();
    else if (strcmp(name, "ranges") == 0)
        ranges();
    else if (strcmp(name, "layers") == 0)
        layers();
    else if (strcmp(name, "late-nan") == 0)
        late_nan();
    else if (strcmp(name, "payloads") == 0)
        payloads();
    else if (strcmp(name, "names") == 0)
        names();
    else if (strcmp(name, "leaks") == 0)
        leaks();
    else if (strcmp(name, "realigned") == 0)
        around_realigned(); /* outside */
    else if (strcmp(name, "deep") == 0)
        descend(300, 0, launch_bad);
    else if (argc > 2 && strcmp(name, "frames") == 0)
        many_frames(argv[2]);
    else if (strcmp(name, "handler") == 0)
        handler();
    else if (strcmp(name, "fibre") == 0)
        fibre();
    else if (argc > 2 && strcmp(name, "graph") == 0)
        graph(argv[2]);
    else if (argc > 3 && strcmp(name, "update") == 0)
        update(argv[2], (unsigned)strtoul(argv[3], NULL, 10));
    else if (argc > 2 && strcmp(name, "string") == 0)
        string(argv[2]);
    else
        list(argv + 1);
    fprintf(stderr, "result: %d\n", finish());
    return 0;
}
