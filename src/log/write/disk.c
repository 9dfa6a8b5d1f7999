#include "disk.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "log/live.h"

enum {
    NAME_ROOM = NAME_MAX - sizeof ".4294967295.log.gz",
    COPY_SIZE = 1 << 20,
};

static bool path_fits(int size)
{
    if (size >= PATH_MAX)
        errno = ENAMETOOLONG;
    return size < PATH_MAX;
}

bool disk_create(struct disk_file *file, const char *dir, const char *name)
{
    *file = (struct disk_file){.fd = -1};
    const char *slash = *dir && dir[strlen(dir) - 1] != '/' ? "/" : "";
    char path[PATH_MAX], variant[sizeof ".4294967295"] = "";
    for (unsigned number = 1; file->fd < 0; number++) {
        if (!path_fits(snprintf(path, sizeof path, "%s%s%.*s%s.log.gz", dir, slash, NAME_ROOM, name,
                                variant)))
            return false;
        /* If a folder is missing, open() fails too, but only mkdir() knows why. */
        int cause = number == 1 ? make_parent_folders(path, 0777) : 0;
        /* O_EXCL also refuses a symbolic link, wherever it points. */
        file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (file->fd < 0 && errno != EEXIST) {
            errno = errno == ENOENT && cause ? cause : errno;
            return false;
        }
        snprintf(variant, sizeof variant, ".%u", number);
    }
    log_lock(file->fd);
    memcpy(file->path, path, strlen(path));
    return true;
}

bool disk_create_beside(struct disk_file *file, const struct disk_file *original)
{
    *file = (struct disk_file){.fd = -1};
    int folder = (int)(basename(original->path) - original->path);
    struct stat status;
    if (!path_fits(
            snprintf(file->path, PATH_MAX, "%.*s.cuscribe-XXXXXX", folder, original->path)) ||
        fstat(original->fd, &status) != 0 || (file->fd = mkostemp(file->path, O_CLOEXEC)) < 0)
        return false;
    fchmod(file->fd, status.st_mode & ACCESSPERMS);
    log_lock(file->fd);
    return true;
}

bool disk_replace(struct disk_file *original, struct disk_file *replacement)
{
    if (rename(replacement->path, original->path) != 0)
        return false;
    disk_close(original);
    original->fd = replacement->fd;
    original->size = replacement->size;
    return true;
}

bool disk_truncate(struct disk_file *file, uint64_t size)
{
    file->size = size;
    return ftruncate(file->fd, (off_t)size) == 0;
}

static bool undo_append(struct disk_file *file, uint64_t size)
{
    int cause = errno;
    disk_truncate(file, size);
    errno = cause;
    return false;
}

bool disk_append(struct disk_file *file, struct span bytes)
{
    for (size_t done = 0; done < bytes.size;) {
        ssize_t written = TEMP_FAILURE_RETRY(
            pwrite(file->fd, bytes.data + done, bytes.size - done, (off_t)(file->size + done)));
        if (written <= 0)
            return undo_append(file, file->size);
        done += (size_t)written;
    }
    file->size += bytes.size;
    return true;
}

bool disk_read(const struct disk_file *file, uint64_t at, size_t size, struct buffer *out)
{
    buffer_clear(out);
    ssize_t got = -1;
    if (buffer_reserve(out, size))
        got = TEMP_FAILURE_RETRY(pread(file->fd, out->data, size, (off_t)at));
    out->size = got > 0 ? (size_t)got : 0;
    return got > 0;
}

bool disk_append_tail(struct disk_file *file, const struct disk_file *original, uint64_t from)
{
    uint64_t before = file->size;
    struct buffer piece = {0};
    while (from < original->size && disk_read(original, from, COPY_SIZE, &piece) &&
           disk_append(file, span_of_buffer(&piece)))
        from += piece.size;
    bool copied = from >= original->size || undo_append(file, before);
    buffer_free(&piece);
    return copied;
}

/* Updates `path` after the file was renamed. False if the file was in fact deleted, which NFS turns
 * into a rename to .nfsXXXX while the file is open. */
static bool follow_move(struct disk_file *file)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(basename(path), ".nfs", 4) == 0 ||
        access(path, F_OK) != 0)
        return false;
    memcpy(file->path, path, sizeof path);
    return true;
}

enum disk_state disk_inspect(struct disk_file *file)
{
    struct stat ours, named;
    if (fstat(file->fd, &ours) != 0)
        return DISK_DELETED;
    if ((uint64_t)ours.st_size < file->size) {
        file->size = (uint64_t)ours.st_size;
        return DISK_TRUNCATED;
    }
    if (!ours.st_nlink)
        return DISK_DELETED;
    bool in_place = stat(file->path, &named) == 0 && named.st_ino == ours.st_ino;
    return in_place || follow_move(file) ? DISK_INTACT : DISK_DELETED;
}

void disk_close(struct disk_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
}

void disk_remove(struct disk_file *file)
{
    int cause = errno;
    if (file->fd >= 0)
        unlink(file->path);
    disk_close(file);
    errno = cause;
}
