/*
 * Every function of a cubin starts at address 0, and only relocations tell which function a run of
 * rows in .debug_line belongs to. So the relocations are applied as if each section lay at its
 * index times 2^32.
 */
#include "line_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/vector.h"
#include "image/cubin_format.h"
#include "line_program.h"

enum { SECTION_SHIFT = 32, DEEPEST_SCOPE = 512 };

/* -lineinfo marks inlined calls in the rows, and -G describes them in .debug_info, like this. */
struct inlined_call {
    uint64_t address, end;
    unsigned depth;
    struct source_place place;
    const struct inlined_call *outer; /* The innermost other call that covers `address`. */
};

struct line_table {
    VECTOR(uint64_t) symbols; /* The address of each symbol, by its index. */
    struct line_programs programs;
    VECTOR(struct line_row) rows;      /* The rows that cover instructions, sorted by address. */
    VECTOR(struct inlined_call) calls; /* Sorted by address, and then by depth. */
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

static struct source_place place_in(const struct source_file *file, unsigned line)
{
    return (struct source_place){file->path, file->name, line, file->modified};
}

static uint64_t number_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), &value) == 0 ? value : 0;
}

static void add_call(struct line_table *table, Dwarf_Die *die, uint64_t unit, unsigned depth)
{
    const struct source_file *file =
        line_programs_file(&table->programs, unit, number_of(die, DW_AT_call_file));
    unsigned line = (unsigned)number_of(die, DW_AT_call_line);
    struct inlined_call call = {.depth = depth};
    if (!file || !line || dwarf_lowpc(die, &call.address) != 0 || dwarf_highpc(die, &call.end) != 0)
        return;
    call.place = place_in(file, line);
    vector_push(&table->calls, call);
}

/* `unit` is the offset of the line program whose files the calls refer to. */
// NOLINTNEXTLINE(misc-no-recursion): DEEPEST_SCOPE bounds it.
static void add_calls_under(struct line_table *table, Dwarf_Die *parent, uint64_t unit,
                            unsigned depth)
{
    Dwarf_Die die;
    if (depth == DEEPEST_SCOPE || dwarf_child(parent, &die) != 0)
        return;
    do {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine)
            add_call(table, &die, unit, depth);
        add_calls_under(table, &die, unit, depth + 1);
    } while (dwarf_siblingof(&die, &die) == 0);
}

static void read_calls(struct line_table *table, struct buffer *cubin)
{
    elf_version(EV_CURRENT);
    Elf *elf = elf_memory(cubin->data, cubin->size);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    Dwarf_Die top;
    size_t header;
    for (Dwarf_Off at = 0, next; dwarf_nextcu(dwarf, at, &next, &header, NULL, NULL, NULL) == 0;
         at = next)
        if (dwarf_offdie(dwarf, at + header, &top))
            add_calls_under(table, &top, number_of(&top, DW_AT_stmt_list), 0);
    dwarf_end(dwarf);
    elf_end(elf);
}

static int compare_calls(const void *left, const void *right)
{
    const struct inlined_call *a = left, *b = right;
    if (a->address != b->address)
        return a->address < b->address ? -1 : 1;
    return (a->depth > b->depth) - (a->depth < b->depth);
}

/* The first of `call` and its outer calls that covers `address`, or NULL. None of them may start
 * after `address`. */
static const struct inlined_call *covering(const struct inlined_call *call, uint64_t address)
{
    while (call && address >= call->end)
        call = call->outer;
    return call;
}

static void nest_calls(struct line_table *table)
{
    struct inlined_call *calls = table->calls.items;
    if (calls)
        qsort(calls, table->calls.count, sizeof *calls, compare_calls);
    for (size_t i = 1; calls && i < table->calls.count; i++)
        calls[i].outer = covering(&calls[i - 1], calls[i].address);
}

