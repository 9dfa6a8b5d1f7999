/* Loading and unloading code. */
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

/* Past this many, failed loads are only counted: some libraries expect thousands to fail. */
enum { MOST_DESCRIBED_FAILURES = 16 };

struct load {
    struct load_request request;
    struct unit *unit;
    const char *why_fifo;
    struct buffer file;
};

static struct load begin(struct image image, bool is_library, struct jit_options options)
{
    struct load load = {.request = {image, options, NULL, is_library}};
    if (!image.data || !session_is_open())
        return load;
    load.request.context = context_hold_current(); /* finish() releases it. */
    if (!is_library && !load.request.context)
        return load;
    load.unit = calloc(1, sizeof *load.unit);
    if (load.unit)
        load.why_fifo = prepare_unit(&load.request, load.unit);
    else
        session_note_no_memory();
    return load;
}

static struct load begin_memory(const void *image, bool is_library, struct jit_options options)
{
    return begin((struct image){image, IMAGE_SIZE_UNKNOWN}, is_library, options);
}

/* Only a regular file is read: a pipe would have nothing left for the driver. */
static struct load begin_file(const char *path, bool is_library, struct jit_options options)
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
    struct load load = begin((struct image){bytes, content.size}, is_library, options);
    load.file = content;
    return load;
}

static const void *grafted_image(const struct load *load)
{
    return load->unit && load->unit->printing == PRINTS_TO_RING ? load->unit->image.data : NULL;
}

static void report_failure(const struct load *load, CUresult result)
{
    static atomic_uint failures;
    const struct context *context = load->request.context;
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

static void keep_unit(const struct load *load, void *handle)
{
    static struct unit *_Atomic untracked;
    struct unit *unit = load->unit;
    unit->handle = handle;
    unit->context = load->request.is_library ? NULL : load->request.context->owner;
    trace("loaded %s %p: %s", unit->context ? "module" : "library", handle,
          load->why_fifo                   ? load->why_fifo
          : grafted_image(load)            ? "grafted"
          : unit->printing == PRINTS_NEVER ? "cannot print"
                                           : "has no code that we can read for this GPU");
    if (load->why_fifo)
        session_post(EVENT_FIFO_MODULE, NULL, 0, load->why_fifo, strlen(load->why_fifo));

    /* A module is bound at once, so that it prints however it is launched. A library waits for its
     * first launch, which is when the driver loads it. One that we cannot keep track of is bound
     * now, and never freed, as the driver may still use its image. */
    bool is_tracked = units_add(unit);
    if (!is_tracked)
        session_note_no_memory();
    if (grafted_image(load) && load->request.context && (unit->context || !is_tracked)) {
        binding_ensure(load->request.context, unit);
        bindings_queue_aside(load->request.context, OWN_STREAM_TIMEOUT);
    }
    if (!is_tracked && grafted_image(load))
        SLIST_NEXT(unit, link) = atomic_exchange(&untracked, unit);
    else if (!is_tracked)
        unit_free(unit);
}

/* (&handle, image or path, ...). `from_memory` loads our image in its place; if the driver refuses
 * that, the application's own call follows. Loading a module is one of stock CUDA's flush points.
 */
static CUresult finish(const struct call *call, struct load load, any_function from_memory)
{
    void **handle = call->args[0];
    struct call grafted = *call;
    grafted.next = (driver_function *)from_memory;
    grafted.args[1] = (void *)grafted_image(&load);
    bool is_grafted = grafted.args[1] && call_forward(&grafted) == CUDA_SUCCESS &&
                      trial_passes(&load.request, load.unit, *handle);
    if (grafted.args[1] && !is_grafted) {
        load.unit->printing = PRINTS_TO_FIFO;
        load.why_fifo = "the driver refused the grafted code";
    }
    CUresult result = is_grafted ? CUDA_SUCCESS : call_forward(call);
    if (result != CUDA_SUCCESS) {
        report_failure(&load, result);
        unit_free(load.unit);
    } else if (load.unit) {
        keep_unit(&load, *handle);
    }
    context_release(load.request.context);
    buffer_free(&load.file);
    sync_flush();
    return result;
}

#define NO_OPTIONS ((struct jit_options){0})

CUresult on_module_load_file(const struct call *call)
{
    return finish(call, begin_file(call->args[1], false, NO_OPTIONS),
                  (any_function)driver.cuModuleLoadData);
}

CUresult on_module_load(const struct call *call)
{
    return finish(call, begin_memory(call->args[1], false, NO_OPTIONS), (any_function)call->next);
}

CUresult on_module_load_fatbin(const struct call *call)
{
    return finish(call, begin_memory(call->args[1], false, NO_OPTIONS),
                  (any_function)driver.cuModuleLoadData);
}

CUresult on_module_load_with_options(const struct call *call)
{
    struct jit_options options = {call_int(call, 2), call->args[3], call->args[4]};
    return finish(call, begin_memory(call->args[1], false, options), (any_function)call->next);
}

static struct jit_options library_options(const struct call *call)
{
    return (struct jit_options){call_int(call, 4), call->args[2], call->args[3]};
}

CUresult on_library_load(const struct call *call)
{
    return finish(call, begin_memory(call->args[1], true, library_options(call)),
                  (any_function)call->next);
}

CUresult on_library_load_file(const struct call *call)
{
    return finish(call, begin_file(call->args[1], true, library_options(call)),
                  (any_function)driver.cuLibraryLoadData);
}

/* The unit is removed first, since another thread may be given its handle as soon as that is free.
 * The driver waits for all work before it unloads code, and so for the bindings already queued. */
CUresult on_unload(const struct call *call)
{
    struct unit *unit = units_remove(call->args[0]);
    if (unit) {
        bindings_before_unload(unit);
        unit_end(unit);
    }
    CUresult result = call_forward(call);
    if (unit && result == CUDA_SUCCESS)
        bindings_after_unload(unit);
    if (unit && result != CUDA_SUCCESS) {
        unit->handles.count = 0;
        units_add(unit);
    } else {
        unit_free(unit);
    }
    sync_flush();
    return result;
}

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
