#include "binding.h"

#include <stdlib.h>

#include "ring_setup.h"
#include "session.h"

struct binding {
    _Atomic uint32_t module; /* The recorder's name for it; 0 if binding failed. */
    atomic_bool may_retry;
    bool has_failed; /* Ever, so that the module may have counted calls. */
    CUdeviceptr state;
    uint64_t reported_calls;
};

/* Guards every context's table of bindings, so that a launch need not wait for a setup lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_uint last_module;

static struct binding *find(const struct context *context, const struct unit *unit)
{
    pthread_mutex_lock(&lock);
    struct binding *binding = table_get(&context->bindings, (uintptr_t)unit);
    pthread_mutex_unlock(&lock);
    return binding;
}

static void read_addresses(const struct ring *ring, CUmodule module, const struct graft *graft,
                           struct buffer *functions)
{
    CUdeviceptr table;
    size_t size;
    uint64_t *addresses = calloc(graft->function_count + 1, sizeof *addresses);
    if (addresses && graft->has_addresses &&
        driver.cuModuleGetGlobal_v2(&table, &size, module, TAP_ADDRESSES) == CUDA_SUCCESS &&
        ring_copy_from_device(ring, addresses, table, graft->function_count * sizeof *addresses))
        for (size_t i = 0; i < graft->function_count; i++) {
            const struct graft_function *function = &graft->functions[i];
            struct module_function entry = {function->is_kernel ? kernel_id(function->name) : 0,
                                            addresses[i], function->size, function->symbol};
            buffer_append(functions, &entry, sizeof entry);
        }
    free(addresses);
}

/* Kernels that only the device launches are named here too. */
static void announce(const struct context *context, const struct unit *unit, CUmodule module,
                     uint32_t number)
{
    for (size_t i = 0; i < unit->graft.function_count; i++)
        if (unit->graft.functions[i].is_kernel)
            kernel_announce(unit->graft.functions[i].name);
    struct buffer tail = {0};
    read_addresses(context->ring, module, &unit->graft, &tail);
    struct event_module event = {context->id, number, tail.size / sizeof(struct module_function)};
    buffer_append(&tail, unit->original.data, unit->original.size);
    session_post(EVENT_MODULE, &event, sizeof event, tail.data, tail.size);
    buffer_free(&tail);
}

/* Returns NULL, or why it failed. */
static const char *bind(const struct context *context, const struct unit *unit,
                        struct binding *binding)
{
    CUmodule module = unit->handle;
    size_t size;
    if ((!unit->context && driver.cuLibraryGetModule(&module, unit->handle) != CUDA_SUCCESS) ||
        driver.cuModuleGetGlobal_v2(&binding->state, &size, module, TAP_STATE) != CUDA_SUCCESS)
        return "the driver did not load the grafted code into this context";
    if (!context->ring)
        return context->no_ring;
    uint32_t number = ++last_module;
    announce(context, unit, module, number);
    binding->may_retry = !ring_write_state(context->ring, binding->state, number);
    if (binding->may_retry)
        return "the GPU was too busy to tie the module to the ring";
    binding->module = number;
    return NULL;
}

/* Readers take no setup lock, so a new binding is filed only when it is complete. */
static bool bind_and_file(struct context *context, const struct unit *unit, struct binding *filed)
{
    struct binding made = {0};
    struct binding *binding = filed ? filed : &made;
    struct excursion excursion = driver_enter(context->handle);
    const char *failure = bind(context, unit, binding);
    driver_leave(excursion);
    binding->has_failed |= failure != NULL;
    if (failure)
        session_post(EVENT_FIFO_MODULE, NULL, 0, failure, strlen(failure));
    if (filed)
        return !failure;

    binding = malloc(sizeof *binding);
    pthread_mutex_lock(&lock);
    if (binding && table_put(&context->bindings, (uintptr_t)unit, binding))
        *binding = made;
    else
        free(binding);
    pthread_mutex_unlock(&lock);
    return !failure;
}

static bool is_worth_retrying(const struct context *context, const struct binding *binding)
{
    if (!binding->may_retry)
        return false;
    struct excursion excursion = driver_enter(context->handle);
    bool is_free = driver.cuStreamQuery(context->ring->stream) == CUDA_SUCCESS;
    driver_leave(excursion);
    return is_free;
}

bool binding_ensure(struct context *context, struct unit *unit)
{
    context = unit->context ? unit->context : context->owner;
    struct binding *binding = find(context, unit);
    if (binding && !is_worth_retrying(context, binding))
        return binding->module != 0;
    ring_of(context);
    pthread_mutex_lock(&context->setup_lock);
    binding = find(context, unit);
    bool is_bound = binding && !binding->may_retry ? binding->module != 0
                                                   : bind_and_file(context, unit, binding);
    pthread_mutex_unlock(&context->setup_lock);
    return is_bound;
}

static void ensure_libraries(struct context *context, uint64_t kernel)
{
    struct buffer list = {0};
    units_list_libraries(kernel, &list);
    for (size_t at = 0; at < list.size; at += sizeof(void *))
        binding_ensure(context, *(struct unit **)(list.data + at));
    if (list.failed)
        session_note_no_memory();
    buffer_free(&list);
}

bool binding_ensure_kernel(struct context *context, struct kernel kernel)
{
    if (kernel.is_guess)
        ensure_libraries(context, kernel.id);
    return binding_ensure(context, kernel.unit);
}

void bindings_ensure_used(struct context *context)
{
    ensure_libraries(context, 0);
}

static void count_unbound(const struct context *context, struct binding *binding)
{
    if (!binding || !binding->has_failed || !binding->state || context->is_broken)
        return;
    uint64_t calls = binding->reported_calls;
    struct excursion excursion = driver_enter(context->handle);
    driver.cuMemcpyDtoH_v2(&calls, binding->state + offsetof(struct tap_state, unbound_calls),
                           sizeof calls);
    driver_leave(excursion);
    struct event_tally event = {context->id, .unbound_calls = calls - binding->reported_calls};
    POST(EVENT_TALLY, &event);
    binding->reported_calls = calls;
}

/* The table changes only under the setup lock, so holding that makes it safe to walk. */
void bindings_count_unbound(struct context *context)
{
    pthread_mutex_lock(&context->setup_lock);
    size_t cursor = 0;
    for (struct binding *binding; (binding = table_next(&context->bindings, &cursor));)
        count_unbound(context, binding);
    pthread_mutex_unlock(&context->setup_lock);
}

void bindings_before_unload(const struct unit *unit)
{
    for (const struct context *context = contexts_first(); context; context = context->next)
        count_unbound(context, find(context, unit));
}

void bindings_after_unload(const struct unit *unit)
{
    for (struct context *context = contexts_first(); context; context = context->next) {
        if (!find(context, unit))
            continue;
        pthread_mutex_lock(&context->setup_lock);
        pthread_mutex_lock(&lock);
        struct binding *binding = table_remove(&context->bindings, (uintptr_t)unit);
        pthread_mutex_unlock(&lock);
        pthread_mutex_unlock(&context->setup_lock);
        if (binding && binding->module)
            POST(EVENT_MODULE_GONE, (&(struct event_gone){context->id, binding->module}));
        free(binding);
    }
}

void bindings_free(struct context *context)
{
    pthread_mutex_lock(&lock);
    table_free(&context->bindings, free);
    pthread_mutex_unlock(&lock);
}
