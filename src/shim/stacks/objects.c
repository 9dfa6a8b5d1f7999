#include "objects.h"

#include <link.h>
#include <pthread.h>
#include <stdlib.h>

#include "symbols/code_version.h"

struct search {
    uintptr_t address;
    struct object *object;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void hold(void)
{
    pthread_mutex_lock(&lock);
}

static void release(void)
{
    pthread_mutex_unlock(&lock);
}

static void guard_forks(void)
{
    pthread_atfork(hold, release, release);
}

/* A fork in another thread meanwhile would leave the loader's own lock held in the child for good.
 */
static int iterate(int (*visitor)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    hold();
    int result = dl_iterate_phdr(visitor, argument);
    release();
    return result;
}

/* A tool that edits a library can leave a note outside all that is loaded. */
static bool is_loaded(const struct dl_phdr_info *info, const ElfW(Phdr) * part)
{
    for (const ElfW(Phdr) *each = info->dlpi_phdr; each < info->dlpi_phdr + info->dlpi_phnum;
         each++)
        if (each->p_type == PT_LOAD && each->p_flags & PF_R && part->p_vaddr >= each->p_vaddr &&
            part->p_vaddr + part->p_filesz <= each->p_vaddr + each->p_filesz)
            return true;
    return false;
}

static uint64_t build_id_of(const struct dl_phdr_info *info)
{
    uint64_t id = 0;
    for (size_t i = 0; i < info->dlpi_phnum && !id; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_NOTE && is_loaded(info, segment))
            id = code_version_in_notes((const char *)(info->dlpi_addr + segment->p_vaddr),
                                       segment->p_filesz, segment->p_align);
    }
    return id;
}

static int visit(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct search *search = argument;
    struct object object = {.name = info->dlpi_name, .bias = info->dlpi_addr};
    bool is_found = false;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &info->dlpi_phdr[i];
        uintptr_t start = object.bias + segment->p_vaddr;
        if (segment->p_type == PT_GNU_EH_FRAME)
            object.unwind_index = (const uint8_t *)start;
        if (segment->p_type == PT_LOAD && search->address - start < segment->p_filesz) {
            object.file_offset = segment->p_offset + (search->address - start);
            object.is_writable = segment->p_flags & PF_W;
            is_found = true;
        }
    }
    if (is_found) {
        object.build_id = build_id_of(info);
        *search->object = object;
    }
    return is_found;
}

bool object_find(uintptr_t address, struct object *object)
{
    return iterate(visit, &(struct search){address, object});
}

void object_path(const struct object *object, struct buffer *path)
{
    const char *name = *object->name ? object->name : "/proc/self/exe";
    char *absolute = *object->name == '/' ? NULL : realpath(name, NULL);
    buffer_puts(path, absolute ? absolute : object->name);
    buffer_append(path, "", 1);
    free(absolute);
}

static int read_unloads(struct dl_phdr_info *info, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = info->dlpi_subs;
    return 1;
}

uint64_t objects_unloaded(void)
{
    uint64_t count = 0;
    iterate(read_unloads, &count);
    return count;
}
