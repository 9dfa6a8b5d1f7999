#include "prepare.h"

#include "base/table.h"
#include "image/cubin.h"
#include "image/fatbin.h"
#include "protocol/warning.h"
#include "shim/context/rings.h"
#include "shim/context/tap.h"
#include "shim/cuda/linker.h"
#include "shim/cuda/loader.h"
#include "shim/session/session.h"
#include "stack_limit.h"

/* Code that cannot assert serves only to place a faulting instruction, so less of it is copied. */
enum { LARGEST_COPY = 8 << 20, MOST_COPIED_FOR_FAULTS = 64 << 20 };

/* Posts an EVENT_CODE and returns its id. The id is a hash of the content, so the recorder keeps
 * code that is loaded again and again only once. */
static uint64_t post_code_event(const struct code *code, uint64_t file_offset, const void *tail,
                                size_t size)
{
    struct event_code event = {
        .file_offset = file_offset,
        .head_hash = table_hash(code->data, code->size < CODE_HEAD ? code->size : CODE_HEAD, 0),
        .kind = code->kind,
        .flags = code->flags,
        .size = code->size,
        .unpacked_size = code->unpacked_size,
        .offset = code->offset,
    };
    event.id = table_hash(tail, size, table_hash(&event, sizeof event, 0)) | FIRST_CODE_ID;
    return session_post(EVENT_CODE, &event, sizeof event, tail, size) ? event.id : CODE_UNKNOWN;
}

static uint64_t post_place(const struct code *code, const struct mapped_object *object)
{
    struct buffer path = {0};
    object_path(object, &path);
    uint64_t id = path.failed ? CODE_UNKNOWN
                              : post_code_event(code, object->file_offset, path.data, path.size);
    buffer_free(&path);
    return id;
}

/* Lets the recorder read `code`, should it fault or fail an assert, and returns the id for
 * event_kernel_code. Most code lies in the file of a program or library, and then only its place is
 * sent. */
static uint64_t post_code(const struct code *code)
{
    struct mapped_object object;
    if (object_find((uintptr_t)code->data, &object) && !object.is_writable)
        return post_place(code, &object);
    static atomic_size_t copied_for_faults;
    bool can_assert = code_may_import(code, ASSERT_FUNCTION);
    if (code->size > LARGEST_COPY)
        return can_assert ? CODE_UNKNOWN : CODE_CANNOT_ASSERT;
    if (!can_assert &&
        (code->kind != CODE_CUBIN ||
         atomic_fetch_add(&copied_for_faults, code->size) + code->size > MOST_COPIED_FOR_FAULTS))
        return CODE_CANNOT_ASSERT;
    trace("the recorder gets a copy of %zu bytes of code", code->size);
    return post_code_event(code, 0, code->data, code->size);
}

#define JIT_IS_DISABLED \
    "a graft needs the compiler that CUDA_DISABLE_PTX_JIT or CUDA_DISABLE_JIT turned off"

struct preparation {
    const struct load_request *request;
    struct image image; /* The request's image, after image_unwrap(). */
    CUdevice device;
    unsigned sm;
    struct jit_rules rules;
    bool has_code;
    struct code code;
    const void *const *objects; /* Fatbins to link, if `image` has no code for the GPU. */
    struct buffer cubin;
    CUcontext temporary_context;
};

static struct image fatbin_at(const void *data)
{
    return image_unwrap((struct image){data, IMAGE_SIZE_UNKNOWN});
}

static bool has_other_architectures(unsigned sm)
{
    int count = 0;
    driver.cuDeviceGetCount(&count);
    for (CUdevice device = 0; device < count; device++)
        if (driver_device_sm(device) != sm)
            return true;
    return false;
}

/* NULL, or why we cannot tell which of the image's code the driver would run. */
static const char *check_choice(const struct preparation *work)
{
    if (work->rules.is_unclear)
        return "a CUDA_FORCE or CUDA_DISABLE variable for JIT compilation is neither 0 nor 1";
    const char *doubt = image_check(work->image);
    for (const void *const *object = work->objects; !doubt && object && *object; object++)
        doubt = image_check(fatbin_at(*object));
    return doubt;
}

static enum printing might_print(struct preparation *work)
{
    work->has_code = image_pick(work->image, work->sm, work->rules.forces_ptx, &work->code);
    if (work->has_code)
        return code_may_print(&work->code) ? PRINTS_TO_FIFO : PRINTS_NEVER;

