#include "binding.h"

#include <stdlib.h>

#include "protocol/timing.h"
#include "protocol/warning.h"
#include "shim/context/rings.h"
#include "shim/session/session.h"

struct binding {
    struct loaded_module *module;
    /* `request.state.module` is the module's id in events, or 0 if binding failed. */
    struct bind_request request;
    struct binding *next_pending; /* In rising order of module id. */
    uint32_t context_id;
    _Atomic uint64_t reported_calls;
};

/* `lock` guards each context's `bindings` and its list of pending ones. That list is linked by hand
 * because launches read its head, `first_pending`, with no lock. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static uint32_t last_module_id;

static struct binding *find(const struct cuda_context *context, const struct loaded_module *module)
{
    pthread_rwlock_rdlock(&lock);
    struct binding *binding = table_get(&context->bindings, (uintptr_t)module);
    pthread_rwlock_unlock(&lock);
    return binding;
}

/* announce() posts the name of every kernel in `module`, since no hook sees one that only the
 * device launches. */
static void announce(const struct cuda_context *context, const struct loaded_module *module,
                     uint32_t module_id)
{
    struct buffer tail = {0};
    for (size_t i = 0; i < module->graft.function_count; i++) {
        const struct graft_function *function = &module->graft.functions[i];
        struct module_function entry = {function->is_kernel ? kernel_id(function->name) : 0, 0,
                                        function->size, function->symbol};
        buffer_append(&tail, &entry, sizeof entry);
        if (function->is_kernel)
            kernel_announce(function->name);
    }
    struct module_function tap = {.size = module->graft.tap_size, .symbol = SYMBOL_OF_TAP};
    buffer_append(&tail, &tap, sizeof tap);
    buffer_append(&tail, module->original.data, module->original.size);
    struct event_module event = {context->id, module_id, module->graft.function_count + 1};
    session_post(EVENT_MODULE, &event, sizeof event, tail.data, tail.failed ? 0 : tail.size);
    buffer_free(&tail);
}

/* Returns NULL, or why `module` cannot be bound. */
static const char *fill_request(struct cuda_context *context, const struct loaded_module *module,
                                struct bind_request *request)
{
    const struct ring *ring = ring_opened(context);
    CUmodule handle = module->handle;
    size_t size;
    struct saved_context saved = driver_enter(context->handle);
    bool is_loaded = (module->context || !driver.cuLibraryGetModule(&handle, module->handle)) &&
                     !driver.cuModuleGetGlobal_v2(&request->target, &size, handle, TAP_STATE);
    if (is_loaded && module->graft.has_addresses &&
        !driver.cuModuleGetGlobal_v2(&request->addresses, &size, handle, TAP_ADDRESSES))
        request->address_count = module->graft.function_count + 1;
    driver_leave(saved);
    if (!is_loaded)
        return "the driver did not load the grafted code into this context";
    if (ring)
        request->state = ring->state;
    return ring ? NULL : context->no_ring;
}

static void append_pending(struct cuda_context *context, struct binding *binding)
{
    struct binding *last = context->first_pending;
    while (last && last->next_pending)
        last = last->next_pending;
    if (last)
        last->next_pending = binding;
    else
        context->first_pending = binding;
}

/* Numbers `made` and lists it, unless another thread was first; returns the binding that counts.
 * The setup lock keeps the pending list in order of module id. */
static struct binding *add_binding(struct cuda_context *context, struct binding *made,
                                   bool can_bind)
{
    pthread_mutex_lock(&context->setup_lock);
    struct binding *binding = find(context, made->module);
    if (!binding) {
        made->request.state.module =
            can_bind ? __atomic_add_fetch(&last_module_id, 1, __ATOMIC_RELAXED) : 0;
        if (can_bind)
            announce(context, made->module, made->request.state.module);
        pthread_rwlock_wrlock(&lock);
        binding = table_put(&context->bindings, (uintptr_t)made->module, made) ? made : NULL;
        if (binding && can_bind)
            append_pending(context, binding);
        pthread_rwlock_unlock(&lock);
    }
    pthread_mutex_unlock(&context->setup_lock);
    return binding;
}

