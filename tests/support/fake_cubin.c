#include "fake_cubin.h"

#include <stdlib.h>

#include "base/table.h"
#include "image/cubin.h"
#include "image/cubin_format.h"

/* The sections that every fake has. Each function then adds its text and its relocations. */
enum { SHSTRTAB = 1, STRTAB, SYMTAB, INFO, CALLS, DATA, LINES, LINE_RELOCATIONS, FIRST_TEXT };

enum { R_CUDA_LOW_HALF = 56, R_CUDA_CALL = 58, INSTRUCTION_SIZE = 16, TOOLKIT = 130 };

struct section {
    Elf64_Shdr header;
    struct buffer content;
};

struct builder {
    unsigned sm;
    struct section *sections;
    uint32_t section_count;
    struct table symbols; /* Their indices, by the hash of the name. */
};

#define APPEND(buffer, ...) buffer_append(buffer, &(__VA_ARGS__), sizeof(__VA_ARGS__))

static struct buffer *content(const struct builder *builder, uint32_t section)
{
    return &builder->sections[section].content;
}

static uint32_t add_name(struct buffer *names, const char *prefix, const char *name)
{
    size_t offset = names->size;
    buffer_printf(names, "%s%s%c", prefix, name, '\0');
    return (uint32_t)offset;
}

static void add_section(struct builder *builder, const char *prefix, const char *name,
                        Elf64_Shdr header)
{
    header.sh_name = add_name(content(builder, SHSTRTAB), prefix, name);
    builder->sections[builder->section_count++].header = header;
}

static uint32_t relocation_type(const struct builder *builder)
{
    return builder->sm < 90 ? SHT_REL : SHT_RELA;
}

static void add_relocation_section(struct builder *builder, const char *prefix, const char *name,
                                   uint32_t target)
{
    uint32_t type = relocation_type(builder);
    add_section(builder, prefix, name,
                (Elf64_Shdr){.sh_type = type,
                             .sh_link = SYMTAB,
                             .sh_info = target,
                             .sh_entsize = relocation_size(type)});
}

static void add_relocation(struct builder *builder, uint32_t section, size_t offset,
                           uint32_t symbol, uint32_t type)
{
    Elf64_Rela relocation = {offset, ELF64_R_INFO(symbol, type), 0};
    buffer_append(content(builder, section), &relocation,
                  relocation_size(relocation_type(builder)));
}

/* Adds the symbol unless one has that name, and returns the index. */
static uint32_t symbol_named(struct builder *builder, const char *name, Elf64_Sym symbol)
{
    uint64_t key = table_hash(name, strlen(name), 0);
    uintptr_t index = (uintptr_t)table_get(&builder->symbols, key);
    if (!index) {
        index = content(builder, SYMTAB)->size / sizeof symbol;
        symbol.st_name = add_name(content(builder, STRTAB), "", name);
        APPEND(content(builder, SYMTAB), symbol);
        table_put(&builder->symbols, key, (void *)index);
    }
    return (uint32_t)index;
}

static void add_fixed_sections(struct builder *builder)
{
    add_section(builder, "", "", (Elf64_Shdr){0});
    add_section(builder, "", ".shstrtab", (Elf64_Shdr){.sh_type = SHT_STRTAB});
    add_section(builder, "", ".strtab", (Elf64_Shdr){.sh_type = SHT_STRTAB});
    add_section(
        builder, "", ".symtab",
        (Elf64_Shdr){.sh_type = SHT_SYMTAB, .sh_link = STRTAB, .sh_entsize = sizeof(Elf64_Sym)});
    buffer_append(content(builder, STRTAB), content(builder, SHSTRTAB)->data,
                  content(builder, SHSTRTAB)->size);
    APPEND(content(builder, SYMTAB), (Elf64_Sym){0});

    add_section(builder, "", ".nv.info", (Elf64_Shdr){.sh_type = SHT_CUDA_INFO});
    APPEND(content(builder, INFO),
           (struct attribute_header){EIFMT_SIZED, EIATTR_CUDA_API_VERSION, sizeof(uint32_t)});
    APPEND(content(builder, INFO), (uint32_t){TOOLKIT});
    add_section(builder, "", ".nv.callgraph", (Elf64_Shdr){.sh_type = SHT_CUDA_CALLGRAPH});
    APPEND(content(builder, CALLS), (struct call_pair){0, LIST_CALLS});
    add_section(builder, "", ".nv.global.init",
                (Elf64_Shdr){.sh_type = SHT_PROGBITS, .sh_flags = SHF_WRITE | SHF_ALLOC});
    add_section(builder, "", ".debug_line", (Elf64_Shdr){.sh_type = SHT_PROGBITS});
    add_relocation_section(builder, ".rel", ".debug_line", LINES);
}

