/*
 * Runs a script of generator.py on the driver API: `interpreter SCRIPT [CUBIN]`. It is built for
 * the stand-in, and with ON_GPU for the real driver, whose calls standin.h declares just as well.
 * A line is a step's name, and then numbers or words.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "orders.h"
#include "standin.h"

enum { MOST_LINES = 1024, MOST_WORDS = 6, WORD_SIZE = 32, MOST_HANDLES = 256 };
enum { SMALL = 256, MAPPING = 2 << 20, PINNED = 64 << 10 };
enum { STATUS_FAULT = 3, STATUS_BROKEN = 99, LONG_MILLISECONDS = 20000, MEETING_TRIES = 500 };

static char script[MOST_LINES][MOST_WORDS][WORD_SIZE];
static int line_count;

static struct {
    struct gate gate;
    struct orders orders[MOST_LINES];
    char bytes[SMALL];
} * pinned;

_Static_assert(sizeof *pinned <= PINNED, "the mapping holds it");

static CUcontext context;
static CUmodule module;
static CUdeviceptr pinned_on_device, plain, lasting, doomed;
static CUstream streams[MOST_HANDLES] = {[CU_STREAM_PER_THREAD] = (CUstream)CU_STREAM_PER_THREAD};
static CUevent events[MOST_HANDLES];
static CUgraphExec graphs[MOST_HANDLES];
static pthread_t threads[MOST_HANDLES];
static int thread_count;
static int is_unmapped;
static atomic_bool is_planted, has_struck;
static CUresult met;

static bool is(const char *word, const char *wanted)
{
    return strcmp(word, wanted) == 0;
}

static int number(int line, int word)
{
    return (int)strtol(script[line][word], NULL, 10);
}

static void say(const char *what, int value)
{
    printf("host: %s %d\n", what, value);
    fflush(stdout);
}

/* If the host is held up for long, the culprit strikes early. That must change no outcome, so the
 * step that meets the error keeps quiet, and no more work is queued. */
static bool check(CUresult result, const char *call)
{
    if (is_planted && result >= CUDA_ERROR_ILLEGAL_ADDRESS && result <= CUDA_ERROR_LAUNCH_FAILED) {
        has_struck = true;
    } else if (result) {
        say(call, result);
        _exit(STATUS_BROKEN);
    }
    return !result;
}

#define CU(name, ...) check(name(__VA_ARGS__), #name)

static void wait_for(const int *flag, int milliseconds)
{
    while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE) && milliseconds--)
        usleep(1000);
}

static CUdeviceptr on_device(const void *in_pinned)
{
    return pinned_on_device + ((uintptr_t)in_pinned - (uintptr_t)pinned);
}

static CUdeviceptr map_memory(void)
{
    _Alignas(8)
        const int properties[8] = {1, 0, 1, 0}; /* CUmemAllocationProp: pinned, on device 0. */
    const int access[3] = {1, 0, 3};            /* CUmemAccessDesc: device 0 reads and writes. */
    unsigned long long handle;
    CUdeviceptr address;
    CU(cuMemCreate, &handle, MAPPING, properties, 0);
    CU(cuMemAddressReserve, &address, MAPPING, 0, 0, 0);
    CU(cuMemMap, address, MAPPING, 0, handle, 0);
    CU(cuMemSetAccess, address, MAPPING, access, 1);
    return address;
}

/* launch STREAM SYMBOL THREADS ACTION plain|dependent|awaiting */
static CUresult launch(int line, CUstream stream)
{
    static const struct launch_attribute dependent = {DEPENDENT_LAUNCH_ATTRIBUTE, {1}};
    CUfunction function;
    CUresult result = cuModuleGetFunction(&function, module, script[line][2]);
    CUdeviceptr orders = on_device(&pinned->orders[line]);
    void *parameters[] = {&orders};
    struct launch_config config = {.grid = {BLOCKS, 1, 1},
                                   .block = {(unsigned)number(line, 3), 1, 1},
                                   .stream = stream,
                                   .attributes = &dependent,
                                   .attribute_count = 1};
    if (result)
        return result;
    if (!is(script[line][5], "plain"))
        return cuLaunchKernelEx(&config, function, parameters, NULL);
    return cuLaunchKernel(function, BLOCKS, 1, 1, config.block[0], 1, 1, 0, stream, parameters,
                          NULL);
}