    work->objects = image_link_inputs(work->request->image);
    for (const void *const *object = work->objects; object && *object; object++) {
        struct code code;
        if (image_pick(fatbin_at(*object), work->sm, work->rules.forces_ptx, &code) &&
            code_may_print(&code))
            return PRINTS_TO_FIFO;
    }
    return PRINTS_MAYBE;
}

/* With eager loading, libraries come before any context, and the driver's linker needs one. */
static bool has_context(struct preparation *work)
{
    return work->request->context || work->temporary_context ||
           driver.cuCtxCreate_v2(&work->temporary_context, 0, work->device) == CUDA_SUCCESS;
}

static CUresult link_objects(struct preparation *work)
{
    VECTOR(struct link_input) inputs = {0};
    for (const void *const *object = work->objects; *object; object++) {
        struct image fatbin = fatbin_at(*object);
        vector_push(&inputs, (struct link_input){CU_JIT_INPUT_FATBINARY, fatbin.data, fatbin.size});
    }
    CUresult result = inputs.failed ? CUDA_ERROR_OUT_OF_MEMORY
                                    : link_cubin(inputs.items, inputs.count, work->request->options,
                                                 0, &work->cubin);
    vector_free(&inputs);
    return result;
}

/* The linker gets a fatbin whole, because the fatbin's entry carries options such as the register
 * limit. */
static CUresult link_code(struct preparation *work, const struct buffer *unpacked)
{
    struct link_input input = {CU_JIT_INPUT_FATBINARY, work->image.data, work->image.size};
    if (!work->code.entry)
        input =
            (struct link_input){work->code.kind == CODE_PTX ? CU_JIT_INPUT_PTX : CU_JIT_INPUT_CUBIN,
                                unpacked->data, unpacked->size};
    int extra = work->code.kind == CODE_LTO ? CU_JIT_LTO : 0;
    if (work->code.kind == CODE_PTX && unpacked->data && strstr(unpacked->data, ".loc\t"))
        extra = CU_JIT_GENERATE_LINE_INFO;
    return link_cubin(&input, 1, work->request->options, extra, &work->cubin);
}

/* Code that the driver has been told not to compile fails on stock CUDA, so we must not make it run
 * by way of the linker. */
static const char *link_if_allowed(struct preparation *work, const struct buffer *unpacked)
{
    bool is_ptx = work->has_code && work->code.kind == CODE_PTX;
    if (work->rules.forbids_ptx || (!is_ptx && work->rules.forbids_others))
        return JIT_IS_DISABLED;
    if (!has_context(work))
        return "no context could be had to compile it in";
    CUresult result = work->has_code ? link_code(work, unpacked) : link_objects(work);
    return result == CUDA_SUCCESS ? NULL : "the driver's linker could not make a cubin of it";
}

/* Leaves a final cubin in `work`, or returns why not. `may_link` is off for --engine=fifo. */
static const char *obtain_cubin(struct preparation *work, bool may_link)
{
    struct buffer code = {0};
    bool is_readable = work->has_code && work->code.kind != CODE_LTO;
    const char *failure = is_readable ? code_unpack(&work->code, &code) : NULL;
    if (!failure && is_readable && work->code.kind == CODE_CUBIN &&
        !cubin_is_relocatable(code.data, code.size)) {
        work->cubin = code;
        return NULL;
    }
    if (!failure && may_link)
        failure = link_if_allowed(work, &code);
    buffer_free(&code);
    return failure;
}

/* Wraps the grafted cubin in the form that the application gave, so that a driver that cannot read
 * groups of fatbins refuses ours too, and chooses as it would have. But a driver that is forced to
 * PTX ignores every cubin in a fatbin, and so gets a bare one. */
static const char *package(const struct preparation *work, struct loaded_module *module)
{
    struct buffer *cubin = &module->graft.cubin;
    if (work->rules.forces_ptx || (work->has_code && !work->code.entry)) {
        module->image = *cubin;
        *cubin = (struct buffer){0};
        return NULL;
    }
    fatbin_wrap_cubin(&module->image, (struct span){cubin->data, cubin->size},
                      work->code.is_in_group);
    buffer_free(cubin);
    return module->image.failed ? "out of memory" : NULL;
}

static const char *graft(struct preparation *work, struct loaded_module *module)
{
    struct cuda_context *context = work->request->context;
    if (context && !ring_of(context))
        return work->rules.forbids_ptx ? JIT_IS_DISABLED : context->owner->no_ring;
    const struct buffer *tap =
        tap_is_compiled(work->sm) || has_context(work) ? tap_cubin(work->sm) : NULL;
    if (!tap)
        return work->rules.forbids_ptx ? JIT_IS_DISABLED
                                       : "the driver could not compile our device code";
    const char *failure =
        cubin_graft(work->cubin.data, work->cubin.size, tap->data, tap->size, &module->graft);
    if (!failure)
        stack_limit_note_graft(context, &module->graft);
    return failure ? failure : package(work, module);
}