static const struct inlined_call *innermost_call(const struct line_table *table, uint64_t address)
{
    size_t low = 0;
    for (size_t high = table->calls.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (table->calls.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? covering(&table->calls.items[low - 1], address) : NULL;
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

/* False if the cubin has no .debug_line, or memory ran out. */
static bool read_cubin(struct line_table *table, const void *bytes, size_t size, bool is_loaded)
{
    struct elf_file cubin;
    if (elf_file_open(&cubin, (struct span){bytes, size}) != ELF_SOUND)
        return false;
    uint32_t debug_line = elf_file_find_section(&cubin, ".debug_line");
    uint32_t debug_info = elf_file_find_section(&cubin, ".debug_info");
    struct span lines = elf_file_data(&cubin, debug_line);
    struct buffer copy = {0};
    if (!debug_line || !lines.size || !span_assign(&copy, cubin.bytes))
        return false;
    read_symbols(table, &cubin);
    for (uint32_t i = 1; !is_loaded && i < cubin.section_count; i++) {
        Elf64_Shdr section = elf_file_section(&cubin, i);
        if (is_relocation_section(&section) && section.sh_info &&
            (section.sh_info == debug_line || section.sh_info == debug_info))
            relocate(table, &cubin, i, copy.data);
    }
    lines.data = copy.data + (lines.data - cubin.bytes.data);
    bool is_read = line_programs_read(&table->programs, lines);
    if (debug_info)
        read_calls(table, &copy);
    buffer_free(&copy);
    return is_read && !table->symbols.failed && !table->calls.failed;
}

static struct line_table *make_table(const void *cubin, size_t size, bool is_loaded)
{
    struct line_table *table = calloc(1, sizeof *table);
    if (!table)
        return NULL;
    /* Rows in section 0 are of functions that the linker dropped, or the driver has not loaded. */
    if (read_cubin(table, cubin, size, is_loaded))
        VECTOR_EACH (row, &table->programs.rows)
            if (row->line && row->end > row->address && row->address >> SECTION_SHIFT)
                vector_push(&table->rows, *row);
    if (!table->rows.count || table->rows.failed) {
        line_table_free(table);
        return NULL;
    }
    qsort(table->rows.items, table->rows.count, sizeof *table->rows.items, compare_rows);
    nest_calls(table);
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
    vector_free(&table->calls);
    line_programs_free(&table->programs);
    free(table);
}

static const struct line_row *row_at(const struct line_table *table, uint64_t address)
{
    return bsearch(&address, table->rows.items, table->rows.count, sizeof *table->rows.items,
                   compare_address);
}

bool line_table_find(const struct line_table *table, uint32_t symbol, uint64_t offset,
                     const char **file, unsigned *line)
{
    uint64_t address;
    if (!offset || offset > UINT32_MAX || !find_symbol(table, symbol, &address))
        return false;
    /* The instruction after a call may belong to the next line, so look one byte earlier. */
    const struct line_row *row = row_at(table, address + offset - 1);
    if (!row)
        return false;
    *file = table->programs.files.items[row->file].name;
    *line = row->line;
    return true;
}

static void extend_chain(struct inline_chain *chain, struct source_place place)
{
    if (chain->count == LONGEST_CHAIN)
        memmove(&chain->places[1], &chain->places[2], (--chain->count - 1) * sizeof place);
    chain->places[chain->count++] = place;
}

bool line_table_chain_at(const struct line_table *table, uint64_t address,
                         struct inline_chain *chain)
{
    chain->count = 0;
    const struct line_row *first = table ? row_at(table, address) : NULL;
    if (!first)
        return false;
    const struct line_programs *programs = &table->programs;
    for (const struct line_row *row = first; row;
         row = row->caller ? &programs->rows.items[row->caller - 1] : NULL)
        if (row->line)
            extend_chain(chain, place_in(&programs->files.items[row->file], row->line));
    const struct inlined_call *call = first->caller ? NULL : innermost_call(table, address);
    /* A call's range starts an instruction early, on the line of the call itself. */
    if (call && call->place.path == chain->places[0].path && call->place.line == first->line)
        call = covering(call->outer, address);
    for (; call; call = covering(call->outer, address))
        extend_chain(chain, call->place);
    return true;
}

bool line_table_chain(const struct line_table *table, uint32_t symbol, uint64_t offset,
                      struct inline_chain *chain)
{
    uint64_t address;
    chain->count = 0;
    return table && offset <= UINT32_MAX && find_symbol(table, symbol, &address) &&
           line_table_chain_at(table, address + offset, chain);
}
