#include "doors.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#include "hook.h"

#ifdef __aarch64__
#define DLSYM_VERSION "GLIBC_2.17"
#else
#define DLSYM_VERSION "GLIBC_2.2.5"
#endif

/* dlsym is called inside a sanitizer's start-up, before instrumented code or libc's can run. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* The linker gathers each HOOK's pointer between these. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern struct hook *const __start_cuscribe_hooks[] __attribute__((visibility("hidden")));
extern struct hook *const __stop_cuscribe_hooks[] __attribute__((visibility("hidden")));
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

RUNS_EARLY static dlsym_function chained_dlsym(void)
{
    static _Atomic(dlsym_function) chained;
    if (!chained) {
        dlsym_function libc = (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
        dlsym_function other_preload = (dlsym_function)libc(RTLD_NEXT, "dlsym");
        chained = other_preload ? other_preload : libc;
    }
    return chained;
}

void *next_dlsym(void *handle, const char *name)
{
    void *volatile found = chained_dlsym()(handle, name); /* No tail call: we are the caller. */
    return found;
}

RUNS_EARLY static struct hook *hook_named(const char *name)
{
    if (!name || name[0] != 'c' || name[1] != 'u')
        return NULL;
    for (struct hook *const *hook = __start_cuscribe_hooks; hook < __stop_cuscribe_hooks; hook++) {
        const char *own = (*hook)->name;
        size_t at = 0;
        while (own[at] && own[at] == name[at])
            at++;
        if (own[at] == name[at])
            return *hook;
    }
    return NULL;
}

/* RTLD_DEFAULT also searches the libraries that were loaded along with the caller's. */
static void *look_beside(const void *caller, const char *name)
{
    Dl_info info;
    void *object = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!object)
        return NULL;
    void *found = next_dlsym(object, name);
    dlclose(object);
    return found;
}

/* The look-up that decides the answer comes last, so that dlerror() tells of it alone. */
static void *look_up_hooked(void *handle, const char *name)
{
    struct hook *hook = hook_named(name);
    void *drivers = hook_driver_function(hook);
    void *ours = (void *)hook->ours;
    void *beside = handle == RTLD_DEFAULT ? look_beside(__builtin_return_address(0), name) : NULL;

    void *found = next_dlsym(handle, name);
    if (found != ours)
        return found && found == drivers ? ours : found;

    /* Our own export answered. That is right only if, without us, something else would have. */
    return (beside && beside != ours) || next_dlsym(RTLD_NEXT, name) ? ours : NULL;
}

/* What RTLD_NEXT finds depends on the caller, so we answer it only where that would be our own
 * export with nothing behind it. */
RUNS_EARLY dlsym_function route_dlsym(void *handle, const char *name)
{
    struct hook *hook = hook_named(name);
    if (hook && handle == RTLD_NEXT && (hook_driver_function(hook) || next_dlsym(handle, name)))
        hook = NULL;
    return hook ? look_up_hooked : chained_dlsym();
}

static struct hook *hook_of_function(const void *function)
{
    static atomic_bool knows_all;
    struct hook *const *hook;
    if (!knows_all) {
        for (hook = __start_cuscribe_hooks; hook < __stop_cuscribe_hooks; hook++)
            hook_driver_function(*hook);
        dlerror();
        knows_all = true;
    }
    for (hook = __start_cuscribe_hooks; function && hook < __stop_cuscribe_hooks; hook++)
        if ((*hook)->drivers == function)
            return *hook;
    return NULL;
}

/* Goes by the pointer that the driver chose, since the name does not tell the ABI version. A tool
 * behind us, such as Nsight Compute, answers with its own wrappers. Then the driver is asked which
 * function is meant, and our hook goes in front of the wrapper. */
static void substitute(CUresult result, void **function, const char *name, int version,
                       uint64_t flags)
{
    if (result != CUDA_SUCCESS || !function || !*function)
        return;
    struct hook *hook = hook_of_function(*function);
    void *drivers = NULL;
    int status;
    if (!hook &&
        driver.cuGetProcAddress_v2(name, &drivers, version, flags, &status) == CUDA_SUCCESS &&
        (hook = hook_of_function(drivers)) && *function != (void *)hook->ours)
        hook->next = *function;
    if (hook)
        *function = (void *)hook->ours;
}

HOOK(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags),
     (name, function, version, flags), NOTHING, substitute(result, function, name, version, flags))

HOOK(cuGetProcAddress_v2,
     (const char *name, void **function, int version, uint64_t flags, int *status),
     (name, function, version, flags, status), NOTHING,
     substitute(result, function, name, version, flags))

/* A program built with ASan stops at start-up if a preload comes before ASan's own library. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT const char *__asan_default_options(void);
RUNS_EARLY const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
