/*
 * Defines the vprintf that a cubin imports. From the top: reading the tap; making room for the tap
 * in the kernels that can print; copying the tap's code; and the graft as a whole.
 *
 * The application's code is left as it is, because its calls already go through relocations against
 * the vprintf symbol. EIATTR_EXTERNS and the system call offsets stay too, though they now name a
 * defined function: the driver is known to accept that.
 */
#include "cubin.h"

#include <stdio.h>
#include <stdlib.h>

#include "cubin_format.h"
#include "elf_editor.h"

#define DATA_SECTION ".nv.global.init"

enum { TAP_PART_LIMIT = 16 };

/* A function that the graft copies: TAP_FUNCTION, or a routine that it calls. Before sm_90 the
 * compiler turns warp intrinsics into such calls, whatever the source says about inlining. */
struct tap_part {
    uint32_t symbol;
    uint32_t text;
    struct span attributes;
    uint32_t frame;
    uint32_t registers;
};

/* What a graft takes from the tap's cubin. */
struct tap_cubin {
    struct elf_file file;
    struct tap_part parts[TAP_PART_LIMIT]; /* TAP_FUNCTION comes first. */
    uint32_t part_count;
    uint32_t state; /* TAP_STATE's symbol. */
    uint32_t stack; /* The sum of the parts' frames. */
    uint32_t registers;
    bool uses_block_z;
};

/* A graft in the making. */
struct grafting {
    struct elf_file app;
    struct tap_cubin tap;
    struct elf_editor editor;
    struct graft *graft;
    uint32_t info, data; /* The application's sections .nv.info and DATA_SECTION. */
    uint32_t state; /* The symbols that TAP_STATE and the tap's parts get in the application. */
    uint32_t parts[TAP_PART_LIMIT];
    uint32_t prologue_size; /* 0 on an architecture that `prologue` is not written for. */
};

enum { STATE_SIZE_LIMIT = 1 << 20, FRAME_LIMIT = 1 << 16, REGISTER_LIMIT = 255 };

/* The index of the part that has this symbol in the tap's cubin, or part_count if none has. */
static uint32_t tap_cubin_part(const struct tap_cubin *tap, uint64_t symbol)
{
    uint32_t i = 0;
    while (i < tap->part_count && tap->parts[i].symbol != symbol)
        i++;
    return i;
}

static bool find_value(const struct elf_file *file, uint32_t symbol, uint8_t kind, uint32_t *value)
{
    struct span info = elf_file_data(file, elf_file_find_section(file, ".nv.info"));
    struct attribute attribute;
    struct function_value found;
    for (size_t at = 0; attribute_next(info, &at, &attribute);) {
        if (attribute.header.kind == kind &&
            span_read(attribute.payload, 0, &found, sizeof found) && found.symbol == symbol) {
            *value = found.value;
            return true;
        }
    }
    return false;
}

static struct span attributes_of(const struct elf_file *file, uint32_t text)
{
    for (uint32_t i = 1; i < file->section_count; i++) {
        Elf64_Shdr section = elf_file_section(file, i);
        if (section.sh_type == SHT_CUDA_INFO && section.sh_info == text)
            return elf_file_data(file, i);
    }
    return (struct span){"", 0};
}

static const char *add_part(struct tap_cubin *tap, uint32_t symbol)
{
    const struct elf_file *file = &tap->file;
    Elf64_Sym function = elf_file_symbol(file, symbol);
    if (!symbol || cubin_function_of(file, function.st_shndx) != symbol ||
        function.st_other & STO_CUDA_ENTRY)
        return "the tap refers to a variable or function that a graft does not carry";
    if (tap->part_count == TAP_PART_LIMIT)
        return "the tap calls too many functions";

    struct tap_part *part = &tap->parts[tap->part_count++];
    *part = (struct tap_part){.symbol = symbol, .text = function.st_shndx};
    if (!find_value(file, symbol, EIATTR_FRAME_SIZE, &part->frame) ||
        !find_value(file, symbol, EIATTR_REGCOUNT, &part->registers) || part->frame > FRAME_LIMIT ||
        part->registers > REGISTER_LIMIT)
        return "the tap does not state a usable frame size and register count";

    part->attributes = attributes_of(file, part->text);
    tap->uses_block_z |= attribute_is_in(part->attributes, EIATTR_CTAIDZ_USED);
    tap->stack += part->frame;
    if (part->registers > tap->registers)
        tap->registers = part->registers;
    return NULL;
}

