/* The front is an empty library with the driver's name, which needs libcuscribe.so and then the
 * real driver; see cli/run/front.h. This file adapts our library once a front has loaded it. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "hook.h"
#include "shim/cuda/driver.h"
#include "vfprintf.h"

/* The linker's name for our own ELF header. */
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

/* Whether we come before libc in the search order. If only the front loaded us, we come after. */
static bool is_preloaded(void)
{
    const struct link_map *object = loader_object_at((const void *)is_preloaded);
    while (object && !strstr(object->l_name, "/libc.so."))
        object = object->l_next;
    return object != NULL;
}

/* Hides one of our exports: the loader skips a symbol whose value is 0. The symbol table's page may
 * hold code too, and so must stay executable. */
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

/* Programs tell a driver's age by its exports, so the front must offer no function that the driver
 * lacks. */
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

/* The front calls cuscribe_front_loaded() as its constructor. */
EXPORT void cuscribe_front_loaded(void);
void cuscribe_front_loaded(void)
{
    static atomic_bool is_done;
    int saved_errno = errno;
    if (driver_symbol("cuInit") && !atomic_exchange(&is_done, true)) {
        withdraw_extra_hooks();
        /* Without a preload, the driver's vfprintf is libc's, and asserts would miss the log. */
        if (!is_preloaded())
            loader_divert_import(driver_symbol("cuInit"), "vfprintf", (any_function)own_vfprintf);
    }
    dlerror();
    errno = saved_errno;
}
