#include "front.h"

#include <dlfcn.h>
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/files.h"
#include "base/span.h"
#include "base/table.h"
#include "environment/locate.h"
#include "protocol/version.h"

#define SHORT_NAME "libcuda.so"
#define SEARCH_VARIABLE "LD_LIBRARY_PATH"
#define FRONT_FOLDER "/cuscribe/front-"
#define FILES_FOLDER "/files"

/* The subfolders that hold the links to the front. The loader searches them within each folder of
 * LD_LIBRARY_PATH: `tls` up to glibc 2.36, `glibc-hwcaps` from 2.33. Build tools such as Triton's,
 * which search that path for a driver to link with, do not. */
#ifdef __x86_64__
static const char *const loader_subfolders[] = {"/tls", "/glibc-hwcaps/x86-64-v2", NULL};
#else
static const char *const loader_subfolders[] = {"", NULL};
#endif

#ifdef __aarch64__
#define MACHINE EM_AARCH64
#define ADDRESS_RELOCATION R_AARCH64_ABS64
#else
#define MACHINE EM_X86_64
#define ADDRESS_RELOCATION R_X86_64_64
#endif

enum { LARGEST_PAGE = 1 << 16 };
enum { SECTION_STRINGS = 1, SECTION_SYMBOLS, SECTION_DYNAMIC, SECTIONS };

/* The whole ELF file of a front. The loader ignores `sections`, but a linker that follows the
 * front's DT_NEEDED entries reads them. */
struct front_elf {
    Elf64_Ehdr header;
    Elf64_Phdr segments[3];
    Elf64_Shdr sections[SECTIONS];
    Elf64_Dyn dynamic[14];
    Elf64_Sym symbols[2];
    Elf64_Rela relocation;
    Elf64_Addr constructor;
    Elf64_Word hash[6];
    char strings[3 * PATH_MAX];
};

#define AT(member) offsetof(struct front_elf, member)

static size_t add_string(struct front_elf *elf, size_t *used, const char *text)
{
    size_t at = *used;
    *used += (size_t)sprintf(elf->strings + at, "%.*s", PATH_MAX - 1, text) + 1;
    return at;
}

static Elf64_Phdr segment(Elf64_Word type, size_t at, size_t size, size_t alignment)
{
    return (Elf64_Phdr){type, PF_R | PF_W, at, at, at, size, size, alignment};
}

static Elf64_Shdr section(size_t name, Elf64_Word type, size_t at, size_t size, size_t entry)
{
    return (Elf64_Shdr){
        (Elf64_Word)name,   type, SHF_ALLOC, at, at, size, entry ? SECTION_STRINGS : 0,
        type == SHT_DYNSYM, 8,    entry};
}

