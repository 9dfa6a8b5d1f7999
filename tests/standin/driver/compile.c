/* Turns any image into a cubin. Of PTX only the kernels' names, and whether it prints, are read. */
#include <stdio.h>
#include <unistd.h>

#include "image/cubin.h"
#include "image/cubin_format.h"
#include "image/fatbin.h"
#include "internal.h"
#include "ring.h"
#include "support/fake_cubin.h"

enum { MOST_ENTRIES = 16, NAME_SIZE = 128 };

struct CUlinkState_st {
    unsigned sm;
    struct buffer cubin;
};

static void compile_tap(unsigned sm, struct buffer *cubin)
{
    static const struct fake_function functions[] = {
        {.name = TAP_FUNCTION,
         .variable = TAP_STATE,
         .variable_size = sizeof(struct tap_state),
         .stack = FAKE_TAP_FRAME,
         .registers = FAKE_TAP_REGISTERS},
        {.name = TAP_MARKER,
         .variable = TAP_COUNTERS,
         .variable_size = sizeof(struct ring_counters),
         .is_kernel = true},
        {.name = TAP_BIND, .is_kernel = true},
        {.name = TAP_PROBE, .is_kernel = true},
        {.name = TAP_PROBE_TWIN, .is_kernel = true},
    };
    fake_cubin(cubin, sm, functions, sizeof functions / sizeof *functions);
}

static void compile_buffers(unsigned sm, struct buffer *cubin)
{
    static const struct fake_function functions[] = {
        {.name = BUFFERS_PRINT,
         .variable = TAP_STATE,
         .variable_size = sizeof(struct tap_state),
         .is_kernel = true},
        {.name = BUFFERS_CHECK,
         .variable = BUFFERS_LEASES,
         .variable_size = MOST_LEASES * sizeof(struct lease_state),
         .is_kernel = true},
    };
    fake_cubin(cubin, sm, functions, sizeof functions / sizeof *functions);
}

static CUresult compile_ptx(const char *ptx, unsigned sm, struct buffer *cubin)
{
    if (strstr(ptx, BUFFERS_PRINT)) {
        compile_buffers(sm, cubin);
        return CUDA_SUCCESS;
    }
    if (strstr(ptx, TAP_FUNCTION)) {
        compile_tap(sm, cubin);
        return CUDA_SUCCESS;
    }
    struct fake_function functions[MOST_ENTRIES];
    char names[MOST_ENTRIES][NAME_SIZE];
    size_t count = 0;
    for (const char *at = ptx; count < MOST_ENTRIES && (at = strstr(at + 1, ".entry ")); count++) {
        if (sscanf(at, ".entry %127[^( ]", names[count]) != 1)
            return CUDA_ERROR_INVALID_PTX;
        functions[count] =
            (struct fake_function){.name = names[count],
                                   .calls = {strstr(ptx, "vprintf") ? "vprintf" : NULL},
                                   .is_kernel = true};
    }
    if (!count)
        return CUDA_ERROR_INVALID_PTX;
    fake_cubin(cubin, sm, functions, count);
    return CUDA_SUCCESS;
}

static CUresult check_cubin(const struct buffer *cubin)
{
    struct elf_file file;
    if (cubin_open(&file, cubin->data, cubin->size))
        return CUDA_ERROR_INVALID_IMAGE;
    bool is_graft = elf_file_find_symbol(&file, TAP_FUNCTION, true) &&
                    !elf_file_find_symbol(&file, TAP_MARKER, true);
    return is_graft && has_quirk("no-grafts") ? CUDA_ERROR_INVALID_IMAGE : CUDA_SUCCESS;
}

/* The variable for PTX overrides the general one. */
static bool is_switched_on(const char *for_ptx, const char *general)
{
    const char *value = getenv(for_ptx) ? getenv(for_ptx) : getenv(general);
    return value && strtol(value, NULL, 10) != 0;
}

static CUresult compile(const void *image, size_t size, unsigned sm, bool obeys_variables,
                        struct buffer *cubin)
{
    bool forces_jit = obeys_variables && is_switched_on("CUDA_FORCE_PTX_JIT", "CUDA_FORCE_JIT");
    bool has_jit = !obeys_variables || !is_switched_on("CUDA_DISABLE_PTX_JIT", "CUDA_DISABLE_JIT");
    struct image whole = image ? image_unwrap((struct image){image, size}) : (struct image){0};
    struct code code;
    if (!whole.size)
        return CUDA_ERROR_INVALID_IMAGE;
    if (!image_pick(whole, sm, forces_jit, &code))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (code.is_in_group && has_quirk("no-groups") && !image_pick(whole, sm, true, &code))
        return CUDA_ERROR_NO_BINARY_FOR_GPU;
    if (code.kind != CODE_CUBIN && !has_jit)
        return CUDA_ERROR_JIT_COMPILATION_DISABLED;
    struct buffer ptx = {0};
    CUresult result = code_unpack(&code, code.kind == CODE_CUBIN ? cubin : &ptx)
                          ? CUDA_ERROR_INVALID_IMAGE
                          : CUDA_SUCCESS;
    if (!result && code.kind != CODE_CUBIN)
        result = compile_ptx(ptx.data, sm, cubin);
    buffer_free(&ptx);
    return result ? result : check_cubin(cubin);
}

CUresult image_to_cubin(const void *image, size_t size, unsigned sm, struct buffer *cubin)
{
    return compile(image, size, sm, true, cubin);
}

CUresult read_image_file(const char *path, struct buffer *image)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return CUDA_ERROR_FILE_NOT_FOUND;
    char block[BUFSIZ];
    for (size_t size; (size = fread(block, 1, sizeof block, file));)
        buffer_append(image, block, size);
    buffer_string(image);
    fclose(file);
    return CUDA_SUCCESS;
}

/* The real compiler frees its memory in an exit handler that it registers on first use. */
static atomic_int open_links;

static void end_compiler(void)
{
    if (open_links)
        abort();
}

static void start_compiler(void)
{
    atexit(end_compiler);
}

CUresult cuLinkCreate_v2(unsigned count, int *options, void **values, CUlinkState *link)
{
    ENTER_CONTEXT(context);
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_compiler);
    open_links++;
    usleep(500);
    *link = allocate(sizeof **link);
    (*link)->sm = context->device->sm;
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData_v2(CUlinkState link, int type, const void *data, size_t size,
                          const char *name, unsigned count, int *options, void **values)
{
    return link->cubin.size
               ? CUDA_ERROR_INVALID_VALUE
               : compile(data, size, link->sm, !has_quirk("linker-takes-all"), &link->cubin);
}

CUresult cuLinkComplete(CUlinkState link, void **cubin, size_t *size)
{
    *cubin = link->cubin.data;
    *size = link->cubin.size;
    return has_quirk("no-linker") ? CUDA_ERROR_INVALID_PTX : CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link)
{
    buffer_free(&link->cubin);
    free(link);
    open_links--;
    return CUDA_SUCCESS;
}
