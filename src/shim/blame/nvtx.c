#include "nvtx.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <wchar.h>

#include "base/table.h"
#include "environment/locate.h"
#include "shim/cuda/loader.h"

/* The ABI of NVTX's payload extension. That gives a range a struct, and a schema tells which member
 * is the range's name. */

enum { SCHEMA_STATIC = 1, SCHEMA_DYNAMIC = 2 };
enum { SCHEMA_HAS_PACKING = 1 << 7, SCHEMA_HAS_ID = 1 << 8 };
enum { ENTRY_POINTER = 1 << 1, ENTRY_RELATIVE = 3 << 2, ENTRY_ARRAY = 7 << 4 };
enum {
    ARRAY_FIXED = 1 << 4,
    ARRAY_TERMINATED = 2 << 4,
    ENTRY_ROLE = 3 << 10,
    ROLE_MESSAGE = 1 << 10
};
enum { TYPE_CATEGORY = 68, TYPE_COLOR = 69, TYPE_STRING = 75, TYPE_UTF8 = 76, TYPE_HANDLE = 80 };
#define FIRST_DYNAMIC_SCHEMA (UINT64_C(1) << 32)

struct schema_entry {
    uint64_t flags;
    uint64_t type;
    const char *labels[2];
    uint64_t length;
    uint64_t offset; /* 0 means the next aligned offset. */
    const void *unused[2];
};

struct nvtx_schema {
    uint64_t fields;
    const char *name;
    uint64_t type;
    uint64_t flags;
    const struct schema_entry *entries;
    size_t entry_count;
    size_t size;
    size_t packing;
    uint64_t id;
};

struct nvtx_payload {
    uint64_t schema;
    size_t size;
    const char *data;
};

/* Finding a name in a payload */

/* A string or the handle of a registered one. Both are NULL if no name was found. */
struct nvtx_message {
    const char *text;
    size_t most; /* Bytes of `text`, which need not end with a NUL within them. */
    const void *handle;
};

/* Where a payload has its range's name. */
struct name_place {
    enum { NAME_NONE, NAME_EMBEDDED, NAME_POINTER, NAME_HANDLE } form;
    uint32_t offset;
    uint64_t length; /* The most bytes of a string. */
};

static pthread_mutex_t places_lock = PTHREAD_MUTEX_INITIALIZER;
static struct table places; /* By domain and id, for each schema that has a name. */

static bool is_string(const struct schema_entry *entry)
{
    return entry->type == TYPE_STRING || entry->type == TYPE_UTF8;
}

static bool is_pointer(const struct schema_entry *entry)
{
    return entry->flags & ENTRY_POINTER;
}

/* The size of one element of `entry`, which is also its alignment. 0 for a type that we do not
 * know. */
static size_t element_size(const struct schema_entry *entry)
{
    /* From char to char32_t, by NVTX's number for the type. */
    static const uint8_t sizes[] = {0, 1, 1, 2, 2, 4, 4, 8,  8, 8, 8, 1, 1, 2,
                                    2, 4, 4, 8, 8, 4, 8, 16, 8, 8, 4, 1, 2, 4};
    if (is_pointer(entry) || entry->type == TYPE_HANDLE)
        return sizeof(void *);
    if (entry->type == TYPE_CATEGORY || entry->type == TYPE_COLOR)
        return sizeof(uint32_t);
    return entry->type < sizeof sizes ? sizes[entry->type] : is_string(entry);
}

/* The size of the whole `entry`; 0 if that varies, or is not known. */
static size_t entry_size(const struct schema_entry *entry)
{
    uint64_t array = entry->flags & ENTRY_ARRAY;
    if (entry->flags & ENTRY_RELATIVE)
        return 0;
    if (is_pointer(entry) || (!array && !is_string(entry)))
        return element_size(entry);
    return !array || array == ARRAY_FIXED ? element_size(entry) * entry->length : 0;
}

