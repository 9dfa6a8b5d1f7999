#include "host_code.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code_version.h"

struct function {
    uint64_t address;
    uint64_t size;
    const char *symbol;
};

struct host_code {
    uint64_t version;
    char *bytes;        /* The mapped file, or NULL. */
    struct stat status; /* Of the file, when it was mapped. */
    Elf *elf;
    bool is_read;
    struct buffer functions; /* By address. */
    Dwarf *dwarf;
    char path[];
};

/* Touches no page, since the file may be being written over. libelf may write to its copy. */
static void map_file(struct host_code *code)
{
    int file = open(code->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return;
    void *bytes = fstat(file, &code->status) == 0
                      ? mmap(NULL, (size_t)code->status.st_size, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_NORESERVE, file, 0)
                      : MAP_FAILED;
    code->bytes = bytes == MAP_FAILED ? NULL : bytes;
    close(file);
}

static void unmap_file(struct host_code *code)
{
    dwarf_end(code->dwarf);
    elf_end(code->elf);
    buffer_free(&code->functions);
    if (code->bytes)
        munmap(code->bytes, (size_t)code->status.st_size);
    code->bytes = NULL;
    code->dwarf = NULL;
    code->elf = NULL;
    code->is_read = false;
}

struct host_code *host_code_open(const char *path, uint64_t version)
{
    size_t size = strlen(path) + 1;
    struct host_code *code = calloc(1, sizeof *code + size);
    if (!code)
        return NULL;
    code->version = version;
    memcpy(code->path, path, size);
    map_file(code);
    return code;
}

void host_code_close(struct host_code *code)
{
    if (code)
        unmap_file(code);
    free(code);
}

static void read_functions(struct host_code *code, Elf_Scn *section, size_t names)
{
    Elf_Data *data = elf_getdata(section, NULL);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(data, i, &symbol); i++)
        if (GELF_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size)
            buffer_append(&code->functions,
                          &(struct function){symbol.st_value, symbol.st_size,
                                             elf_strptr(code->elf, names, symbol.st_name)},
                          sizeof(struct function));
}

static int by_address(const void *left, const void *right)
{
    uint64_t a = ((const struct function *)left)->address;
    uint64_t b = ((const struct function *)right)->address;
    return (a > b) - (a < b);
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct function *function = element;
    return address < function->address ? -1 : address - function->address >= function->size;
}

static bool is_wanted_version(const struct host_code *code)
{
    size_t size = (size_t)code->status.st_size;
    GElf_Phdr part;
    for (int i = 0; gelf_getphdr(code->elf, i, &part); i++)
        if (part.p_type == PT_NOTE && part.p_offset <= size &&
            part.p_filesz <= size - part.p_offset &&
            code_version_in_notes(code->bytes + part.p_offset, part.p_filesz, part.p_align) ==
                code->version)
            return code->version != 0;
    return code->version == code_version_of_file(&code->status);
}

static void read_tables(struct host_code *code)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(code->elf, section));)
        if (gelf_getshdr(section, &header) &&
            (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM))
            read_functions(code, section, header.sh_link);
    if (code->functions.size)
        qsort(code->functions.data, code->functions.size / sizeof(struct function),
              sizeof(struct function), by_address);
    code->dwarf = dwarf_begin_elf(code->elf, DWARF_C_READ, NULL);
    code->is_read = true;
}

/* A file that is written over in place, as by cp, changes under its mapping, and a read past its
 * new end raises SIGBUS. Returns whether the tables can be used. */
static bool prepare(struct host_code *code)
{
    struct stat now;
    if (!code->bytes || (stat(code->path, &now) == 0 && now.st_ino == code->status.st_ino &&
                         code_version_of_file(&now) != code_version_of_file(&code->status))) {
        unmap_file(code);
        map_file(code);
    }
    if (code->bytes && !code->is_read) {
        elf_version(EV_CURRENT);
        code->elf = elf_memory(code->bytes, (size_t)code->status.st_size);
        if (elf_kind(code->elf) == ELF_K_ELF && is_wanted_version(code))
            read_tables(code);
    }
    if (!code->is_read)
        unmap_file(code);
    return code->is_read;
}

static const char *symbol_at(const struct host_code *code, uint64_t address)
{
    size_t count = code->functions.size / sizeof(struct function);
    const struct function *function =
        count ? bsearch(&address, code->functions.data, count, sizeof *function, compare_address)
              : NULL;
    return function ? function->symbol : NULL;
}

/* clang writes no index of addresses. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit))
        return true;
    for (Dwarf_CU *each = NULL; !dwarf_get_units(dwarf, each, &each, NULL, NULL, unit, NULL);)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

static const char *text_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), &value) == 0 ? value : 0;
}

/* Makes `place` the inlined function's, and returns the place of the call to it. */
static struct host_place leave_inlined(Dwarf_Die *unit, Dwarf_Die *scope, struct host_place *place)
{
    struct host_place call = {place->symbol, place->folder, NULL,
                              (unsigned)number_of(scope, DW_AT_call_line)};
    Dwarf_Files *files;
    if (dwarf_getsrcfiles(unit, &files, NULL) == 0)
        call.file = dwarf_filesrc(files, number_of(scope, DW_AT_call_file), NULL, NULL);
    const char *linkage_name = text_of(scope, DW_AT_linkage_name);
    place->symbol = linkage_name ? linkage_name : text_of(scope, DW_AT_name);
    return call;
}

/* An inlined function's own scopes lead to where it was defined, so those of the code are asked for
 * by a second call. */
static void add_inlined(Dwarf_Die *unit, uint64_t address, struct host_place *place,
                        struct buffer *places)
{
    Dwarf_Die *innermost = NULL;
    Dwarf_Die *scopes = NULL;
    int depth = dwarf_getscopes(unit, address, &innermost) > 0
                    ? dwarf_getscopes_die(innermost, &scopes)
                    : 0;
    for (int i = 0; i < depth && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
        if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
            continue;
        struct host_place call = leave_inlined(unit, &scopes[i], place);
        buffer_append(places, place, sizeof *place);
        *place = call;
    }
    free(innermost);
    free(scopes);
}

static void add_lines(Dwarf_Die *unit, uint64_t address, struct host_place *place,
                      struct buffer *places)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (row && dwarf_lineno(row, &line) == 0 && line > 0) {
        place->file = dwarf_linesrc(row, NULL, NULL);
        place->line = (unsigned)line;
    }
    place->folder = text_of(unit, DW_AT_comp_dir);
    add_inlined(unit, address, place, places);
}

void host_code_find(struct host_code *code, uint64_t address, struct buffer *places)
{
    bool is_usable = code && prepare(code);
    struct host_place place = {.symbol = is_usable ? symbol_at(code, address) : NULL};
    Dwarf_Die unit;
    if (is_usable && code->dwarf && find_unit(code->dwarf, address, &unit))
        add_lines(&unit, address, &place, places);
    buffer_append(places, &place, sizeof place);
}
