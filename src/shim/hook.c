#include "hook.h"

#include <dlfcn.h>
#include <errno.h>

#include "session.h"
#include "sync.h"

static _Thread_local bool is_inside __attribute__((tls_model("initial-exec")));

/* Another preload may stand in for the driver by its dlopen, as Nsight Compute does, or by export.
 */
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

void *hook_enter(struct hook *hook, struct visit *visit)
{
    visit->saved_errno = errno;
    if (!hook->next)
        hook_resolve(hook);
    visit->is_passive = is_inside || session_is_over() || !driver_attach();
    errno = visit->saved_errno;

    /* A preload behind us that asks dlsym for the driver's function gets our hook. Sending the
     * call its way again would never end. */
    if (is_inside && hook->drivers)
        return hook->drivers;
    if (hook->next && !visit->is_passive)
        is_inside = true;
    return hook->next;
}

CUresult hook_leave(const struct hook *hook, const struct visit *visit, CUresult result)
{
    if (result != CUDA_SUCCESS)
        sync_note_error(result, hook->name);
    is_inside = false;
    errno = visit->saved_errno;
    return result;
}
