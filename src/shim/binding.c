#include "binding.h"

#include <stdlib.h>

#include "protocol/timing.h"
#include "protocol/warning.h"
#include "ring_setup.h"
#include "session.h"

struct binding {
    struct unit *unit;
    struct bind_request order; /* Its module, the recorder's name for it, is 0 if binding failed. */
    struct binding *next_pending; /* In rising order of module. */
    uint32_t context_id;
    _Atomic uint64_t reported_calls;
};

/* Guards every context's table of bindings and list of pending ones. */
static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static uint32_t last_module;

static struct binding *find(const struct context *context, const struct unit *unit)
{
    pthread_rwlock_rdlock(&lock);
    struct binding *binding = table_get(&context->bindings, (uintptr_t)unit);
    pthread_rwlock_unlock(&lock);
    return binding;
}

/* Kernels that only the device launches are named here too. */
static void announce(const struct context *context, const struct unit *unit, uint32_t module)
{
    struct buffer tail = {0};
    for (size_t i = 0; i < unit->graft.function_count; i++) {
        const struct graft_function *function = &unit->graft.functions[i];
        struct module_function entry = {function->is_kernel ? kernel_id(function->name) : 0, 0,
                                        function->size, function->symbol};
        buffer_append(&tail, &entry, sizeof entry);
        if (function->is_kernel)
            kernel_announce(function->name);
    }
    buffer_append(&tail, unit->original.data, unit->original.size);
    struct event_module event = {context->id, module, unit->graft.function_count};
    session_post(EVENT_MODULE, &event, sizeof event, tail.data, tail.failed ? 0 : tail.size);
    buffer_free(&tail);
}

/* Returns NULL, or why the unit cannot be bound. */
static const char *write_order(struct context *context, const struct unit *unit,
                               struct bind_request *order)
{
    const struct ring *ring = ring_opened(context);
    CUmodule module = unit->handle;
    size_t size;
    struct saved_context saved = driver_enter(context->handle);
    bool is_loaded = (unit->context || !driver.cuLibraryGetModule(&module, unit->handle)) &&
                     !driver.cuModuleGetGlobal_v2(&order->target, &size, module, TAP_STATE);
    if (is_loaded && unit->graft.has_addresses &&
        !driver.cuModuleGetGlobal_v2(&order->addresses, &size, module, TAP_ADDRESSES))
        order->address_count = unit->graft.function_count;
    driver_leave(saved);
    if (!is_loaded)
        return "the driver did not load the grafted code into this context";
    if (ring)
        order->state = ring->state;
    return ring ? NULL : context->no_ring;
}

static void append_pending(struct context *context, struct binding *binding)
{
    struct binding *last = context->first_pending;
    while (last && last->next_pending)
        last = last->next_pending;
    if (last)
        last->next_pending = binding;
    else
        context->first_pending = binding;
}

/* The setup lock keeps the modules in order from their numbering to the list of pending ones. */
static struct binding *file(struct context *context, struct binding *made, bool can_bind)
{
    pthread_mutex_lock(&context->setup_lock);
    struct binding *binding = find(context, made->unit);
    if (!binding) {
        made->order.state.module =
            can_bind ? __atomic_add_fetch(&last_module, 1, __ATOMIC_RELAXED) : 0;
        if (can_bind)
            announce(context, made->unit, made->order.state.module);
        pthread_rwlock_wrlock(&lock);
        binding = table_put(&context->bindings, (uintptr_t)made->unit, made) ? made : NULL;
        if (binding && can_bind)
            append_pending(context, binding);
        pthread_rwlock_unlock(&lock);
    }
    pthread_mutex_unlock(&context->setup_lock);
    return binding;
}

bool binding_ensure(struct context *context, struct unit *unit)
{
    context = unit->context ? unit->context : context->owner;
    struct binding *binding = find(context, unit);
    struct binding *made = binding ? NULL : calloc(1, sizeof *made);
    if (made) {
        made->unit = unit;
        made->context_id = context->id;
        const char *failure = write_order(context, unit, &made->order);
        trace("binding %p in context %u: %s", unit->handle, context->id,
              failure ? failure : "queued");
        if (failure && !session_is_exiting())
            session_post(EVENT_FIFO_MODULE, NULL, 0, failure, strlen(failure));
        if ((binding = file(context, made, !failure)) != made)
            free(made);
    }
    if (!binding)
        session_note_no_memory();
    return binding && binding->order.state.module;
}

static void ensure_libraries(struct context *context, uint64_t kernel)
{
    struct buffer list = {0};
    units_hold_libraries(kernel, &list);
    for (size_t at = 0; at < list.size; at += sizeof(void *)) {
        struct unit *unit = *(struct unit **)(list.data + at);
        binding_ensure(context, unit);
        lifetime_release(&unit->lifetime);
    }
    if (list.failed)
        session_note_no_memory();
    buffer_free(&list);
}

bool binding_ensure_kernel(struct context *context, struct kernel kernel)
{
    if (!kernel.is_guess)
        return binding_ensure(context, kernel.unit);
    ensure_libraries(context, kernel.id);
    return context->owner->ring;
}

void bindings_ensure_used(struct context *context)
{
    ensure_libraries(context, 0);
}

/* Every stream carries out the pending orders in turn, so one that is done vouches for those before
 * it. The load pairs with the release store that ends TAP_BIND. */
