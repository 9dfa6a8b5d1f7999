/* Libraries belong to no context, and load into each when it first needs them. */
#include "image/fatbin.h"
#include "internal.h"

struct CUkern_st {
    enum handle_kind kind;
    CUkernel next;
    CUlibrary library;
    char *name;
};

struct CUlib_st {
    const void *image; /* The caller's, if it promised to preserve it; else `copy`. */
    struct buffer copy;
    CUkernel kernels;
};

static CUresult module_in(CUlibrary library, CUcontext context, CUmodule *module)
{
    if ((*module = module_find(context->home, library)))
        return CUDA_SUCCESS;
    TRY(module_load(module, context, library->image));
    (*module)->library = library;
    return CUDA_SUCCESS;
}

CUresult resolve_function(CUfunction handle, CUcontext context, CUfunction *function)
{
    CUkernel kernel = (CUkernel)handle;
    if (kernel && kernel->kind == HANDLE_KERNEL) {
        CUmodule module;
        TRY(module_in(kernel->library, context, &module));
        handle = module_symbol(module, kernel->name);
        TRY(check_late_refusal(handle));
    }
    *function = handle;
    return handle && handle->kind == HANDLE_FUNCTION && handle->module->context == context->home
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_HANDLE;
}

static CUresult check_image(const void *image)
{
    struct device *first;
    TRY(find_device(0, &first));
    struct buffer cubin = {0};
    CUresult result = image_to_cubin(image, IMAGE_SIZE_UNKNOWN, first->sm, &cubin);
    buffer_free(&cubin);
    return result;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, int *jit_options,
                           void **jit_values, unsigned jit_count, int *options, void **values,
                           unsigned count)
{
    ENTER();
    if (!has_quirk("lazy-libraries"))
        TRY(check_image(image));
    struct image whole = image_unwrap((struct image){image, IMAGE_SIZE_UNKNOWN});
    *library = allocate(sizeof **library);
    buffer_append(&(*library)->copy, whole.data, whole.size);
    (*library)->image = buffer_string(&(*library)->copy);
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
            (*library)->image = image;
    return CUDA_SUCCESS;
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, int *jit_options,
                               void **jit_values, unsigned jit_count, int *options, void **values,
                               unsigned count)
{
    struct buffer image = {0};
    TRY(read_image_file(path, &image));
    CUresult result = cuLibraryLoadData(library, image.data, NULL, NULL, 0, NULL, NULL, 0);
    buffer_free(&image);
    return result;
}

CUresult cuLibraryUnload(CUlibrary library)
{
    ENTER();
    modules_unload(NULL, library);
    for (CUkernel kernel; (kernel = library->kernels);) {
        library->kernels = kernel->next;
        free(kernel->name);
        free(kernel);
    }
    buffer_free(&library->copy);
    free(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    ENTER_CONTEXT(context);
    return module_in(library, context, module);
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    ENTER();
    for (*kernel = library->kernels; *kernel; *kernel = (*kernel)->next)
        if (strcmp((*kernel)->name, name) == 0)
            return CUDA_SUCCESS;
    *kernel = allocate(sizeof **kernel);
    **kernel = (struct CUkern_st){HANDLE_KERNEL, library->kernels, library, strdup(name)};
    library->kernels = *kernel;
    return CUDA_SUCCESS;
}

static CUresult check_kernel(CUkernel kernel)
{
    return kernel && kernel->kind == HANDLE_KERNEL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel)
{
    ENTER_CONTEXT(context);
    TRY(check_kernel(kernel));
    return resolve_function((CUfunction)kernel, context, function);
}

CUresult cuLibraryGetUnifiedFunction(void **function, CUlibrary library, const char *name)
{
    ENTER_CONTEXT(context);
    CUmodule module;
    TRY(module_in(library, context, &module));
    *function = module_symbol(module, name);
    return *function ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    TRY(check_new_driver());
    TRY(check_kernel(kernel));
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
    TRY(check_new_driver());
    TRY(check_kernel(kernel));
    *library = kernel->library;
    return CUDA_SUCCESS;
}