/* move STREAM copy|unified|upload|download|memset|memset32 plain|lasting|doomed */
static CUresult move(const char *how, const char *memory, CUstream stream)
{
    CUdeviceptr address = is(memory, "doomed") ? doomed : is(memory, "lasting") ? lasting : plain;
    CUdeviceptr other = plain + MAPPING;
    size_t size = is(memory, "doomed") ? MAPPING : SMALL;
    if (is(how, "copy"))
        return cuMemcpyDtoDAsync_v2(other, address, size, stream);
    if (is(how, "unified"))
        return cuMemcpyAsync(address, other, size, stream);
    if (is(how, "upload"))
        return cuMemcpyHtoDAsync_v2(address, pinned->bytes, SMALL, stream);
    if (is(how, "download"))
        return cuMemcpyDtoHAsync_v2(pinned->bytes, address, SMALL, stream);
    if (is(how, "memset32"))
        return cuMemsetD32Async(address, 0, size / 4, stream);
    return cuMemsetD8Async(address, 0, size, stream);
}

/* The gate of a copy or memset. */
static void hold_stream(void *unused)
{
    wait_for(&is_unmapped, LONG_MILLISECONDS);
    wait_for(&pinned->gate.is_open, GATE_MILLISECONDS);
    __atomic_store_n(&pinned->gate.is_passed, 1, __ATOMIC_RELEASE);
}

static void end_capture(CUstream stream, CUgraphExec *exec)
{
    CUgraph graph;
    CU(cuStreamEndCapture, stream, &graph);
    CU(cuGraphInstantiateWithFlags, exec, graph, 0);
}

/* Steps that queue work, as NAME STREAM [HANDLE]. */
static void queue(int line)
{
    const char *name = script[line][0];
    CUstream *stream = &streams[number(line, 1)];
    int handle = number(line, 2);
    if (is(name, "create"))
        CU(cuStreamCreate, stream, (unsigned)handle);
    else if (is(name, "destroy"))
        CU(cuStreamDestroy_v2, *stream);
    else if (is(name, "launch"))
        CU(launch, line, *stream);
    else if (is(name, "move"))
        CU(move, script[line][2], script[line][3], *stream);
    else if (is(name, "record"))
        CU(cuEventRecord, events[handle], *stream);
    else if (is(name, "wait"))
        CU(cuStreamWaitEvent, *stream, events[handle], 0);
    else if (is(name, "capture"))
        CU(cuStreamBeginCapture_v2, *stream, CU_STREAM_CAPTURE_MODE_RELAXED);
    else if (is(name, "end_capture"))
        end_capture(*stream, &graphs[handle]);
    else if (is(name, "replay"))
        CU(cuGraphLaunch, graphs[handle], *stream);
    else if (is(name, "hold"))
        CU(cuLaunchHostFunc, *stream, hold_stream, NULL);
    else if (is(name, "sync_stream"))
        CU(cuStreamSynchronize, *stream);
    else
        check(CUDA_ERROR_NOT_FOUND, name);
}

/* The line after `meet` is the launch that it may make. Event 0 ends the stream. */
static CUresult try_to_meet(int line)
{
    const char *call = script[line][2];
    CUstream stream = streams[number(line, 1)];
    CUdeviceptr address;
    if (is(call, "sync"))
        return cuCtxSynchronize();
    if (is(call, "sync_stream"))
        return cuStreamSynchronize(stream);
    if (is(call, "sync_event"))
        return cuEventSynchronize(events[0]);
    if (is(call, "query_stream"))
        return cuStreamQuery(stream);
    if (is(call, "query_event"))
        return cuEventQuery(events[0]);
    if (is(call, "malloc"))
        return cuMemAlloc_v2(&address, SMALL);
    if (is(call, "wait"))
        return cuStreamWaitEvent(stream, events[0], 0);
    return is(call, "launch") ? launch(line + 1, stream) : move(call, "plain", stream);
}

static bool is_error(CUresult result)
{
    return result && result != CUDA_ERROR_NOT_READY;
}

