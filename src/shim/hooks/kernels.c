/* Getting kernels out of loaded code. Each call's first argument is where its result goes. */
#include "rows.h"
#include "shim/binding.h"
#include "shim/context_life.h"
#include "shim/sync.h"

/* A function can also be launched by calls that we do not hook, so it is bound now. */
static void bind_function(const void *function)
{
    struct kernel kernel = units_find_kernel(function);
    struct context *context = kernel.printing == PRINTS_TO_RING ? context_hold_current() : NULL;
    if (!context)
        return;
    if (binding_ensure_kernel(context, kernel))
        bindings_queue_aside(context, 0);
    context_release(context);
}

/* (&function, module, name) */
CUresult on_module_function(const struct call *call)
{
    CUfunction *function = call->args[0];
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS) {
        units_note_kernel(call->args[1], *function, call->args[2]);
        bind_function(*function);
    }
    return result;
}

/* (&kernel, library, name) */
CUresult on_library_kernel(const struct call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        units_note_kernel(call->args[1], *(CUkernel *)call->args[0], call->args[2]);
    return result;
}

/* (&module, library). This and the next load the library into the context, which flushes. */
CUresult on_library_module(const struct call *call)
{
    CUresult result = on_possible_flush(call);
    if (result == CUDA_SUCCESS)
        units_note_module(call->args[1], *(CUmodule *)call->args[0]);
    return result;
}

/* (&function, kernel) */
CUresult on_kernel_function(const struct call *call)
{
    CUfunction *function = call->args[0];
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && units_note_function(call->args[1], *function)) {
        bind_function(*function);
        sync_flush();
    }
    return result;
}

/* (&pointer, library, name). Any kernel in any context may call the function through it. */
CUresult on_unified_function(const struct call *call)
{
    CUresult result = call_forward(call);
    struct unit *unit = result == CUDA_SUCCESS ? units_find(call->args[1]) : NULL;
    if (unit && unit->printing == PRINTS_TO_RING)
        HOLD_EACH_CONTEXT (context, WITHOUT_GREEN)
            binding_ensure(context, unit);
    return result;
}
