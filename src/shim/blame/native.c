/*
 * The unwinder is written by hand because --blame walks the stack at every launch. libgcc's
 * unwinder reads .eh_frame anew for each frame and takes 6.4 microseconds a walk, against 0.46
 * here, where each address's rule is cached. libunwind has no static PIC build to link into a
 * preload.
 *
 * A rule covers what compilers write for ordinary functions. Any other DWARF expression, as in a
 * signal's frame, cuts the stack.
 */
#include "native.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/table.h"
#include "shim/cuda/loader.h"
#include "symbols/code_version.h"

/* How to get from a function's frame to its caller's. The caller's stack pointer is DWARF's
 * "canonical frame address", the CFA. */
struct unwind_rule {
    int32_t cfa_offset;
    int32_t return_at;          /* From the CFA; 0 if the stack cannot be followed from here. */
    int32_t frame_pointer_at;   /* From the CFA; 0 if the register still has the caller's value. */
    bool is_from_frame_pointer; /* Else `cfa_offset` is from the stack pointer. */
    bool is_outermost;          /* The function has no caller, as a thread's first. */

    /* GCC writes these two for a function that realigns the stack, as one with a CUtensorMap. */
    bool is_cfa_stored;          /* cfa_offset leads to a word that holds the CFA. */
    bool is_frame_pointer_chain; /* The frame pointer points to the caller's. */
};

#ifdef __aarch64__
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#else
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#endif

enum { PE_UDATA4 = 0x03, PE_PCREL_SDATA4 = 0x1b, PE_DATAREL_SDATA4 = 0x3b };
enum { OP_DEREF = 0x06, OP_BREG0 = 0x70 };
enum { MOST_REMEMBERED = 8 };

/* DW_CFA_*. The last three carry an operand in their low six bits. */
enum {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_NEGATE_RA_STATE = 0x2d,
    CFA_GNU_ARGS_SIZE = 0x2e,
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

struct cfi_row {
    uint64_t cfa_register;
    struct unwind_rule rule;
};

struct cfi_machine {
    const uint8_t *at;
    uintptr_t location;
    uint64_t code_factor;
    int64_t data_factor;
    uint64_t return_register;
    struct cfi_row row;
    struct cfi_row initial;
    struct cfi_row remembered[MOST_REMEMBERED];
    size_t depth;
};

/* x86-64 and aarch64 are both little-endian. */
static uint64_t take(const uint8_t **at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, *at, size);
    *at += size;
    return value;
}

static int64_t take_leb(const uint8_t **at, bool is_signed)
{
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 57; shift += 7) {
        uint8_t byte = *(*at)++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (!(byte & 0x80))
            return (int64_t)(is_signed && byte & 0x40 ? value | UINT64_MAX << (shift + 7) : value);
    }
    return 0;
}

static uint64_t operand(struct cfi_machine *machine)
{
    return (uint64_t)take_leb(&machine->at, false);
}

static void save(struct cfi_machine *machine, uint64_t column, int64_t offset)
{
    struct unwind_rule *rule = &machine->row.rule;
    if (column == machine->return_register) {
        rule->return_at = (int32_t)offset;
    } else if (column == FRAME_POINTER) {
        rule->frame_pointer_at = (int32_t)offset;
        rule->is_frame_pointer_chain = false;
    }
}

static void save_factored(struct cfi_machine *machine, uint64_t column, bool is_signed)
{
    save(machine, column, take_leb(&machine->at, is_signed) * machine->data_factor);
}

static void restore(struct cfi_machine *machine, uint64_t column)
{
    const struct unwind_rule *initial = &machine->initial.rule;
    save(machine, column, column == FRAME_POINTER ? initial->frame_pointer_at : initial->return_at);
}

static bool is_needed(const struct cfi_machine *machine, uint64_t column)
{
    return column == machine->return_register || column == FRAME_POINTER;
}

/* Steps over a DWARF expression. True if that is "frame pointer + offset", followed by a load only
 * if `is_loaded`. */
static bool take_expression(struct cfi_machine *machine, bool is_loaded, int32_t *offset)
{
    uint64_t size = operand(machine);
    const uint8_t *at = machine->at;
    machine->at += size;
    if (size < 2 || *at++ != OP_BREG0 + FRAME_POINTER)
        return false;
    *offset = (int32_t)take_leb(&at, true);
    return at + is_loaded == machine->at && (!is_loaded || *at == OP_DEREF);
}

static bool save_by_expression(struct cfi_machine *machine, uint64_t column)
{
    int32_t offset;
    if (!take_expression(machine, false, &offset) || offset || column != FRAME_POINTER)
        return !is_needed(machine, column);
    save(machine, column, 0);
    machine->row.rule.is_frame_pointer_chain = true;
    return true;
}

static bool save_in_register(struct cfi_machine *machine, uint64_t column)
{
    operand(machine);
    return !is_needed(machine, column);
}

static void leave_unsaved(struct cfi_machine *machine, uint64_t column, bool is_undefined)
{
    save(machine, column, 0);
    if (column == machine->return_register)
        machine->row.rule.is_outermost = is_undefined;
}