static const char *add_callees(struct tap_cubin *tap, uint32_t section)
{
    bool has_addends = elf_file_section(&tap->file, section).sh_type == SHT_RELA;
    const char *error = NULL;
    Elf64_Rela relocation;
    for (size_t at = 0;
         !error && elf_file_next_relocation(&tap->file, section, &at, &relocation);) {
        uint32_t symbol = (uint32_t)ELF64_R_SYM(relocation.r_info);
        uint32_t part = tap_cubin_part(tap, symbol);
        if (part == 0 && !has_addends)
            error = "the tap refers to itself in a way that cannot be moved";
        else if (part == tap->part_count && symbol != tap->state)
            error = add_part(tap, symbol);
    }
    return error;
}

/* A graft carries neither constant banks nor shared memory. They are looked for by section name:
 * the linker has resolved the offsets into them, so no relocation would show their use. */
static bool has_constants_or_shared_memory(const struct elf_file *file)
{
    static const char bank[] = ".nv.constant";
    static const char shared[] = ".nv.shared." TAP_FUNCTION;
    for (uint32_t i = 1; i < file->section_count; i++) {
        const char *name = elf_file_section_name(file, i);
        bool is_bank = strncmp(name, bank, strlen(bank)) == 0 && name[strlen(bank)] != '0';
        if ((is_bank || strcmp(name, shared) == 0) && elf_file_section(file, i).sh_size)
            return true;
    }
    return false;
}

/* Returns NULL, or why this tap cannot be carried into another cubin. */
static const char *tap_cubin_open(struct tap_cubin *tap, const void *bytes, size_t size)
{
    *tap = (struct tap_cubin){0};
    const struct elf_file *file = &tap->file;
    if (cubin_open(&tap->file, bytes, size) || file->header.e_type != ET_EXEC)
        return "the tap is not a linked cubin";
    uint32_t function = elf_file_find_symbol(file, TAP_FUNCTION, true);
    tap->state = elf_file_find_symbol(file, TAP_STATE, true);
    if (!function || !tap->state || elf_file_symbol(file, tap->state).st_size > STATE_SIZE_LIMIT)
        return "the tap lacks " TAP_FUNCTION " or " TAP_STATE;
    if (has_constants_or_shared_memory(file))
        return "the tap uses a constant bank or shared memory, which a graft does not carry";

    const char *error = add_part(tap, function);
    for (uint32_t part = 0; part < tap->part_count; part++) {
        for (uint32_t i = 1; !error && i < file->section_count; i++) {
            Elf64_Shdr section = elf_file_section(file, i);
            if (is_relocation_section(&section) && section.sh_info == tap->parts[part].text)
                error = add_callees(tap, i);
        }
    }
    return error;
}

static int compare_symbol(const void *key, const void *element)
{
    uint32_t wanted = *(const uint32_t *)key;
    uint32_t symbol = ((const struct graft_function *)element)->symbol;
    return (wanted > symbol) - (wanted < symbol);
}

static bool printers_include(const struct graft *graft, uint32_t symbol)
{
    return bsearch(&symbol, graft->functions, graft->function_count, sizeof *graft->functions,
                   compare_symbol);
}

static uint32_t with_room_for_tap(const struct tap_cubin *tap, uint8_t kind, uint32_t value)
{
    if (kind == EIATTR_REGCOUNT)
        return value < tap->registers ? tap->registers : value;
    /* A stack size of UINT32_MAX means unknown, as with recursion, and must stay so: such a kernel
     * gets the context's stack limit. */
    bool is_stack = kind == EIATTR_MIN_STACK_SIZE || kind == EIATTR_MAX_STACK_SIZE;
    return is_stack && value < UINT32_MAX - tap->stack ? value + tap->stack : value;
}

