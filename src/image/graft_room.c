/* Has the driver launch kernels with what the tap needs: registers, stack and blockIdx.z. */
#include "graft.h"
#include "printers.h"

static uint32_t with_room_for_tap(const struct tap_cubin *tap, uint8_t kind, uint32_t value)
{
    if (kind == EIATTR_REGCOUNT)
        return value < tap->registers ? tap->registers : value;
    /* All ones means unknown, as with recursion: such a kernel gets the context's stack limit. */
    bool is_stack = kind == EIATTR_MIN_STACK_SIZE || kind == EIATTR_MAX_STACK_SIZE;
    return is_stack && value < UINT32_MAX - tap->stack ? value + tap->stack : value;
}

static void raise_attributes(struct surgery *surgery)
{
    struct buffer *info = elf_editor_content(&surgery->editor, surgery->info);
    struct span old = elf_file_data(&surgery->app, surgery->info);
    struct attribute attribute;
    struct function_value entry;
    for (size_t at = 0; !info->failed && attribute_next(old, &at, &attribute);) {
        if (!span_read(attribute.payload, 0, &entry, sizeof entry) ||
            !printers_include(surgery->graft, entry.symbol))
            continue;
        if (attribute.header.kind == EIATTR_MIN_STACK_SIZE && entry.value == UINT32_MAX)
            surgery->graft->has_growing_stack = true;
        entry.value = with_room_for_tap(&surgery->tap, attribute.header.kind, entry.value);
        memcpy(info->data + (attribute.payload.data - old.data), &entry, sizeof entry);
    }
}

static void raise_section_registers(struct surgery *surgery)
{
    for (uint32_t i = 1; i < surgery->editor.section_count; i++) {
        Elf64_Word *info = &surgery->editor.sections[i].header.sh_info;
        uint32_t symbol = elf_file_function_of(&surgery->app, i);
        uint32_t registers = *info >> TEXT_REGISTER_SHIFT;
        if (registers && registers < surgery->tap.registers &&
            printers_include(surgery->graft, symbol))
            *info = surgery->tap.registers << TEXT_REGISTER_SHIFT | symbol;
    }
}

/* Before sm_90 a kernel has to declare that it, or anything it calls, reads blockIdx.z. */
static void declare_block_z(struct surgery *surgery)
{
    static const struct attribute_header used = {EIFMT_FLAG, EIATTR_CTAIDZ_USED, 0};
    const struct elf_file *app = &surgery->app;
    for (uint32_t i = 1; i < surgery->editor.section_count; i++) {
        const Elf64_Shdr *section = &surgery->editor.sections[i].header;
        if (section->sh_type != SHT_CUDA_INFO)
            continue;
        uint32_t symbol = elf_file_function_of(app, section->sh_info);
        if (elf_file_symbol(app, symbol).st_other & STO_CUDA_ENTRY &&
            printers_include(surgery->graft, symbol) &&
            !attribute_is_in(elf_file_data(app, i), EIATTR_CTAIDZ_USED))
            buffer_append(elf_editor_content(&surgery->editor, i), &used, sizeof used);
    }
}

/* Counts the arithmetic instructions that set R1, the stack pointer, other than from a constant
 * bank as a kernel's first does. The encoding is that of sm_70 and later. */
static unsigned count_stack_moves(struct span code)
{
    enum { INSTRUCTION_SIZE = 16, STACK_POINTER = 1, FIRST_NOT_ARITHMETIC = 0x80 };
    enum { FROM_CONSTANT = 3, FROM_CONSTANT_SECOND = 5 };
    unsigned moves = 0;
    uint32_t word;
    for (size_t at = 0; span_read(code, at, &word, sizeof word); at += INSTRUCTION_SIZE) {
        uint32_t operation = word & 0x1ff;
        uint32_t form = word >> 9 & 7;
        uint32_t destination = word >> 16 & 0xff;
        moves += operation < FIRST_NOT_ARITHMETIC && destination == STACK_POINTER &&
                 form != FROM_CONSTANT && form != FROM_CONSTANT_SECOND;
    }
    return moves;
}

/* No attribute tells of alloca, or of recursion among the functions inside a kernel's own section.
 * Without them a kernel moves the stack pointer once, and a function there and back. An inner
 * function with a frame counts whether it recurses or not, which only costs memory. */
static void find_growing_stack(struct surgery *surgery)
{
    const struct elf_file *app = &surgery->app;
    struct graft *graft = surgery->graft;
    for (size_t i = 0; i < graft->function_count && !graft->has_growing_stack; i++) {
        const struct graft_function *function = &graft->functions[i];
        struct span code = elf_file_data(app, elf_file_symbol(app, function->symbol).st_shndx);
        graft->has_growing_stack = count_stack_moves(code) > (function->is_kernel ? 1 : 2);
    }
}

void graft_make_room(struct surgery *surgery)
{
    surgery->graft->added_stack = surgery->tap.stack;
    find_growing_stack(surgery);
    raise_attributes(surgery);
    raise_section_registers(surgery);
    if (surgery->tap.uses_block_z)
        declare_block_z(surgery);
}