/* Carries out one CFI instruction. False for one that an unwind_rule cannot express. */
static bool run_instruction(struct cfi_machine *machine)
{
    uint8_t code = *machine->at++;
    switch (code & 0xc0 ? code & 0xc0 : code) {
    case CFA_ADVANCE_LOC:
        machine->location += (code & 0x3fU) * machine->code_factor;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location +=
            take(&machine->at, (size_t)1 << (code - CFA_ADVANCE_LOC1)) * machine->code_factor;
        return true;
    case CFA_OFFSET:
        save_factored(machine, code & 0x3fU, false);
        return true;
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SF:
        save_factored(machine, operand(machine), code == CFA_OFFSET_EXTENDED_SF);
        return true;
    case CFA_RESTORE:
    case CFA_RESTORE_EXTENDED:
        restore(machine, code & 0xc0 ? code & 0x3fU : operand(machine));
        return true;
    case CFA_UNDEFINED:
    case CFA_SAME_VALUE:
        leave_unsaved(machine, operand(machine), code == CFA_UNDEFINED);
        return true;
    case CFA_REGISTER:
        return save_in_register(machine, operand(machine));
    case CFA_EXPRESSION:
        return save_by_expression(machine, operand(machine));
    case CFA_REMEMBER_STATE:
        if (machine->depth < MOST_REMEMBERED)
            machine->remembered[machine->depth] = machine->row;
        return machine->depth++ < MOST_REMEMBERED;
    case CFA_RESTORE_STATE:
        if (machine->depth)
            machine->row = machine->remembered[machine->depth - 1];
        return machine->depth--;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
        if (code != CFA_DEF_CFA_OFFSET)
            machine->row.cfa_register = operand(machine);
        if (code != CFA_DEF_CFA_REGISTER)
            machine->row.rule.cfa_offset = (int32_t)operand(machine);
        machine->row.rule.is_cfa_stored = false;
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        machine->row.cfa_register = FRAME_POINTER;
        machine->row.rule.is_cfa_stored = true;
        return take_expression(machine, true, &machine->row.rule.cfa_offset);
    case CFA_GNU_ARGS_SIZE:
        operand(machine);
        return true;
    default:
        return code == CFA_NOP || code == CFA_NEGATE_RA_STATE;
    }
}

static bool run_until(struct cfi_machine *machine, const uint8_t *end, uintptr_t address)
{
    while (machine->at < end && machine->location <= address)
        if (!run_instruction(machine))
            return false;
    return true;
}

/* Runs a CIE. The encoding of addresses is the last byte of its augmentation data, after "zR",
 * "zPR" or "zPLR". */
static bool run_common_entry(struct cfi_machine *machine, const uint8_t *entry)
{
    machine->at = entry;
    const uint8_t *end = entry + 4 + take(&machine->at, 4);
    const char *augmentation = (const char *)entry + 9;
    size_t letters = strlen(augmentation);
    if (*augmentation != 'z' || augmentation[letters - 1] != 'R')
        return false;
    machine->at = entry + 9 + letters + 1;
    machine->code_factor = operand(machine);
    machine->data_factor = take_leb(&machine->at, true);
    machine->return_register = operand(machine);
    uint64_t data_size = operand(machine);
    machine->at += data_size;
    return machine->at[-1] == PE_PCREL_SDATA4 && run_until(machine, end, UINTPTR_MAX);
}

/* The FDE of the last function that starts at or before `address`, or NULL. */
static const uint8_t *find_entry(const uint8_t *index, uintptr_t address)
{
    const struct eh_frame_hdr {
        uint8_t version, pointer_encoding, count_encoding, table_encoding;
        int32_t pointer;
        uint32_t count;
        struct {
            int32_t start, entry;
        } table[];
    } *header = (const void *)index;
    if (!header || header->version != 1 || header->pointer_encoding != PE_PCREL_SDATA4 ||
        header->count_encoding != PE_UDATA4 || header->table_encoding != PE_DATAREL_SDATA4)
        return NULL;
    uint32_t low = 0;
    for (uint32_t high = header->count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        if (header->table[middle].start <= (intptr_t)(address - (uintptr_t)index))
            low = middle + 1;
        else
            high = middle;
    }
    return low ? index + header->table[low - 1].entry : NULL;
}

static bool run_entry(struct cfi_machine *machine, const uint8_t *entry, uintptr_t address)
{
    const uint8_t *at = entry;
    const uint8_t *end = entry + 4 + take(&at, 4);
    if (!run_common_entry(machine, entry + 4 - take(&at, 4)))
        return false;
    machine->initial = machine->row;
    machine->location = (uintptr_t)(entry + 8 + (int32_t)take(&at, 4));
    if (address - machine->location >= take(&at, 4))
        return false;
    int64_t data_size = take_leb(&at, false);
    machine->at = at + data_size;
    return run_until(machine, end, address);
}

