/*
 * Reads a 64-bit little-endian ELF file in place: a cubin, a core dump or a host program. It
 * allocates nothing, assumes no alignment and trusts no number in the file. libelf cannot serve,
 * because the shim reads cubins and must not bring elfutils into the application.
 */
#ifndef CUSCRIBE_BASE_ELF_FILE_H
#define CUSCRIBE_BASE_ELF_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "span.h"

struct elf_file {
    struct span bytes;
    Elf64_Ehdr header;
    uint32_t section_count;
    uint32_t shstrtab;         /* The index of the section with the sections' names. */
    struct span section_names; /* Empty if that section is damaged. */

    /* Set by elf_file_use_symbols(). `symtab` and `strtab` are section indices. */
    uint32_t symtab, strtab;
    uint32_t symbol_count;
    struct span symbols, symbol_names;
};

enum elf_status { ELF_SOUND, ELF_FOREIGN, ELF_CUT_SHORT, ELF_DAMAGED };

/* Checks the ELF header and the section table. Whatever the result, `file->header` is the start of
 * `bytes`, or zeros if `bytes` is too short for a header. */
enum elf_status elf_file_open(struct elf_file *file, struct span bytes);

/* Chooses the symbol table that the functions below read. False if that section or its string table
 * is missing or damaged; the file then has no symbols. */
bool elf_file_use_symbols(struct elf_file *file, uint32_t section);

/* Whether the bytes that a section header claims are all in the file. */
bool elf_file_holds(const struct elf_file *file, const Elf64_Shdr *section);

/* An index or offset that is out of range gives zeros, an empty span or an empty name. */
Elf64_Shdr elf_file_section(const struct elf_file *file, uint32_t index);
struct span elf_file_data(const struct elf_file *file, uint32_t index);
const char *elf_file_section_name(const struct elf_file *file, uint32_t index);
Elf64_Sym elf_file_symbol(const struct elf_file *file, uint32_t index);
const char *elf_file_symbol_name(const struct elf_file *file, uint32_t index);

/* Each returns the index of the first section or symbol that matches, or 0 if none does. */
uint32_t elf_file_find_section(const struct elf_file *file, const char *name);
uint32_t elf_file_find_type(const struct elf_file *file, uint32_t section_type);
uint32_t elf_file_find_symbol(const struct elf_file *file, const char *name, bool defined);

/* Steps through a .rel or .rela section: start `*cursor` at 0. A .rel entry gets an addend of 0. */
bool elf_file_next_relocation(const struct elf_file *file, uint32_t section, size_t *cursor,
                              Elf64_Rela *relocation);

static inline bool is_relocation_section(const Elf64_Shdr *section)
{
    return section->sh_type == SHT_REL || section->sh_type == SHT_RELA;
}

static inline size_t relocation_size(uint32_t section_type)
{
    return section_type == SHT_RELA ? sizeof(Elf64_Rela) : sizeof(Elf64_Rel);
}

#endif
