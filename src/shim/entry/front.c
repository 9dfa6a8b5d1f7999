#include "front.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim/driver.h"
#include "table.h"
#include "vfprintf.h"

/* The linker's name for our own ELF header. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

static struct link_map *object_at(const void *address)
{
    Dl_info info;
    struct link_map *object = NULL;
    return dladdr1(address, &info, (void **)&object, RTLD_DL_LINKMAP) ? object : NULL;
}

/* As opposed to brought in by the front, which puts us behind libc in every search. */
static bool is_preloaded(void)
{
    const struct link_map *object = object_at((const void *)is_preloaded);
    while (object && !strstr(object->l_name, "/libc.so."))
        object = object->l_next;
    return object != NULL;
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
static void overwrite(uintptr_t slot, vfprintf_function function)
{
    uintptr_t page = (uintptr_t)getpagesize();
    // NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers.
    if (mprotect((void *)(slot & ~(page - 1)), page, PROT_READ | PROT_WRITE) == 0)
        *(_Atomic(vfprintf_function) *)slot = function;
    // NOLINTEND(performance-no-int-to-ptr)
}

static void divert_in(const struct link_map *object, ElfW(Sxword) table, ElfW(Sxword) size)
{
    const ElfW(Sym) *symbols = dynamic_address(object, DT_SYMTAB);
    const char *names = dynamic_address(object, DT_STRTAB);
    const ElfW(Rela) *relocations = dynamic_address(object, table);
    for (size_t i = 0; i < dynamic_value(object, size) / sizeof *relocations; i++) {
        size_t symbol = ELF64_R_SYM(relocations[i].r_info);
        if (symbol && strcmp(names + symbols[symbol].st_name, "vfprintf") == 0)
            overwrite(object->l_addr + relocations[i].r_offset, own_vfprintf);
    }
}

/* Without a preload, the driver's vfprintf is libc's, and asserts would go past the log. */
static void divert_printing(void)
{
    const struct link_map *object = object_at(driver_symbol("cuInit"));
    if (object) {
        divert_in(object, DT_JMPREL, DT_PLTRELSZ);
        divert_in(object, DT_RELA, DT_RELASZ);
    }
}

/* The loader passes over a symbol whose value is 0. Its page may hold code too. */
static void withdraw(ElfW(Sym) * symbol)
{
    size_t size = (size_t)getpagesize();
    char *page = (char *)&symbol->st_value - (uintptr_t)&symbol->st_value % size;
    const ElfW(Phdr) *segment = (const void *)((const char *)&__ehdr_start + __ehdr_start.e_phoff);
    while (segment->p_type != PT_LOAD)
        segment++;
    int usual = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
    if (!(segment->p_flags & PF_W) && mprotect(page, size, usual | PROT_WRITE) == 0) {
        symbol->st_value = 0;
        mprotect(page, size, usual);
    }
}

/* Programs tell a driver's age by its exports, so the front must offer none that it lacks. */
static void withdraw_extra_hooks(void)
{
    for (const struct hook *hook = hooks; hook->name; hook++) {
        Dl_info info;
        ElfW(Sym) *symbol = NULL;
        if (!driver_symbol(hook->name) &&
            dladdr1((const void *)hook->ours, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
            strcmp(info.dli_sname, hook->name) == 0)
            withdraw(symbol);
    }
}

void cuscribe_front_loaded(void)
{
    static atomic_bool is_done;
    int saved_errno = errno;
    if (driver_symbol("cuInit") && !atomic_exchange(&is_done, true)) {
        withdraw_extra_hooks();
        if (!is_preloaded())
            divert_printing();
    }
    dlerror();
    errno = saved_errno;
}
