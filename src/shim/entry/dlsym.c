/* Gives our hooks to a program that looks driver functions up with dlsym. */
#include <dlfcn.h>
#include <stddef.h>

#include "hook.h"
#include "shim/cuda/driver.h"

RUNS_EARLY static struct hook *hook_named(const char *name)
{
    if (!name || name[0] != 'c' || name[1] != 'u')
        return NULL;
    for (struct hook *hook = hooks; hook->name; hook++) {
        const char *own = hook->name;
        size_t at = 0;
        while (own[at] && own[at] == name[at])
            at++;
        if (own[at] == name[at])
            return hook;
    }
    return NULL;
}

/* dlsym as it would answer without the front. A `handle` that leads to the front finds our export
 * first, whether or not the driver has that function. */
static void *look_past_front(void *handle, const struct hook *hook)
{
    void *found = next_dlsym(handle, hook->name);
    if (found != (void *)hook->ours || handle == RTLD_DEFAULT || handle == RTLD_NEXT)
        return found;
    return plain_dlsym(handle, "cuInit") ? driver_symbol(hook->name)
                                         : next_dlsym(handle, hook->name);
}

/* Searches the libraries that were loaded along with the caller's, as RTLD_DEFAULT would for
 * `caller`. */
static void *look_in_callers_scope(const void *caller, const struct hook *hook)
{
    Dl_info info;
    void *object = dladdr(caller, &info) ? dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!object)
        return NULL;
    void *found = look_past_front(object, hook);
    dlclose(object);
    return found;
}

/* The look-up that decides the answer comes last, so that dlerror() reports on that look-up
 * alone. */
static void *look_up_hooked(void *handle, const char *name)
{
    struct hook *hook = hook_named(name);
    hook_resolve(hook);
    void *ours = (void *)hook->ours;
    void *beside =
        handle == RTLD_DEFAULT ? look_in_callers_scope(__builtin_return_address(0), hook) : NULL;

    void *found = look_past_front(handle, hook);
    if (found != ours)
        return hook_stands_for(hook, found) ? ours : found;

    /* Our own export answered. That is right only if, without us, some other library would have. */
    return (beside && beside != ours) || plain_dlsym(RTLD_NEXT, name) ? ours : NULL;
}

/* Chooses the dlsym to which dlsym_stub.S jumps. What RTLD_NEXT finds depends on the caller, so we
 * answer RTLD_NEXT only where it would find our own export with nothing behind it. */
dlsym_function route_dlsym(void *handle, const char *name);
RUNS_EARLY dlsym_function route_dlsym(void *handle, const char *name)
{
    struct hook *hook = hook_named(name);
    if (hook && handle == RTLD_NEXT && hook_resolve(hook))
        hook = NULL;
    return hook ? look_up_hooked : chained_dlsym();
}

/* A program built with ASan stops at start-up if a preload comes before ASan's own library. */
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
EXPORT const char *__asan_default_options(void);
RUNS_EARLY const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