static void drop_done(struct context *context)
{
    uint64_t done = __atomic_load_n(&context->ring->written->last_bound, __ATOMIC_ACQUIRE);
    for (const struct binding *each = context->first_pending; each; each = each->next_pending)
        if (each->order.state.module == done)
            context->first_pending = each->next_pending;
}

/* Copies the first pending order past that module, and holds its unit. NULL if there is none. */
static struct unit *next_order(struct context *context, uint32_t after, struct bind_request *order)
{
    pthread_rwlock_wrlock(&lock);
    drop_done(context);
    const struct binding *next = context->first_pending;
    while (next && (next->order.state.module <= after || !lifetime_hold(&next->unit->lifetime)))
        next = next->next_pending;
    struct unit *unit = next ? next->unit : NULL;
    if (unit)
        *order = next->order;
    pthread_rwlock_unlock(&lock);
    return unit;
}

void bindings_queue(struct context *context, CUstream handle, struct stream *stream)
{
    struct context *owner = context->owner;
    struct bind_request order = {.state.module = stream ? stream->bound_through : 0};
    for (struct unit *unit;
         owner->first_pending && (unit = next_order(owner, order.state.module, &order));) {
        struct saved_context saved = driver_enter(context->handle);
        CUresult result = driver.cuLaunchKernel(owner->ring->bind, 1, 1, 1, 1, 1, 1, 0, handle,
                                                (void *[]){&order}, NULL);
        driver_leave(saved);
        lifetime_release(&unit->lifetime);
        if (result != CUDA_SUCCESS)
            return;
        if (stream)
            stream->bound_through = order.state.module;
    }
}

void bindings_queue_aside(struct context *context, uint64_t timeout)
{
    context = context->owner;
    if (!context->first_pending)
        return;
    bindings_queue(context, context->ring->stream, &context->ring->own);
    struct saved_context saved = driver_enter(context->handle);
    ring_wait(context->ring, timeout);
    driver_leave(saved);
}

static bool may_have_run_unbound(const struct context *context, const struct binding *binding)
{
    const struct ring *ring = context->ring;
    return !ring || !binding->order.state.module ||
           __atomic_load_n(&ring->control->has_run_unbound, __ATOMIC_RELAXED) ||
           __atomic_load_n(&ring->written->last_bound, __ATOMIC_RELAXED) <
               binding->order.state.module;
}

static void count_unbound(const struct context *context, struct binding *binding)
{
    if (!binding->order.target || context->is_broken || !may_have_run_unbound(context, binding))
        return;
    uint64_t calls = binding->reported_calls;
    struct saved_context saved = driver_enter(context->handle);
    CUdeviceptr count = binding->order.target + offsetof(struct tap_state, unbound_calls);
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
        POST(EVENT_TALLY, (&(struct event_tally){context->id, .unbound_calls = calls - reported}));
}

/* With no ring we have no stream or pinned memory, so a copy would wait for the default stream. */
static bool would_block(const struct context *context)
{
    if (context->ring)
        return false;
    struct saved_context saved = driver_enter(context->handle);
    bool is_busy = driver.cuStreamQuery(NULL) == CUDA_ERROR_NOT_READY;
    driver_leave(saved);
    return is_busy;
}

void bindings_count_unbound(struct context *context, bool may_block)
{
    struct buffer list = {0};
    pthread_rwlock_rdlock(&lock);
    size_t cursor = 0;
    for (struct binding *binding; (binding = table_next(&context->bindings, &cursor));)
        if (buffer_reserve(&list, sizeof(void *)) && lifetime_hold(&binding->unit->lifetime))
            buffer_append(&list, &binding, sizeof(void *));
    pthread_rwlock_unlock(&lock);
    for (size_t at = 0; list.data && at < list.size; at += sizeof(void *)) {
        struct binding *binding = *(struct binding **)(list.data + at);
        if (may_block || !would_block(context))
            count_unbound(context, binding);
        else
            session_note_missed("the GPU was too busy at exit to tell how many calls were lost");
        lifetime_release(&binding->unit->lifetime);
    }
    buffer_free(&list);
}

/* A context that is ending has counted for itself, while the unit could still be held. */
void bindings_before_unload(const struct unit *unit)
{
    for (struct context *context = NULL; (context = contexts_hold_next(context));) {
        struct binding *binding = find(context, unit);
        if (binding)
            count_unbound(context, binding);
    }
}

static struct binding *remove_binding(struct context *context, const struct unit *unit)
{
    pthread_rwlock_wrlock(&lock);
    struct binding *binding = table_remove(&context->bindings, (uintptr_t)unit);
    if (binding && context->first_pending == binding)
        context->first_pending = binding->next_pending;
    for (struct binding *each = context->first_pending; binding && each; each = each->next_pending)
        if (each->next_pending == binding)
            each->next_pending = binding->next_pending;
    pthread_rwlock_unlock(&lock);
    return binding;
}

/* Also in a context that cannot be held: it may live on, and the lock covers all that is touched.
 */
void bindings_after_unload(const struct unit *unit)
{
    for (struct context *context = contexts_first(); context; context = context->next) {
        struct binding *binding = remove_binding(context, unit);
        if (binding && binding->order.state.module)
            POST(EVENT_MODULE_GONE,
                 (&(struct event_gone){binding->context_id, binding->order.state.module}));
        free(binding);
    }
}

void bindings_free(struct context *context)
{
    pthread_rwlock_wrlock(&lock);
    table_free(&context->bindings, free);
    context->first_pending = NULL;
    pthread_rwlock_unlock(&lock);
}
