/* The hooks that load and unload code, and that get kernels out of it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "protocol/timing.h"
#include "protocol/warning.h"
#include "rows.h"
#include "shim/code/binding.h"
#include "shim/code/prepare.h"
#include "shim/context_tracking.h"
#include "shim/cuda/loader.h"
#include "shim/progress/sync.h"
#include "shim/session/session.h"

/* Only the first MOST_DESCRIBED_FAILURES failed loads are described, and the rest counted: some
 * libraries expect thousands to fail. */
enum { MOST_DESCRIBED_FAILURES = 16 };

struct load_call {
    struct load_request request;
    struct loaded_module *module;
    const char *why_fifo;
    struct buffer file;
};

static struct load_call begin(struct image image, bool is_library, struct jit_options options)
{
    struct load_call load = {.request = {image, options, NULL, is_library}};
    if (!image.data || !session_is_open())
        return load;
    load.request.context = context_hold_current(); /* finish() releases the hold. */
    if (!is_library && !load.request.context)
        return load;
    load.module = calloc(1, sizeof *load.module);
    if (load.module)
        load.why_fifo = prepare_module(&load.request, load.module);
    else
        session_note_no_memory();
    return load;
}

static struct load_call begin_memory(const void *image, bool is_library, struct jit_options options)
{
    return begin((struct image){image, IMAGE_SIZE_UNKNOWN}, is_library, options);
}

/* begin_file() reads only a regular file: a pipe would have nothing left for the driver. */
static struct load_call begin_file(const char *path, bool is_library, struct jit_options options)
{
    struct buffer content = {0};
    struct stat status;
    FILE *file =
        path && !stat(path, &status) && S_ISREG(status.st_mode) ? fopen(path, "rbe") : NULL;
    char *bytes = file ? buffer_reserve(&content, (size_t)status.st_size + 1) : NULL;
    if (bytes) {
        content.size = fread(bytes, 1, (size_t)status.st_size, file);
        bytes[content.size] = '\0';
    }
    if (file)
        fclose(file);
    struct load_call load = begin((struct image){bytes, content.size}, is_library, options);
    load.file = content;
    return load;
}

static const void *grafted_image(const struct load_call *load)
{
    return load->module && load->module->printing == PRINTS_TO_RING ? load->module->image.data
                                                                    : NULL;
}

static void report_failure(const struct load_call *load, CUresult result)
{
    static atomic_uint failures;
    const struct cuda_context *context = load->request.context;
    struct event_load_failed event = {.code = result};
    trace("a load failed: %s", driver_error_name(result));
    if (failures++ < MOST_DESCRIBED_FAILURES) {
        struct buffer targets = {0};
        struct buffer toolkit = {0};
        if (load->request.image.data)
            image_describe(image_unwrap(load->request.image), &targets, &toolkit);
        event.sm = driver_device_sm(context ? context->device : 0);
        snprintf(event.error, sizeof event.error, "%s", driver_error_name(result));
        snprintf(event.targets, sizeof event.targets, "%s", buffer_string(&targets));
        snprintf(event.toolkit, sizeof event.toolkit, "%s", buffer_string(&toolkit));
        buffer_free(&targets);
        buffer_free(&toolkit);
    }
    POST(EVENT_LOAD_FAILED, &event);
}

static void keep_module(const struct load_call *load, void *handle)
{
    static struct loaded_module *_Atomic untracked;
    struct loaded_module *module = load->module;
    module->handle = handle;
    module->context = load->request.is_library ? NULL : load->request.context->owner;
    trace("loaded %s %p: %s", module->context ? "module" : "library", handle,
          load->why_fifo                     ? load->why_fifo
          : grafted_image(load)              ? "grafted"
          : module->printing == PRINTS_NEVER ? "cannot print"
                                             : "has no code that we can read for this GPU");
    if (load->why_fifo)
        session_post(EVENT_FIFO_MODULE, NULL, 0, load->why_fifo, strlen(load->why_fifo));

    /* A CUmodule is bound at once, so that it prints however it is launched. A library waits for
     * its first launch, which is when the driver loads it. A module that modules_add() could not
     * take is bound now and never freed, as the driver may still use its image. */
    bool is_tracked = modules_add(module);
    if (!is_tracked)
        session_note_no_memory();
    if (grafted_image(load) && load->request.context && (module->context || !is_tracked)) {
        binding_ensure(load->request.context, module);
        bindings_queue_in_own_stream(load->request.context, OWN_STREAM_TIMEOUT);
    }
    if (!is_tracked && grafted_image(load))
        SLIST_NEXT(module, link) = atomic_exchange(&untracked, module);
    else if (!is_tracked)
        module_free(module);
}

/* Makes the load, whose arguments are (&handle, image or path, ...). The driver function
 * `from_memory` first gets our grafted image; if the driver refuses that, the application's own
 * call follows. Stock CUDA prints its FIFO at a load, so we flush. */
