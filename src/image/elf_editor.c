#include "elf_editor.h"

#include <stdlib.h>

enum { SECTION_ALIGNMENT = 128, TABLE_ALIGNMENT = 8 };

const char *elf_editor_begin(struct elf_editor *editor, const struct elf_file *file,
                             uint32_t new_sections)
{
    const Elf64_Ehdr *header = &file->header;
    if (file->section_count + new_sections >= SHN_LORESERVE)
        return "the cubin has too many sections to add to (the limit is about 65,000)";
    if (header->e_phoff > file->bytes.size ||
        header->e_phnum * sizeof(Elf64_Phdr) > file->bytes.size - header->e_phoff)
        return "the cubin's program headers are cut short";

    *editor = (struct elf_editor){
        .file = file,
        .flags = header->e_flags,
        .sections = calloc(file->section_count + new_sections, sizeof *editor->sections),
        .section_count = file->section_count,
        .symbol_count = file->symbol_count,
    };
    if (!editor->sections)
        return OUT_OF_MEMORY;
    for (uint32_t i = 0; i < file->section_count; i++)
        editor->sections[i].header = elf_file_section(file, i);
    return NULL;
}

struct buffer *elf_editor_content(struct elf_editor *editor, uint32_t section)
{
    struct edited_section *edited = &editor->sections[section];
    if (!edited->is_changed) {
        struct span old = elf_file_data(editor->file, section);
        buffer_append(&edited->content, old.data, old.size);
        edited->is_changed = true;
    }
    return &edited->content;
}

static uint32_t add_name(struct elf_editor *editor, uint32_t table, const char *prefix,
                         const char *name)
{
    struct buffer *names = elf_editor_content(editor, table);
    size_t offset = names->size;
    buffer_puts(names, prefix);
    buffer_append(names, name, strlen(name) + 1);
    return (uint32_t)offset;
}

uint32_t elf_editor_add_section(struct elf_editor *editor, const char *prefix, const char *name,
                                Elf64_Shdr header)
{
    header.sh_name = add_name(editor, editor->file->shstrtab, prefix, name);
    editor->sections[editor->section_count] =
        (struct edited_section){.header = header, .is_changed = true};
    return editor->section_count++;
}

struct buffer *elf_editor_relocations(struct elf_editor *editor, uint32_t type, uint32_t target,
                                      const char *target_name)
{
    for (uint32_t i = 1; i < editor->section_count; i++) {
        const Elf64_Shdr *header = &editor->sections[i].header;
        if (header->sh_type == type && header->sh_info == target)
            return elf_editor_content(editor, i);
    }
    Elf64_Shdr header = {
        .sh_type = type,
        .sh_flags = SHF_INFO_LINK,
        .sh_link = editor->file->symtab,
        .sh_info = target,
        .sh_addralign = TABLE_ALIGNMENT,
        .sh_entsize = relocation_size(type),
    };
    const char *prefix = type == SHT_RELA ? ".rela" : ".rel";
    return elf_editor_content(editor, elf_editor_add_section(editor, prefix, target_name, header));
}

uint32_t elf_editor_add_symbol(struct elf_editor *editor)
{
    buffer_pad(elf_editor_content(editor, editor->file->symtab), sizeof(Elf64_Sym));
    return editor->symbol_count++;
}

void elf_editor_set_symbol(struct elf_editor *editor, uint32_t index, const char *name,
                           Elf64_Sym symbol)
{
    symbol.st_name = add_name(editor, editor->file->strtab, "", name);
    struct buffer *symbols = elf_editor_content(editor, editor->file->symtab);
    if (!symbols->failed)
        memcpy(symbols->data + index * sizeof symbol, &symbol, sizeof symbol);
}

static void write_section(struct edited_section *section, struct buffer *out)
{
    buffer_align(out, SECTION_ALIGNMENT);
    section->header.sh_offset = out->size;
    section->header.sh_size = section->content.size;
    buffer_append(out, section->content.data, section->content.size);
    out->failed |= section->content.failed;
    buffer_free(&section->content);
}

/* Appends the section headers and the program headers. They come last, because the driver takes
 * their end for the end of the file. The driver loads by section, so the program headers may go on
 * describing the original bytes. */
static void write_tables(const struct elf_editor *editor, struct buffer *out)
{
    const struct elf_file *file = editor->file;
    Elf64_Ehdr header = file->header;
    buffer_align(out, TABLE_ALIGNMENT);
    header.e_flags = editor->flags;
    header.e_shoff = out->size;
    header.e_shnum = (Elf64_Half)editor->section_count;
    for (uint32_t i = 0; i < editor->section_count; i++)
        buffer_append(out, &editor->sections[i].header, sizeof(Elf64_Shdr));

    header.e_phoff = header.e_phnum ? out->size : 0;
    buffer_append(out, file->bytes.data + file->header.e_phoff,
                  header.e_phnum * sizeof(Elf64_Phdr));
    if (!out->failed)
        memcpy(out->data, &header, sizeof header);
}

const char *elf_editor_finish(struct elf_editor *editor, struct buffer *out)
{
    buffer_append(out, editor->file->bytes.data, editor->file->bytes.size);
    for (uint32_t i = 0; i < editor->section_count; i++)
        if (editor->sections[i].is_changed)
            write_section(&editor->sections[i], out);
    write_tables(editor, out);
    free(editor->sections);
    return out->failed ? OUT_OF_MEMORY : NULL;
}
