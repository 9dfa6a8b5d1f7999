/*
 * Defines a cubin's vprintf. The application's code is left as it is: its calls already go through
 * relocations against that symbol. EIATTR_EXTERNS and the system call offsets stay too, though they
 * now name a defined function: the driver is known to accept that.
 */
#include <stdio.h>
#include <stdlib.h>

#include "cubin.h"
#include "elf_editor.h"
#include "printers.h"
#include "tap_cubin.h"

#define DATA_SECTION ".nv.global.init"
#define TEXT_PREFIX ".text."

enum { SHF_CUDA_MERCURY = 0x10000000 };
enum { DATA_ALIGNMENT = 16, PART_NAME_SIZE = 128 };
enum { FIRST_SM_WITH_RELA = 90 };

/* Each part has text, attributes and two kinds of relocations; then data and its relocations. */
enum { NEW_SECTION_LIMIT = 4 * TAP_PART_LIMIT + 2 };

/* The architectures whose instructions the prologue is written in. */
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

/* Copies the return address to the third parameter, and keeps the code after it aligned. */
static const struct instruction prologue[] = {MOV(8, 20), MOV(9, 21), NOP, NOP, NOP, NOP, NOP, NOP};

struct surgery {
    struct elf_file app;
    struct tap_cubin tap;
    struct elf_editor editor;
    struct graft *graft;
    uint32_t info; /* Sections of the application. */
    uint32_t data;
    uint32_t state; /* Symbols in the application. */
    uint32_t parts[TAP_PART_LIMIT];
    uint32_t prologue_size;
};

/*
 * From sm_100 a cubin ends in a second, portable copy of its code and symbols ("Mercury"), from
 * which the driver can make machine code anew. That copy knows nothing of the graft, and code made
 * from it would run with stack sizes and symbols that no longer agree. Without it the driver runs
 * the machine code that we edited, or refuses the load, and then the original is loaded instead.
 */
static void drop_mercury(struct elf_editor *editor)
{
    for (uint32_t i = 1; i < editor->section_count; i++)
        if (editor->sections[i].header.sh_flags & SHF_CUDA_MERCURY)
            editor->sections[i].header = (Elf64_Shdr){0};
    while (editor->section_count > 1 &&
           editor->sections[editor->section_count - 1].header.sh_type == SHT_NULL)
        editor->section_count--;
}

/* Returns the new variable's symbol. It starts as zeros, and ends the data section. */
static uint32_t add_variable(struct surgery *surgery, const char *name, size_t size)
{
    struct elf_editor *editor = &surgery->editor;
    if (!surgery->data) {
        Elf64_Shdr header = {.sh_type = SHT_PROGBITS, .sh_flags = SHF_WRITE | SHF_ALLOC};
        surgery->data = elf_editor_add_section(editor, "", DATA_SECTION, header);
    }
    Elf64_Shdr *header = &editor->sections[surgery->data].header;
    if (header->sh_addralign < DATA_ALIGNMENT)
        header->sh_addralign = DATA_ALIGNMENT;

    struct buffer *data = elf_editor_content(editor, surgery->data);
    align_buffer(data, DATA_ALIGNMENT);
    Elf64_Sym variable = {
        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_OBJECT),
        .st_shndx = (Elf64_Section)surgery->data,
        .st_value = data->size,
        .st_size = size,
    };
    pad_buffer(data, size);
    uint32_t symbol = elf_editor_add_symbol(editor);
    elf_editor_set_symbol(editor, symbol, name, variable);
    return symbol;
}

static void add_addresses(struct surgery *surgery)
{
    const struct graft *graft = surgery->graft;
    size_t size = graft->function_count * sizeof(uint64_t);
    add_variable(surgery, TAP_ADDRESSES, size);
    size_t start = elf_editor_content(&surgery->editor, surgery->data)->size - size;

    uint32_t type = elf_file_sm(&surgery->app.header) < FIRST_SM_WITH_RELA ? SHT_REL : SHT_RELA;
    struct buffer *out =
        elf_editor_relocations(&surgery->editor, type, surgery->data, DATA_SECTION);
    for (size_t i = 0; i < graft->function_count; i++) {
        Elf64_Rela relocation = {start + i * sizeof(uint64_t),
                                 ELF64_R_INFO(graft->functions[i].symbol, R_CUDA_64), 0};
        buffer_append(out, &relocation, relocation_size(type));
    }
}

static void add_attribute(struct buffer *info, uint8_t kind, const void *payload, uint16_t size)
{
    struct attribute_header header = {EIFMT_SIZED, kind, size};
    buffer_append(info, &header, sizeof header);
    buffer_append(info, payload, size);
}

