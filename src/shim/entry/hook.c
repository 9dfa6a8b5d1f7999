#include "hook.h"

#include <dlfcn.h>

#include "shim/hot.h"
#include "shim/lifecycle.h"
#include "shim/session.h"
#include "shim/sync.h"
#include "shim/threads.h"

/* Another preload may stand in for the driver by export or, as Nsight Compute does, by dlopen. */
NOT_HOT bool hook_resolve(struct hook *hook)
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

/* Returns whether there is anything for the handler to record to. */
NOT_HOT static bool open_session(const struct hook *hook)
{
    if (session_is_over() || !driver_attach())
        return false;
    if (!(hook->flags & ROW_LOOKUP))
        lifecycle_start();
    return hook->flags & ROW_LOOKUP || session_is_open();
}

/* A preload behind us that asks dlsym for the driver's function gets our hook. Sending the call its
 * way again would never end. */
static CUresult pass_through(const struct hook *hook, struct call *call)
{
    if (hook->drivers)
        call->next = (driver_function *)hook->drivers;
    return call_forward(call);
}

static CUresult handle(const struct hook *hook, const struct call *call)
{
    thread_enter_call();
    CUresult result = hook->handle(call);
    thread_leave_call(result, hook->handle == on_plain);
    if (result != CUDA_SUCCESS && session_is_open())
        sync_note_error(result, hook->name);
    return result;
}

HOT_CODE CUresult hook_run(struct hook *hook, struct call *call)
{
    int saved_errno = errno;
    CUresult result = CUDA_ERROR_NOT_FOUND;
    if (!hook->next)
        hook_resolve(hook);
    call->next = (driver_function *)hook->next;
    call->flags = hook->flags;
    call->per_thread = hook->flags & ROW_PER_THREAD;
    if (call->next && is_in_hook) {
        result = pass_through(hook, call);
    } else if (call->next) {
        is_in_hook = true;
        if (session_is_open() || open_session(hook))
            result = hook->flags & ROW_LOOKUP ? hook->handle(call) : handle(hook, call);
        else
            result = call_forward(call);
        is_in_hook = false;
    }
    errno = saved_errno;
    return result;
}
