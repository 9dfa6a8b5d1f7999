#include "nvtx.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <wchar.h>

#include "base/table.h"
#include "environment/locate.h"
#include "nvtx_payloads.h"
#include "shim/loader.h"

enum { MOST_RANGES = 256, NAME_SIZE = 128, NAMES_PER_TABLE = 1 << 16 };
#define UNKNOWN_NAME "?"

/* NVTX's ABI */

enum { EXPORT_CALLBACKS = 1, MODULE_CORE = 1, MODULE_DOMAINS = 5, NO_PUSH_POP_TRACKING = -2 };
enum { MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };

struct attributes {
    uint16_t version;
    uint16_t size;
    uint32_t unused[7];
    int32_t message_type;
    const void *message;
};

struct callbacks {
    size_t size;
    int (*get_table)(int module, any_function ***table, unsigned *size);
};

typedef int injection(const void *(*get_export)(uint32_t id));

enum { MODULE_PAYLOAD = 2, PAYLOAD_MAJOR_VERSION = 1 };

struct extension {
    uint16_t nvtx_version;
    uint16_t size;
    uint16_t module;
    uint16_t version;
    size_t segment_count;
    const struct segment {
        size_t id;
        size_t slot_count;
        any_function *slots;
    } * segments;
};

typedef int extension_injection(const struct extension *extension);

/* The ranges */

struct name {
    char text[NAME_SIZE];
};

struct range {
    pid_t thread;  /* 0 for one that was started and not pushed, which is the whole process's. */
    uintptr_t key; /* The domain that it was pushed in, or the id that its start returned. */
    struct name name;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct range ranges[MOST_RANGES];
static atomic_size_t range_count;
static pthread_key_t thread_end;
static bool has_thread_end;

/* Registered names, by handle. NVTX never releases one, and a program may make one for each step.
 * So the first are kept for good, and of the others those that were used last. */
static struct table first_names, recent_names, older_names;

static pid_t main_thread; /* 0 in a fork, where another thread may have left the lock held. */

static _Thread_local pid_t own_thread;
static _Thread_local size_t unkept_pushes; /* For want of room. Their pops must pop nothing. */

static pid_t this_thread(void)
{
    return own_thread ? own_thread : (own_thread = (pid_t)syscall(SYS_gettid));
}

static struct name bounded(const char *text, size_t most)
{
    struct name name = {0};
    if (text)
        memcpy(name.text, text, strnlen(text, most < NAME_SIZE ? most : NAME_SIZE - 1));
    return name;
}

static struct name narrow(const char *text)
{
    return bounded(text, SIZE_MAX);
}

static struct name wide(const wchar_t *text)
{
    struct name name = {0};
    for (size_t i = 0; text && text[i] && i < NAME_SIZE - 1; i++)
        name.text[i] = (char)((uint32_t)text[i] < 0x80 ? text[i] : '?');
    return name;
}

/* Call with the lock held. */
static void keep_name(uintptr_t handle, const struct name *name)
{
    if (table_get(&first_names, handle) || table_get(&recent_names, handle))
        return;
    if (recent_names.count == NAMES_PER_TABLE) {
        table_free(&older_names, free);
        older_names = recent_names;
        recent_names = (struct table){0};
    }
    int saved_errno = errno;
    size_t size = strlen(name->text) + 1;
    char *text = table_ensure(first_names.count < NAMES_PER_TABLE ? &first_names : &recent_names,
                              handle, size);
    if (text)
        memcpy(text, name->text, size);
    errno = saved_errno;
}

/* A handle may come from another tool, so it is only ever looked up. */
static struct name name_of_handle(const void *handle)
{
    uintptr_t key = (uintptr_t)handle;
    if (!main_thread || !key)
        return narrow(NULL);
    pthread_mutex_lock(&lock);
    const char *text = table_get(&first_names, key);
    text = text ? text : table_get(&recent_names, key);
    const char *older = text ? NULL : table_get(&older_names, key);
    struct name name = narrow(text ? text : older ? older : UNKNOWN_NAME);
    if (older)
        keep_name(key, &name);
    pthread_mutex_unlock(&lock);
    return name;
}

static struct name name_of(const struct attributes *event)
{
    int type = event && event->size >= sizeof *event ? event->message_type : 0;
    if (type == MESSAGE_REGISTERED)
        return name_of_handle(event->message);
    return type == MESSAGE_WIDE ? wide(event->message)
                                : narrow(type == MESSAGE_ASCII ? event->message : NULL);
}

static void remove_range(size_t index)
{
    memmove(&ranges[index], &ranges[index + 1], (--range_count - index) * sizeof *ranges);
}

/* Started ranges that are never ended must not keep out all later ones. So where they take up more
 * than half of the room, the oldest gives way. */
static void make_room(void)
{
    size_t started = 0;
    size_t oldest = 0;
    for (size_t i = range_count; i--;)
        if (!ranges[i].thread) {
            started++;
            oldest = i;
        }
    if (started > MOST_RANGES / 2)
        remove_range(oldest);
}

static bool add_range(pid_t thread, uintptr_t key, struct name name)
{
    if (!main_thread)
        return false;
    pthread_mutex_lock(&lock);
    if (range_count == MOST_RANGES)
        make_room();
    bool fits = range_count < MOST_RANGES;
    if (fits)
        ranges[range_count++] = (struct range){thread, key, name};
    pthread_mutex_unlock(&lock);
    return fits;
}

static void drop_range(pid_t thread, uintptr_t key)
{
    if (!main_thread)
        return;
    pthread_mutex_lock(&lock);
    size_t after = range_count;
    while (after && (ranges[after - 1].thread != thread || ranges[after - 1].key != key))
        after--;
    if (after)
        remove_range(after - 1);
    pthread_mutex_unlock(&lock);
}

/* When a thread ends, so do the ranges that it left pushed. */
static void drop_own_ranges(void *unused)
{
    (void)unused;
    if (!main_thread)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = range_count; i--;)
        if (ranges[i].thread == this_thread())
            remove_range(i);
    pthread_mutex_unlock(&lock);
}

