#include "hook.h"

#include <dlfcn.h>

_Thread_local bool hook_is_inside;

/* Another preload may stand in for the driver by export or, as Nsight Compute does, by dlopen. */
bool hook_resolve(struct hook *hook)
{
    if (hook->next && hook->drivers)
        return true;
    void *drivers = driver_symbol(hook->name);
    void *next = drivers ? driver_symbol_as_offered(hook->name) : NULL;
    if (!next || next == drivers || next == (void *)hook->ours)
        next = plain_dlsym(RTLD_NEXT, hook->name);
    dlerror(); /* libcuda is often outside the global scope, and that is no error. */
    hook->drivers = drivers;
    hook->next = next ? next : drivers;
    return hook->next != NULL;
}

void *hook_enter_slowly(struct hook *hook, struct visit *visit)
{
    if (!hook->next)
        hook_resolve(hook);
    visit->is_passive = hook_is_inside || session_is_over() || !driver_attach();
    errno = visit->saved_errno;

    /* A preload behind us that asks dlsym for the driver's function gets our hook. Sending the
     * call its way again would never end. */
    if (hook_is_inside && hook->drivers)
        return hook->drivers;
    if (hook->next && !visit->is_passive)
        hook_is_inside = true;
    return hook->next;
}