static void add_value(struct builder *builder, uint8_t kind, uint32_t symbol, uint32_t value)
{
    struct function_value payload = {symbol, value};
    APPEND(content(builder, INFO), (struct attribute_header){EIFMT_SIZED, kind, sizeof payload});
    APPEND(content(builder, INFO), payload);
}

/* Instructions for sm_90, as nvdisasm shows them. */
static const uint64_t accesses[][2] = {
    {0x0000040d02007986, 0x001fe8000c101906}, /* STG.E desc[UR6][R2.64+0x4], R13 */
    {0x000014000b0d7984, 0x0004e40000000800}, /* LDS R13, [R11+0x14] */
    {0x0000080201007387, 0x000fe80000100800}, /* STL [R1+0x8], R2 */
    {0x0000000906007387, 0x000fe20000100800}, /* STL [R6], R9 */
    {0x000008040c11798a, 0x000ea8000c1ee1c4}, /* ATOM.E.EXCH PT, R17, [R12.64+0x8], R4 */
};

static void add_function(struct builder *builder, const struct fake_function *function)
{
    uint32_t text = builder->section_count;
    uint32_t registers = function->registers ? function->registers : 32;
    uint32_t symbol = symbol_named(builder, function->name,
                                   (Elf64_Sym){.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                                               .st_other = function->is_kernel ? STO_CUDA_ENTRY : 0,
                                               .st_shndx = (Elf64_Section)text,
                                               .st_size = FAKE_TEXT_SIZE});
    uint32_t info = symbol | (builder->sm < 90 ? registers << TEXT_REGISTER_SHIFT : 0);
    add_section(builder, ".text.", function->name,
                (Elf64_Shdr){.sh_type = SHT_PROGBITS,
                             .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                             .sh_link = SYMTAB,
                             .sh_info = info});
    char code[FAKE_TEXT_SIZE] = "code";
    memcpy(code + FAKE_ACCESSES_OFFSET, accesses, sizeof accesses);
    APPEND(content(builder, text), code);
    add_relocation_section(builder, ".rel.text.", function->name, text);

    add_value(builder, EIATTR_REGCOUNT, symbol, registers);
    add_value(builder, EIATTR_FRAME_SIZE, symbol, function->stack);
    if (function->is_kernel)
        add_value(builder, EIATTR_MIN_STACK_SIZE, symbol, function->stack);
}

static void add_references(struct builder *builder, const struct fake_function *function,
                           uint32_t symbol)
{
    uint32_t relocations = FIRST_TEXT + 2 * symbol - 1;
    for (size_t i = 0; i < FAKE_CALL_LIMIT && function->calls[i]; i++) {
        Elf64_Sym import = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC)};
        uint32_t callee = symbol_named(builder, function->calls[i], import);
        APPEND(content(builder, CALLS), (struct call_pair){(int32_t)symbol, (int32_t)callee});
        add_relocation(builder, relocations, (i + 1) * INSTRUCTION_SIZE, callee, R_CUDA_CALL);
    }
    if (!function->variable)
        return;
    struct buffer *data = content(builder, DATA);
    Elf64_Sym variable = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
                          .st_shndx = DATA,
                          .st_value = data->size,
                          .st_size = function->variable_size};
    buffer_printf(data, "%*s", (int)function->variable_size, "");
    add_relocation(builder, relocations, 0, symbol_named(builder, function->variable, variable),
                   R_CUDA_LOW_HALF);
}

/* One DWARF 2 line program, whose unit of code is half the function. */
static void add_lines(struct builder *builder, uint32_t symbol, uint32_t line)
{
    static const char header[] =
        "\x80\1\xfb\x0e\x0a\0\1\1\1\1\0\0\0\1/src\0\0" FAKE_SOURCE_FILE "\0\1\0\0";
    static const uint8_t set_address[] = {0, 9, 2};
    uint8_t low = (line - 1) & 0x7f;
    uint8_t high = (line - 1) >> 7 & 0x3f;
    uint8_t rows[] = {3, low | 0x80, high, 1, 2, 1, 3, 1, 1, 2, 1, 0, 1, 1};
    struct buffer *out = content(builder, LINES);
    APPEND(out, (uint32_t){6 + sizeof header + sizeof set_address + 8 + sizeof rows});
    APPEND(out, (uint16_t){2});
    APPEND(out, (uint32_t){sizeof header});
    APPEND(out, header);
    APPEND(out, set_address);
    add_relocation(builder, LINE_RELOCATIONS, out->size, symbol, R_CUDA_64);
    APPEND(out, (uint64_t){0});
    APPEND(out, rows);
}