/* The tap's other attributes list offsets for debuggers and tools, and are left behind. */
static void describe_part(struct surgery *surgery, uint32_t part, uint32_t text, const char *name)
{
    struct elf_editor *editor = &surgery->editor;
    struct function_value registers = {surgery->parts[part], surgery->tap.parts[part].registers};
    struct function_value frame = {surgery->parts[part], surgery->tap.parts[part].frame};
    struct buffer *info = elf_editor_content(editor, surgery->info);
    add_attribute(info, EIATTR_REGCOUNT, &registers, sizeof registers);
    add_attribute(info, EIATTR_FRAME_SIZE, &frame, sizeof frame);

    Elf64_Shdr header = {
        .sh_type = SHT_CUDA_INFO,
        .sh_flags = SHF_INFO_LINK,
        .sh_link = surgery->app.symtab,
        .sh_info = text,
        .sh_addralign = sizeof(uint32_t),
    };
    uint32_t own_info = elf_editor_add_section(editor, ".nv.info.", name, header);
    uint32_t toolkit = elf_file_toolkit(&surgery->tap.file);
    add_attribute(elf_editor_content(editor, own_info), EIATTR_CUDA_API_VERSION, &toolkit,
                  sizeof toolkit);
}

static void copy_relocations(struct surgery *surgery, uint32_t part, uint32_t section,
                             struct buffer *out)
{
    const struct tap_cubin *tap = &surgery->tap;
    size_t size = relocation_size(elf_file_section(&tap->file, section).sh_type);
    Elf64_Rela relocation;
    for (size_t at = 0; elf_file_next_relocation(&tap->file, section, &at, &relocation);) {
        uint32_t target = tap_cubin_part(tap, ELF64_R_SYM(relocation.r_info));
        uint32_t symbol = target < tap->part_count ? surgery->parts[target] : surgery->state;
        relocation.r_info = ELF64_R_INFO(symbol, ELF64_R_TYPE(relocation.r_info));
        if (part == 0)
            relocation.r_offset += surgery->prologue_size;
        if (target == 0)
            relocation.r_addend = (int64_t)((uint64_t)relocation.r_addend + surgery->prologue_size);
        buffer_append(out, &relocation, size);
    }
}

static uint32_t copy_text(struct surgery *surgery, uint32_t part, const char *name)
{
    const struct elf_file *tap = &surgery->tap.file;
    uint32_t source = surgery->tap.parts[part].text;
    Elf64_Shdr header = elf_file_section(tap, source);
    header.sh_link = surgery->app.symtab;
    header.sh_info = (header.sh_info & ~(uint32_t)TEXT_SYMBOL_MASK) | surgery->parts[part];
    uint32_t text = elf_editor_add_section(&surgery->editor, TEXT_PREFIX, name, header);

    struct buffer *code = elf_editor_content(&surgery->editor, text);
    buffer_append(code, prologue, part == 0 ? surgery->prologue_size : 0);
    buffer_append(code, elf_file_data(tap, source).data, header.sh_size);
    Elf64_Sym function = {
        .st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
        .st_shndx = (Elf64_Section)text,
        .st_size = code->size,
    };
    elf_editor_set_symbol(&surgery->editor, surgery->parts[part], name, function);
    return text;
}

static void copy_part(struct surgery *surgery, uint32_t part)
{
    /* The application may have the compiler's routines too, so ours get names of their own. */
    const struct elf_file *tap = &surgery->tap.file;
    char text_name[PART_NAME_SIZE];
    snprintf(text_name, sizeof text_name, TEXT_PREFIX "%s%s", part == 0 ? "" : "__cuscribe",
             elf_file_symbol_name(tap, surgery->tap.parts[part].symbol));
    const char *name = text_name + strlen(TEXT_PREFIX);

    uint32_t text = copy_text(surgery, part, name);
    for (uint32_t i = 1; i < tap->section_count; i++) {
        Elf64_Shdr section = elf_file_section(tap, i);
        if (is_relocation_section(&section) && section.sh_size &&
            section.sh_info == surgery->tap.parts[part].text)
            copy_relocations(
                surgery, part, i,
                elf_editor_relocations(&surgery->editor, section.sh_type, text, text_name));
    }
    describe_part(surgery, part, text, name);
}

/* Whoever loads the tap lazily must learn to load its routines with it. */
static void extend_call_graph(struct surgery *surgery)
{
    uint32_t section = elf_file_find_section(&surgery->app, ".nv.callgraph");
    struct span old = elf_file_data(&surgery->app, section);
    struct call call;
    if (surgery->tap.part_count == 1 || !span_read(old, 0, &call, sizeof call) ||
        call.to != LIST_CALLS)
        return;
    struct buffer *calls = elf_editor_content(&surgery->editor, section);
    calls->size = 0;
    buffer_append(calls, &call, sizeof call);
    for (uint32_t part = 1; part < surgery->tap.part_count; part++) {
        call = (struct call){(int32_t)surgery->parts[0], (int32_t)surgery->parts[part]};
        buffer_append(calls, &call, sizeof call);
    }
    buffer_append(calls, old.data + sizeof call, old.size - sizeof call);
}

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

