#include "core_abort.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "environment/core_files.h"
#include "protocol/timing.h"
#include "protocol/warning.h"
#include "shim/context/contexts.h"
#include "shim/cuda/loader.h"
#include "shim/session/echo.h"
#include "shim/session/session.h"

static struct core_request request;

/* After sync_with_stdio(false), std::cout and std::clog have buffers that fflush() does not
 * reach. */
static void flush_iostreams(void)
{
    static const char *const names[] = {"_ZSt4cout", "_ZSt4clog"};
    void (*flush)(void *stream) = global_symbol("_ZNSo5flushEv");
    for (size_t i = 0; flush && i < sizeof names / sizeof *names; i++) {
        void **stream = global_symbol(names[i]);
        if (stream && *stream) /* The vtable pointer is null until construction. */
            flush(stream);
    }
}

static void *flush_c_files(void *unused)
{
    flush_iostreams();
    fflush(NULL);
    return unused;
}

/* Flushes the files that a Python script opened. The script's stdout does not depend on this: see
 * core_request(). */
static void *flush_python_files(void *unused)
{
    static const char script[] =
        "import contextlib, gc, io\n"
        "for file in gc.get_objects():\n"
        "    if type(file) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):\n"
        "        with contextlib.suppress(Exception):\n"
        "            file.flush()\n";
    enum { PY_FILE_INPUT = 257 };
    int (*is_initialized)(void) = global_symbol("Py_IsInitialized");
    int (*lock)(void) = global_symbol("PyGILState_Ensure");
    void *(*new_dict)(void) = global_symbol("PyDict_New");
    void *(*run)(const char *, int, void *, void *, void *) = global_symbol("PyRun_StringFlags");
    if (!is_initialized || !lock || !new_dict || !run || !is_initialized())
        return unused;
    lock(); /* The GIL is never released: the script must not go on. */
    void *names = new_dict();
    if (names)
        run(script, PY_FILE_INPUT, names, names, NULL);
    return unused;
}

/* `flush` runs in a thread of its own, because a thread that will never run again may hold a lock
 * that `flush` needs. */
static void flush_with_timeout(void *(*flush)(void *))
{
    pthread_t thread;
    struct timespec deadline = clock_span(clock_read(CLOCK_REALTIME) + ABORT_FLUSH_TIMEOUT);
    if (thread_start_small(&thread, flush, NULL))
        pthread_timedjoin_np(thread, NULL, &deadline);
}

/* The flush of stdout has no timeout, as at exit. SIGPIPE is blocked so that, if the reader has
 * gone, the process still dies of SIGABRT. */
static _Noreturn void flush_and_abort(void)
{
    sigset_t broken_pipe;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, NULL);
    if (ftrylockfile(stdout) == 0) {
        fflush(stdout);
        funlockfile(stdout);
    }
    flush_with_timeout(flush_c_files);
    flush_with_timeout(flush_python_files);
    abort();
}

/* libcuda calls this in place of abort(), after writing a dump. The GPU is stopped by then, so the
 * checkpoints can be trusted. */
static _Noreturn void abort_for_driver(void)
{
    fault_queue_clear();
    echo_await(POST(EVENT_SYNC, &(struct event_sync){0}), ECHO_ALL);
    flush_and_abort();
}

static void prepare(void)
{
    core_find_request(getpid(), &request);
    if (!request.file.size)
        return;
    buffer_string(&request.file);
    loader_divert_import(driver_symbol("cuInit"), "abort", abort_for_driver);
    const char *failure = fault_queue_open();
    fault_queue_watch();
    if (failure)
        warning("--core may hide a bad store or atomic at the end of a kernel: the driver can then "
                "give neither a dump nor an error, and its fault queue cannot be had (%s)",
                failure);
}

bool core_abort_prepare(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prepare);
    return request.file.size;
}

/* Holds the process's only context; NULL if there are several, since the fault queue does not say
 * whose fault it was. */
static struct cuda_context *hold_sole_context(void)
{
    size_t count = 0;
    for (const struct cuda_context *each = contexts_first(); each; each = each->next)
        count += each->handle && each->owner == each;
    return count == 1 ? contexts_hold_next(NULL, WITHOUT_GREEN) : NULL;
}

/* Records an event behind all the work of `context`, which is current. NULL on failure. */
static CUevent follow_all_work(const struct cuda_context *context, CUresult *result)
{
    CUevent event = NULL;
    *result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (*result == CUDA_SUCCESS && (*result = driver.cuCtxRecordEvent(context->handle, event)))
        driver.cuEventDestroy_v2(event);
    return *result == CUDA_SUCCESS ? event : NULL;
}

/* Gives the driver time to deal with the fault: it aborts once it has written a dump. Work that is
 * being dumped never ends, so a context that becomes idle proves that no dump is coming. Else the
 * wait ends when no dump begins, or the dump stops growing. Returns the context's error, if any. */
static CUresult await_driver(const struct cuda_context *context, bool *has_dump)
{
    CUresult result = CUDA_SUCCESS;
    struct saved_context saved = driver_enter(context ? context->handle : NULL);
    CUevent event = context ? follow_all_work(context, &result) : NULL;
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now(); !driver_error_is_fatal(result); clock_pause(since)) {
        if (event)
            result = driver.cuEventQuery(event);
        struct stat dump = {0};
        *has_dump = stat(request.file.data, &dump) == 0;
        if (event && result == CUDA_SUCCESS && !*has_dump) {
            driver.cuEventSynchronize(event); /* Makes the driver print its FIFO. */
            break;
        }
        if (watchdog_idle_time(&watchdog, (uint64_t)dump.st_size) >
            (*has_dump ? DUMP_GROWTH_TIMEOUT : DUMP_START_TIMEOUT))
            break;
    }
    if (event)
        driver.cuEventDestroy_v2(event);
    driver_leave(saved);
    return result;
}

static void report(const struct cuda_context *context, uint64_t page)
{
    struct event_error event = {.context = context ? context->id : 0,
                                .code = CUDA_ERROR_ILLEGAL_ADDRESS,
                                .error = "CUDA_ERROR_ILLEGAL_ADDRESS",
                                .is_swallowed = true};
    echo_await(POST(EVENT_ERROR, &event), ECHO_ALL);
    warning("the GPU faulted on the page at 0x%" PRIx64 ", and the driver gave neither a dump nor "
            "an error: ending the application, as --core asks",
            page);
}

void core_abort_unless_reported(CUresult result)
{
    static atomic_bool is_aborting;
    static _Thread_local bool is_inside; /* Another preload may send our calls to our hooks. */
    struct fault_entry fault;
    bool has_dump = false;
    if (is_inside || !fault_queue_peek(&fault))
        return;
    is_inside = true;
    struct cuda_context *context = hold_sole_context();
    if (driver_error_is_fatal(result) || driver_error_is_fatal(await_driver(context, &has_dump))) {
        fault_queue_clear(); /* The application gets the error, as it would without us. */
        context_release(context);
        is_inside = false;
        return;
    }
    while (atomic_exchange(&is_aborting, true))
        pause();
    if (!has_dump)
        report(context, fault.page);
    flush_and_abort();
}
