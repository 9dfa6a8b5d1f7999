/*
 * Edits a copy of a cubin. A changed section is appended to the file, so no other byte moves and no
 * index changes. A failed allocation is reported once, by elf_editor_finish().
 */
#ifndef CUSCRIBE_ELF_EDITOR_H
#define CUSCRIBE_ELF_EDITOR_H

#include "base/buffer.h"
#include "cubin_format.h"

struct edited_section {
    Elf64_Shdr header;
    struct buffer content;
    bool is_changed;
};

struct elf_editor {
    const struct elf_file *file;
    uint32_t flags; /* Becomes the result's e_flags. */
    struct edited_section *sections;
    uint32_t section_count;
    uint32_t symbol_count;
};

/* Starts an edit that adds at most `new_sections`. Returns NULL, or why the cubin cannot be edited;
 * after such a failure, elf_editor_finish() must not be called. */
const char *elf_editor_begin(struct elf_editor *editor, const struct elf_file *file,
                             uint32_t new_sections);

/* Writes the cubin to the empty buffer `out`, and frees the editor. Returns NULL, or an error. */
const char *elf_editor_finish(struct elf_editor *editor, struct buffer *out);

/* A copy of the section's bytes, which the caller may change or add to. */
struct buffer *elf_editor_content(struct elf_editor *editor, uint32_t section);

/* Adds an empty section named PREFIX NAME, and returns its index. */
uint32_t elf_editor_add_section(struct elf_editor *editor, const char *prefix, const char *name,
                                Elf64_Shdr header);

/* The .rel or .rela section that patches `target`, which is added if need be. */
struct buffer *elf_editor_relocations(struct elf_editor *editor, uint32_t type, uint32_t target,
                                      const char *target_name);

/* Returns the index of a new symbol, which elf_editor_set_symbol() has yet to fill. */
uint32_t elf_editor_add_symbol(struct elf_editor *editor);
void elf_editor_set_symbol(struct elf_editor *editor, uint32_t index, const char *name,
                           Elf64_Sym symbol);

#endif
