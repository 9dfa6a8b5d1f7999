#include "driver.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/clock.h"
#include "environment/locate.h"
#include "loader.h"

struct driver driver;

static atomic_bool is_attached;
static uintptr_t code_start;
static uintptr_t code_end;

/* The real driver, if `library` is the front (see entry/front.c). The front has no cuInit of its
 * own, so a look-up of cuInit leads to the driver behind it. */
static void *behind_front(void *library)
{
    Dl_info info;
    void *init = library ? plain_dlsym(library, "cuInit") : NULL;
    return init && dladdr(init, &info) ? plain_dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                                       : library;
}

void *driver_symbol(const char *name)
{
    static void *_Atomic library;
    if (!library)
        library = behind_front(plain_dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD));
    return library ? plain_dlsym(library, name) : NULL;
}

void *driver_symbol_as_offered(const char *name)
{
    static void *_Atomic library;
    if (!library) {
        void *offered = dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
        bool is_plain = offered == plain_dlopen(DRIVER_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
        library = is_plain ? behind_front(offered) : offered;
    }
    return library ? next_dlsym(library, name) : NULL;
}

static CUresult missing_call(void)
{
    return CUDA_ERROR_NOT_FOUND;
}

static any_function call_or_stub(const char *name)
{
    any_function function = (any_function)driver_symbol(name);
    return function ? function : (any_function)missing_call;
}

static int find_code(struct dl_phdr_info *object, size_t size, void *inside)
{
    (void)size;
    for (size_t i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
        uintptr_t start = object->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (uintptr_t)inside - start < segment->p_memsz) {
            code_start = start;
            code_end = start + segment->p_memsz;
            return 1;
        }
    }
    return 0;
}

/* driver_attach() takes no lock, since one could deadlock with the dynamic loader's. Threads that
 * race here write the same values. */
bool driver_attach(void)
{
    if (is_attached)
        return true;
    void *init = driver_symbol("cuInit");
    if (!init)
        return false;
// NOLINTNEXTLINE(bugprone-macro-parentheses): these are a declarator's parts.
#define RESOLVE(name, parameters) driver.name = (CUresult(*) parameters)call_or_stub(#name);
    DRIVER_CALLS(RESOLVE)
    dl_iterate_phdr(find_code, init);
    dlerror(); /* The application must not see the errors of our look-ups. */
    is_attached = true;
    return true;
}

bool driver_owns_address(const void *address)
{
    return is_attached && (uintptr_t)address >= code_start && (uintptr_t)address < code_end;
}

const char *driver_error_name(CUresult error)
{
    const char *name = NULL;
    return driver.cuGetErrorName(error, &name) == CUDA_SUCCESS ? name : "unknown";
}

bool driver_error_is_fatal(CUresult error)
{
    static const CUresult fatal[] = {214, 220, 226, 700, 702, 710, 714, 715,
                                     716, 717, 718, 719, 721, 810, 911};
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++)
        if (error == fatal[i])
            return true;
    return false;
}

unsigned driver_device_sm(CUdevice device)
{
    int major = 0;
    int minor = 0;
    driver.cuDeviceGetAttribute(&major, CU_ATTRIBUTE_SM_MAJOR, device);
    driver.cuDeviceGetAttribute(&minor, CU_ATTRIBUTE_SM_MINOR, device);
    return (unsigned)(10 * major + minor);
}

bool driver_await_stream(CUstream stream, uint64_t timeout)
{
    struct watchdog watchdog = {0};
    CUresult result;
    for (uint64_t since = clock_now();
         (result = driver.cuStreamQuery(stream)) == CUDA_ERROR_NOT_READY &&
         watchdog_idle_time(&watchdog, 0) < timeout;)
        clock_pause(since);
    return result == CUDA_SUCCESS;
}

struct saved_context driver_enter(CUcontext context)
{
    struct saved_context saved = {CU_STREAM_CAPTURE_MODE_RELAXED, false};
    driver.cuThreadExchangeStreamCaptureMode(&saved.capture_mode);
    CUcontext current = NULL;
    driver.cuCtxGetCurrent(&current);
    saved.pushed =
        context && current != context && driver.cuCtxPushCurrent_v2(context) == CUDA_SUCCESS;
    return saved;
}

void driver_leave(struct saved_context saved)
{
    CUcontext popped;
    if (saved.pushed)
        driver.cuCtxPopCurrent_v2(&popped);
    driver.cuThreadExchangeStreamCaptureMode(&saved.capture_mode);
}

void driver_peek(void *to, const void *from, size_t size)
{
    struct iovec local = {to, size};
    struct iovec remote = {(void *)from, size};
    memset(to, 0, size);
    process_vm_readv(getpid(), &local, 1, &remote, 1, 0);
}

struct pointer_attributes pointer_attributes_of(uint64_t address)
{
    enum { CONTEXT = 1, MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9, RANGE_START = 11 };
    enum { RANGE_SIZE = 12, HOST_TYPE = 1 };
    int names[] = {CONTEXT, MEMORY_TYPE, IS_MANAGED, DEVICE_ORDINAL, RANGE_START, RANGE_SIZE};
    struct pointer_attributes found = {0};
    unsigned type = 0, is_managed = 0;
    void *values[] = {&found.holder, &type, &is_managed, &found.device, &found.base, &found.size};
    CUresult result =
        driver.cuPointerGetAttributes(sizeof names / sizeof *names, names, values, address);
    if (result != CUDA_SUCCESS)
        return (struct pointer_attributes){.result = result};
    found.is_known = type;
    found.is_host_visible = type == HOST_TYPE || is_managed;
    return found;
}