static void raise_attributes(struct grafting *grafting)
{
    struct buffer *info = elf_editor_content(&grafting->editor, grafting->info);
    struct span old = elf_file_data(&grafting->app, grafting->info);
    struct attribute attribute;
    struct function_value entry;
    for (size_t at = 0; !info->failed && attribute_next(old, &at, &attribute);) {
        if (!span_read(attribute.payload, 0, &entry, sizeof entry) ||
            !printers_include(grafting->graft, entry.symbol))
            continue;
        if (attribute.header.kind == EIATTR_MIN_STACK_SIZE && entry.value == UINT32_MAX)
            grafting->graft->has_growing_stack = true;
        entry.value = with_room_for_tap(&grafting->tap, attribute.header.kind, entry.value);
        memcpy(info->data + (attribute.payload.data - old.data), &entry, sizeof entry);
    }
}

static void raise_section_registers(struct grafting *grafting)
{
    for (uint32_t i = 1; i < grafting->editor.section_count; i++) {
        Elf64_Word *info = &grafting->editor.sections[i].header.sh_info;
        uint32_t symbol = cubin_function_of(&grafting->app, i);
        uint32_t registers = *info >> TEXT_REGISTER_SHIFT;
        if (registers && registers < grafting->tap.registers &&
            printers_include(grafting->graft, symbol))
            *info = grafting->tap.registers << TEXT_REGISTER_SHIFT | symbol;
    }
}

/* Before sm_90 a kernel has to declare that it, or anything it calls, reads blockIdx.z. */
static void declare_block_z(struct grafting *grafting)
{
    static const struct attribute_header used = {EIFMT_FLAG, EIATTR_CTAIDZ_USED, 0};
    const struct elf_file *app = &grafting->app;
    for (uint32_t i = 1; i < grafting->editor.section_count; i++) {
        const Elf64_Shdr *section = &grafting->editor.sections[i].header;
        if (section->sh_type != SHT_CUDA_INFO)
            continue;
        uint32_t symbol = cubin_function_of(app, section->sh_info);
        if (elf_file_symbol(app, symbol).st_other & STO_CUDA_ENTRY &&
            printers_include(grafting->graft, symbol) &&
            !attribute_is_in(elf_file_data(app, i), EIATTR_CTAIDZ_USED))
            buffer_append(elf_editor_content(&grafting->editor, i), &used, sizeof used);
    }
}

/* Counts the arithmetic instructions that set R1, the stack pointer. Those that read a constant
 * bank do not count, since every kernel starts with one. The encoding is that of sm_70
 * and later. */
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

/* Sets `has_growing_stack` from the code, since no attribute tells of alloca, or of recursion among
 * the functions inside a kernel's own section. Without either, a kernel moves the stack pointer
 * once and a function twice. An inner function with a frame is taken for recursion, which only
 * costs memory. */
static void find_growing_stack(struct grafting *grafting)
{
    const struct elf_file *app = &grafting->app;
    struct graft *graft = grafting->graft;
    for (size_t i = 0; i < graft->function_count && !graft->has_growing_stack; i++) {
        const struct graft_function *function = &graft->functions[i];
        struct span code = elf_file_data(app, elf_file_symbol(app, function->symbol).st_shndx);
        graft->has_growing_stack = count_stack_moves(code) > (function->is_kernel ? 1 : 2);
    }
}

/* Gives the functions that can print the registers, stack and attributes that the tap needs. */
static void make_room(struct grafting *grafting)
{
    grafting->graft->added_stack = grafting->tap.stack;
    find_growing_stack(grafting);
    raise_attributes(grafting);
    raise_section_registers(grafting);
    if (grafting->tap.uses_block_z)
        declare_block_z(grafting);
}