/* Pushes and pops return what they do with no tool. */
static int push(uintptr_t domain, struct name name)
{
    if (has_thread_end)
        pthread_setspecific(thread_end, ranges);
    unkept_pushes += unkept_pushes || !add_range(this_thread(), domain, name);
    return NO_PUSH_POP_TRACKING;
}

static int pop(uintptr_t domain)
{
    if (unkept_pushes)
        unkept_pushes--;
    else
        drop_range(this_thread(), domain);
    return NO_PUSH_POP_TRACKING;
}

static uint64_t start(struct name name)
{
    static _Atomic uint64_t last_id;
    uint64_t id = ++last_id;
    add_range(0, id, name);
    return id;
}

/* Serves for domains too: one name gives one handle, as NVTX has it. */
static uintptr_t handle_of(struct name name)
{
    return table_hash(name.text, strlen(name.text), 0) | 1;
}

static uintptr_t register_name(struct name name)
{
    uintptr_t handle = handle_of(name);
    if (!main_thread)
        return handle;
    pthread_mutex_lock(&lock);
    keep_name(handle, &name);
    pthread_mutex_unlock(&lock);
    return handle;
}

static uint64_t register_schema(uintptr_t domain, const struct nvtx_schema *schema)
{
    return main_thread && schema ? nvtx_schema_add(domain, schema) : 0;
}

static struct name name_of_payloads(uintptr_t domain, const struct nvtx_payload *payloads,
                                    size_t count)
{
    while (main_thread && payloads && count) {
        struct nvtx_message message = nvtx_payload_message(domain, &payloads[--count]);
        if (message.handle)
            return name_of_handle(message.handle);
        if (message.text)
            return bounded(message.text, message.most);
    }
    return narrow(UNKNOWN_NAME);
}

/* The calls that NVTX passes on */

/* X(module, index in its table, result, name, parameters, value) */
// clang-format off
#define CALLS(X) \
    X(MODULE_CORE, 4, uint64_t, start_event, (const struct attributes *e), start(name_of(e))) \
    X(MODULE_CORE, 5, uint64_t, start_narrow, (const char *text), start(narrow(text))) \
    X(MODULE_CORE, 6, uint64_t, start_wide, (const wchar_t *text), start(wide(text))) \
    X(MODULE_CORE, 7, int, end, (uint64_t id), (drop_range(0, id), 0)) \
    X(MODULE_CORE, 8, int, push_event, (const struct attributes *e), push(0, name_of(e))) \
    X(MODULE_CORE, 9, int, push_narrow, (const char *text), push(0, narrow(text))) \
    X(MODULE_CORE, 10, int, push_wide, (const wchar_t *text), push(0, wide(text))) \
    X(MODULE_CORE, 11, int, pop_default, (void), pop(0)) \
    X(MODULE_DOMAINS, 2, uint64_t, start_in, (ANY_DOMAIN, const struct attributes *e), start(name_of(e))) \
    X(MODULE_DOMAINS, 3, int, end_in, (ANY_DOMAIN, uint64_t id), (drop_range(0, id), 0)) \
    X(MODULE_DOMAINS, 4, int, push_in, (uintptr_t domain, const struct attributes *e), push(domain, name_of(e))) \
    X(MODULE_DOMAINS, 5, int, pop_in, (uintptr_t domain), pop(domain)) \
    X(MODULE_DOMAINS, 10, uintptr_t, register_narrow, (ANY_DOMAIN, const char *text), register_name(narrow(text))) \
    X(MODULE_DOMAINS, 11, uintptr_t, register_wide, (ANY_DOMAIN, const wchar_t *text), register_name(wide(text))) \
    X(MODULE_DOMAINS, 12, uintptr_t, domain_narrow, (const char *text), handle_of(narrow(text))) \
    X(MODULE_DOMAINS, 13, uintptr_t, domain_wide, (const wchar_t *text), handle_of(wide(text)))

