/* Loads a cubin into a context. Code gets heap addresses, which an unload frees for reuse. */
#include <unistd.h>

#include <malloc.h>

#include "image/cubin.h"
#include "image/cubin_format.h"
#include "image/fatbin.h"
#include "internal.h"

enum { CODE_ALIGNMENT = 128 };

static CUmodule modules;

static void *allocate_aligned(size_t size)
{
    void *memory = memalign(CODE_ALIGNMENT, size);
    if (!memory)
        abort();
    return memset(memory, 0, size);
}

CUfunction module_symbol(CUmodule module, const char *name)
{
    for (size_t i = 0; i < module->symbol_count; i++)
        if (module->symbols[i].name && strcmp(module->symbols[i].name, name) == 0)
            return &module->symbols[i];
    return NULL;
}

static void relocate(CUmodule module, const struct elf_file *file, uint32_t variable)
{
    Elf64_Sym symbol = elf_file_symbol(file, variable);
    for (uint32_t i = 1; i < file->section_count; i++) {
        Elf64_Shdr section = elf_file_section(file, i);
        if (!is_relocation_section(&section) || section.sh_info != symbol.st_shndx)
            continue;
        Elf64_Rela relocation;
        for (size_t at = 0; elf_file_next_relocation(file, i, &at, &relocation);) {
            uint64_t offset = relocation.r_offset - symbol.st_value;
            if (ELF64_R_TYPE(relocation.r_info) == R_CUDA_64 && offset < symbol.st_size)
                memcpy(module->symbols[variable].memory + offset,
                       &module->symbols[ELF64_R_SYM(relocation.r_info)].memory, sizeof(char *));
        }
    }
}

static void load_symbol(CUmodule module, const struct elf_file *file, uint32_t index)
{
    Elf64_Sym symbol = elf_file_symbol(file, index);
    const char *name = elf_file_symbol_name(file, index);
    if (symbol.st_shndx == SHN_UNDEF)
        module->uses_fifo |= strcmp(name, "vprintf") == 0 || strcmp(name, "__assertfail") == 0;
    else
        module->symbols[index] = (struct CUfunc_st){
            .kind = HANDLE_FUNCTION,
            .module = module,
            .name = strdup(name),
            .memory = allocate_aligned(symbol.st_size),
            .size = symbol.st_size,
            .body = symbol.st_other & STO_CUDA_ENTRY ? find_kernel_body(name) : NULL,
        };
    enum { ENTRY_WORD = 13, WORDS_BEFORE = offsetof(struct CUfunc_st, words) / sizeof(char *) };
    if (!has_quirk("moved-entry"))
        module->symbols[index].words[ENTRY_WORD - WORDS_BEFORE] = module->symbols[index].memory;
}

static CUmodule load_cubin(CUcontext context, const struct buffer *cubin)
{
    struct elf_file file;
    cubin_open(&file, cubin->data, cubin->size);
    CUmodule module = allocate(sizeof *module);
    *module = (struct CUmod_st){.next = modules,
                                .context = context->home,
                                .symbols = allocate(file.symbol_count * sizeof *module->symbols),
                                .symbol_count = file.symbol_count};
    modules = module;
    for (uint32_t i = 1; i < file.symbol_count; i++)
        load_symbol(module, &file, i);
    for (uint32_t i = 1; i < file.symbol_count; i++)
        if (module->symbols[i].name &&
            ELF64_ST_TYPE(elf_file_symbol(&file, i).st_info) == STT_OBJECT)
            relocate(module, &file, i);
    if (module_symbol(module, TAP_FUNCTION) || module_symbol(module, BUFFERS_PRINT))
        module->state = (void *)module_symbol(module, TAP_STATE)->memory;
    return module;
}

static void unload(CUmodule module)
{
    CUmodule *link = &modules;
    while (*link != module)
        link = &(*link)->next;
    *link = module->next;
    synchronize(moment(module->context, NULL));
    for (size_t i = 0; i < module->symbol_count; i++) {
        free(module->symbols[i].name);
        free(module->symbols[i].memory);
    }
    free(module->symbols);
    free(module);
}

CUmodule module_find(CUcontext context, CUlibrary library)
{
    CUmodule module = modules;
    while (module &&
           ((context && module->context != context) || (library && module->library != library)))
        module = module->next;
    return module;
}

void modules_unload(CUcontext context, CUlibrary library)
{
    for (CUmodule module; (module = module_find(context, library));)
        unload(module);
}

CUresult module_load(CUmodule *module, CUcontext context, const void *image)
{
    struct buffer cubin = {0};
    CUresult result = image_to_cubin(image, IMAGE_SIZE_UNKNOWN, context->device->sm, &cubin);
    if (!result)
        *module = load_cubin(context, &cubin);
    buffer_free(&cubin);
    return result;
}

static atomic_int waiting_loads;

void await_loads(void)
{
    while (waiting_loads)
        usleep(1000);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image)
{
    ENTER_CONTEXT(context);
    if (has_quirk("loads-wait")) {
        waiting_loads++;
        CUresult result = synchronize(moment(context, NULL));
        waiting_loads--;
        TRY(result);
    }
    return module_load(module, context, image);
}

CUresult cuModuleLoad(CUmodule *module, const char *path)
{
    struct buffer image = {0};
    TRY(read_image_file(path, &image));
    CUresult result = cuModuleLoadData(module, image.data);
    buffer_free(&image);
    return result;
}

FORWARD(standinLoadUnseen, (CUmodule * module, const void *image), cuModuleLoadData(module, image))
FORWARD(cuModuleLoadFatBinary, (CUmodule * module, const void *image),
        cuModuleLoadData(module, image))
FORWARD(cuModuleLoadDataEx,
        (CUmodule * module, const void *image, unsigned count, int *options, void **values),
        cuModuleLoadData(module, image))

CUresult cuModuleUnload(CUmodule module)
{
    ENTER();
    CUmodule known = modules;
    while (known && known != module)
        known = known->next;
    if (!known)
        return CUDA_ERROR_INVALID_HANDLE;
    unload(module);
    return CUDA_SUCCESS;
}

CUresult check_late_refusal(CUfunction function)
{
    bool is_at_risk = function && function->module->state && strcmp(function->name, "beta") == 0;
    return is_at_risk && has_quirk("late-refusal") ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name)
{
    ENTER();
    *function = module_symbol(module, name);
    TRY(check_late_refusal(*function));
    return *function && (*function)->body ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleGetGlobal_v2(CUdeviceptr *address, size_t *size, CUmodule module, const char *name)
{
    ENTER_CONTEXT(context);
    CUfunction variable = module_symbol(module, name);
    if (!variable)
        return CUDA_ERROR_NOT_FOUND;
    if (address)
        *address = (uintptr_t)variable->memory;
    if (size)
        *size = variable->size;
    return CUDA_SUCCESS;
}

static CUresult check_function(CUfunction function)
{
    return function && function->kind == HANDLE_FUNCTION ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuFuncGetName(const char **name, CUfunction function)
{
    TRY(check_new_driver());
    TRY(check_function(function));
    *name = function->name;
    return CUDA_SUCCESS;
}

CUresult cuFuncGetModule(CUmodule *module, CUfunction function)
{
    TRY(check_function(function));
    *module = function->module;
    return CUDA_SUCCESS;
}