#define TEXT_PREFIX ".text."

enum { PART_NAME_SIZE = 128 };

/* The architectures on which the machine code in `prologue` is known to be valid. */
enum { FIRST_KNOWN_SM = 70, LAST_KNOWN_SM = 129 };

struct instruction {
    uint64_t operation;
    uint64_t control;
};

#define MOV(to, from)                                                    \
    {                                                                    \
        0x7202 | (to) << 16 | (uint64_t)(from) << 32, 0x000fde0000000f00 \
    }
#define NOP                        \
    {                              \
        0x7918, 0x000fc00000000000 \
    }

/* Goes ahead of TAP_FUNCTION, and copies the return address (R20, R21) to its third parameter (R8,
 * R9). The NOPs keep the code that follows aligned to 128 bytes. */
static const struct instruction prologue[] = {MOV(8, 20), MOV(9, 21), NOP, NOP, NOP, NOP, NOP, NOP};

static void add_attribute(struct buffer *info, uint8_t kind, const void *payload, uint16_t size)
{
    struct attribute_header header = {EIFMT_SIZED, kind, size};
    buffer_append(info, &header, sizeof header);
    buffer_append(info, payload, size);
}

static void add_moved_offsets(struct buffer *info, struct attribute list, uint32_t distance)
{
    list.header.value = (uint16_t)(list.payload.size - list.payload.size % sizeof distance);
    buffer_append(info, &list.header, sizeof list.header);
    uint32_t offset;
    for (size_t at = 0; span_read(list.payload, at, &offset, sizeof offset); at += sizeof offset) {
        offset += distance;
        buffer_append(info, &offset, sizeof offset);
    }
}

/* Copies an attribute of the tap, whose code has moved by `distance` bytes. An attribute with a
 * payload that we do not know is left out, since it may hold offsets or symbols that would now be
 * wrong. So are the compiler's remarks for the disassembler. */
static void copy_attribute(struct buffer *info, struct attribute attribute, uint32_t distance)
{
    uint8_t kind = attribute.header.kind;
    if (attribute.header.format != EIFMT_SIZED)
        buffer_append(info, &attribute.header, sizeof attribute.header);
    else if (kind == EIATTR_COOP_GROUP_INSTR_OFFSETS || kind == EIATTR_INT_WARP_WIDE_INSTR_OFFSETS)
        add_moved_offsets(info, attribute, distance);
    else if (kind == EIATTR_COOP_GROUP_MASK_REGIDS || kind == EIATTR_CRS_STACK_SIZE ||
             kind == EIATTR_SW_WAR || kind == EIATTR_CUDA_API_VERSION)
        add_attribute(info, kind, attribute.payload.data, attribute.header.value);
}

static void describe_part(struct grafting *grafting, uint32_t part, uint32_t text, const char *name)
{
    struct elf_editor *editor = &grafting->editor;
    struct function_value registers = {grafting->parts[part], grafting->tap.parts[part].registers};
    struct function_value frame = {grafting->parts[part], grafting->tap.parts[part].frame};
    struct buffer *info = elf_editor_content(editor, grafting->info);
    add_attribute(info, EIATTR_REGCOUNT, &registers, sizeof registers);
    add_attribute(info, EIATTR_FRAME_SIZE, &frame, sizeof frame);

    Elf64_Shdr header = {
        .sh_type = SHT_CUDA_INFO,
        .sh_flags = SHF_INFO_LINK,
        .sh_link = grafting->app.symtab,
        .sh_info = text,
        .sh_addralign = sizeof(uint32_t),
    };
    info = elf_editor_content(editor, elf_editor_add_section(editor, ".nv.info.", name, header));
    struct attribute attribute;
    for (size_t at = 0; attribute_next(grafting->tap.parts[part].attributes, &at, &attribute);)
        copy_attribute(info, attribute, part == 0 ? grafting->prologue_size : 0);
}