static struct name_place name_at(const struct schema_entry *entry, size_t offset)
{
    uint64_t array = entry->flags & ENTRY_ARRAY;
    struct name_place place = {NAME_NONE, (uint32_t)offset,
                               entry->length ? entry->length : SIZE_MAX};
    if (entry->flags & ENTRY_RELATIVE || array > ARRAY_TERMINATED)
        return place;
    if (is_string(entry) && is_pointer(entry))
        place.form = NAME_POINTER;
    else if (is_string(entry) && (array || entry->length))
        place.form = NAME_EMBEDDED;
    else if (entry->type == TYPE_HANDLE && !array && !is_pointer(entry))
        place.form = NAME_HANDLE;
    return place;
}

/* An entry that gives no offset follows the one before it, as in a struct. */
static struct name_place find_name(const struct nvtx_schema *schema)
{
    size_t packing = schema->fields & SCHEMA_HAS_PACKING ? schema->packing : 0;
    bool is_known = true;
    for (size_t i = 0, end = 0; i < schema->entry_count; i++) {
        const struct schema_entry *entry = &schema->entries[i];
        size_t alignment = packing && packing < element_size(entry) ? packing : element_size(entry);
        size_t offset = entry->offset ? entry->offset
                        : alignment   ? (end + alignment - 1) / alignment * alignment
                                      : end;
        is_known |= entry->offset != 0;
        if (is_known && (entry->flags & ENTRY_ROLE) == ROLE_MESSAGE)
            return name_at(entry, offset);
        is_known &= entry_size(entry) != 0;
        end = offset + entry_size(entry);
    }
    return (struct name_place){0};
}

static uint64_t schema_key(uintptr_t domain, uint64_t id)
{
    return table_hash(&id, sizeof id, id < FIRST_DYNAMIC_SCHEMA ? domain : 0);
}

/* Returns the id by which payloads name `schema`. Schemas that have their names in one place share
 * an id, so `places` does not grow with them. */
static uint64_t add_name_place(uintptr_t domain, const struct nvtx_schema *schema)
{
    bool is_struct =
        schema->entries && (schema->type == SCHEMA_STATIC || schema->type == SCHEMA_DYNAMIC);
    struct name_place place = is_struct ? find_name(schema) : (struct name_place){0};
    uint64_t id = schema->fields & SCHEMA_HAS_ID && schema->id
                      ? schema->id
                      : table_hash(&place, sizeof place, 0) | FIRST_DYNAMIC_SCHEMA;
    int saved_errno = errno;
    pthread_mutex_lock(&places_lock);
    uint64_t key = schema_key(domain, id);
    struct name_place *kept =
        place.form ? table_ensure(&places, key, sizeof *kept) : table_get(&places, key);
    if (kept)
        *kept = place;
    pthread_mutex_unlock(&places_lock);
    errno = saved_errno;
    return id;
}

static struct nvtx_message message_of_payload(uintptr_t domain, const struct nvtx_payload *payload)
{
    pthread_mutex_lock(&places_lock);
    const struct name_place *kept = table_get(&places, schema_key(domain, payload->schema));
    struct name_place place = kept ? *kept : (struct name_place){0};
    pthread_mutex_unlock(&places_lock);
    if (!place.form || !payload->data || place.offset >= payload->size)
        return (struct nvtx_message){0};
    const char *at = payload->data + place.offset;
    size_t room = payload->size - place.offset;
    if (place.form == NAME_EMBEDDED)
        return (struct nvtx_message){.text = at, .most = place.length < room ? place.length : room};
    const char *pointer = NULL;
    if (room >= sizeof pointer)
        memcpy(&pointer, at, sizeof pointer);
    return place.form == NAME_HANDLE ? (struct nvtx_message){.handle = pointer}
                                     : (struct nvtx_message){.text = pointer, .most = place.length};
}

enum { MOST_RANGES = 256, NAME_SIZE = 128, NAMES_PER_TABLE = 1 << 16 };
#define UNKNOWN_NAME "?"

/* NVTX's ABI */

enum { EXPORT_CALLBACKS = 1, MODULE_CORE = 1, MODULE_DOMAINS = 5, NO_PUSH_POP_TRACKING = -2 };
enum { MESSAGE_ASCII = 1, MESSAGE_WIDE = 2, MESSAGE_REGISTERED = 3 };