static const char *edit(struct surgery *surgery)
{
    const char *error = elf_editor_begin(&surgery->editor, &surgery->app, NEW_SECTION_LIMIT);
    if (error)
        return error;
    drop_mercury(&surgery->editor);
    raise_attributes(surgery);
    raise_section_registers(surgery);

    const struct tap_cubin *tap = &surgery->tap;
    surgery->state =
        add_variable(surgery, TAP_STATE, elf_file_symbol(&tap->file, tap->state).st_size);
    for (uint32_t part = 1; part < tap->part_count; part++)
        surgery->parts[part] = elf_editor_add_symbol(&surgery->editor);
    for (uint32_t part = 0; part < tap->part_count; part++)
        copy_part(surgery, part);
    extend_call_graph(surgery);

    surgery->graft->has_addresses = surgery->prologue_size && surgery->graft->function_count;
    if (surgery->graft->has_addresses)
        add_addresses(surgery);
    return elf_editor_finish(&surgery->editor, &surgery->graft->cubin);
}

static bool is_editable(const struct elf_file *file, uint32_t index, uint32_t type)
{
    Elf64_Shdr section = elf_file_section(file, index);
    return section.sh_type == type && !(section.sh_flags & SHF_CUDA_MERCURY);
}

static const char *find_sections(struct surgery *surgery)
{
    const struct elf_file *app = &surgery->app;
    uint32_t calls = elf_file_find_section(app, ".nv.callgraph");
    surgery->info = elf_file_find_section(app, ".nv.info");
    surgery->data = elf_file_find_section(app, DATA_SECTION);
    if (!surgery->info)
        return "the cubin has no .nv.info section";
    bool is_usual = is_editable(app, surgery->info, SHT_CUDA_INFO) &&
                    is_editable(app, app->symtab, SHT_SYMTAB) &&
                    is_editable(app, app->strtab, SHT_STRTAB) &&
                    is_editable(app, app->shstrtab, SHT_STRTAB) &&
                    (!surgery->data || is_editable(app, surgery->data, SHT_PROGBITS)) &&
                    (!calls || is_editable(app, calls, SHT_CUDA_CALLGRAPH));
    return is_usual ? NULL : "a section of the cubin is not of the type that its name implies";
}

static const char *prepare(struct surgery *surgery)
{
    const struct elf_file *app = &surgery->app;
    /* Its callers, and so the stack sizes to raise, may be in objects that are linked in later. */
    if (app->header.e_type != ET_EXEC)
        return "the cubin is relocatable, and has to be linked first";
    surgery->parts[0] = elf_file_find_symbol(app, "vprintf", false);
    if (!surgery->parts[0])
        return "the cubin does not import vprintf";
    if (elf_file_find_symbol(app, TAP_STATE, true))
        return "the cubin already defines " TAP_STATE;

    unsigned sm = elf_file_sm(&surgery->tap.file.header);
    if (sm / 10 != elf_file_sm(&app->header) / 10)
        return "the cubin and the tap are for different architectures";
    surgery->prologue_size = sm >= FIRST_KNOWN_SM && sm <= LAST_KNOWN_SM ? sizeof prologue : 0;
    return find_sections(surgery);
}

static const char *free_on_error(struct graft *graft, const char *error)
{
    if (error)
        graft_free(graft);
    return error;
}

const char *cubin_graft(const void *cubin, size_t size, const void *tap, size_t tap_size,
                        struct graft *graft)
{
    *graft = (struct graft){0};
    struct surgery surgery = {.graft = graft};
    const char *error = elf_file_open(&surgery.app, cubin, size);
    if (!error)
        error = tap_cubin_open(&surgery.tap, tap, tap_size);
    if (!error)
        error = prepare(&surgery);
    if (!error)
        error = printers_list(&surgery.app, graft);
    return free_on_error(graft, error ? error : edit(&surgery));
}

const char *cubin_list_printers(const void *cubin, size_t size, struct graft *graft)
{
    *graft = (struct graft){0};
    struct elf_file file;
    const char *error = elf_file_open(&file, cubin, size);
    return free_on_error(graft, error ? error : printers_list(&file, graft));
}

bool cubin_imports_vprintf(const void *cubin, size_t size)
{
    struct elf_file file;
    return !elf_file_open(&file, cubin, size) && elf_file_find_symbol(&file, "vprintf", false);
}

bool cubin_is_relocatable(const void *cubin, size_t size)
{
    struct elf_file file;
    return !elf_file_open(&file, cubin, size) && file.header.e_type == ET_REL;
}

void graft_free(struct graft *graft)
{
    for (size_t i = 0; i < graft->function_count; i++)
        free(graft->functions[i].name);
    free(graft->functions);
    buffer_free(&graft->cubin);
    *graft = (struct graft){0};
}
