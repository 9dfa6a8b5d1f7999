#include "modules.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "shim/hot.h"
#include "shim/session/session.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static struct table loaded; /* Every module, by the address of its struct. */
/* `modules` is by handle. The driver may give a destroyed context's handles to new modules before
 * we have closed that context. */
static struct table modules;
static struct table kernels;
static atomic_size_t grafted_libraries;

enum { SLOT_BITS = 10 };

/* The cache of silent kernels. Two threads may write one slot at once: then the two words do not
 * match, and the look-up misses. */
static struct silent_slot {
    _Atomic uint64_t kernel;
    _Atomic uint64_t handle_xor_kernel;
} slots[1 << SLOT_BITS];

static struct silent_slot *slot_of(uint64_t handle)
{
    return &slots[table_index(handle, SLOT_BITS)];
}

static void silent_remember(uint64_t handle, uint64_t kernel)
{
    slot_of(handle)->kernel = kernel;
    slot_of(handle)->handle_xor_kernel = handle ^ kernel;
}

/* Call silent_forget() before the driver may give `handle` to another kernel. */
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

void module_free(struct loaded_module *module)
{
    if (!module)
        return;
    table_free(&module->printing_kernels, NULL);
    graft_free(&module->graft);
    buffer_free(&module->image);
    buffer_free(&module->original);
    vector_free(&module->handles);
    free(module);
}

static bool is_grafted_library(const struct loaded_module *module)
{
    return !module->context && module->printing == PRINTS_TO_RING;
}

bool modules_have_grafted_library(void)
{
    return grafted_libraries > 0;
}

static void drop_kernel(uint64_t key)
{
    silent_forget(key);
    free(table_remove(&kernels, key));
}

/* Whether `kernel` has no known module. If so, no hook tells us when its handle dies and is given
 * to another kernel. */
static bool is_untracked(const struct kernel_info *kernel)
{
    return !kernel->module || kernel->is_guess;
}

/* The driver reuses handles, so each is dropped only if it still leads to `module`. */
static void forget(struct loaded_module *module)
{
    VECTOR_EACH (key, &module->handles) {
        const struct kernel_info *kernel = table_get(&kernels, *key);
        if (kernel && kernel->module == module)
            drop_kernel(*key);
        if (table_get(&modules, *key) == module)
            table_remove(&modules, *key);
    }
    if (table_get(&modules, key_of(module->handle)) == module)
        table_remove(&modules, key_of(module->handle));
    grafted_libraries -= is_grafted_library(module);
}

bool modules_add(struct loaded_module *module)
{
    lifetime_begin(&module->lifetime);
    pthread_rwlock_wrlock(&lock);
    bool is_added = table_put(&loaded, key_of(module), module) &&
                    table_put(&modules, key_of(module->handle), module);
    if (!is_added)
        table_remove(&loaded, key_of(module));
    grafted_libraries += is_added && is_grafted_library(module);
    pthread_rwlock_unlock(&lock);
    return is_added;
}

struct loaded_module *modules_remove(const void *handle)
{
    pthread_rwlock_wrlock(&lock);
    struct loaded_module *module = table_get(&modules, key_of(handle));
    if (module && module->handle == handle)
        forget(table_remove(&loaded, key_of(module)));
    else
        module = NULL;
    pthread_rwlock_unlock(&lock);
    return module;
}

void module_end(struct loaded_module *module)
{
    lifetime_end(&module->lifetime, lifetime_current(&module->lifetime));
}

static void forget_untracked(void)
{
    size_t cursor = 0;
    for (const struct kernel_info *kernel; (kernel = table_next(&kernels, &cursor));)
        if (is_untracked(kernel)) {
            silent_forget(table_current_key(&kernels, cursor));
            free(table_remove_current(&kernels, &cursor));
        }
}

