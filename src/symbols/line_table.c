/*
 * Every function of a cubin starts at address 0, and only relocations tell which function a run of
 * rows in .debug_line belongs to. So the relocations are applied as if each section lay at its
 * index times 2^32.
 */
#include "line_table.h"

#include <elfutils/libdw.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/table.h"
#include "base/vector.h"
#include "image/cubin_format.h"

enum { SECTION_SHIFT = 32 };

/* The source line of the instructions from `address` up to `end`. */
struct line_row {
    uint64_t address;
    uint64_t end;
    const char *file;
    unsigned line;
};

struct line_table {
    VECTOR(uint64_t) symbols;     /* The address of each symbol, by its index. */
    VECTOR(struct line_row) rows; /* Sorted by address. */
    struct table files;
};

static bool find_symbol(const struct line_table *table, uint64_t symbol, uint64_t *address)
{
    if (symbol >= table->symbols.count)
        return false;
    *address = table->symbols.items[symbol];
    return true;
}

static void read_symbols(struct line_table *table, struct elf_file *cubin)
{
    elf_file_use_symbols(cubin, elf_file_find_type(cubin, SHT_SYMTAB));
    for (uint32_t i = 0; i < cubin->symbol_count; i++) {
        Elf64_Sym symbol = elf_file_symbol(cubin, i);
        vector_push(&table->symbols,
                    ((uint64_t)symbol.st_shndx << SECTION_SHIFT) + symbol.st_value);
    }
}

/* Applies one section of relocations to `copy`, which has the same bytes as the cubin. */
static void relocate(const struct line_table *table, const struct elf_file *cubin, uint32_t section,
                     char *copy)
{
    Elf64_Shdr header = elf_file_section(cubin, section);
    struct span target = elf_file_data(cubin, header.sh_info);
    Elf64_Rela entry;
    for (size_t at = 0; elf_file_next_relocation(cubin, section, &at, &entry);) {
        uint64_t address, held;
        if (ELF64_R_TYPE(entry.r_info) != R_CUDA_64 ||
            !span_read(target, entry.r_offset, &held, sizeof held) ||
            !find_symbol(table, ELF64_R_SYM(entry.r_info), &address))
            continue;
        /* The addend of a .rel entry is what the place already holds. */
        address += header.sh_type == SHT_RELA ? (uint64_t)entry.r_addend : held;
        memcpy(copy + (target.data - cubin->bytes.data) + entry.r_offset, &address, sizeof address);
    }
}

/* libdw gives the same pointer for the same file, so `path` itself serves as the key. */
static const char *keep_file_name(struct line_table *table, const char *path)
{
    char *name = table_get(&table->files, (uintptr_t)path);
    if (name)
        return name;
    name = strdup(basename(path));
    if (name && table_put(&table->files, (uintptr_t)path, name))
        return name;
    free(name);
    return NULL;
}

/* Inlined calls give several rows at one address. Only the last of them, the innermost call, covers
 * any instructions and is kept. Rows in section 0 are of functions that the linker dropped. */
static void add_row(struct line_table *table, Dwarf_Line *line, Dwarf_Line *next)
{
    struct line_row row = {0};
    bool is_end;
    int number;
    const char *path = dwarf_linesrc(line, NULL, NULL);
    if (!path || dwarf_lineendsequence(line, &is_end) != 0 || is_end ||
        dwarf_lineno(line, &number) != 0 || number <= 0 ||
        dwarf_lineaddr(line, &row.address) != 0 || dwarf_lineaddr(next, &row.end) != 0 ||
        row.end <= row.address || !(row.address >> SECTION_SHIFT))
        return;
    row.line = (unsigned)number;
    row.file = keep_file_name(table, path);
    if (row.file)
        vector_push(&table->rows, row);
}

/* With -lineinfo there is no .debug_info to lead to the line programs, so they are read in turn. */
static void read_rows(struct line_table *table, struct buffer *cubin)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(cubin->data, cubin->size);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_CU *unit = NULL;
    Dwarf_Lines *lines;
    size_t count;
    for (Dwarf_Off at = 0, next;
         dwarf_next_lines(dwarf, at, &next, &unit, NULL, NULL, &lines, &count) == 0; at = next)
        for (size_t i = 1; i < count; i++)
            add_row(table, dwarf_onesrcline(lines, i - 1), dwarf_onesrcline(lines, i));
    dwarf_end(dwarf);
    elf_end(elf);
}

static int compare_rows(const void *left, const void *right)
{
    uint64_t a = ((const struct line_row *)left)->address;
    uint64_t b = ((const struct line_row *)right)->address;
    return (a > b) - (a < b);
}

static int compare_address(const void *key, const void *element)
{
    uint64_t address = *(const uint64_t *)key;
    const struct line_row *row = element;
    return (address >= row->end) - (address < row->address);
}

static void read_cubin(struct line_table *table, const void *bytes, size_t size, bool is_loaded)
{
    struct elf_file cubin;
    if (elf_file_open(&cubin, (struct span){bytes, size}) != ELF_SOUND)
        return;
    uint32_t debug_line = elf_file_find_section(&cubin, ".debug_line");
    struct buffer copy = {0};
    if (!debug_line || !span_assign(&copy, cubin.bytes))
        return;
    read_symbols(table, &cubin);
    for (uint32_t i = 1; !is_loaded && i < cubin.section_count; i++) {
        Elf64_Shdr section = elf_file_section(&cubin, i);
        if (is_relocation_section(&section) && section.sh_info == debug_line)
            relocate(table, &cubin, i, copy.data);
    }
    read_rows(table, &copy);
    buffer_free(&copy);
}

static struct line_table *make_table(const void *cubin, size_t size, bool is_loaded)
{
    struct line_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    read_cubin(table, cubin, size, is_loaded);
    if (!table->rows.count || table->rows.failed || table->symbols.failed) {
        line_table_free(table);
        return NULL;
    }
    qsort(table->rows.items, table->rows.count, sizeof *table->rows.items, compare_rows);
    return table;
}

struct line_table *line_table_new(const void *cubin, size_t size)
{
    return make_table(cubin, size, false);
}

struct line_table *line_table_of_loaded(const void *cubin, size_t size)
{
    return make_table(cubin, size, true);
}

void line_table_free(struct line_table *table)
{
    if (!table)
        return;
    vector_free(&table->symbols);
    vector_free(&table->rows);
    table_free(&table->files, free);
    free(table);
}

bool line_table_find(const struct line_table *table, uint32_t symbol, uint64_t offset,
                     const char **file, unsigned *line)
{
    uint64_t address;
    if (!offset || offset > UINT32_MAX || !find_symbol(table, symbol, &address))
        return false;
    /* The instruction after a call may belong to the next line, so look one byte earlier. */
    return line_table_find_address(table, address + offset - 1, file, line);
}

bool line_table_find_address(const struct line_table *table, uint64_t address, const char **file,
                             unsigned *line)
{
    const struct line_row *row =
        bsearch(&address, table->rows.items, table->rows.count, sizeof *row, compare_address);
    if (!row)
        return false;
    *file = row->file;
    *line = row->line;
    return true;
}
