#include "cubin_format.h"

uint32_t cubin_function_of(const struct elf_file *file, uint32_t section)
{
    Elf64_Shdr text = elf_file_section(file, section);
    uint32_t symbol = text.sh_info & TEXT_SYMBOL_MASK;
    bool is_text = text.sh_type == SHT_PROGBITS && text.sh_flags & SHF_EXECINSTR;
    return is_text && symbol < file->symbol_count ? symbol : 0;
}

bool attribute_next(struct span info, size_t *cursor, struct attribute *attribute)
{
    if (!span_read(info, *cursor, &attribute->header, sizeof attribute->header))
        return false;
    size_t start = *cursor + sizeof attribute->header;
    size_t size = attribute->header.format == EIFMT_SIZED ? attribute->header.value : 0;
    if (size > info.size - start)
        return false;
    attribute->payload = (struct span){info.data + start, size};
    *cursor = start + size;
    return true;
}

bool attribute_is_in(struct span info, uint8_t kind)
{
    struct attribute attribute;
    for (size_t at = 0; attribute_next(info, &at, &attribute);)
        if (attribute.header.kind == kind)
            return true;
    return false;
}

uint32_t cubin_toolkit(const struct elf_file *file)
{
    uint32_t version = 0;
    for (uint32_t i = 1; !version && i < file->section_count; i++) {
        if (elf_file_section(file, i).sh_type != SHT_CUDA_INFO)
            continue;
        struct attribute attribute;
        for (size_t at = 0; attribute_next(elf_file_data(file, i), &at, &attribute);)
            if (attribute.header.kind == EIATTR_CUDA_API_VERSION)
                span_read(attribute.payload, 0, &version, sizeof version);
    }
    return version;
}

unsigned cubin_sm(const Elf64_Ehdr *header)
{
    return (header->e_flags >> (has_wide_flags(header) ? 8 : 0)) & 0xff;
}

/* Whether a section is one whose entries we step through. */
static bool is_walked(const Elf64_Shdr *section)
{
    return is_relocation_section(section) || section->sh_type == SHT_CUDA_INFO ||
           section->sh_type == SHT_CUDA_CALLGRAPH;
}

/* Checks the sections that we read. If those that are walked shared their bytes, a walk over all of
 * them could take quadratic time. */
static const char *check_sections(const struct elf_file *file)
{
    size_t walked = 0;
    for (uint32_t i = 1; i < file->section_count; i++) {
        Elf64_Shdr section = elf_file_section(file, i);
        if ((is_walked(&section) || section.sh_type == SHT_PROGBITS) &&
            !elf_file_holds(file, &section))
            return "a section lies outside the cubin";
        walked += is_walked(&section) ? section.sh_size : 0;
        if (walked > file->bytes.size)
            return "the cubin's sections overlap";
    }
    return NULL;
}

const char *cubin_open(struct elf_file *file, const void *bytes, size_t size)
{
    enum elf_status status = elf_file_open(file, (struct span){bytes, size});
    if (status == ELF_FOREIGN || file->header.e_machine != EM_CUDA)
        return "not a 64-bit cubin";
    if (status != ELF_SOUND)
        return "the cubin's section table is missing or cut short";
    const char *error = check_sections(file);
    if (error)
        return error;
    if (!elf_file_use_symbols(file, elf_file_find_type(file, SHT_SYMTAB)) ||
        file->symbol_count > TEXT_SYMBOL_MASK / 2)
        return "the cubin's symbol table is missing or damaged";
    return file->section_names.size ? NULL : "a string table of the cubin is damaged";
}

static size_t further(size_t end, uint64_t offset, uint64_t size)
{
    return offset + size > end ? offset + size : end;
}

size_t cubin_extent(const void *bytes)
{
    struct elf_file file;
    if (elf_file_open(&file, (struct span){bytes, PTRDIFF_MAX}) != ELF_SOUND ||
        file.header.e_machine != EM_CUDA)
        return 0;
    const Elf64_Ehdr *header = &file.header;
    size_t end = further(sizeof *header, header->e_shoff, file.section_count * sizeof(Elf64_Shdr));
    end = further(end, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
    for (uint32_t i = 1; i < file.section_count; i++) {
        /* Like NOBITS, some of NVIDIA's own section types have a size but no bytes in the file. */
        Elf64_Shdr section = elf_file_section(&file, i);
        if (section.sh_type != SHT_NOBITS && (section.sh_type < SHT_LOPROC || is_walked(&section)))
            end = further(end, section.sh_offset, section.sh_size);
    }
    return end;
}
