#include "elf_file.h"

/* Bounds every walk over the sections, also where the size of the file is not known. */
enum { MOST_SECTIONS = (1 << 24) - 1 };

bool elf_file_holds(const struct elf_file *file, const Elf64_Shdr *section)
{
    size_t size = file->bytes.size;
    return section->sh_offset <= size && section->sh_size <= size - section->sh_offset;
}

Elf64_Shdr elf_file_section(const struct elf_file *file, uint32_t index)
{
    Elf64_Shdr section = {0};
    if (index < file->section_count)
        span_read(file->bytes, file->header.e_shoff + index * sizeof section, &section,
                  sizeof section);
    return section;
}

struct span elf_file_data(const struct elf_file *file, uint32_t index)
{
    Elf64_Shdr section = elf_file_section(file, index);
    if (!index || section.sh_type == SHT_NOBITS || !elf_file_holds(file, &section))
        return (struct span){"", 0};
    return (struct span){file->bytes.data + section.sh_offset, section.sh_size};
}

static const char *name_at(struct span names, uint32_t offset)
{
    return offset < names.size ? names.data + offset : "";
}

const char *elf_file_section_name(const struct elf_file *file, uint32_t index)
{
    return name_at(file->section_names, elf_file_section(file, index).sh_name);
}

Elf64_Sym elf_file_symbol(const struct elf_file *file, uint32_t index)
{
    Elf64_Sym symbol = {0};
    span_read(file->symbols, index * sizeof symbol, &symbol, sizeof symbol);
    return symbol;
}

const char *elf_file_symbol_name(const struct elf_file *file, uint32_t index)
{
    return name_at(file->symbol_names, elf_file_symbol(file, index).st_name);
}

uint32_t elf_file_find_section(const struct elf_file *file, const char *name)
{
    for (uint32_t i = 1; i < file->section_count; i++)
        if (strcmp(elf_file_section_name(file, i), name) == 0)
            return i;
    return 0;
}

uint32_t elf_file_find_type(const struct elf_file *file, uint32_t section_type)
{
    for (uint32_t i = 1; i < file->section_count; i++)
        if (elf_file_section(file, i).sh_type == section_type)
            return i;
    return 0;
}

uint32_t elf_file_find_symbol(const struct elf_file *file, const char *name, bool defined)
{
    for (uint32_t i = 1; i < file->symbol_count; i++)
        if ((elf_file_symbol(file, i).st_shndx != SHN_UNDEF) == defined &&
            strcmp(elf_file_symbol_name(file, i), name) == 0)
            return i;
    return 0;
}

bool elf_file_next_relocation(const struct elf_file *file, uint32_t section, size_t *cursor,
                              Elf64_Rela *relocation)
{
    size_t size = relocation_size(elf_file_section(file, section).sh_type);
    *relocation = (Elf64_Rela){0};
    *cursor += size;
    return span_read(elf_file_data(file, section), *cursor - size, relocation, size);
}

/* Empty unless the section is a string table that ends in a NUL, so that every name in it ends. */
static struct span string_table(const struct elf_file *file, uint32_t section)
{
    struct span names = elf_file_data(file, section);
    bool is_sound = elf_file_section(file, section).sh_type == SHT_STRTAB && names.size &&
                    !names.data[names.size - 1];
    return is_sound ? names : span_of("");
}

enum elf_status elf_file_open(struct elf_file *file, struct span bytes)
{
    *file = (struct elf_file){.bytes = bytes};
    const Elf64_Ehdr *header = &file->header;
    if (!span_read(bytes, 0, &file->header, sizeof *header))
        return ELF_CUT_SHORT;
    if (memcmp(header->e_ident, ELFMAG, SELFMAG) != 0 || header->e_ident[EI_CLASS] != ELFCLASS64 ||
        header->e_ident[EI_DATA] != ELFDATA2LSB)
        return ELF_FOREIGN;

    /* Numbers that are too large for the ELF header are kept in section 0. */
    Elf64_Shdr first;
    if (header->e_shentsize != sizeof first)
        return ELF_DAMAGED;
    if (!header->e_shoff || !span_read(bytes, header->e_shoff, &first, sizeof first))
        return ELF_CUT_SHORT;
    uint64_t count = header->e_shnum ? header->e_shnum : first.sh_size;
    if (count > (bytes.size - header->e_shoff) / sizeof first)
        return ELF_CUT_SHORT;
    if (count > MOST_SECTIONS)
        return ELF_DAMAGED;
    file->section_count = (uint32_t)count;
    file->shstrtab = header->e_shstrndx == SHN_XINDEX ? first.sh_link : header->e_shstrndx;
    file->section_names = string_table(file, file->shstrtab);
    return ELF_SOUND;
}

bool elf_file_use_symbols(struct elf_file *file, uint32_t section)
{
    file->symtab = section;
    file->strtab = elf_file_section(file, section).sh_link;
    file->symbols = elf_file_data(file, section);
    file->symbol_names = string_table(file, file->strtab);
    size_t count = file->symbols.size / sizeof(Elf64_Sym);
    if (!file->symbol_names.size || count > UINT32_MAX || file->symbols.size % sizeof(Elf64_Sym))
        file->symbols.size = count = 0;
    file->symbol_count = (uint32_t)count;
    return count;
}
