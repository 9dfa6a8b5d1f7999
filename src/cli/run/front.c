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
#include "protocol/locate.h"
#include "protocol/version.h"

#define SHORT_NAME "libcuda.so"
#define SEARCH_VARIABLE "LD_LIBRARY_PATH"
#define FRONT_FOLDER "/cuscribe/front-"
#define FILES_FOLDER "/files"

/* The loader looks in these parts of a folder: `tls` up to glibc 2.36, the other from 2.33. Build
 * tools that search LD_LIBRARY_PATH for a driver to link with, as Triton does, do not. */
#ifdef __x86_64__
static const char *const shelves[] = {"/tls", "/glibc-hwcaps/x86-64-v2", NULL};
#else
static const char *const shelves[] = {"", NULL};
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

/* The loader has no use for the sections, but a linker that follows the library's needs does. */
struct image {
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

#define AT(member) offsetof(struct image, member)

static size_t add_string(struct image *image, size_t *used, const char *text)
{
    size_t at = *used;
    *used += (size_t)sprintf(image->strings + at, "%.*s", PATH_MAX - 1, text) + 1;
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

static void fill_header(struct image *image)
{
    image->header = (Elf64_Ehdr){
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_type = ET_DYN,
        .e_machine = MACHINE,
        .e_version = EV_CURRENT,
        .e_phoff = AT(segments),
        .e_shoff = AT(sections),
        .e_ehsize = sizeof(Elf64_Ehdr),
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = sizeof image->segments / sizeof(Elf64_Phdr),
        .e_shentsize = sizeof(Elf64_Shdr),
        .e_shnum = SECTIONS,
        .e_shstrndx = SECTION_STRINGS};
}

/* Returns the first dynamic entry that is still free. */
static Elf64_Dyn *add_constructor(struct image *image, size_t *used)
{
    image->symbols[1].st_name = (Elf64_Word)add_string(image, used, "cuscribe_front_loaded");
    image->symbols[1].st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC);
    image->hash[0] = 1; /* One empty bucket, for two symbols. */
    image->hash[1] = 2;
    image->relocation = (Elf64_Rela){AT(constructor), ELF64_R_INFO(1, ADDRESS_RELOCATION), 0};
    Elf64_Dyn *entry = image->dynamic;
    *entry++ = (Elf64_Dyn){DT_RELA, {AT(relocation)}};
    *entry++ = (Elf64_Dyn){DT_RELASZ, {sizeof image->relocation}};
    *entry++ = (Elf64_Dyn){DT_RELAENT, {sizeof image->relocation}};
    *entry++ = (Elf64_Dyn){DT_INIT_ARRAY, {AT(constructor)}};
    *entry++ = (Elf64_Dyn){DT_INIT_ARRAYSZ, {sizeof image->constructor}};
    return entry;
}

/* Returns the file's size. With no executable segment, it also loads from a noexec mount. */
static size_t fill(struct image *image, const char *name, const char *first, const char *second)
{
    size_t used = 1;
    fill_header(image);
    Elf64_Dyn *entry = add_constructor(image, &used);
    *entry++ = (Elf64_Dyn){DT_NEEDED, {add_string(image, &used, first)}};
    *entry++ = (Elf64_Dyn){DT_NEEDED, {add_string(image, &used, second)}};
    *entry++ = (Elf64_Dyn){DT_SONAME, {add_string(image, &used, name)}};
    image->sections[SECTION_DYNAMIC] = section(add_string(image, &used, ".dynamic"), SHT_DYNAMIC,
                                               AT(dynamic), sizeof image->dynamic, sizeof *entry);
    image->sections[SECTION_SYMBOLS] =
        section(add_string(image, &used, ".dynsym"), SHT_DYNSYM, AT(symbols), sizeof image->symbols,
                sizeof(Elf64_Sym));
    size_t own_name = add_string(image, &used, ".dynstr");
    image->sections[SECTION_STRINGS] = section(own_name, SHT_STRTAB, AT(strings), used, 0);
    *entry++ = (Elf64_Dyn){DT_HASH, {AT(hash)}};
    *entry++ = (Elf64_Dyn){DT_SYMTAB, {AT(symbols)}};
    *entry++ = (Elf64_Dyn){DT_SYMENT, {sizeof(Elf64_Sym)}};
    *entry++ = (Elf64_Dyn){DT_STRTAB, {AT(strings)}};
    *entry = (Elf64_Dyn){DT_STRSZ, {used}};
    image->segments[0] = segment(PT_LOAD, 0, AT(strings) + used, LARGEST_PAGE);
    image->segments[1] = segment(PT_DYNAMIC, AT(dynamic), sizeof image->dynamic, 8);
    image->segments[2] = segment(PT_GNU_STACK, 0, 0, 16); /* Or stacks would become executable. */
    return AT(strings) + used;
}

static bool front_file_write(const char *folder, const char *name, const char *first,
                             const char *second)
{
    struct image image = {0};
    size_t size = fill(&image, name, first, second);
    char path[PATH_MAX], draft[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", folder, name) >= PATH_MAX ||
        snprintf(draft, sizeof draft, "%s/.draft-XXXXXX", folder) >= PATH_MAX)
        return false;
    int file = mkstemp(draft);
    if (file < 0)
        return false;
    bool is_whole =
        write(file, &image, size) == (ssize_t)size && fchmod(file, 0644) == 0 && fsync(file) == 0;
    if (close(file) == 0 && is_whole && rename(draft, path) == 0)
        return true;
    unlink(draft);
    return false;
}

/* It goes by cuInit, which we do not hook, and so sees through an outer run's front. */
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

/* Only the loader knows which file it would take. Loading runs the driver's constructors, so a
 * child does it. */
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
        errno = EINVAL; /* The loader would expand it. */
        return false;
    }
    return front_file_write(folder, DRIVER_LIBRARY, front->library, front->driver) &&
           (!front->has_short_name ||
            front_file_write(folder, SHORT_NAME, front->library, DRIVER_LIBRARY));
}