/* The payload extension has a table of its own. */
#define PAYLOAD_CALLS(X) \
    X(MODULE_PAYLOAD, 0, uint64_t, add_schema, (uintptr_t domain, const struct nvtx_schema *s), register_schema(domain, s)) \
    X(MODULE_PAYLOAD, 3, int, push_payload, (uintptr_t domain, const struct nvtx_payload *p, size_t n), push(domain, name_of_payloads(domain, p, n))) \
    X(MODULE_PAYLOAD, 4, int, pop_payload, (uintptr_t domain, ANY_PAYLOADS), pop(domain)) \
    X(MODULE_PAYLOAD, 5, uint64_t, start_payload, (uintptr_t domain, const struct nvtx_payload *p, size_t n), start(name_of_payloads(domain, p, n))) \
    X(MODULE_PAYLOAD, 6, int, end_payload, (ANY_DOMAIN, uint64_t id, ANY_PAYLOADS), (drop_range(0, id), 0))

#define ANY_PAYLOADS __attribute__((unused)) const struct nvtx_payload *p, __attribute__((unused)) size_t n
#define ANY_DOMAIN __attribute__((unused)) uintptr_t domain
#define DEFINE(module, index, result, name, parameters, value) static result name parameters { return value; }
#define INSTALL(module, index, result, name, parameters, value) install(callbacks, module, index, (any_function)(name));
#define INSTALL_SLOT(module, index, result, name, parameters, value) install_slot(extension->segments, index, (any_function)(name));
// clang-format on
CALLS(DEFINE)
PAYLOAD_CALLS(DEFINE)

static void install(const struct callbacks *callbacks, int module, unsigned index,
                    any_function function)
{
    any_function **table;
    unsigned size;
    if (callbacks->get_table(module, &table, &size) && index < size && table[index])
        *table[index] = function;
}

static void install_slot(const struct segment *segment, size_t index, any_function function)
{
    if (index < segment->slot_count)
        segment->slots[index] = function;
}

static void leave_to_parent(void)
{
    main_thread = 0;
}

static void begin(void)
{
    has_thread_end = pthread_key_create(&thread_end, drop_own_ranges) == 0;
    main_thread = getpid();
    pthread_atfork(NULL, NULL, leave_to_parent);
}

/* If we were not asked for, NVTX only calls us because a preload hides another tool's function. */
static bool begin_if_chosen(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *chosen = getenv(NVTX_VARIABLE);
    return chosen && strcmp(basename(chosen), LIBRARY_NAME) == 0 && pthread_once(&once, begin) == 0;
}

/* Each library that has NVTX compiled in calls this once. */
__attribute__((visibility("default"))) injection InitializeInjectionNvtx2;
int InitializeInjectionNvtx2(const void *(*get_export)(uint32_t id))
{
    if (!begin_if_chosen()) {
        injection *hidden = plain_dlsym(RTLD_NEXT, __func__);
        return hidden ? hidden(get_export) : 0;
    }
    const struct callbacks *callbacks = get_export(EXPORT_CALLBACKS);
    if (!callbacks)
        return 0;
    CALLS(INSTALL)
    return 1;
}

/* A library calls this once for each extension that it uses. NCCL ends plain ranges with the
 * payload extension's nvtxRangePopPayload. */
__attribute__((visibility("default"))) extension_injection InitializeInjectionNvtxExtension;
int InitializeInjectionNvtxExtension(const struct extension *extension)
{
    if (!begin_if_chosen()) {
        extension_injection *hidden = plain_dlsym(RTLD_NEXT, __func__);
        return hidden ? hidden(extension) : 0;
    }
    if (extension->module == MODULE_PAYLOAD && extension->version >> 8 == PAYLOAD_MAJOR_VERSION &&
        extension->segment_count) {
        PAYLOAD_CALLS(INSTALL_SLOT)
    }
    return 1;
}

/* A thread with no range of its own mostly works for the main one, as PyTorch's backward pass does.
 */
static pid_t thread_in_charge(void)
{
    pid_t own = this_thread();
    for (size_t i = 0; i < range_count; i++)
        if (ranges[i].thread == own)
            return own;
    return main_thread;
}

size_t nvtx_open_ranges(char names[NVTX_NAMES_SIZE])
{
    if (!range_count)
        return 0;
    char *end = names + NVTX_NAMES_SIZE;
    char *first = end;
    pthread_mutex_lock(&lock);
    pid_t thread = thread_in_charge();
    for (size_t i = range_count; i-- && first - names >= NAME_SIZE;) {
        size_t size = strlen(ranges[i].name.text) + 1;
        if (size > 1 && (!ranges[i].thread || ranges[i].thread == thread))
            first = memcpy(first - size, ranges[i].name.text, size);
    }
    pthread_mutex_unlock(&lock);
    memmove(names, first, (size_t)(end - first));
    return (size_t)(end - first);
}