/* The rule for the instruction at `address`, in an object whose .eh_frame_hdr is `index`. */
static struct unwind_rule unwind_rule_at(const uint8_t *index, uintptr_t address)
{
    struct cfi_machine machine = {0};
    const uint8_t *entry = find_entry(index, address);
    if (!entry || !run_entry(&machine, entry, address))
        return (struct unwind_rule){0};
    struct cfi_row *row = &machine.row;
    row->rule.is_from_frame_pointer = row->cfa_register == FRAME_POINTER;
    if (!row->rule.is_from_frame_pointer && row->cfa_register != STACK_POINTER)
        return (struct unwind_rule){0};
    return row->rule;
}

/* What is cached for each code address. */
struct cached_address {
    uintptr_t address;
    struct cached_address *last_caller; /* The next address in the last walk through this one. */
    struct unwind_rule rule;
    const struct native_object *object;
    uint64_t key;
};

struct unwind_registers {
    uintptr_t address;
    uintptr_t stack_pointer;
    uintptr_t frame_pointer;
};

struct stack_bounds {
    uintptr_t low;
    uintptr_t high;
};

/* Between two launches a framework evicts our data from the processor's cache, so a walk costs what
 * it fetches. Addresses therefore lie in the order in which they were met, and `last_caller` mostly
 * saves the look-up. All are forgotten when fewer than WALK_ADDRESSES places are left. */
enum { MOST_ADDRESSES = 1 << 16, WALK_ADDRESSES = 1024 };
static struct cached_address address_pool[MOST_ADDRESSES];
static struct table addresses;
static struct table objects;

static uint64_t version_of(const struct mapped_object *object, const char *path)
{
    struct stat status;
    return object->build_id || stat(path, &status) != 0 ? object->build_id
                                                        : code_version_of_file(&status);
}

/* The cached native_object for `object`; NULL if memory ran out. */
static const struct native_object *keep_object(const struct mapped_object *object)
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

/* What is cached for `address`. NULL for code that was made at run time, or if memory ran out. */
static struct cached_address *cached_address_of(uintptr_t address)
{
    struct cached_address *cached = table_get(&addresses, address);
    struct mapped_object object;
    if (cached || addresses.count == MOST_ADDRESSES || !object_find(address, &object))
        return cached;
    const struct native_object *kept = keep_object(&object);
    cached = &address_pool[addresses.count];
    if (!kept || !table_put(&addresses, address, cached))
        return NULL;
    *cached = (struct cached_address){
        address, NULL, unwind_rule_at(object.unwind_index, address), kept,
        table_hash(kept->path, strlen(kept->path), kept->version ^ (address - kept->bias))};
    return cached;
}

static struct cached_address *caller_of(struct cached_address *callee, uintptr_t address)
{
    if (!callee->last_caller || callee->last_caller->address != address)
        callee->last_caller = cached_address_of(address);
    return callee->last_caller;
}

static void forget_if_stale(void)
{
    static uint64_t known;
    uint64_t unloaded = objects_unloaded();
    if (unloaded != known || addresses.count > MOST_ADDRESSES - WALK_ADDRESSES) {
        table_free(&addresses, NULL);
        table_free(&objects, free);
    }
    known = unloaded;
}

/* The calling thread's stack; an empty range if glibc does not tell. */
static struct stack_bounds thread_bounds(void)
{
    static _Thread_local struct stack_bounds bounds;
    if (bounds.high)
        return bounds;
    bounds = (struct stack_bounds){1, 1};
    pthread_attr_t attributes;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0)
        return bounds;
    void *low;
    size_t size;
    if (pthread_attr_getstack(&attributes, &low, &size) == 0)
        bounds = (struct stack_bounds){(uintptr_t)low, (uintptr_t)low + size};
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

/* A wrong rule must not crash the application, so only words between the stack pointer and `end`
 * are read. */
__attribute__((no_sanitize("address"))) static bool
read_word(const struct unwind_registers *registers, uintptr_t address, uintptr_t end,
          uintptr_t *word)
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

static bool step_out(struct unwind_registers *registers, const struct unwind_rule *rule,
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
    *registers = (struct unwind_registers){without_signature(address) - 1, cfa, frame_pointer};
    return true;
}

/* Each register is stored straight to memory, since the compiler could choose the frame pointer
 * itself as an output register. */
__attribute__((always_inline)) static inline void read_registers(struct unwind_registers *registers)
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
    struct unwind_registers registers = {0};
    read_registers(&registers);
    struct stack_bounds bounds = thread_bounds();
    forget_if_stale();
    struct cached_address *own = cached_address_of(registers.address);
    const struct cached_address *last = boundary ? cached_address_of(boundary) : NULL;
    *is_cut = true;
    if (!own || registers.stack_pointer < bounds.low)
        return 0;
    size_t count = 0;
    for (struct cached_address *cached = own; !cached->rule.is_outermost;) {
        if (!step_out(&registers, &cached->rule, bounds.high) ||
            !(cached = caller_of(cached, registers.address)))
            return count;
        if (last && cached->object == last->object)
            break;
        if (cached->object == own->object)
            continue;
        if (count == most)
            return count;
        frames[count++] = (struct native_frame){registers.address, cached->key, cached->object};
    }
    *is_cut = false;
    return count;
}
