#include "modules.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "shim/hot.h"
#include "shim/session/session.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct table loaded; /* Every unit, by its own address. */
static struct table
    units; /* By handle. A dead context's may pass to a new unit before it closes. */
static struct table kernels;
static atomic_size_t grafted_libraries;

enum { SLOT_BITS = 10 };

/* Two threads may write one slot at once. Then the halves do not fit, and the look-up misses. */
static struct slot {
    _Atomic uint64_t kernel;
    _Atomic uint64_t handle_xor_kernel;
} slots[1 << SLOT_BITS];

static struct slot *slot_of(uint64_t handle)
{
    return &slots[handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
}

static void silent_remember(uint64_t handle, uint64_t kernel)
{
    slot_of(handle)->kernel = kernel;
    slot_of(handle)->handle_xor_kernel = handle ^ kernel;
}

/* Before the driver may give a handle to another kernel. */
static void silent_forget(uint64_t handle)
{
    silent_remember(handle, 0);
}

HOT_CODE uint64_t silent_kernel(uint64_t handle)
{
    uint64_t kernel = slot_of(handle)->kernel;
    return (slot_of(handle)->handle_xor_kernel ^ kernel) == handle ? kernel : 0;
}

static uint64_t key_of(const void *handle)
{
    return (uintptr_t)handle;
}

uint64_t kernel_id(const char *symbol)
{
    return table_hash(symbol, strlen(symbol), 0) | 1;
}

void kernel_announce(const char *symbol)
{
    struct event_kernel event = {kernel_id(symbol)};
    session_post(EVENT_KERNEL, &event, sizeof event, symbol, strlen(symbol));
}

void unit_free(struct unit *unit)
{
    if (!unit)
        return;
    table_free(&unit->printers, NULL);
    graft_free(&unit->graft);
    buffer_free(&unit->image);
    buffer_free(&unit->original);
    vector_free(&unit->handles);
    free(unit);
}

static bool is_grafted_library(const struct unit *unit)
{
    return !unit->context && unit->printing == PRINTS_TO_RING;
}

bool units_have_grafted_library(void)
{
    return grafted_libraries > 0;
}

static void drop_kernel(uint64_t key)
{
    silent_forget(key);
    free(table_remove(&kernels, key));
}

/* No hook tells us when such a kernel's handle dies and is given to another. */
static bool is_unwatched(const struct kernel *kernel)
{
    return !kernel->unit || kernel->is_guess;
}

/* The driver reuses handles, so each is dropped only if it still leads to this unit. */
static void forget(struct unit *unit)
{
    VECTOR_EACH (key, &unit->handles) {
        const struct kernel *kernel = table_get(&kernels, *key);
        if (kernel && kernel->unit == unit)
            drop_kernel(*key);
        if (table_get(&units, *key) == unit)
            table_remove(&units, *key);
    }
    if (table_get(&units, key_of(unit->handle)) == unit)
        table_remove(&units, key_of(unit->handle));
    grafted_libraries -= is_grafted_library(unit);
}

bool units_add(struct unit *unit)
{
    lifetime_begin(&unit->lifetime);
    pthread_rwlock_wrlock(&lock);
    bool is_added =
        table_put(&loaded, key_of(unit), unit) && table_put(&units, key_of(unit->handle), unit);
    if (!is_added)
        table_remove(&loaded, key_of(unit));
    grafted_libraries += is_added && is_grafted_library(unit);
    pthread_rwlock_unlock(&lock);
    return is_added;
}

struct unit *units_remove(const void *handle)
{
    pthread_rwlock_wrlock(&lock);
    struct unit *unit = table_get(&units, key_of(handle));
    if (unit && unit->handle == handle)
        forget(table_remove(&loaded, key_of(unit)));
    else
        unit = NULL;
    pthread_rwlock_unlock(&lock);
    return unit;
}

void unit_end(struct unit *unit)
{
    lifetime_end(&unit->lifetime, lifetime_current(&unit->lifetime));
}

static void forget_unwatched(void)
{
    size_t cursor = 0;
    for (const struct kernel *kernel; (kernel = table_next(&kernels, &cursor));)
        if (is_unwatched(kernel)) {
            silent_forget(table_current_key(&kernels, cursor));
            free(table_remove_current(&kernels, &cursor));
        }
}

void units_forget_context(const struct context *context)
{
    SLIST_HEAD(, unit) ended = SLIST_HEAD_INITIALIZER(ended);
    pthread_rwlock_wrlock(&lock);
    forget_unwatched();
    size_t cursor = 0;
    for (struct unit *unit; (unit = table_next(&loaded, &cursor));)
        if (unit->context == context) {
            forget(table_remove_current(&loaded, &cursor));
            SLIST_INSERT_HEAD(&ended, unit, link);
        }
    pthread_rwlock_unlock(&lock);
    for (struct unit *unit; (unit = SLIST_FIRST(&ended));) {
        SLIST_REMOVE_HEAD(&ended, link);
        unit_end(unit);
        unit_free(unit);
    }
}

void units_hold_libraries(uint64_t kernel, unit_list *list)
{
    pthread_rwlock_rdlock(&lock);
    size_t cursor = 0;
    for (struct unit *unit; (unit = table_next(&loaded, &cursor));)
        if (is_grafted_library(unit) &&
            (kernel ? table_get(&unit->printers, kernel) != NULL : unit->handles.count > 0) &&
            vector_reserve(list, 1) && lifetime_hold(&unit->lifetime))
            vector_push(list, unit);
    pthread_rwlock_unlock(&lock);
}

struct unit *units_find(const void *handle)
{
    pthread_rwlock_rdlock(&lock);
    struct unit *unit = table_get(&units, key_of(handle));
    pthread_rwlock_unlock(&lock);
    return unit;
}

void units_note_module(CUlibrary library, CUmodule module)
{
    pthread_rwlock_wrlock(&lock);
    struct unit *unit = table_get(&units, key_of(library));
    if (unit && table_get(&units, key_of(module)) != unit &&
        vector_push(&unit->handles, key_of(module)))
        table_put(&units, key_of(module), unit);
    pthread_rwlock_unlock(&lock);
}

static bool is_filed_as(const void *handle, struct kernel facts)
{
    const struct kernel *known = table_get(&kernels, key_of(handle));
    return known && known->id == facts.id && known->unit == facts.unit;
}

/* If memory runs out, or another thread has unloaded the unit that was guessed, the handle is left
 * unknown, and the next launch asks the driver. */
static void file_kernel(const void *handle, struct kernel facts)
{
    if (is_filed_as(handle, facts))
        return;
    drop_kernel(key_of(handle));
    if (facts.unit && !table_get(&loaded, key_of(facts.unit)))
        return;
    struct kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return;
    *kernel = facts;
    if ((facts.unit && !vector_push(&facts.unit->handles, key_of(handle))) ||
        !table_put(&kernels, key_of(handle), kernel))
        free(kernel);
}

/* A library's module that the application got past our hooks is recognised by its kernel. */
static struct unit *grafted_library_with(uint64_t id)
{
    size_t cursor = 0;
    struct unit *unit;
    while ((unit = table_next(&loaded, &cursor)))
        if (is_grafted_library(unit) && table_get(&unit->printers, id))
            break;
    return unit;
}

static struct kernel describe_kernel(const void *owner, uint64_t id)
{
    struct unit *unit = table_get(&units, key_of(owner));
    bool is_guess = !unit;
    if (!unit && grafted_libraries)
        unit = grafted_library_with(id);
    if (!unit)
        return (struct kernel){id, NULL, PRINTS_MAYBE, false};
    bool can_print = !unit->printers.count || table_get(&unit->printers, id);
    return (struct kernel){id, unit, can_print ? unit->printing : PRINTS_NEVER, is_guess};
}

static struct kernel note_kernel(const void *owner, const void *handle, const char *symbol)
{
    pthread_rwlock_wrlock(&lock);
    struct kernel facts = describe_kernel(owner, kernel_id(symbol));
    bool is_news = !is_filed_as(handle, facts);
    uint64_t code = is_unwatched(&facts) ? CODE_UNKNOWN : facts.unit->code;
    pthread_rwlock_unlock(&lock);
    if (is_news) {
        kernel_announce(symbol); /* Before any thread can find the handle and launch it. */
        POST(EVENT_KERNEL_CODE, (&(struct event_kernel_code){facts.id, code}));
        pthread_rwlock_wrlock(&lock);
        file_kernel(handle, facts);
        pthread_rwlock_unlock(&lock);
    }
    return facts;
}

void units_note_kernel(const void *owner, const void *handle, const char *symbol)
{
    note_kernel(owner, handle, symbol);
}

/* Each of the driver's questions refuses the other kind of handle. */
static struct kernel ask_driver(const void *handle, struct kernel last_known)
{
    const char *symbol = NULL;
    if (driver.cuFuncGetName(&symbol, (CUfunction)handle) == CUDA_SUCCESS) {
        CUmodule module = NULL;
        driver.cuFuncGetModule(&module, (CUfunction)handle);
        return note_kernel(module, handle, symbol);
    }
    if (driver.cuKernelGetName(&symbol, (CUkernel)handle) == CUDA_SUCCESS) {
        CUlibrary library = NULL;
        driver.cuKernelGetLibrary(&library, (CUkernel)handle);
        return note_kernel(library, handle, symbol);
    }
    return last_known; /* Drivers before CUDA 12.3 answer neither. */
}

static struct kernel find_filed(const void *handle, bool trusts_unwatched)
{
    pthread_rwlock_rdlock(&lock);
    const struct kernel *filed = table_get(&kernels, key_of(handle));
    struct kernel facts = filed ? *filed : (struct kernel){.printing = PRINTS_MAYBE};
    bool is_known = filed && (trusts_unwatched || !is_unwatched(filed));
    if (is_known && facts.printing == PRINTS_NEVER)
        silent_remember(key_of(handle), facts.id);
    pthread_rwlock_unlock(&lock);
    return is_known || !handle ? facts : ask_driver(handle, facts);
}

bool units_note_function(CUkernel kernel, CUfunction function)
{
    uint64_t id = silent_kernel(key_of(kernel));
    if (id && id == silent_kernel(key_of(function)))
        return false;
    struct kernel facts = find_filed(kernel, true);
    pthread_rwlock_wrlock(&lock);
    bool is_news = !is_filed_as(function, facts);
    file_kernel(function, facts);
    pthread_rwlock_unlock(&lock);
    return is_news;
}

/* Nothing keeps a unit that was guessed from being unloaded, so no caller gets it. */
static struct kernel without_guess(struct kernel kernel)
{
    if (kernel.is_guess)
        kernel.unit = NULL;
    return kernel;
}

struct kernel units_find_kernel(const void *handle)
{
    uint64_t id = silent_kernel(key_of(handle));
    return id ? (struct kernel){id, NULL, PRINTS_NEVER, false}
              : without_guess(find_filed(handle, true));
}

struct kernel units_find_node_kernel(const void *handle)
{
    return without_guess(find_filed(handle, false));
}
