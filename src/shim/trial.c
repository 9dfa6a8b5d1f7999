/*
 * Under lazy loading the driver looks at a kernel only when it is asked for, and by then the
 * application holds the handle. So we ask first. The trial is made on the application's own load
 * and not on a copy, because unloading a copy would wait for all work on the GPU.
 */
#include "trial.h"

/* A context takes tenths of a second to make and, under eager loading, takes in every library so
 * far. A framework has dozens that can print, so only its first few get a context for a trial. */
enum { MOST_BORROWED_CONTEXTS = 4 };

/* A library's kernel is loaded by the calls that cudart uses, as the application's launch would. */
static bool kernel_passes(CUmodule module, CUlibrary library, const char *name)
{
    CUkernel kernel;
    CUfunction function;
    if (!library)
        return driver.cuModuleGetFunction(&function, module, name) == CUDA_SUCCESS;
    return driver.cuLibraryGetKernel(&kernel, library, name) == CUDA_SUCCESS &&
           driver.cuKernelGetFunction(&function, kernel) == CUDA_SUCCESS;
}

/* The data is asked for first, in the order in which binding and a launch would load it all. */
static bool module_passes(CUmodule module, CUlibrary library, const struct graft *graft)
{
    CUdeviceptr state;
    size_t size;
    bool passes = driver.cuModuleGetGlobal_v2(&state, &size, module, TAP_STATE) == CUDA_SUCCESS;
    for (size_t i = 0; passes && i < graft->function_count; i++)
        passes = !graft->functions[i].is_kernel ||
                 kernel_passes(module, library, graft->functions[i].name);
    return passes;
}

static bool library_passes(CUlibrary library, const struct graft *graft)
{
    CUmodule module;
    return driver.cuLibraryGetModule(&module, library) == CUDA_SUCCESS &&
           module_passes(module, library, graft);
}

static bool passes_in_borrowed_context(CUlibrary library, const struct graft *graft)
{
    static atomic_uint passed;
    static atomic_bool has_failed;
    if (passed >= MOST_BORROWED_CONTEXTS && !has_failed)
        return true;
    CUcontext context;
    bool passes = driver.cuCtxCreate_v2(&context, 0, 0) == CUDA_SUCCESS;
    if (passes) {
        passes = library_passes(library, graft);
        driver.cuCtxDestroy_v2(context);
    }
    if (passes)
        passed++;
    else
        has_failed = true;
    return passes;
}

bool trial_passes(const struct load_request *request, const struct unit *unit, void *handle)
{
    struct saved_context saved = driver_enter(request->context ? request->context->handle : NULL);
    bool passes = !request->is_library ? module_passes(handle, NULL, &unit->graft)
                  : request->context   ? library_passes(handle, &unit->graft)
                                       : passes_in_borrowed_context(handle, &unit->graft);
    if (!passes && request->is_library)
        driver.cuLibraryUnload(handle);
    else if (!passes)
        driver.cuModuleUnload(handle);
    driver_leave(saved);
    return passes;
}
