#include "loader.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "symbols/code_version.h"

#ifdef __aarch64__
#define FIRST_LIBC_VERSION "GLIBC_2.17"
#else
#define FIRST_LIBC_VERSION "GLIBC_2.2.5"
#endif

/* When the front has loaded us, libc may come before us in the search order, where RTLD_NEXT misses
 * it. */
RUNS_EARLY void *libc_symbol(const char *name)
{
    void *found = dlvsym(RTLD_NEXT, name, FIRST_LIBC_VERSION);
    return found ? found : dlvsym(RTLD_DEFAULT, name, FIRST_LIBC_VERSION);
}

RUNS_EARLY static dlsym_function libc_dlsym(void)
{
    return (dlsym_function)libc_symbol("dlsym");
}

RUNS_EARLY dlsym_function chained_dlsym(void)
{
    static _Atomic(dlsym_function) chained;
    if (!chained) {
        dlsym_function other_preload = (dlsym_function)libc_dlsym()(RTLD_NEXT, "dlsym");
        chained = other_preload ? other_preload : libc_dlsym();
    }
    return chained;
}

void *plain_dlsym(void *handle, const char *name)
{
    static _Atomic(dlsym_function) plain;
    if (!plain)
        plain = libc_dlsym();
    /* `volatile` prevents a tail call: RTLD_NEXT must count from our library. */
    void *volatile found = plain(handle, name);
    return found;
}

void *plain_dlopen(const char *name, int flags)
{
    void *(*plain)(const char *, int) = (void *(*)(const char *, int))libc_symbol("dlopen");
    return plain(name, flags);
}

void *next_dlsym(void *handle, const char *name)
{
    /* `volatile` prevents a tail call: RTLD_NEXT must count from our library. */
    void *volatile found = chained_dlsym()(handle, name);
    return found;
}

void *global_symbol(const char *name)
{
    void *found = plain_dlsym(RTLD_DEFAULT, name);
    dlerror();
    return found;
}

struct link_map *loader_object_at(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

static uintptr_t dynamic_value(const struct link_map *object, ElfW(Sxword) tag)
{
    const ElfW(Dyn) *entry = object->l_ld;
    while (entry->d_tag != DT_NULL && entry->d_tag != tag)
        entry++;
    return entry->d_tag == tag ? entry->d_un.d_val : 0;
}

/* The address in a dynamic entry. The loader has made that absolute, unless the section is
 * read-only. */
static void *dynamic_address(const struct link_map *object, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(object, tag);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as numbers.
    return (void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

/* overwrite() leaves the slot's page writable: lazy binding needs that, and we cannot ask what
 * protection the page had. */
static void overwrite(uintptr_t slot, any_function function)
{
    uintptr_t page = (uintptr_t)getpagesize();
    // NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers.
    if (mprotect((void *)(slot & ~(page - 1)), page, PROT_READ | PROT_WRITE) == 0)
        *(_Atomic(any_function) *)slot = function;
    // NOLINTEND(performance-no-int-to-ptr)
}

/* The next slot through which `object` reaches its import `name`, or 0. Start `*cursor` at 0. */
static uintptr_t next_slot(const struct link_map *object, const char *name, size_t *cursor)
{
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    const ElfW(Rela) *calls = dynamic_address(object, DT_JMPREL);
    const ElfW(Rela) *others = dynamic_address(object, DT_RELA);
    size_t call_count = dynamic_value(object, DT_PLTRELSZ) / sizeof *calls;
    size_t count = call_count + dynamic_value(object, DT_RELASZ) / sizeof *others;
    while (*cursor < count) {
        size_t i = (*cursor)++;
        const ElfW(Rela) *relocation = i < call_count ? &calls[i] : &others[i - call_count];
        size_t symbol = ELF64_R_SYM(relocation->r_info);
        if (symbol && strcmp(names + symbols[symbol].st_name, name) == 0)
            return object->l_addr + relocation->r_offset;
    }
    return 0;
}

/* A slot that lazy binding has yet to fill leads back into its own object. */
any_function loader_import(const void *inside, const char *name)
{
    const struct link_map *object = loader_object_at(inside);
    uintptr_t slot = object ? next_slot(object, name, &(size_t){0}) : 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as numbers.
    void *bound = slot ? *(void *_Atomic *)slot : NULL;
    return (any_function)(bound && loader_object_at(bound) == object ? global_symbol(name) : bound);
}

void loader_divert_import(const void *inside, const char *name, any_function function)
{
    const struct link_map *object = loader_object_at(inside);
    size_t cursor = 0;
    for (uintptr_t slot; object && (slot = next_slot(object, name, &cursor));)
        overwrite(slot, function);
}

struct object_search {
    uintptr_t address;
    struct mapped_object *object;
};

static pthread_mutex_t walk_lock = PTHREAD_MUTEX_INITIALIZER;

static void lock_walks(void)
{
    pthread_mutex_lock(&walk_lock);
}

static void unlock_walks(void)
{
    pthread_mutex_unlock(&walk_lock);
}

static void guard_forks(void)
{
    pthread_atfork(lock_walks, unlock_walks, unlock_walks);
}

/* dl_iterate_phdr() with forks held off. A fork by another thread during the walk would leave the
 * loader's lock held in the child for good. */
static int iterate(int (*visitor)(struct dl_phdr_info *, size_t, void *), void *argument)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, guard_forks);
    lock_walks();
    int result = dl_iterate_phdr(visitor, argument);
    unlock_walks();
    return result;
}

/* Whether `part` lies in readable memory. A tool that edits a library can leave a note segment
 * outside every loaded one. */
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

static int search_object(struct dl_phdr_info *info, size_t size, void *argument)
{
    (void)size;
    const struct object_search *search = argument;
    struct mapped_object object = {.name = info->dlpi_name, .bias = info->dlpi_addr};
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

bool object_find(uintptr_t address, struct mapped_object *object)
{
    return iterate(search_object, &(struct object_search){address, object});
}

void object_path(const struct mapped_object *object, struct buffer *path)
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
