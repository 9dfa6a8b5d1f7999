#include "files.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The number of the close_range system call, on every architecture. Older headers lack the name,
 * and kernels before 5.9 lack the call. */
enum { CLOSE_RANGE = 436 };

void descriptors_close_from(int first)
{
    if (syscall(CLOSE_RANGE, first, ~0U, 0) == 0)
        return;
    for (long fd = first, end = sysconf(_SC_OPEN_MAX); fd < end; fd++)
        close((int)fd);
}

FILE *scratch_file(void)
{
    char *path;
    if (asprintf(&path, "%s/cuscribe-XXXXXX", temporary_folder()) < 0)
        return NULL;
    int fd = mkstemp(path);
    if (fd >= 0)
        unlink(path);
    free(path);
    return fd < 0 ? NULL : fdopen(fd, "w+");
}

bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : P_tmpdir;
}

int make_parent_folders(char *path, mode_t mode)
{
    int cause = 0;
    for (char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(path, mode) != 0 && errno != EEXIST && !cause)
            cause = errno;
        *slash = '/';
    }
    return cause;
}

bool find_program(const char *command, char path[PATH_MAX])
{
    const char *folders = strchr(command, '/') ? "" : getenv("PATH");
    for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
        struct stat status;
        int length = (int)strcspn(folders, ":");
        snprintf(path, PATH_MAX, "%.*s%s%s", length, folders, length ? "/" : "", command);
        if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0)
            return true;
        folders += length;
        if (!*folders)
            return false;
    }
}