static void copy_relocations(struct grafting *grafting, uint32_t part, uint32_t section,
                             struct buffer *out)
{
    const struct tap_cubin *tap = &grafting->tap;
    size_t size = relocation_size(elf_file_section(&tap->file, section).sh_type);
    Elf64_Rela relocation;
    for (size_t at = 0; elf_file_next_relocation(&tap->file, section, &at, &relocation);) {
        uint32_t target = tap_cubin_part(tap, ELF64_R_SYM(relocation.r_info));
        uint32_t symbol = target < tap->part_count ? grafting->parts[target] : grafting->state;
        relocation.r_info = ELF64_R_INFO(symbol, ELF64_R_TYPE(relocation.r_info));
        if (part == 0)
            relocation.r_offset += grafting->prologue_size;
        if (target == 0)
            relocation.r_addend =
                (int64_t)((uint64_t)relocation.r_addend + grafting->prologue_size);
        buffer_append(out, &relocation, size);
    }
}

static uint32_t copy_text(struct grafting *grafting, uint32_t part, const char *name)
{
    const struct elf_file *tap = &grafting->tap.file;
    uint32_t original = grafting->tap.parts[part].text;
    Elf64_Shdr header = elf_file_section(tap, original);
    header.sh_link = grafting->app.symtab;
    header.sh_info = (header.sh_info & ~(uint32_t)TEXT_SYMBOL_MASK) | grafting->parts[part];
    uint32_t text = elf_editor_add_section(&grafting->editor, TEXT_PREFIX, name, header);

    struct buffer *code = elf_editor_content(&grafting->editor, text);
    buffer_append(code, prologue, part == 0 ? grafting->prologue_size : 0);
    buffer_append(code, elf_file_data(tap, original).data, header.sh_size);
    Elf64_Sym function = {
        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
        .st_shndx = (Elf64_Section)text,
        .st_size = code->size,
    };
    elf_editor_set_symbol(&grafting->editor, grafting->parts[part], name, function);
    return text;
}

static void copy_part(struct grafting *grafting, uint32_t part)
{
    /* The application may have the compiler's routines too, so ours get names of their own. */
    const struct elf_file *tap = &grafting->tap.file;
    char text_name[PART_NAME_SIZE];
    snprintf(text_name, sizeof text_name, TEXT_PREFIX "%s%s", part == 0 ? "" : "__cuscribe",
             elf_file_symbol_name(tap, grafting->tap.parts[part].symbol));
    const char *name = text_name + strlen(TEXT_PREFIX);

    uint32_t text = copy_text(grafting, part, name);
    for (uint32_t i = 1; i < tap->section_count; i++) {
        Elf64_Shdr section = elf_file_section(tap, i);
        if (is_relocation_section(&section) && section.sh_size &&
            section.sh_info == grafting->tap.parts[part].text)
            copy_relocations(
                grafting, part, i,
                elf_editor_relocations(&grafting->editor, section.sh_type, text, text_name));
    }
    describe_part(grafting, part, text, name);
}

/* Adds the tap's calls to .nv.callgraph, so that lazy loading brings in the routines with
 * the tap. */
static void extend_call_graph(struct grafting *grafting)
{
    uint32_t section = elf_file_find_section(&grafting->app, ".nv.callgraph");
    struct span old = elf_file_data(&grafting->app, section);
    struct call_pair call;
    if (grafting->tap.part_count == 1 || !span_read(old, 0, &call, sizeof call) ||
        call.to != LIST_CALLS)
        return;
    struct buffer *calls = elf_editor_content(&grafting->editor, section);
    calls->size = 0;
    buffer_append(calls, &call, sizeof call);
    for (uint32_t part = 1; part < grafting->tap.part_count; part++) {
        call = (struct call_pair){(int32_t)grafting->parts[0], (int32_t)grafting->parts[part]};
        buffer_append(calls, &call, sizeof call);
    }
    buffer_append(calls, old.data + sizeof call, old.size - sizeof call);
}