static void add_pointer_lists(struct builder *builder, const struct fake_function *function,
                              int32_t symbol)
{
    struct buffer *calls = content(builder, CALLS);
    if (function->has_address_taken)
        APPEND(calls, (struct call_pair[]){{0, LIST_ADDRESS_TAKEN}, {symbol, 1}});
    if (function->calls_through_pointer)
        APPEND(calls, (struct call_pair[]){{0, LIST_INDIRECT_CALLERS}, {symbol, 1}});
}

static void add_attributes(struct builder *builder, const struct fake_function *function,
                           uint32_t text)
{
    struct buffer *info = content(builder, builder->section_count);
    add_section(builder, ".nv.info.", function->name,
                (Elf64_Shdr){.sh_type = SHT_CUDA_INFO, .sh_info = text});
    if (!function->reads_block_z)
        return;
    APPEND(info, (struct attribute_header){EIFMT_FLAG, EIATTR_CTAIDZ_USED, 0});
    APPEND(info, (struct attribute_header){EIFMT_SIZED, EIATTR_INT_WARP_WIDE_INSTR_OFFSETS, 4});
    APPEND(info, (uint32_t){0});
}

static void write_cubin(struct builder *builder, struct buffer *out)
{
    Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT, 'A', 8},
        .e_type = ET_EXEC,
        .e_machine = EM_CUDA,
        .e_version = EV_CURRENT,
        .e_flags = builder->sm << 8,
        .e_ehsize = sizeof header,
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = (Elf64_Half)builder->section_count,
        .e_shstrndx = SHSTRTAB,
    };
    APPEND(out, header);
    for (uint32_t i = 1; i < builder->section_count; i++) {
        struct section *section = &builder->sections[i];
        section->header.sh_offset = out->size;
        section->header.sh_size = section->content.size;
        buffer_append(out, section->content.data, section->content.size);
        buffer_append(out, &(uint64_t){0}, -out->size % sizeof(uint64_t));
        buffer_free(&section->content);
    }
    header.e_shoff = out->size;
    for (uint32_t i = 0; i < builder->section_count; i++)
        APPEND(out, builder->sections[i].header);
    if (!out->failed)
        memcpy(out->data, &header, sizeof header);
}

void fake_cubin(struct buffer *out, unsigned sm, const struct fake_function *functions,
                size_t count)
{
    struct builder builder = {.sm = sm};
    builder.sections = calloc(FIRST_TEXT + 3 * count, sizeof *builder.sections);
    if (!builder.sections) {
        out->failed = true;
        return;
    }
    add_fixed_sections(&builder);
    for (uint32_t i = 0; i < count; i++)
        add_function(&builder, &functions[i]);
    for (uint32_t i = 0; i < count; i++) {
        add_references(&builder, &functions[i], i + 1);
        if (functions[i].line)
            add_lines(&builder, i + 1, functions[i].line);
    }
    for (uint32_t i = 0; i < count; i++)
        add_pointer_lists(&builder, &functions[i], (int32_t)i + 1);
    for (uint32_t i = 0; i < count; i++)
        if (functions[i].is_kernel || functions[i].reads_block_z)
            add_attributes(&builder, &functions[i], FIRST_TEXT + 2 * i);
    write_cubin(&builder, out);
    table_free(&builder.symbols, NULL);
    free(builder.sections);
}

void fake_tap(struct buffer *out, unsigned sm, uint32_t state_size)
{
    const struct fake_function functions[] = {
        {.name = TAP_FUNCTION,
         .calls = {sm < 90 ? "__cuda_sm70_warpsync" : NULL},
         .variable = TAP_STATE,
         .variable_size = state_size,
         .stack = FAKE_TAP_FRAME,
         .registers = FAKE_TAP_REGISTERS,
         .reads_block_z = sm < 90},
        {.name = "__cuscribe_keep", .calls = {TAP_FUNCTION}, .is_kernel = true},
        {.name = "__cuda_sm70_warpsync", .registers = FAKE_TAP_REGISTERS},
    };
    fake_cubin(out, sm, functions, sm < 90 ? 3 : 2);
}
