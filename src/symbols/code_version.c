#include "code_version.h"

#include <elf.h>
#include <string.h>

#include "base/table.h"

static size_t align_up(size_t size, size_t alignment)
{
    return (size + alignment - 1) & ~(alignment - 1);
}

uint64_t code_version_in_notes(const char *notes, size_t size, uint64_t segment_alignment)
{
    size_t alignment = segment_alignment == 8 ? 8 : 4;
    Elf64_Nhdr note;
    for (size_t at = 0; at + sizeof note <= size;) {
        memcpy(&note, notes + at, sizeof note);
        const char *owner = notes + at + sizeof note;
        size_t id_at = align_up(at + sizeof note + note.n_namesz, alignment);
        at = align_up(id_at + note.n_descsz, alignment);
        if (at <= size && note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof ELF_NOTE_GNU &&
            memcmp(owner, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) == 0)
            return table_hash(notes + id_at, note.n_descsz, 0);
    }
    return 0;
}

uint64_t code_version_of_file(const struct stat *status)
{
    uint64_t facts[] = {status->st_ino, (uint64_t)status->st_size, (uint64_t)status->st_mtim.tv_sec,
                        (uint64_t)status->st_mtim.tv_nsec};
    return table_hash(facts, sizeof facts, 0);
}
