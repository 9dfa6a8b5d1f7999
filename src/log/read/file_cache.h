/* Reads a file at any offset, keeping the last piece. */
#ifndef CUSCRIBE_LOG_FILE_CACHE_H
#define CUSCRIBE_LOG_FILE_CACHE_H

#include <sys/stat.h>

#include "log/member.h"

enum { CACHE_STEP = 1 << 16 };

struct file_cache {
    int fd;
    uint64_t end; /* Nothing from this offset on is read. */
    int error;    /* The errno of a read that failed. */
    uint64_t at;  /* The offset of `bytes` in the file. */
    struct buffer bytes;

    /* If `fd` is -1, `path` is opened for each read, and must still lead to `inode`. */
    const char *path;
    ino_t inode;
};

/* Closes `cache->fd` if the process is running short of descriptors. `path` must outlast
 * the cache. */
void cache_spare_descriptor(struct file_cache *cache, const char *path);

/* At least `size` bytes from offset `at`, unless the end or an error comes first. The result is
 * valid until the next call. */
struct span cache_read(struct file_cache *cache, uint64_t at, size_t size);

/* The offset of the first byte from `at` on that is not NUL, or else of the end. */
uint64_t cache_skip_zeros(struct file_cache *cache, uint64_t at);

enum member_reading cache_read_header(struct file_cache *cache, uint64_t at,
                                      struct member_index *index);

/* The offset of the first valid member header that starts in [at, limit), or `limit`. */
uint64_t cache_find_member(struct file_cache *cache, uint64_t at, uint64_t limit);

#endif
