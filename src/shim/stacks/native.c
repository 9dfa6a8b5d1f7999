#include "native.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/table.h"
#include "objects.h"
#include "symbols/code_version.h"
#include "unwind_rule.h"

/* What is kept for each address. */
struct place {
    struct unwind_rule rule;
    const struct native_object *object;
    uint64_t key;
};

struct registers {
    uintptr_t address;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
};

struct bounds {
    uintptr_t low;
    uintptr_t high;
};

static struct table places;
static struct table objects;

static uint64_t version_of(const struct object *object, const char *path)
{
    struct stat status;
    return object->build_id || stat(path, &status) != 0 ? object->build_id
                                                        : code_version_of_file(&status);
}

/* NULL if memory ran out. */
static const struct native_object *keep_object(const struct object *object)
{
    struct native_object *kept = table_get(&objects, (uintptr_t)object->name);
    if (kept)
        return kept;
    struct buffer path = {0};
    object_path(object, &path);
    if (!path.failed &&
        (kept = table_ensure(&objects, (uintptr_t)object->name, sizeof *kept + path.size))) {
        kept->bias = object->bias;
        kept->version = version_of(object, path.data);
        memcpy(kept->path, path.data, path.size);
    }
    buffer_free(&path);
    return kept;
}

/* NULL for code that was made at run time, or if memory ran out. */
static const struct place *place_of(uintptr_t address)
{
    struct place *place = table_get(&places, address);
    struct object object;
    if (place || !object_find(address, &object))
        return place;
    const struct native_object *kept = keep_object(&object);
    if (kept && (place = table_ensure(&places, address, sizeof *place)))
        *place = (struct place){
            unwind_rule_at(object.unwind_index, address), kept,
            table_hash(kept->path, strlen(kept->path), kept->version ^ (address - kept->bias))};
    return place;
}

static void forget_unloaded(void)
{
    static uint64_t known;
    uint64_t unloaded = objects_unloaded();
    if (unloaded != known) {
        table_free(&places, free);
        table_free(&objects, free);
    }
    known = unloaded;
}

/* Empty if they cannot be told. */
static struct bounds thread_bounds(void)
{
    static _Thread_local struct bounds bounds;
    if (bounds.high)
        return bounds;
    bounds = (struct bounds){1, 1};
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return bounds;
    void *low;
    size_t size;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0)
        bounds = (struct bounds){(uintptr_t)low, (uintptr_t)low + size};
    pthread_attr_destroy(&attributes);
    return bounds;
}

/* Return addresses on aarch64 may be signed, in the bits above the address space. */
static uintptr_t without_signature(uintptr_t address)
{
#ifdef __aarch64__
    address &= (UINT64_C(1) << 48) - 1;
#endif
    return address;
}

/* Whatever a rule says, only the words between the stack pointer and `end` are read. */
__attribute__((no_sanitize("address"))) static bool
read_word(const struct registers *registers, uintptr_t address, uintptr_t end, uintptr_t *word)
{
    if (!address || address < registers->stack_pointer || address >= end || address % sizeof *word)
        return false;
    *word = *(const uintptr_t *)address;
    return true;
}

static uintptr_t plus(uintptr_t address, int32_t offset)
{
    return address + (uintptr_t)(intptr_t)offset;
}

static bool step_out(struct registers *registers, const struct unwind_rule *rule,
                     uintptr_t stack_end)
{
    uintptr_t frame_pointer = registers->frame_pointer;
    uintptr_t cfa = plus(rule->is_from_frame_pointer ? frame_pointer : registers->stack_pointer,
                         rule->cfa_offset);
    if (rule->is_cfa_stored && !read_word(registers, cfa, stack_end, &cfa))
        return false;
    uintptr_t address;
    if (cfa > stack_end || !read_word(registers, plus(cfa, rule->return_at), cfa, &address))
        return false;
    uintptr_t saved_at =
        rule->is_frame_pointer_chain ? frame_pointer : plus(cfa, rule->frame_pointer_at);
    if (saved_at != cfa && !read_word(registers, saved_at, cfa, &frame_pointer))
        return false;
    *registers = (struct registers){without_signature(address) - 1, cfa, frame_pointer};
    return true;
}

/* Each word is stored at once, since an output register could be the frame pointer itself. */
__attribute__((always_inline)) static inline void read_registers(struct registers *registers)
{
#ifdef __aarch64__
    __asm__ volatile("adr x9, .\n str x9, [%0]\n mov x9, sp\n stp x9, x29, [%0, 8]"
                     :
                     : "r"(registers)
                     : "x9", "memory");
#else
    __asm__ volatile("lea 0(%%rip), %%rax\n mov %%rax, (%0)\n mov %%rsp, 8(%0)\n mov %%rbp, 16(%0)"
                     :
                     : "r"(registers)
                     : "rax", "memory");
#endif
}

/* A fibre's stack has no known end, and so is not walked. */
size_t native_stack(struct native_frame *frames, size_t most, uintptr_t boundary, bool *is_cut)
{
    struct registers registers = {0};
    read_registers(&registers);
    struct bounds bounds = thread_bounds();
    forget_unloaded();
    const struct place *own = place_of(registers.address);
    const struct place *last = boundary ? place_of(boundary) : NULL;
    *is_cut = true;
    if (!own || registers.stack_pointer < bounds.low)
        return 0;
    size_t count = 0;
    for (const struct place *place = own; !place->rule.is_outermost;) {
        if (!step_out(&registers, &place->rule, bounds.high) ||
            !(place = place_of(registers.address)))
            return count;
        if (last && place->object == last->object)
            break;
        if (place->object == own->object)
            continue;
        if (count == most)
            return count;
        frames[count++] = (struct native_frame){registers.address, place->key, place->object};
    }
    *is_cut = false;
    return count;
}