/* Needs `grafting->state` and `parts[0]`. Sets the other parts, and `prologue_size`. */
static void copy_code(struct grafting *grafting)
{
    const struct tap_cubin *tap = &grafting->tap;
    unsigned sm = cubin_sm(&tap->file.header);
    grafting->prologue_size = sm >= FIRST_KNOWN_SM && sm <= LAST_KNOWN_SM ? sizeof prologue : 0;
    for (uint32_t part = 1; part < tap->part_count; part++)
        grafting->parts[part] = elf_editor_add_symbol(&grafting->editor);
    for (uint32_t part = 0; part < tap->part_count; part++)
        copy_part(grafting, part);
    extend_call_graph(grafting);
}

enum { DATA_ALIGNMENT = 16 };
enum { FIRST_SM_WITH_RELA = 90 };

/* Each part has text, attributes and two kinds of relocations; then data and its relocations. */
enum { NEW_SECTION_LIMIT = 4 * TAP_PART_LIMIT + 2 };

static bool has_mercury(const struct elf_file *file)
{
    return has_wide_flags(&file->header) && file->header.e_flags & EF_CUDA_WITH_MERCURY;
}

/*
 * From sm_100 a cubin ends in a second, portable copy of its code and symbols ("Mercury"), from
 * which the driver can make machine code anew. That copy knows nothing of the graft, and code made
 * from it would run with stack sizes and symbols that no longer agree. Without it the driver runs
 * the machine code that we edited, or refuses the load, and then the original is loaded instead.
 */
static void drop_mercury(struct elf_editor *editor)
{
    if (has_mercury(editor->file))
        editor->flags = (editor->flags & ~(uint32_t)EF_CUDA_WITH_MERCURY) | EF_CUDA_WITHOUT_MERCURY;
    for (uint32_t i = 1; i < editor->section_count; i++)
        if (editor->sections[i].header.sh_flags & SHF_CUDA_MERCURY)
            editor->sections[i].header = (Elf64_Shdr){0};
    while (editor->section_count > 1 &&
           editor->sections[editor->section_count - 1].header.sh_type == SHT_NULL)
        editor->section_count--;
}

/* Adds a zeroed variable at the end of the data section, and returns its symbol. */
static uint32_t add_variable(struct grafting *grafting, const char *name, size_t size)
{
    struct elf_editor *editor = &grafting->editor;
    if (!grafting->data) {
        Elf64_Shdr header = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_WRITE | SHF_ALLOC};
        grafting->data = elf_editor_add_section(editor, "", DATA_SECTION, header);
    }
    Elf64_Shdr *header = &editor->sections[grafting->data].header;
    if (header->sh_addralign < DATA_ALIGNMENT)
        header->sh_addralign = DATA_ALIGNMENT;

    struct buffer *data = elf_editor_content(editor, grafting->data);
    buffer_align(data, DATA_ALIGNMENT);
    Elf64_Sym variable = {
        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
        .st_shndx = (Elf64_Section)grafting->data,
        .st_value = data->size,
        .st_size = size,
    };
    buffer_pad(data, size);
    uint32_t symbol = elf_editor_add_symbol(editor);
    elf_editor_set_symbol(editor, symbol, name, variable);
    return symbol;
}

static void add_addresses(struct grafting *grafting)
{
    struct graft *graft = grafting->graft;
    const struct tap_cubin *tap = &grafting->tap;
    graft->tap_size =
        grafting->prologue_size + elf_file_section(&tap->file, tap->parts[0].text).sh_size;
    size_t size = (graft->function_count + 1) * sizeof(uint64_t);
    add_variable(grafting, TAP_ADDRESSES, size);
    size_t start = elf_editor_content(&grafting->editor, grafting->data)->size - size;

    uint32_t type = cubin_sm(&grafting->app.header) < FIRST_SM_WITH_RELA ? SHT_REL : SHT_RELA;
    struct buffer *out =
        elf_editor_relocations(&grafting->editor, type, grafting->data, DATA_SECTION);
    for (size_t i = 0; i <= graft->function_count; i++) {
        uint32_t symbol =
            i < graft->function_count ? graft->functions[i].symbol : grafting->parts[0];
        Elf64_Rela relocation = {start + i * sizeof(uint64_t), ELF64_R_INFO(symbol, R_CUDA_64), 0};
        buffer_append(out, &relocation, relocation_size(type));
    }
}

