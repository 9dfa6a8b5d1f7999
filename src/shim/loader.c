#include "loader.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __aarch64__
#define FIRST_LIBC_VERSION "GLIBC_2.17"
#else
#define FIRST_LIBC_VERSION "GLIBC_2.2.5"
#endif

/* When the front has brought us in, libc may come before us. */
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
    void *volatile found = plain(handle, name); /* No tail call: we are the caller. */
    return found;
}

void *plain_dlopen(const char *name, int flags)
{
    void *(*plain)(const char *, int) = (void *(*)(const char *, int))libc_symbol("dlopen");
    return plain(name, flags);
}

void *next_dlsym(void *handle, const char *name)
{
    void *volatile found = chained_dlsym()(handle, name); /* No tail call: we are the caller. */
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

/* The loader has made it absolute, unless the section is read-only. */
static void *dynamic_address(const struct link_map *object, ElfW(Sxword) tag)
{
    uintptr_t value = dynamic_value(object, tag);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF gives addresses as numbers.
    return (void *)(value && value < object->l_addr ? value + object->l_addr : value);
}

/* The page stays writable: with lazy binding it has to, and we cannot ask whether it was. */
static void overwrite(uintptr_t slot, any_function function)
{
    uintptr_t page = (uintptr_t)getpagesize();
    // NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers.
    if (mprotect((void *)(slot & ~(page - 1)), page, PROT_READ | PROT_WRITE) == 0)
        *(_Atomic(any_function) *)slot = function;
    // NOLINTEND(performance-no-int-to-ptr)
}

static void divert_in(const struct link_map *object, ElfW(Sxword) table, ElfW(Sxword) size,
                      const char *name, any_function function)
{
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_address(object, table);
    for (size_t i = 0; i < dynamic_value(object, size) / sizeof *relocations; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        if (symbol && strcmp(names + symbols[symbol].st_name, name) == 0)
            overwrite(object->l_addr + relocations[i].r_offset, function);
    }
}

void loader_divert_import(const void *inside, const char *name, any_function function)
{
    const struct link_map *object = loader_object_at(inside);
    if (object) {
        divert_in(object, DT_JMPREL, DT_PLTRELSZ, name, function);
        divert_in(object, DT_RELA, DT_RELASZ, name, function);
    }
}
