#include "nvtx_payloads.h"

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <string.h>

#include "base/table.h"

/* The extension's ABI */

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
    uint64_t offset; /* 0 for the next that is aligned. */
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

/* Names */

/* Where a payload has its range's name. */
struct name_place {
    enum { NAME_NONE, NAME_EMBEDDED, NAME_POINTER, NAME_HANDLE } form;
    uint32_t offset;
    uint64_t length; /* At most, of a string. */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct table places; /* By domain and id, for each schema that has a name. */

static bool is_string(const struct schema_entry *entry)
{
    return entry->type == TYPE_STRING || entry->type == TYPE_UTF8;
}

static bool is_pointer(const struct schema_entry *entry)
{
    return entry->flags & ENTRY_POINTER;
}

/* Of one element, which is also its alignment. 0 for a type that we do not know. */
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

/* 0 if it varies, or is not known. */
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

/* Schemas that have their names in one place share an id, so the table does not grow with them. */
uint64_t nvtx_schema_add(uintptr_t domain, const struct nvtx_schema *schema)
{
    bool is_struct =
        schema->entries && (schema->type == SCHEMA_STATIC || schema->type == SCHEMA_DYNAMIC);
    struct name_place place = is_struct ? find_name(schema) : (struct name_place){0};
    uint64_t id = schema->fields & SCHEMA_HAS_ID && schema->id
                      ? schema->id
                      : table_hash(&place, sizeof place, 0) | FIRST_DYNAMIC_SCHEMA;
    int saved_errno = errno;
    pthread_mutex_lock(&lock);
    uint64_t key = schema_key(domain, id);
    struct name_place *kept =
        place.form ? table_ensure(&places, key, sizeof *kept) : table_get(&places, key);
    if (kept)
        *kept = place;
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
    return id;
}

struct nvtx_message nvtx_payload_message(uintptr_t domain, const struct nvtx_payload *payload)
{
    pthread_mutex_lock(&lock);
    const struct name_place *kept = table_get(&places, schema_key(domain, payload->schema));
    struct name_place place = kept ? *kept : (struct name_place){0};
    pthread_mutex_unlock(&lock);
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