bool binding_ensure(struct cuda_context *context, struct loaded_module *module)
{
    context = module->context ? module->context : context->owner;
    struct binding *binding = find(context, module);
    struct binding *made = binding ? NULL : calloc(1, sizeof *made);
    if (made) {
        made->module = module;
        made->context_id = context->id;
        const char *failure = fill_request(context, module, &made->request);
        trace("binding %p in context %u: %s", module->handle, context->id,
              failure ? failure : "queued");
        if (failure && !session_is_exiting())
            session_post(EVENT_FIFO_MODULE, NULL, 0, failure, strlen(failure));
        if ((binding = add_binding(context, made, !failure)) != made)
            free(made);
    }
    if (!binding)
        session_note_no_memory();
    return binding && binding->request.state.module;
}

static void ensure_libraries(struct cuda_context *context, uint64_t kernel)
{
    module_list libraries = {0};
    modules_hold_libraries(kernel, &libraries);
    VECTOR_EACH (library, &libraries) {
        binding_ensure(context, *library);
        lifetime_release(&(*library)->lifetime);
    }
    if (libraries.failed)
        session_note_no_memory();
    vector_free(&libraries);
}

bool binding_ensure_kernel(struct cuda_context *context, struct kernel_info kernel)
{
    if (!kernel.is_guess)
        return binding_ensure(context, kernel.module);
    ensure_libraries(context, kernel.id);
    return context->owner->ring;
}

void bindings_ensure_used(struct cuda_context *context)
{
    ensure_libraries(context, 0);
}

/* Each stream runs the pending bind kernels in order, so one that has run proves that all before it
 * have. The acquire load pairs with the release store that ends TAP_BIND. */
static void drop_done(struct cuda_context *context)
{
    uint64_t done = __atomic_load_n(&context->ring->written->last_bound, __ATOMIC_ACQUIRE);
    for (const struct binding *each = context->first_pending; each; each = each->next_pending)
        if (each->request.state.module == done)
            context->first_pending = each->next_pending;
}

/* Copies the first pending request whose module id is above `after`, and returns its module with a
 * hold. NULL if there is none. */
static struct loaded_module *next_request(struct cuda_context *context, uint32_t after,
                                          struct bind_request *request)
{
    pthread_rwlock_wrlock(&lock);
    drop_done(context);
    const struct binding *next = context->first_pending;
    while (next && (next->request.state.module <= after || !lifetime_hold(&next->module->lifetime)))
        next = next->next_pending;
    struct loaded_module *module = next ? next->module : NULL;
    if (module)
        *request = next->request;
    pthread_rwlock_unlock(&lock);
    return module;
}

void bindings_queue(struct cuda_context *context, CUstream handle, struct stream_state *stream)
{
    struct cuda_context *owner = context->owner;
    struct bind_request request = {.state.module = stream ? stream->bound_through : 0};
    for (struct loaded_module *module;
         owner->first_pending && (module = next_request(owner, request.state.module, &request));) {
        struct saved_context saved = driver_enter(context->handle);
        CUresult result = driver.cuLaunchKernel(owner->ring->bind, 1, 1, 1, 1, 1, 1, 0, handle,
                                                (void *[]){&request}, NULL);
        driver_leave(saved);
        lifetime_release(&module->lifetime);
        if (result != CUDA_SUCCESS)
            return;
        if (stream)
            stream->bound_through = request.state.module;
    }
}

void bindings_queue_in_own_stream(struct cuda_context *context, uint64_t timeout)
{
    context = context->owner;
    if (!context->first_pending)
        return;
    bindings_queue(context, context->ring->stream, &context->ring->stream_state);
    struct saved_context saved = driver_enter(context->handle);
    driver_await_stream(context->ring->stream, timeout);
    driver_leave(saved);
}