/* Processes can outlive `run` with the folder in their search path, so it is never removed, and is
 * not in /tmp, where another user could then take its name. */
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

/* A front whose library is gone would fail every load of the driver. So the link leads through the
 * library's folder, and dangles once cuscribe is removed: the loader then goes on to the driver. */
static bool link_to_front(const struct front *front, const char *files, const char *shelf,
                          const char *name)
{
    struct buffer target = {0}, link = {0};
    buffer_append(&target, front->library, (size_t)(strrchr(front->library, '/') - front->library));
    for (const char *slash = front->library; (slash = strchr(slash + 1, '/'));)
        buffer_puts(&target, "/..");
    buffer_printf(&target, "%s/%s", files, name);
    buffer_printf(&link, "%s/%s", shelf, name);
    bool is_linked = symlink(buffer_string(&target), buffer_string(&link)) == 0 || errno == EEXIST;
    buffer_free(&target);
    buffer_free(&link);
    return is_linked;
}

/* A shelf's link to DRIVER_LIBRARY comes last, and so shows that the shelf is complete. */
static bool stock_folder(const struct front *front, const char *folder)
{
    char files[2 * PATH_MAX], shelf[2 * PATH_MAX], link[3 * PATH_MAX];
    snprintf(files, sizeof files, "%s" FILES_FOLDER, folder);
    bool is_written = false;
    for (const char *const *name = shelves; *name; name++) {
        snprintf(shelf, sizeof shelf, "%s%s", folder, *name);
        snprintf(link, sizeof link, "%s/" DRIVER_LIBRARY, shelf);
        if (access(link, R_OK) == 0)
            continue;
        make_parent_folders(link, 0700);
        mkdir(files, 0700);
        is_written = is_written || front_write(front, files);
        if (!is_written ||
            (front->has_short_name && !link_to_front(front, files, shelf, SHORT_NAME)) ||
            !link_to_front(front, files, shelf, DRIVER_LIBRARY))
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

void front_withdraw(void)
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

/* Just ahead of the driver's own folder, or last, so that all other folders keep their turn. */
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

/* Under `ulimit -f`, a write would otherwise end `run`. */
static bool stock_folder_safely(const struct front *front, const char *folder)
{
    struct sigaction inherited;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &inherited);
    bool is_stocked = stock_folder(front, folder);
    sigaction(SIGXFSZ, &inherited, NULL);
    return is_stocked;
}

void front_offer(void)
{
    struct front front;
    char folder[PATH_MAX];
    if (!locate_library(front.library))
        return; /* preload_library() says so. */
    if (!front_find_driver(&front))
        warnx("going on without --front: there is no " DRIVER_LIBRARY " to load");
    else if (!choose_folder(&front, folder))
        warnx("going on without --front: XDG_CACHE_HOME or HOME must name a folder of your own, "
              "with no colon, semicolon or $ in its path");
    else if (!stock_folder_safely(&front, folder))
        warn("going on without --front: cannot write it to %s", folder);
    else
        add_to_search_path(folder, front.driver);
}