/* If memory runs out, `printing_kernels` is left empty. That means that any kernel might print,
 * which is the safe side. */
static void list_printing_kernels(struct loaded_module *module)
{
    for (size_t i = 0; i < module->graft.function_count; i++) {
        const struct graft_function *function = &module->graft.functions[i];
        if (function->is_kernel &&
            !table_put(&module->printing_kernels, kernel_id(function->name), module)) {
            table_free(&module->printing_kernels, NULL);
            return;
        }
    }
}

static const char *prepare_printing_code(struct preparation *work, struct loaded_module *module)
{
    const char *failure = NULL;
    if (session_channel()->options.engine == ENGINE_FIFO)
        failure = "--engine=fifo";
    else if (work->request->is_library && has_other_architectures(work->sm))
        failure = "the GPUs differ in architecture; choose one kind with CUDA_VISIBLE_DEVICES";
    const char *no_cubin = obtain_cubin(work, !failure);
    if (!work->cubin.size || no_cubin)
        return failure ? failure : no_cubin;
    if (!cubin_imports_vprintf(work->cubin.data, work->cubin.size)) {
        module->printing = PRINTS_NEVER;
        return NULL;
    }

    failure = failure ? failure : graft(work, module);
    if (!failure)
        module->printing = PRINTS_TO_RING;
    else if (!module->graft.function_count)
        cubin_list_printers(work->cubin.data, work->cubin.size, &module->graft);
    list_printing_kernels(module);
    if (!failure && module->graft.has_line_table) {
        module->original = work->cubin;
        work->cubin = (struct buffer){0};
    }
    return failure;
}

const char *prepare_module(const struct load_request *request, struct loaded_module *module)
{
    struct preparation work = {.request = request, .image = image_unwrap(request->image)};
    work.device = request->context ? request->context->device : 0;
    work.sm = driver_device_sm(work.device);
    module->sm = work.sm;
    work.rules = jit_rules();
    enum printing printing = might_print(&work);
    const char *doubt = check_choice(&work);
    module->printing = doubt ? PRINTS_MAYBE : printing;
    module->code = work.has_code && !doubt ? post_code(&work.code) : CODE_UNKNOWN;
    if (work.has_code && !work.code.entry && work.code.kind == CODE_CUBIN &&
        work.code.size <= LARGEST_COPY)
        module->cubin = parameters_note_cubin((struct span){work.code.data, work.code.size});
    if (module->printing != PRINTS_TO_FIFO)
        return doubt;

    struct saved_context saved = driver_enter(request->context ? request->context->handle : NULL);
    const char *failure = prepare_printing_code(&work, module);
    if (work.temporary_context)
        driver.cuCtxDestroy_v2(work.temporary_context);
    driver_leave(saved);
    buffer_free(&work.cubin);
    return failure;
}

/* The trial. Under lazy loading the driver checks a kernel only when asked for it, and by then the
 * application has the handle. So we ask first. The trial uses the application's own load and no
 * copy, because unloading a copy would wait for all work on the GPU. */

/* Only the first MOST_TEMPORARY_CONTEXTS libraries that come before any context get a trial. A
 * context takes tenths of a second to make, and under eager loading it loads every library so far.
 * A framework has dozens that can print. */
enum { MOST_TEMPORARY_CONTEXTS = 4 };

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

/* TAP_STATE is asked for before the kernels, the order in which binding and a launch would load
 * them. */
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

static bool passes_in_temporary_context(CUlibrary library, const struct graft *graft)
{
    static atomic_uint passed;
    static atomic_bool has_failed;
    if (passed >= MOST_TEMPORARY_CONTEXTS && !has_failed)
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

bool trial_passes(const struct load_request *request, const struct loaded_module *module,
                  void *handle)
{
    struct saved_context saved = driver_enter(request->context ? request->context->handle : NULL);
    bool passes = !request->is_library ? module_passes(handle, NULL, &module->graft)
                  : request->context   ? library_passes(handle, &module->graft)
                                       : passes_in_temporary_context(handle, &module->graft);
    if (!passes && request->is_library)
        driver.cuLibraryUnload(handle);
    else if (!passes)
        driver.cuModuleUnload(handle);
    driver_leave(saved);
    return passes;
}
