/* Libraries belong to no context, and load into each when it first needs them. */
#include "fatbin.h"
#include "image/elf_file.h"
#include "internal.h"

struct CUkern_st {
    enum handle_kind kind;
    CUkernel next;
    CUlibrary library;
    char *name;
};

struct CUlib_st {
    struct buffer cubin;
    const void *preserved; /* The caller's image, which is read again at each load. */
    CUkernel kernels;
};

static CUmodule module_in(CUlibrary library, CUcontext context)
{
    CUmodule module = module_find(context->home, library);
    if (module)
        return module;
    if (library->preserved) {
        buffer_clear(&library->cubin);
        if (image_to_cubin(library->preserved, IMAGE_SIZE_UNKNOWN, &library->cubin))
            abort();
    }
    module = module_load(context, &library->cubin);
    module->library = library;
    return module;
}

CUresult resolve_function(CUfunction handle, CUcontext context, CUfunction *function)
{
    if (!handle)
        return CUDA_ERROR_INVALID_HANDLE;
    CUkernel kernel = (CUkernel)handle;
    *function = kernel->kind == HANDLE_KERNEL
                    ? module_symbol(module_in(kernel->library, context), kernel->name)
                    : handle;
    return (*function)->module->context == context->home ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, int *jit_options,
                           void **jit_values, unsigned jit_count, int *options, void **values,
                           unsigned count)
{
    ENTER();
    struct CUlib_st loaded = {0};
    CUresult result = image_to_cubin(image, IMAGE_SIZE_UNKNOWN, &loaded.cubin);
    if (result) {
        buffer_free(&loaded.cubin);
        return result;
    }
    for (unsigned i = 0; i < count; i++)
        if (options[i] == CU_LIBRARY_BINARY_IS_PRESERVED)
            loaded.preserved = image;
    *library = memcpy(allocate(sizeof loaded), &loaded, sizeof loaded);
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
    buffer_free(&library->cubin);
    free(library);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library)
{
    ENTER_CONTEXT(context);
    *module = module_in(library, context);
    return CUDA_SUCCESS;
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name)
{
    ENTER();
    for (*kernel = library->kernels; *kernel; *kernel = (*kernel)->next)
        if (strcmp((*kernel)->name, name) == 0)
            return CUDA_SUCCESS;
    struct elf_file file;
    elf_file_open(&file, library->cubin.data, library->cubin.size);
    if (!elf_file_find_symbol(&file, name, true))
        return CUDA_ERROR_NOT_FOUND;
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

CUresult cuKernelGetName(const char **name, CUkernel kernel)
{
    TRY(check_kernel(kernel));
    *name = kernel->name;
    return CUDA_SUCCESS;
}

CUresult cuKernelGetLibrary(CUlibrary *library, CUkernel kernel)
{
    TRY(check_kernel(kernel));
    *library = kernel->library;
    return CUDA_SUCCESS;
}
