#include "hook.h"

#include <dlfcn.h>
#include <stdatomic.h>

#include "lifecycle.h"
#include "shim/hot.h"
#include "shim/progress/sync.h"
#include "shim/progress/threads.h"
#include "shim/session/session.h"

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

/* Starts the recorder if need be, and returns whether the hook's handler is to run. */
NOT_HOT static bool open_session(const struct hook *hook)
{
    if (session_is_over() || !driver_attach())
        return false;
    if (!(hook->flags & ROW_LOOKUP))
        lifecycle_start();
    return hook->flags & ROW_LOOKUP || session_is_open();
}

/* For a hook that is entered from within a hook. A preload behind us that asks dlsym for the
 * driver's function gets our hook, and forwarding to that preload again would never end. */
static CUresult pass_through(const struct hook *hook, struct hooked_call *call)
{
    if (hook->drivers)
        call->next = (driver_function *)hook->drivers;
    return call_forward(call);
}

static CUresult handle(const struct hook *hook, const struct hooked_call *call)
{
    if (hook->flags & ROW_SETS_UP && !lifecycle_begin_setup())
        return call_forward(call);
    thread_enter_call();
    CUresult result = hook->handle(call);
    if (hook->flags & ROW_SETS_UP)
        lifecycle_end_setup();
    thread_leave_call(result, hook->handle == on_plain);
    if (result != CUDA_SUCCESS && session_is_open())
        sync_note_error(result, hook->name);
    return result;
}

/* Not inlined, so that the hundreds of exports share one copy. */
HOT_CODE __attribute__((noinline)) CUresult hook_run(struct hook *hook, struct hooked_call *call)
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

#define WORDS                                                                                 \
    void *a0, void *a1, void *a2, void *a3, void *a4, void *a5, void *a6, void *a7, void *a8, \
        void *a9, void *a10

#define INDEX(symbol, handle, flags) INDEX_##symbol,
enum { HOOK_ROWS(INDEX) };

/* DEFINE makes a row's export. Arguments past the sixth are on the caller's stack, so they are read
 * only in a ROW_WIDE call, which has put them there. */
#define DEFINE(symbol, handle, flags)                                                          \
    EXPORT driver_function symbol;                                                             \
    CUresult symbol(WORDS)                                                                     \
    {                                                                                          \
        if ((flags)&ROW_WIDE)                                                                  \
            return hook_run(                                                                   \
                &hooks[INDEX_##symbol],                                                        \
                &(struct hooked_call){.args = {a0, a1, a2, a3, a4, a5, a6, a7, a8, a9, a10}}); \
        return hook_run(&hooks[INDEX_##symbol],                                                \
                        &(struct hooked_call){.args = {a0, a1, a2, a3, a4, a5}});              \
    }
HOOK_ROWS(DEFINE)

#define ROW(symbol, handle, flags) {#symbol, (any_function)(symbol), handle, flags, NULL, NULL},
struct hook hooks[] = {HOOK_ROWS(ROW){0}};

/* cuGetProcAddress(name, &function, ...). The hook is chosen by the pointer that the driver
 * returned, since `name` does not tell the ABI version. */
CUresult on_get_address(const struct hooked_call *call)
{
    static atomic_bool knows_all;
    void **function = call->args[1];
    CUresult result = call_forward(call);
    if (result != CUDA_SUCCESS || !function)
        return result;
    for (struct hook *hook = hooks; !knows_all && hook->name; hook++)
        hook_resolve(hook);
    knows_all = true;
    for (const struct hook *hook = hooks; hook->name; hook++)
        if (hook_stands_for(hook, *function)) {
            *function = (void *)hook->ours;
            break;
        }
    return result;
}
