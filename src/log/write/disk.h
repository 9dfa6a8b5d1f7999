/* The file under a log: creating, locking, appending whole pieces and replacing. */
#ifndef CUSCRIBE_LOG_DISK_H
#define CUSCRIBE_LOG_DISK_H

#include <limits.h>
#include <stdint.h>

#include "base/span.h"

/* The functions that return false leave the cause in errno. */
struct disk_file {
    int fd; /* -1 while there is no file. */
    uint64_t size;
    char path[PATH_MAX];
};

/* Creates DIR/NAME.log.gz, or DIR/NAME.N.log.gz with the first free N, and DIR if it is missing. */
bool disk_create(struct disk_file *file, const char *dir, const char *name);

/* Creates a hidden file that disk_replace() can put in the place of `original`. */
bool disk_create_beside(struct disk_file *file, const struct disk_file *original);
bool disk_replace(struct disk_file *original, struct disk_file *replacement);

/* Both append everything or nothing. disk_append_tail() copies `original` from offset `from` on. */
bool disk_append(struct disk_file *file, struct span bytes);
bool disk_append_tail(struct disk_file *file, const struct disk_file *original, uint64_t from);

bool disk_truncate(struct disk_file *file, uint64_t size);

/* Replaces the content of `out` with up to `size` bytes. */
bool disk_read(const struct disk_file *file, uint64_t at, size_t size, struct buffer *out);

enum disk_state { DISK_INTACT, DISK_DELETED, DISK_TRUNCATED };

/* Finds out whether another process has deleted or truncated the file, and updates `path` and
 * `size`. A network file system that finds the disk full only after a write also leaves the file
 * truncated. */
enum disk_state disk_inspect(struct disk_file *file);

void disk_close(struct disk_file *file);
void disk_remove(struct disk_file *file);

#endif