void modules_forget_context(const struct cuda_context *context)
{
    SLIST_HEAD(, loaded_module) ended = SLIST_HEAD_INITIALIZER(ended);
    pthread_rwlock_wrlock(&lock);
    forget_untracked();
    size_t cursor = 0;
    for (struct loaded_module *module; (module = table_next(&loaded, &cursor));)
        if (module->context == context) {
            forget(table_remove_current(&loaded, &cursor));
            SLIST_INSERT_HEAD(&ended, module, link);
        }
    pthread_rwlock_unlock(&lock);
    for (struct loaded_module *module; (module = SLIST_FIRST(&ended));) {
        SLIST_REMOVE_HEAD(&ended, link);
        module_end(module);
        module_free(module);
    }
}

void modules_hold_libraries(uint64_t kernel, module_list *list)
{
    pthread_rwlock_rdlock(&lock);
    size_t cursor = 0;
    for (struct loaded_module *module; (module = table_next(&loaded, &cursor));)
        if (is_grafted_library(module) &&
            (kernel ? table_get(&module->printing_kernels, kernel) != NULL
                    : module->handles.count > 0) &&
            vector_reserve(list, 1) && lifetime_hold(&module->lifetime))
            vector_push(list, module);
    pthread_rwlock_unlock(&lock);
}

struct loaded_module *modules_find(const void *handle)
{
    pthread_rwlock_rdlock(&lock);
    struct loaded_module *module = table_get(&modules, key_of(handle));
    pthread_rwlock_unlock(&lock);
    return module;
}

void modules_note_library_module(CUlibrary library, CUmodule cu_module)
{
    pthread_rwlock_wrlock(&lock);
    struct loaded_module *module = table_get(&modules, key_of(library));
    if (module && table_get(&modules, key_of(cu_module)) != module &&
        vector_push(&module->handles, key_of(cu_module)))
        table_put(&modules, key_of(cu_module), module);
    pthread_rwlock_unlock(&lock);
}

static bool is_stored_as(const void *handle, struct kernel_info facts)
{
    const struct kernel_info *known = table_get(&kernels, key_of(handle));
    return known && known->id == facts.id && known->module == facts.module;
}

/* If memory runs out, or another thread has unloaded the module that was guessed, `handle` is left
 * unknown, and the next launch asks the driver. */
static void store_kernel(const void *handle, struct kernel_info facts)
{
    if (is_stored_as(handle, facts))
        return;
    drop_kernel(key_of(handle));
    if (facts.module && !table_get(&loaded, key_of(facts.module)))
        return;
    struct kernel_info *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return;
    *kernel = facts;
    if ((facts.module && !vector_push(&facts.module->handles, key_of(handle))) ||
        !table_put(&kernels, key_of(handle), kernel))
        free(kernel);
}

/* Guesses a library from a kernel's id, for a CUmodule that the application got past our hooks. */
static struct loaded_module *grafted_library_with(uint64_t id)
{
    size_t cursor = 0;
    struct loaded_module *module;
    while ((module = table_next(&loaded, &cursor)))
        if (is_grafted_library(module) && table_get(&module->printing_kernels, id))
            break;
    return module;
}

static struct kernel_info describe_kernel(const void *owner, uint64_t id)
{
    struct loaded_module *module = table_get(&modules, key_of(owner));
    bool is_guess = !module;
    if (!module && grafted_libraries)
        module = grafted_library_with(id);
    if (!module)
        return (struct kernel_info){id, .printing = PRINTS_MAYBE};
    bool can_print = !module->printing_kernels.count || table_get(&module->printing_kernels, id);
    return (struct kernel_info){id, module, can_print ? module->printing : PRINTS_NEVER,
                                .is_guess = is_guess};
}

static struct kernel_info note_kernel(const void *owner, const void *handle, const char *symbol)
{
    pthread_rwlock_wrlock(&lock);
    struct kernel_info facts = describe_kernel(owner, kernel_id(symbol));
    bool is_new = !is_stored_as(handle, facts);
    uint64_t code = is_untracked(&facts) ? CODE_UNKNOWN : facts.module->code;
    pthread_rwlock_unlock(&lock);
    if (is_new) {
        /* Before any thread can find the handle and launch the kernel. */
        kernel_announce(symbol);
        POST(EVENT_KERNEL_CODE, (&(struct event_kernel_code){facts.id, code}));
        pthread_rwlock_wrlock(&lock);
        store_kernel(handle, facts);
        pthread_rwlock_unlock(&lock);
    }
    return facts;
}

