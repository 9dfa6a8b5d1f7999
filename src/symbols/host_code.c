#include "host_code.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/elf_file.h"
#include "base/table.h"
#include "code_version.h"

struct host_function {
    uint64_t address;
    uint64_t size;
    const char *symbol;
};

struct host_code {
    uint64_t version;
    char *bytes;        /* The mapped file, or NULL. */
    struct stat status; /* Of the file, when it was mapped. */
    bool is_read;
    VECTOR(struct host_function) functions; /* Sorted by address. */
    Elf *elf;                               /* Only for libdw, which takes no plain bytes. */
    Dwarf *dwarf;
    /* A host_place_list for each address that was asked for. libdw takes milliseconds to find one
     * in C++ code, and thousands of stacks can share an address. */
    struct table found;
    char path[];
};

/* Reads no page yet, since another process may be overwriting the file. The mapping is private and
 * writable, because libelf may write to it. */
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

static void free_places(void *places)
{
    vector_free((host_place_list *)places);
    free(places);
}

static void unmap_file(struct host_code *code)
{
    table_free(&code->found, free_places);
    dwarf_end(code->dwarf);
    elf_end(code->elf);
    vector_free(&code->functions);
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

static void read_functions(struct host_code *code, struct elf_file *file, uint32_t section_type)
{
    elf_file_use_symbols(file, elf_file_find_type(file, section_type));
    for (uint32_t i = 0; i < file->symbol_count; i++) {
        Elf64_Sym symbol = elf_file_symbol(file, i);
        const char *name = elf_file_symbol_name(file, i);
        if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_size && *name)
            vector_push(&code->functions,
                        (struct host_function){symbol.st_value, symbol.st_size, name});
    }
}

static int by_address(const void *left, const void *right)
{
    uint64_t a = ((const struct host_function *)left)->address;
    uint64_t b = ((const struct host_function *)right)->address;
    return (a > b) - (a < b);
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct host_function *function = element;
    return address < function->address ? -1 : address - function->address >= function->size;
}

static bool is_wanted_version(const struct host_code *code, const struct elf_file *file)
{
    const Elf64_Ehdr *header = &file->header;
    size_t size = file->bytes.size;
    Elf64_Phdr part;
    for (size_t i = 0;
         i < header->e_phnum &&
         span_read(file->bytes, header->e_phoff + i * sizeof part, &part, sizeof part);
         i++)
        if (part.p_type == PT_NOTE && part.p_offset <= size &&
            part.p_filesz <= size - part.p_offset &&
            code_version_in_notes(code->bytes + part.p_offset, part.p_filesz, part.p_align) ==
                code->version)
            return code->version != 0;
    return code->version == code_version_of_file(&code->status);
}

static void read_tables(struct host_code *code)
{
    struct elf_file file;
    if (elf_file_open(&file, (struct span){code->bytes, (size_t)code->status.st_size}) !=
            ELF_SOUND ||
        !is_wanted_version(code, &file))
        return;
    read_functions(code, &file, SHT_DYNSYM);
    read_functions(code, &file, SHT_SYMTAB);
    if (code->functions.count)
        qsort(code->functions.items, code->functions.count, sizeof *code->functions.items,
              by_address);
    elf_version(EV_CURRENT);
    code->elf = elf_memory(code->bytes, file.bytes.size);
    code->dwarf = dwarf_begin_elf(code->elf, DWARF_C_READ, NULL);
    code->is_read = true;
}

/* Returns whether the tables can be used. The file is mapped anew if it was overwritten in place,
 * as by cp: it has then changed under its mapping, and a read past its new end would
 * raise SIGBUS. */
static bool prepare(struct host_code *code)
{
    struct stat now;
    if (!code->bytes || (stat(code->path, &now) == 0 && now.st_ino == code->status.st_ino &&
                         code_version_of_file(&now) != code_version_of_file(&code->status))) {
        unmap_file(code);
        map_file(code);
    }
    if (code->bytes && !code->is_read)
        read_tables(code);
    if (!code->is_read)
        unmap_file(code);
    return code->is_read;
}

static const char *symbol_at(const struct host_code *code, uint64_t address)
{
    size_t count = code->functions.count;
    const struct host_function *function =
        count ? bsearch(&address, code->functions.items, count, sizeof *function, compare_address)
              : NULL;
    return function ? function->symbol : NULL;
}

/* dwarf_addrdie() needs .debug_aranges, which clang does not write, so each unit may be asked. */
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

/* Gives `place` the name of the inlined function `scope`, and returns the place of the call
 * to it. */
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

/* For an inlined function, dwarf_getscopes() gives the scopes around its definition. The scopes
 * around the inlined code take a second call, to dwarf_getscopes_die(). */
static void add_inlined(Dwarf_Die *unit, uint64_t address, struct host_place *place,
                        host_place_list *places)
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
        vector_push(places, *place);
        *place = call;
    }
    free(innermost);
    free(scopes);
}

static void add_lines(Dwarf_Die *unit, uint64_t address, struct host_place *place,
                      host_place_list *places)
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

static void add_places(const struct host_code *code, uint64_t address, host_place_list *places)
{
    struct host_place place = {.symbol = symbol_at(code, address)};
    Dwarf_Die unit;
    if (code->dwarf && find_unit(code->dwarf, address, &unit))
        add_lines(&unit, address, &place, places);
    vector_push(places, place);
}

void host_code_find(struct host_code *code, uint64_t address, host_place_list *places)
{
    if (!code || !prepare(code)) {
        vector_push(places, (struct host_place){0});
        return;
    }
    host_place_list *found = table_ensure(&code->found, address, sizeof *found);
    if (found && !found->count)
        add_places(code, address, found);
    places->failed |= !found || found->failed;
    for (size_t i = 0; found && i < found->count; i++)
        vector_push(places, found->items[i]);
}

enum { LARGEST_SOURCE = 16 << 20 };

static size_t read_line(FILE *file, uint64_t line, char text[SOURCE_LINE_SIZE])
{
    char *whole = NULL;
    size_t room = 0, size = 0;
    ssize_t length = 0;
    while (line-- && (length = getline(&whole, &room, file)) > 0)
        ;
    for (ssize_t at = 0; at < length && size < SOURCE_LINE_SIZE - 1; at++)
        if (size || !isspace((unsigned char)whole[at]))
            text[size++] = whole[at];
    free(whole);
    return size;
}

/* Only a regular file with an absolute path is read: we do not know what a relative path was
 * relative to, and a pipe could block. */
bool source_line_read(const char *path, uint64_t line, uint64_t ran_at, char text[SOURCE_LINE_SIZE])
{
    struct stat status;
    bool is_source =
        *path == '/' && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        status.st_size <= LARGEST_SOURCE &&
        (uint64_t)status.st_mtim.tv_sec * SECOND + (uint64_t)status.st_mtim.tv_nsec <= ran_at;
    FILE *file = is_source ? fopen(path, "re") : NULL;
    if (!file)
        return false;
    size_t size = read_line(file, line, text);
    fclose(file);
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    text[size] = '\0';
    return size;
}