static void fill_header(struct front_elf *elf)
{
    elf->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = MACHINE,
        .e_version = EV_CURRENT,
        .e_phoff = AT(segments),
        .e_shoff = AT(sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = sizeof elf->segments / sizeof(Elf64_Phdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTIONS,
        .e_shstrndx = SECTION_STRINGS};
}

/* Makes cuscribe_front_loaded(), in libcuscribe.so, the front's constructor. Returns the first
 * unused entry of `dynamic`. */
static Elf64_Dyn *add_constructor(struct front_elf *elf, size_t *used)
{
    elf->symbols[1].st_name = (Elf64_Word)add_string(elf, used, "cuscribe_front_loaded");
    elf->symbols[1].st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    /* DT_HASH starts with its counts of buckets and symbols. The one bucket is empty, so the front
     * exports nothing. */
    elf->hash[0] = 1;
    elf->hash[1] = 2;
    elf->relocation = (Elf64_Rela){AT(constructor), ELF64_R_INFO(1, ADDRESS_RELOCATION), 0};
    Elf64_Dyn *entry = elf->dynamic;
    *entry++ = (Elf64_Dyn){DT_RELA, {AT(relocation)}};
    *entry++ = (Elf64_Dyn){DT_RELASZ, {sizeof elf->relocation}};
    *entry++ = (Elf64_Dyn){DT_RELAENT, {sizeof elf->relocation}};
    *entry++ = (Elf64_Dyn){DT_INIT_ARRAY, {AT(constructor)}};
    *entry++ = (Elf64_Dyn){DT_INIT_ARRAYSZ, {sizeof elf->constructor}};
    return entry;
}

/* Builds a library `name` that depends on `first` and then `second`, and returns its size. It has
 * no executable segment, so it also loads from a noexec mount. */
static size_t build_library(struct front_elf *elf, const char *name, const char *first,
                            const char *second)
{
    size_t used = 1;
    fill_header(elf);
    Elf64_Dyn *entry = add_constructor(elf, &used);
    *entry++ = (Elf64_Dyn){DT_NEEDED, {add_string(elf, &used, first)}};
    *entry++ = (Elf64_Dyn){DT_NEEDED, {add_string(elf, &used, second)}};
    *entry++ = (Elf64_Dyn){DT_SONAME, {add_string(elf, &used, name)}};
    elf->sections[SECTION_DYNAMIC] = section(add_string(elf, &used, ".dynamic"), SHT_DYNAMIC,
                                             AT(dynamic), sizeof elf->dynamic, sizeof *entry);
    elf->sections[SECTION_SYMBOLS] = section(add_string(elf, &used, ".dynsym"), SHT_DYNSYM,
                                             AT(symbols), sizeof elf->symbols, sizeof(Elf64_Sym));
    size_t own_name = add_string(elf, &used, ".dynstr");
    elf->sections[SECTION_STRINGS] = section(own_name, SHT_STRTAB, AT(strings), used, 0);
    *entry++ = (Elf64_Dyn){DT_HASH, {AT(hash)}};
    *entry++ = (Elf64_Dyn){DT_SYMTAB, {AT(symbols)}};
    *entry++ = (Elf64_Dyn){DT_SYMENT, {sizeof(Elf64_Sym)}};
    *entry++ = (Elf64_Dyn){DT_STRTAB, {AT(strings)}};
    *entry = (Elf64_Dyn){DT_STRSZ, {used}};
    elf->segments[0] = segment(PT_LOAD, 0, AT(strings) + used, LARGEST_PAGE);
    elf->segments[1] = segment(PT_DYNAMIC, AT(dynamic), sizeof elf->dynamic, 8);
    /* Without PT_GNU_STACK, the loader would make the application's stacks executable. */
    elf->segments[2] = segment(PT_GNU_STACK, 0, 0, 16);
    return AT(strings) + used;
}

/* Writes the library under a temporary name and renames it, so that no process loads half a
 * file. */
static bool write_library(const char *folder, const char *name, const char *first,
                          const char *second)
{
    struct front_elf elf = {0};
    size_t size = build_library(&elf, name, first, second);
    char path[PATH_MAX], draft[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX ||
        snprintf(draft, sizeof draft, "%s/.draft-XXXXXX", folder) >= PATH_MAX)
        return false;
    int file = mkstemp(draft);
    if (file < 0)
        return false;
    bool is_whole =
        write(file, &elf, size) == (ssize_t)size && fchmod(file, 0644) == 0 && fsync(file) == 0;
    if (close(file) == 0 && is_whole && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}

/* Finds the real driver's file for the library `name`. It asks where cuInit is, which we do not
 * hook, so an outer `run`'s front is not mistaken for the driver. */
static bool locate_driver(const char *name, char path[PATH_MAX])
{
    void *library = dlopen(name, RTLD_LAZY);
    void *init = library ? dlsym(library, "cuInit") : NULL;
    char here[PATH_MAX];
    Dl_info info;
    if (!init || !dladdr(init, &info))
        return false;
    if (*info.dli_fname == '/')
        return snprintf(path, PATH_MAX, "%s", info.dli_fname) < PATH_MAX;
    return getcwd(here, sizeof here) &&
           snprintf(path, PATH_MAX, "%s/%s", here, info.dli_fname) < PATH_MAX;
}

/* Only the loader knows which file is the driver. Loading the driver runs its constructors, so a
 * child process does that. */
bool front_find_driver(struct front *front)
{
    struct front *found =
        mmap(NULL, sizeof *found, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (found == MAP_FAILED)
        return false;
    pid_t child = fork();
    if (child == 0) {
        char other[PATH_MAX];
        close(STDOUT_FILENO);
        close(STDERR_FILENO);
        found->has_short_name = locate_driver(DRIVER_LIBRARY, found->driver) &&
                                locate_driver(SHORT_NAME, other) &&
                                is_same_file(found->driver, other);
        _exit(EXIT_SUCCESS);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    memcpy(front->driver, found->driver, PATH_MAX);
    front->has_short_name = found->has_short_name;
    munmap(found, sizeof *found);
    return access(front->driver, R_OK) == 0;
}

bool front_write(const struct front *front, const char *folder)
{
    if (strchr(front->library, '$') || strchr(front->driver, '$')) {
        errno = EINVAL; /* The loader would expand `$` in a DT_NEEDED path. */
        return false;
    }
    return write_library(folder, DRIVER_LIBRARY, front->library, front->driver) &&
           (!front->has_short_name ||
            write_library(folder, SHORT_NAME, front->library, DRIVER_LIBRARY));
}

/* Names the front's folder in the user's cache. Processes can outlive `run` with that folder in
 * their search path, so it is never removed. It is not in /tmp, where another user could take its
 * name after a cleanup. */
static bool choose_folder(const struct front *front, char folder[PATH_MAX])
{
    static const char layout[] = CUSCRIBE_VERSION FILES_FOLDER;
    const char *cache = getenv("XDG_CACHE_HOME");
    bool has_cache = cache && *cache == '/';
    const char *base = has_cache ? cache : getenv("HOME");
    uint64_t key = table_hash(layout, strlen(layout), front->has_short_name);
    key = table_hash(front->library, strlen(front->library), key);
    key = table_hash(front->driver, strlen(front->driver), key);
    struct stat status;
    if (!base || *base != '/' || strpbrk(base, ":;$") ||
        (stat(base, &status) == 0 && status.st_uid != geteuid()))
        return false;
    return snprintf(folder, PATH_MAX, "%s%s" FRONT_FOLDER "%016" PRIx64, base,
                    has_cache ? "" : "/.cache", key) < PATH_MAX - NAME_MAX;
}

/* Links `subfolder`/`name` to the front in `files`. A front whose libcuscribe.so is gone would fail
 * every load of the driver. So the link's target leads through the library's folder, and dangles
 * once cuscribe is removed; the loader then goes on to the real driver. */
static bool link_to_front(const struct front *front, const char *files, const char *subfolder,
                          const char *name)
{
    struct buffer target = {0}, link = {0};
    buffer_append(&target, front->library, (size_t)(strrchr(front->library, '/') - front->library));
    for (const char *slash = front->library; (slash = strchr(slash + 1, '/'));)
        buffer_puts(&target, "/..");
    buffer_printf(&target, "%s/%s", files, name);
    buffer_printf(&link, "%s/%s", subfolder, name);
    bool is_linked = symlink(buffer_string(&target), buffer_string(&link)) == 0 || errno == EEXIST;
    buffer_free(&target);
    buffer_free(&link);
    return is_linked;
}

/* Writes the front and its links, unless they are there already. A subfolder's link to
 * DRIVER_LIBRARY is made last, so its presence shows that the subfolder is complete. */
static bool populate_folder(const struct front *front, const char *folder)
{
    char files[2 * PATH_MAX], subfolder[2 * PATH_MAX], link[3 * PATH_MAX];
    snprintf(files, sizeof files, "%s" FILES_FOLDER, folder);
    bool is_written = false;
    for (const char *const *name = loader_subfolders; *name; name++) {
        snprintf(subfolder, sizeof subfolder, "%s%s", folder, *name);
        snprintf(link, sizeof link, "%s/" DRIVER_LIBRARY, subfolder);
        if (access(link, R_OK) == 0)
            continue;
        make_parent_folders(link, 0700);
        mkdir(files, 0700);
        is_written = is_written || front_write(front, files);
        if (!is_written ||
            (front->has_short_name && !link_to_front(front, files, subfolder, SHORT_NAME)) ||
            !link_to_front(front, files, subfolder, DRIVER_LIBRARY))
            return false;
    }
    return true;
}

/* Takes the first folder off a search path. At the end `*list` becomes NULL. */
static struct span search_path_take(const char **list)
{
    struct span folder = {*list, strcspn(*list, ":;")};
    *list = folder.data[folder.size] ? folder.data + folder.size + 1 : NULL;
    return folder;
}

static void set_search_path(struct buffer *value)
{
    const char *text = buffer_string(value);
    if (value->failed || setenv(SEARCH_VARIABLE, text, 1) != 0)
        warnx("cannot set " SEARCH_VARIABLE ": out of memory");
    buffer_free(value);
}

void front_remove_from_path(void)
{
    const char *list = getenv(SEARCH_VARIABLE);
    if (!list || !strstr(list, FRONT_FOLDER))
        return;
    struct buffer value = {0};
    for (size_t kept = 0; list;) {
        struct span folder = search_path_take(&list);
        if (!memmem(folder.data, folder.size, FRONT_FOLDER, strlen(FRONT_FOLDER)))
            buffer_printf(&value, "%s%.*s", kept++ ? ":" : "", SPAN_ARGS(folder));
    }
    set_search_path(&value);
}

/* Inserts `folder` in LD_LIBRARY_PATH just ahead of the driver's own folder, or else last, so that
 * every other folder keeps its precedence over the driver's. */
static void add_to_search_path(const char *folder, const char *driver)
{
    const char *whole = getenv(SEARCH_VARIABLE);
    const char *place = NULL;
    whole = whole ? whole : "";
    for (const char *list = whole; *whole && list && !place;) {
        char path[PATH_MAX];
        struct span entry = search_path_take(&list);
        snprintf(path, sizeof path, "%.*s%s" DRIVER_LIBRARY, SPAN_ARGS(entry),
                 entry.size ? "/" : "");
        place = is_same_file(path, driver) ? entry.data : NULL;
    }
    struct buffer value = {0};
    if (place)
        buffer_printf(&value, "%.*s%s:%s", (int)(place - whole), whole, folder, place);
    else
        buffer_printf(&value, "%s%s%s", whole, *whole ? ":" : "", folder);
    set_search_path(&value);
}

/* Ignores SIGXFSZ while writing the front: under `ulimit -f`, that signal would kill `run`. */
static bool populate_folder_safely(const struct front *front, const char *folder)
{
    struct sigaction inherited;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &inherited);
    bool is_populated = populate_folder(front, folder);
    sigaction(SIGXFSZ, &inherited, NULL);
    return is_populated;
}

void front_add_to_path(void)
{
    struct front front;
    char folder[PATH_MAX];
    if (!locate_library(front.library))
        return; /* preload_library() reports the missing library. */
    if (!front_find_driver(&front))
        warnx("going on without --front: there is no " DRIVER_LIBRARY " to load");
    else if (!choose_folder(&front, folder))
        warnx("going on without --front: XDG_CACHE_HOME or HOME must name a folder of your own, "
              "with no colon, semicolon or $ in its path");
    else if (!populate_folder_safely(&front, folder))
        warn("going on without --front: cannot write it to %s", folder);
    else
        add_to_search_path(folder, front.driver);
}