static const char *edit(struct grafting *grafting)
{
    const char *error = elf_editor_begin(&grafting->editor, &grafting->app, NEW_SECTION_LIMIT);
    if (error)
        return error;
    drop_mercury(&grafting->editor);
    make_room(grafting);

    const struct tap_cubin *tap = &grafting->tap;
    grafting->state =
        add_variable(grafting, TAP_STATE, elf_file_symbol(&tap->file, tap->state).st_size);
    copy_code(grafting);

    grafting->graft->has_addresses = grafting->prologue_size && grafting->graft->function_count;
    if (grafting->graft->has_addresses)
        add_addresses(grafting);
    return elf_editor_finish(&grafting->editor, &grafting->graft->cubin);
}

static bool is_editable(const struct elf_file *file, uint32_t index, uint32_t type)
{
    Elf64_Shdr section = elf_file_section(file, index);
    return section.sh_type == type && !(section.sh_flags & SHF_CUDA_MERCURY);
}

static const char *find_sections(struct grafting *grafting)
{
    const struct elf_file *app = &grafting->app;
    uint32_t calls = elf_file_find_section(app, ".nv.callgraph");
    grafting->info = elf_file_find_section(app, ".nv.info");
    grafting->data = elf_file_find_section(app, DATA_SECTION);
    if (!grafting->info)
        return "the cubin has no .nv.info section";
    bool is_usual = is_editable(app, grafting->info, SHT_CUDA_INFO) &&
                    is_editable(app, app->symtab, SHT_SYMTAB) &&
                    is_editable(app, app->strtab, SHT_STRTAB) &&
                    is_editable(app, app->shstrtab, SHT_STRTAB) &&
                    (!grafting->data || is_editable(app, grafting->data, SHT_PROGBITS)) &&
                    (!calls || is_editable(app, calls, SHT_CUDA_CALLGRAPH));
    return is_usual ? NULL : "a section of the cubin is not of the type that its name implies";
}

static const char *prepare(struct grafting *grafting)
{
    const struct elf_file *app = &grafting->app;
    /* The callers of a relocatable cubin, whose stack sizes must be raised, may be in other
     * objects. */
    if (app->header.e_type != ET_EXEC)
        return "the cubin is relocatable, and has to be linked first";
    grafting->parts[0] = elf_file_find_symbol(app, "vprintf", false);
    if (!grafting->parts[0])
        return "the cubin does not import vprintf";
    if (elf_file_find_symbol(app, TAP_STATE, true))
        return "the cubin already defines " TAP_STATE;

    unsigned sm = cubin_sm(&grafting->tap.file.header);
    /* A cubin runs on a later GPU of its family, as sm_100 on sm_103, only by way of the Mercury
     * copy that drop_mercury() removes. */
    if (has_mercury(app) && sm != cubin_sm(&app->header))
        return "the driver has to translate the cubin for this GPU; build for its own architecture";
    if (sm / 10 != cubin_sm(&app->header) / 10)
        return "the cubin and the tap are for different architectures";
    return find_sections(grafting);
}

const char *cubin_graft(const void *cubin, size_t size, const void *tap, size_t tap_size,
                        struct graft *graft)
{
    *graft = (struct graft){0};
    struct grafting grafting = {.graft = graft};
    const char *error = cubin_open(&grafting.app, cubin, size);
    if (!error)
        error = tap_cubin_open(&grafting.tap, tap, tap_size);
    if (!error)
        error = prepare(&grafting);
    if (!error)
        error = cubin_list_printers(cubin, size, graft);
    if (!error)
        error = edit(&grafting);
    if (error)
        graft_free(graft);
    return error;
}