struct nvtx_attributes {
    uint16_t version;
    uint16_t size;
    uint32_t unused[7];
    int32_t message_type;
    const void *message;
};

struct nvtx_callbacks {
    size_t size;
    int (*get_table)(int module, any_function ***table, unsigned *size);
};

typedef int injection(const void *(*get_export)(uint32_t id));

enum { MODULE_PAYLOAD = 2, PAYLOAD_MAJOR_VERSION = 1 };

struct nvtx_extension {
    uint16_t nvtx_version;
    uint16_t size;
    uint16_t module;
    uint16_t version;
    size_t segment_count;
    const struct nvtx_segment {
        size_t id;
        size_t slot_count;
        any_function *slots;
    } * segments;
};

typedef int extension_injection(const struct nvtx_extension *extension);

/* The ranges */

struct range_name {
    char text[NAME_SIZE];
};

struct nvtx_range {
    /* `thread` is 0 for a range that was started and not pushed, which belongs to the whole
     * process. */
    pid_t thread;
    uintptr_t key; /* A pushed range's domain, or a started range's id. */
    struct range_name name;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct nvtx_range ranges[MOST_RANGES];
static atomic_size_t range_count;
static pthread_key_t thread_end;
static bool has_thread_end;

/* Registered names, by handle. NVTX never releases a name, and a program may register one for each
 * step. So the first NAMES_PER_TABLE are kept for good, and of the rest only the recently used. */
static struct table first_names, recent_names, older_names;

/* `main_thread` is 0 in a forked child, which keeps no ranges: another thread may have left `lock`
 * held. */
static pid_t main_thread;

static _Thread_local pid_t own_thread;
/* `unkept_pushes` counts pushes that found `ranges` full. Their pops must pop nothing. */
static _Thread_local size_t unkept_pushes;

static pid_t this_thread(void)
{
    return own_thread ? own_thread : (own_thread = (pid_t)syscall(SYS_gettid));
}

static struct range_name bounded(const char *text, size_t most)
{
    struct range_name name = {0};
    if (text)
        memcpy(name.text, text, strnlen(text, most < NAME_SIZE ? most : NAME_SIZE - 1));
    return name;
}

static struct range_name narrow(const char *text)
{
    return bounded(text, SIZE_MAX);
}

static struct range_name wide(const wchar_t *text)
{
    struct range_name name = {0};
    for (size_t i = 0; text && text[i] && i < NAME_SIZE - 1; i++)
        name.text[i] = (char)((uint32_t)text[i] < 0x80 ? text[i] : '?');
    return name;
}

/* The caller holds `lock`. */
static void keep_name(uintptr_t handle, const struct range_name *name)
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

/* `handle` may come from another tool, so it is only looked up, and never followed as a pointer. */
static struct range_name name_of_handle(const void *handle)
{
    uintptr_t key = (uintptr_t)handle;
    if (!main_thread || !key)
        return narrow(NULL);
    pthread_mutex_lock(&lock);
    const char *text = table_get(&first_names, key);
    text = text ? text : table_get(&recent_names, key);
    const char *older = text ? NULL : table_get(&older_names, key);
    struct range_name name = narrow(text ? text : older ? older : UNKNOWN_NAME);
    if (older)
        keep_name(key, &name);
    pthread_mutex_unlock(&lock);
    return name;
}

static struct range_name name_of(const struct nvtx_attributes *event)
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

/* Started ranges that are never ended must not keep out all later ranges. So if they fill more than
 * half of `ranges`, the oldest is dropped. */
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

static bool add_range(pid_t thread, uintptr_t key, struct range_name name)
{
    if (!main_thread)
        return false;
    pthread_mutex_lock(&lock);
    if (range_count == MOST_RANGES)
        make_room();
    bool fits = range_count < MOST_RANGES;
    if (fits)
        ranges[range_count++] = (struct nvtx_range){thread, key, name};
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

/* push() and pop() return what NVTX does when no tool is attached. */
static int push(uintptr_t domain, struct range_name name)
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

static uint64_t start(struct range_name name)
{
    static _Atomic uint64_t last_id;
    uint64_t id = ++last_id;
    add_range(0, id, name);
    return id;
}

/* The handle of a registered string or of a domain. As NVTX requires, one name always gives one
 * handle. */
static uintptr_t handle_of(struct range_name name)
{
    return table_hash(name.text, strlen(name.text), 0) | 1;
}

static uintptr_t register_name(struct range_name name)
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
    return main_thread && schema ? add_name_place(domain, schema) : 0;
}

static struct range_name name_of_payloads(uintptr_t domain, const struct nvtx_payload *payloads,
                                          size_t count)
{
    while (main_thread && payloads && count) {
        struct nvtx_message message = message_of_payload(domain, &payloads[--count]);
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
    X(MODULE_CORE, 4, uint64_t, start_event, (const struct nvtx_attributes *e), start(name_of(e))) \
    X(MODULE_CORE, 5, uint64_t, start_narrow, (const char *text), start(narrow(text))) \
    X(MODULE_CORE, 6, uint64_t, start_wide, (const wchar_t *text), start(wide(text))) \
    X(MODULE_CORE, 7, int, end, (uint64_t id), (drop_range(0, id), 0)) \
    X(MODULE_CORE, 8, int, push_event, (const struct nvtx_attributes *e), push(0, name_of(e))) \
    X(MODULE_CORE, 9, int, push_narrow, (const char *text), push(0, narrow(text))) \
    X(MODULE_CORE, 10, int, push_wide, (const wchar_t *text), push(0, wide(text))) \
    X(MODULE_CORE, 11, int, pop_default, (void), pop(0)) \
    X(MODULE_DOMAINS, 2, uint64_t, start_in, (ANY_DOMAIN, const struct nvtx_attributes *e), start(name_of(e))) \
    X(MODULE_DOMAINS, 3, int, end_in, (ANY_DOMAIN, uint64_t id), (drop_range(0, id), 0)) \
    X(MODULE_DOMAINS, 4, int, push_in, (uintptr_t domain, const struct nvtx_attributes *e), push(domain, name_of(e))) \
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

static void install(const struct nvtx_callbacks *callbacks, int module, unsigned index,
                    any_function function)
{
    any_function **table;
    unsigned size;
    if (callbacks->get_table(module, &table, &size) && index < size && table[index])
        *table[index] = function;
}

static void install_slot(const struct nvtx_segment *segment, size_t index, any_function function)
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

/* False unless NVTX_INJECTION64_PATH names us. NVTX then calls us only because our preloaded export
 * hides another tool's. */
static bool begin_if_chosen(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *chosen = getenv(NVTX_VARIABLE);
    return chosen && strcmp(basename(chosen), LIBRARY_NAME) == 0 && pthread_once(&once, begin) == 0;
}

/* Each library that has NVTX compiled in calls InitializeInjectionNvtx2() once. */
__attribute__((visibility("default"))) injection InitializeInjectionNvtx2;
int InitializeInjectionNvtx2(const void *(*get_export)(uint32_t id))
{
    if (!begin_if_chosen()) {
        injection *hidden = plain_dlsym(RTLD_NEXT, __func__);
        return hidden ? hidden(get_export) : 0;
    }
    const struct nvtx_callbacks *callbacks = get_export(EXPORT_CALLBACKS);
    if (!callbacks)
        return 0;
    CALLS(INSTALL)
    return 1;
}

/* A library calls InitializeInjectionNvtxExtension() once for each extension that it uses. We need
 * the payload extension because NCCL ends plain ranges with its nvtxRangePopPayload. */
__attribute__((visibility("default"))) extension_injection InitializeInjectionNvtxExtension;
int InitializeInjectionNvtxExtension(const struct nvtx_extension *extension)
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

/* The thread whose pushed ranges apply to the caller. A thread with no range of its own mostly
 * works for the main thread, as in PyTorch's backward pass. */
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
