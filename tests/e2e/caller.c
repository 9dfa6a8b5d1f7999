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

static bool attach_nvtx(void)
{
    const char *path = getenv("NVTX_INJECTION64_PATH");
    void *tool = path ? dlopen(path, RTLD_LAZY) : NULL;
    int (*initialize)(const void *(*)(uint32_t)) =
        tool ? dlsym(tool, "InitializeInjectionNvtx2") : NULL;
    fprintf(stderr, "tool: %s\n", path ? path : "");
    return initialize && initialize(get_nvtx_export);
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
        nvtx.push_in(domain, &(struct nvtx_event){3, sizeof(struct nvtx_event), .message_type = 3,
                                                  nvtx.register_name(domain, "registered")});
        nvtx.pop();
        nvtx.end(over);
        for (int i = 0; i < 2000; i++)
            last_result = i < 1000 ? nvtx.push("too deep") : nvtx.pop();
    }
    launch("work", true);
    if (nvtx.push)
        nvtx.push("too late");
}

static void work_in_fibre(void)
{
    launch("work", true);
}

static void fibre(void)
{
    static char room[1 << 20];
    ucontext_t outer;
    ucontext_t inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = room, .ss_size = sizeof room};
    inner.uc_link = &outer;
    makecontext(&inner, work_in_fibre, 0);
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
    else if (strcmp(name, "fibre") == 0)
        fibre();
    else if (argc > 2 && strcmp(name, "graph") == 0)
        graph(argv[2]);
    else if (argc > 2 && strcmp(name, "string") == 0)
        string(argv[2]);
    else
        list(argv + 1);
    fprintf(stderr, "result: %d\n", finish());
    return 0;
}