void modules_note_kernel(const void *owner, const void *handle, const char *symbol)
{
    note_kernel(owner, handle, symbol);
}

/* `handle` is a CUfunction or a CUkernel, and each of the driver's name queries refuses the other
 * kind. */
static struct kernel_info ask_driver(const void *handle, struct kernel_info last_known)
{
    const char *symbol = NULL;
    if (driver.cuFuncGetName(&symbol, (CUfunction)handle) == CUDA_SUCCESS) {
        CUmodule cu_module = NULL;
        driver.cuFuncGetModule(&cu_module, (CUfunction)handle);
        return note_kernel(cu_module, handle, symbol);
    }
    if (driver.cuKernelGetName(&symbol, (CUkernel)handle) == CUDA_SUCCESS) {
        CUlibrary library = NULL;
        driver.cuKernelGetLibrary(&library, (CUkernel)handle);
        return note_kernel(library, handle, symbol);
    }
    return last_known; /* Drivers before CUDA 12.3 have neither query. */
}

static struct kernel_info find_stored(const void *handle, bool trusts_untracked)
{
    pthread_rwlock_rdlock(&lock);
    const struct kernel_info *stored = table_get(&kernels, key_of(handle));
    struct kernel_info facts = stored ? *stored : (struct kernel_info){.printing = PRINTS_MAYBE};
    bool is_known = stored && (trusts_untracked || !is_untracked(stored));
    if (is_known && facts.printing == PRINTS_NEVER)
        silent_remember(key_of(handle), facts.id);
    pthread_rwlock_unlock(&lock);
    return is_known || !handle ? facts : ask_driver(handle, facts);
}

bool modules_note_function(CUkernel kernel, CUfunction function)
{
    uint64_t id = silent_kernel(key_of(kernel));
    if (id && id == silent_kernel(key_of(function)))
        return false;
    struct kernel_info facts = find_stored(kernel, true);
    pthread_rwlock_wrlock(&lock);
    bool is_new = !is_stored_as(function, facts);
    store_kernel(function, facts);
    pthread_rwlock_unlock(&lock);
    return is_new;
}

/* Nothing keeps a module that was guessed from being unloaded, so no caller gets a pointer to
 * it. */
static struct kernel_info without_guess(struct kernel_info kernel)
{
    if (kernel.is_guess)
        kernel.module = NULL;
    return kernel;
}

struct kernel_info modules_find_kernel(const void *handle)
{
    uint64_t id = silent_kernel(key_of(handle));
    return id ? (struct kernel_info){id, .printing = PRINTS_NEVER}
              : without_guess(find_stored(handle, true));
}

struct kernel_info modules_find_node_kernel(const void *handle)
{
    return without_guess(find_stored(handle, false));
}

/* `handle` is a CUfunction or a CUkernel, and each of the driver's queries refuses the other kind.
 */
uint32_t modules_stack_need(struct kernel_info kernel, const void *handle, CUdevice device)
{
    if (!kernel.has_stack_need)
        kernel = find_stored(handle, true);
    if (kernel.has_stack_need)
        return kernel.stack_need;
    int need = 0;
    if (driver.cuFuncGetAttribute(&need, CU_FUNC_LOCAL_SIZE, (CUfunction)handle) &&
        driver.cuKernelGetAttribute(&need, CU_FUNC_LOCAL_SIZE, (CUkernel)handle, device))
        return 0;
    pthread_rwlock_wrlock(&lock);
    struct kernel_info *stored = table_get(&kernels, key_of(handle));
    if (stored) {
        stored->has_stack_need = true;
        stored->stack_need = (uint32_t)need;
    }
    pthread_rwlock_unlock(&lock);
    return (uint32_t)need;
}
