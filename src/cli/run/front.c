#include "front.h"

#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/span.h"
#include "base/table.h"
#include "environment/locate.h"
#include "front_file.h"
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