/* meet STREAM CALL: repeats the call until it fails. Should it never, a wait gives the same. */
static void meet(int line)
{
    for (int tries = 0; tries < MEETING_TRIES && !is_error(met = try_to_meet(line)); tries++)
        usleep(5000);
    if (!is_error(met))
        met = cuCtxSynchronize();
    say("error", met);
}

static void end(const char *how)
{
    int status = met ? STATUS_FAULT : EXIT_SUCCESS;
    if (is(how, "abort"))
        abort();
    if (is(how, "_exit"))
        _exit(status);
    if (is(how, "exit"))
        exit(status);
}

static void run(int line, int end_line);

/* thread COUNT: a new thread takes that many of the lines that follow. */
static void *run_thread(void *argument)
{
    int line = (int)(intptr_t)argument;
    if (CU(cuCtxSetCurrent, context))
        run(line + 1, line + 1 + number(line, 1));
    return NULL;
}

static void run(int line, int end_line)
{
    for (; line < end_line; line++) {
        const char *name = script[line][0];
        if (is(name, "thread")) {
            CU(pthread_create, &threads[thread_count++], NULL, run_thread, (void *)(intptr_t)line);
            line += number(line, 1);
        } else if (is(name, "join")) {
            while (thread_count)
                pthread_join(threads[--thread_count], NULL);
        } else if (is(name, "map")) {
            *(is(script[line][1], "doomed") ? &doomed : &lasting) = map_memory();
        } else if (is(name, "unmap")) {
            CU(cuMemUnmap, doomed, MAPPING);
            __atomic_store_n(&is_unmapped, 1, __ATOMIC_RELEASE);
        } else if (is(name, "event")) {
            CU(cuEventCreate, &events[number(line, 1)], (unsigned)number(line, 2));
        } else if (is(name, "sync")) {
            CU(cuCtxSynchronize, );
        } else if (is(name, "plant")) {
            is_planted = true;
        } else if (is(name, "open")) {
            __atomic_store_n(&pinned->gate.is_open, 1, __ATOMIC_RELEASE);
            wait_for(&pinned->gate.is_passed, LONG_MILLISECONDS);
            say("gate passed", __atomic_load_n(&pinned->gate.is_passed, __ATOMIC_ACQUIRE));
        } else if (is(name, "meet")) {
            meet(line++);
        } else if (is(name, "sleep")) {
            usleep(1000 * (unsigned)number(line, 1));
        } else if (is(name, "end")) {
            end(script[line][1]);
        } else if (!has_struck) {
            queue(line);
        }
    }
}

static void read_script(const char *path)
{
    char text[MOST_WORDS * WORD_SIZE];
    FILE *file = fopen(path, "r");
    check(!file, "fopen");
    for (; fgets(text, sizeof text, file); line_count++) {
        check(line_count == MOST_LINES, "too long a script");
        char(*words)[WORD_SIZE] = script[line_count];
        sscanf(text, "%31s %31s %31s %31s %31s %31s", words[0], words[1], words[2], words[3],
               words[4], words[5]);
    }
    fclose(file);
}

int main(int argc, char **argv)
{
    read_script(argv[1]);
    CU(cuInit, 0);
    CU(cuDevicePrimaryCtxRetain, &context, 0);
    CU(cuCtxSetCurrent, context);
#ifdef ON_GPU
    CU(cuModuleLoad, &module, argv[2]);
#else
    CU(cuModuleLoadData, &module, standin_cubin());
#endif
    CU(cuMemAlloc_v2, &plain, 2 * (size_t)MAPPING);
    pinned = mmap(NULL, PINNED, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CU(cuMemHostRegister_v2, pinned, PINNED, CU_MEMHOSTREGISTER_DEVICEMAP);
    CU(cuMemHostGetDevicePointer_v2, &pinned_on_device, pinned, 0);
    for (int line = 0; line < line_count; line++)
        pinned->orders[line] = (struct orders){.action = number(line, 4),
                                               .line = line,
                                               .awaits = is(script[line][5], "awaiting"),
                                               .gate = on_device(&pinned->gate),
                                               .scratch = plain};
    run(0, line_count);
    return met ? STATUS_FAULT : EXIT_SUCCESS;
}
