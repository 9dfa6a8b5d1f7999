#include "preload.h"

#include <err.h>
#include <fcntl.h>
#include <gelf.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/files.h"
#include "base/span.h"
#include "environment/locate.h"

#define PRELOAD_SEPARATORS " :"

/* LD_PRELOAD has no quoting, and expands $LIB and the like. So a path with a space, a colon or a
 * `$` is replaced with one through /proc, by a descriptor of its folder that this process keeps
 * open. */
static bool make_preloadable(char library[PATH_MAX])
{
    if (!strpbrk(library, PRELOAD_SEPARATORS "$"))
        return true;
    *strrchr(library, '/') = '\0';
    int folder = open(library, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (folder >= 0)
        snprintf(library, PATH_MAX, "/proc/%d/fd/%d/" LIBRARY_NAME, getpid(), folder);
    return folder >= 0;
}

static bool is_our_library(const char *entry, size_t length)
{
    const char *slash = memrchr(entry, '/', length);
    const char *name = slash ? slash + 1 : entry;
    return span_is((struct span){name, (size_t)(entry + length - name)}, LIBRARY_NAME);
}

static bool set_and_free(const char *variable, struct buffer *value)
{
    const char *text = buffer_string(value);
    bool done = !value->failed && setenv(variable, text, 1) == 0;
    buffer_free(value);
    return done;
}

/* Puts `library` first in LD_PRELOAD, because our dlsym chains to another preload's, and theirs may
 * not chain to ours. Other copies of libcuscribe.so are dropped, as they would record everything
 * twice. */
static bool set_preload(const char *library)
{
    struct buffer list = {0};
    buffer_puts(&list, library);
    const char *rest = getenv("LD_PRELOAD");
    while (rest && *(rest += strspn(rest, PRELOAD_SEPARATORS))) {
        size_t length = strcspn(rest, PRELOAD_SEPARATORS);
        if (!is_our_library(rest, length))
            buffer_printf(&list, ":%.*s", (int)length, rest);
        rest += length;
    }
    return set_and_free("LD_PRELOAD", &list);
}

/* A program built with ASan refuses to start behind any preload, in case the preload replaces
 * malloc. libcuscribe.so does not, so that check is turned off. The user's own ASAN_OPTIONS come
 * later, and so win. */
static bool disable_asan_order_check(void)
{
    const char *own = getenv("ASAN_OPTIONS");
    struct buffer settings = {0};
    buffer_printf(&settings, "verify_asan_link_order=0%s%s", own ? ":" : "", own ? own : "");
    return set_and_free("ASAN_OPTIONS", &settings);
}

bool preload_find_library(char path[PATH_MAX])
{
    bool found = locate_library(path);
    if (!found)
        warnx("cannot find " LIBRARY_NAME " beside this program or in its installed tree");
    return found;
}

bool preload_library(void)
{
    char library[PATH_MAX];
    if (!preload_find_library(library))
        return false;
    if (make_preloadable(library) && set_preload(library) && disable_asan_order_check())
        return true;
    warn("cannot preload %s", library);
    return false;
}

void preload_register_with_nvtx(void)
{
    const char *list = getenv("LD_PRELOAD");
    char *library = list ? strndup(list, strcspn(list, PRELOAD_SEPARATORS)) : NULL;
    if (library)
        setenv(NVTX_VARIABLE, library, 0);
    free(library);
}

void preload_remove_library(void)
{
    set_preload("");
}

static bool lacks_interpreter(Elf *elf)
{
    size_t count;
    if (elf_kind(elf) != ELF_K_ELF || elf_getphdrnum(elf, &count) != 0)
        return false;
    for (int i = 0; i < (int)count; i++) {
        GElf_Phdr segment;
        if (gelf_getphdr(elf, i, &segment) && segment.p_type == PT_INTERP)
            return false;
    }
    return true;
}

static bool is_static(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(file, ELF_C_READ, NULL);
    bool result = lacks_interpreter(elf);
    elf_end(elf);
    close(file);
    return result;
}

const char *preload_obstacle(const char *command)
{
    char path[PATH_MAX];
    struct stat status;
    if (!find_program(command, path) || stat(path, &status) != 0)
        return NULL;
    if ((status.st_mode & S_ISUID) && status.st_uid != getuid())
        return "setuid";
    if ((status.st_mode & S_ISGID) && status.st_gid != getgid())
        return "setgid";
    if (getuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0)
        return "given capabilities by its file";
    return is_static(path) ? "statically linked" : NULL;
}