static CUresult finish(const struct hooked_call *call, struct load_call load,
                       any_function from_memory)
{
    void **handle = call->args[0];
    struct hooked_call grafted = *call;
    grafted.next = (driver_function *)from_memory;
    grafted.args[1] = (void *)grafted_image(&load);
    bool is_grafted = grafted.args[1] && call_forward(&grafted) == CUDA_SUCCESS &&
                      trial_passes(&load.request, load.module, *handle);
    if (grafted.args[1] && !is_grafted) {
        load.module->printing = PRINTS_TO_FIFO;
        load.why_fifo = "the driver refused the grafted code";
    }
    CUresult result = is_grafted ? CUDA_SUCCESS : call_forward(call);
    if (result != CUDA_SUCCESS) {
        report_failure(&load, result);
        module_free(load.module);
    } else if (load.module) {
        keep_module(&load, *handle);
    }
    context_release(load.request.context);
    buffer_free(&load.file);
    sync_flush();
    return result;
}

#define NO_OPTIONS ((struct jit_options){0})

CUresult on_module_load_file(const struct hooked_call *call)
{
    return finish(call, begin_file(call->args[1], false, NO_OPTIONS),
                  (any_function)driver.cuModuleLoadData);
}

CUresult on_module_load(const struct hooked_call *call)
{
    return finish(call, begin_memory(call->args[1], false, NO_OPTIONS), (any_function)call->next);
}

CUresult on_module_load_fatbin(const struct hooked_call *call)
{
    return finish(call, begin_memory(call->args[1], false, NO_OPTIONS),
                  (any_function)driver.cuModuleLoadData);
}

CUresult on_module_load_with_options(const struct hooked_call *call)
{
    struct jit_options options = {call_int(call, 2), call->args[3], call->args[4]};
    return finish(call, begin_memory(call->args[1], false, options), (any_function)call->next);
}

static struct jit_options library_options(const struct hooked_call *call)
{
    return (struct jit_options){call_int(call, 4), call->args[2], call->args[3]};
}

CUresult on_library_load(const struct hooked_call *call)
{
    return finish(call, begin_memory(call->args[1], true, library_options(call)),
                  (any_function)call->next);
}

CUresult on_library_load_file(const struct hooked_call *call)
{
    return finish(call, begin_file(call->args[1], true, library_options(call)),
                  (any_function)driver.cuLibraryLoadData);
}

/* The module is removed before the unload, since another thread may be given its handle as soon as
 * that is free. The driver waits for all work before it unloads code, and so for the bind kernels
 * already queued. */
CUresult on_unload(const struct hooked_call *call)
{
    struct loaded_module *module = modules_remove(call->args[0]);
    if (module) {
        bindings_before_unload(module);
        module_end(module);
    }
    CUresult result = call_forward(call);
    if (module && result == CUDA_SUCCESS)
        bindings_after_unload(module);
    if (module && result != CUDA_SUCCESS) {
        module->handles.count = 0;
        modules_add(module);
    } else {
        module_free(module);
    }
    sync_flush();
    return result;
}

/* A CUfunction can also be launched by calls that we do not hook, so its module is bound when the
 * function is looked up. */
static void bind_function(const void *function)
{
    struct kernel_info kernel = modules_find_kernel(function);
    struct cuda_context *context =
        kernel.printing == PRINTS_TO_RING ? context_hold_current() : NULL;
    if (!context)
        return;
    if (binding_ensure_kernel(context, kernel))
        bindings_queue_in_own_stream(context, 0);
    context_release(context);
}

/* cuModuleGetFunction(&function, module, name) */
CUresult on_module_function(const struct hooked_call *call)
{
    CUfunction *function = call->args[0];
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS) {
        modules_note_kernel(call->args[1], *function, call->args[2]);
        bind_function(*function);
    }
    return result;
}

/* cuLibraryGetKernel(&kernel, library, name) */
CUresult on_library_kernel(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS)
        modules_note_kernel(call->args[1], *(CUkernel *)call->args[0], call->args[2]);
    return result;
}

/* cuLibraryGetModule(&module, library). The call loads the library into the context, at which stock
 * CUDA prints its FIFO. */
CUresult on_library_module(const struct hooked_call *call)
{
    CUresult result = on_possible_flush(call);
    if (result == CUDA_SUCCESS)
        modules_note_library_module(call->args[1], *(CUmodule *)call->args[0]);
    return result;
}

/* cuKernelGetFunction(&function, kernel). The first such call may load the library into the
 * context, at which stock CUDA prints its FIFO. */
CUresult on_kernel_function(const struct hooked_call *call)
{
    CUfunction *function = call->args[0];
    CUresult result = call_forward(call);
    if (result == CUDA_SUCCESS && modules_note_function(call->args[1], *function)) {
        bind_function(*function);
        sync_flush();
    }
    return result;
}

/* cuLibraryGetUnifiedFunction(&pointer, library, name). Any kernel in any context may call the
 * function through `pointer`, so the library is bound in all. */
CUresult on_unified_function(const struct hooked_call *call)
{
    CUresult result = call_forward(call);
    struct loaded_module *module = result == CUDA_SUCCESS ? modules_find(call->args[1]) : NULL;
    if (module && module->printing == PRINTS_TO_RING)
        HOLD_EACH_CONTEXT (context, WITHOUT_GREEN)
            binding_ensure(context, module);
    return result;
}