static bool may_have_run_unbound(const struct cuda_context *context, const struct binding *binding)
{
    const struct ring *ring = context->ring;
    return !ring || !binding->request.state.module ||
           __atomic_load_n(&ring->control->has_run_unbound, __ATOMIC_RELAXED) ||
           __atomic_load_n(&ring->written->last_bound, __ATOMIC_RELAXED) <
               binding->request.state.module;
}

static void count_unbound(const struct cuda_context *context, struct binding *binding)
{
    if (!binding->request.target || context->has_faulted || !may_have_run_unbound(context, binding))
        return;
    uint64_t calls = binding->reported_calls;
    struct saved_context saved = driver_enter(context->handle);
    CUdeviceptr count = binding->request.target + offsetof(struct tap_state, unbound_calls);
    if (context->ring)
        ring_read_device(context->ring, &calls, count, sizeof calls, OWN_STREAM_TIMEOUT);
    else
        driver.cuMemcpyDtoH_v2(&calls, count, sizeof calls);
    driver_leave(saved);
    uint64_t reported = binding->reported_calls; /* Another thread may be counting too. */
    while (reported < calls &&
           !atomic_compare_exchange_weak(&binding->reported_calls, &reported, calls))
        ;
    if (reported < calls)
        POST(EVENT_COUNTERS,
             (&(struct event_counters){context->id, .unbound_calls = calls - reported}));
}

/* Without a ring we have no stream or pinned memory, so a copy from the GPU would wait for the
 * default stream. */
static bool would_block(const struct cuda_context *context)
{
    if (context->ring)
        return false;
    struct saved_context saved = driver_enter(context->handle);
    bool is_busy = driver.cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY;
    driver_leave(saved);
    return is_busy;
}

void bindings_count_unbound(struct cuda_context *context, bool may_block)
{
    VECTOR(struct binding *) held = {0};
    pthread_rwlock_rdlock(&lock);
    size_t cursor = 0;
    for (struct binding *binding; (binding = table_next(&context->bindings, &cursor));)
        if (vector_reserve(&held, 1) && lifetime_hold(&binding->module->lifetime))
            vector_push(&held, binding);
    pthread_rwlock_unlock(&lock);
    VECTOR_EACH (each, &held) {
        struct binding *binding = *each;
        if (may_block || !would_block(context))
            count_unbound(context, binding);
        else
            session_note_missed("the GPU was too busy at exit to tell how many calls were lost");
        lifetime_release(&binding->module->lifetime);
    }
    vector_free(&held);
}

/* A context that cannot be held is ending, and has counted its own unbound calls while `module`
 * could still be held. */
void bindings_before_unload(const struct loaded_module *module)
{
    HOLD_EACH_CONTEXT (context, WITHOUT_GREEN) {
        struct binding *binding = find(context, module);
        if (binding)
            count_unbound(context, binding);
    }
}

static struct binding *remove_binding(struct cuda_context *context,
                                      const struct loaded_module *module)
{
    pthread_rwlock_wrlock(&lock);
    struct binding *binding = table_remove(&context->bindings, (uintptr_t)module);
    if (binding && context->first_pending == binding)
        context->first_pending = binding->next_pending;
    for (struct binding *each = context->first_pending; binding && each; each = each->next_pending)
        if (each->next_pending == binding)
            each->next_pending = binding->next_pending;
    pthread_rwlock_unlock(&lock);
    return binding;
}

/* This walk takes no holds: a suspended context may live on, and must lose the binding too. `lock`
 * guards all that is touched. */
void bindings_after_unload(const struct loaded_module *module)
{
    for (struct cuda_context *context = contexts_first(); context; context = context->next) {
        struct binding *binding = remove_binding(context, module);
        if (binding && binding->request.state.module)
            POST(EVENT_MODULE_GONE,
                 (&(struct event_gone){binding->context_id, binding->request.state.module}));
        free(binding);
    }
}

void bindings_free(struct cuda_context *context)
{
    pthread_rwlock_wrlock(&lock);
    table_free(&context->bindings, free);
    context->first_pending = NULL;
    pthread_rwlock_unlock(&lock);
}
