#include "doors.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stddef.h>

#include "hook.h"

#ifdef __aarch64__
#define FIRST_LIBC_VERSION "GLIBC_2.17"
#else
#define FIRST_LIBC_VERSION "GLIBC_2.2.5"
#endif

/* dlsym is called inside a sanitizer's start-up, before instrumented code or libc's can run. */
#define RUNS_EARLY __attribute__((no_sanitize("address", "thread", "undefined")))

/* The linker gathers each HOOK's pointer between these. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern struct hook *const __start_cuscribe_hooks[] __attribute__((visibility("hidden")));
extern struct hook *const __stop_cuscribe_hooks[] __attribute__((visibility("hidden")));
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

RUNS_EARLY static dlsym_function libc_dlsym(void)
{
    return (dlsym_function)dlvsym(RTLD_NEXT, "dlsym", FIRST_LIBC_VERSION);
}

RUNS_EARLY static dlsym_function chained_dlsym(void)
{
    static _Atomic(dlsym_function) chained;
    if (!chained) {
        dlsym_function other_preload = (dlsym_function)libc_dlsym()(RTLD_NEXT, "dlsym");
        chained = other_preload ? other_preload : libc_dlsym();
    }
    return chained;
}

void *plain_dlsym(void *handle, const char *name)
{
    static _Atomic(dlsym_function) plain;
    if (!plain)
        plain = libc_dlsym();
    void *volatile found = plain(handle, name); /* No tail call: we are the caller. */
    return found;
}

void *plain_dlopen(const char *name, int flags)
{
    void *(*plain)(const char *, int) =
        (void *(*)(const char *, int))dlvsym(RTLD_NEXT, "dlopen", FIRST_LIBC_VERSION);
    return plain(name, flags);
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
    hook_resolve(hook);
    void *ours = (void *)hook->ours;
    void *beside = handle == RTLD_DEFAULT ? look_beside(__builtin_return_address(0), name) : NULL;

    void *found = next_dlsym(handle, name);
    if (found != ours)
        return hook_stands_for(hook, found) ? ours : found;

    /* Our own export answered. That is right only if, without us, something else would have. */
    return (beside && beside != ours) || plain_dlsym(RTLD_NEXT, name) ? ours : NULL;
}

/* What RTLD_NEXT finds depends on the caller, so we answer it only where that would be our own
 * export with nothing behind it. */
RUNS_EARLY dlsym_function route_dlsym(void *handle, const char *name)
{
    struct hook *hook = hook_named(name);
    if (hook && handle == RTLD_NEXT && hook_resolve(hook))
        hook = NULL;
    return hook ? look_up_hooked : chained_dlsym();
}

/* Goes by the pointer that the driver chose, since the name does not tell the ABI version. */
static void substitute(CUresult result, void **function)
{
    static atomic_bool knows_all;
    struct hook *const *hook;
    if (result != CUDA_SUCCESS || !function)
        return;
    if (!knows_all)
        for (hook = __start_cuscribe_hooks; hook < __stop_cuscribe_hooks; hook++)
            hook_resolve(*hook);
    knows_all = true;
    for (hook = __start_cuscribe_hooks; hook < __stop_cuscribe_hooks; hook++)
        if (hook_stands_for(*hook, *function)) {
            *function = (void *)(*hook)->ours;
            return;
        }
}

HOOK(cuGetProcAddress, (const char *name, void **function, int version, uint64_t flags),
     (name, function, version, flags), NOTHING, substitute(result, function))

HOOK(cuGetProcAddress_v2,
     (const char *name, void **function, int version, uint64_t flags, int *status),
     (name, function, version, flags, status), NOTHING, substitute(result, function))

/* A program built with ASan stops at start-up if a preload comes before ASan's own library. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT const char *__asan_default_options(void);
RUNS_EARLY const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
