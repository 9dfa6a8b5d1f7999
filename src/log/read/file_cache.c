#include "file_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* A new descriptor is the lowest free one, so its number tells how many are in use. Half of the
 * limit is left for scratch files, and for logs that cannot be opened again. */
void cache_spare_descriptor(struct file_cache *cache, const char *path)
{
    struct rlimit limit;
    struct stat status;
    if (fstat(cache->fd, &status) != 0)
        return;
    cache->path = path;
    cache->inode = status.st_ino;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)cache->fd >= limit.rlim_cur / 2) {
        close(cache->fd);
        cache->fd = -1;
    }
}

static void read_from(struct file_cache *cache, int fd, uint64_t at, size_t size)
{
    struct buffer *bytes = &cache->bytes;
    if (!buffer_reserve(bytes, size)) {
        cache->error = ENOMEM;
        return;
    }
    for (ssize_t got = 1; got > 0 && bytes->size < size;) {
        got = TEMP_FAILURE_RETRY(
            pread(fd, bytes->data + bytes->size, size - bytes->size, (off_t)(at + bytes->size)));
        if (got < 0)
            cache->error = errno;
        else
            bytes->size += (size_t)got;
    }
}

static void fill(struct file_cache *cache, uint64_t at, size_t size)
{
    cache->at = at;
    buffer_clear(&cache->bytes);
    if (cache->fd >= 0) {
        read_from(cache, cache->fd, at, size);
        return;
    }
    struct stat status;
    int fd = open(cache->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || fstat(fd, &status) != 0)
        cache->error = errno;
    else if (status.st_ino != cache->inode)
        cache->error = ESTALE;
    else
        read_from(cache, fd, at, size);
    if (fd >= 0)
        close(fd);
}

struct span cache_read(struct file_cache *cache, uint64_t at, size_t size)
{
    if (at >= cache->end)
        return span_of("");
    if (size > cache->end - at)
        size = cache->end - at;
    if (at < cache->at || at + size > cache->at + cache->bytes.size)
        fill(cache, at, size);
    struct span held = span_of_buffer(&cache->bytes);
    return (struct span){held.data + (at - cache->at), held.size - (at - cache->at)};
}

uint64_t cache_skip_zeros(struct file_cache *cache, uint64_t at)
{
    for (struct span bytes; (bytes = cache_read(cache, at, 1)).size;)
        for (size_t i = 0; i < bytes.size; i++, at++)
            if (bytes.data[i])
                return at;
    return at;
}

enum member_reading cache_read_header(struct file_cache *cache, uint64_t at,
                                      struct member_index *index)
{
    return member_read_header(cache_read(cache, at, MEMBER_HEADER_LIMIT), index);
}

uint64_t cache_find_member(struct file_cache *cache, uint64_t at, uint64_t limit)
{
    while (at < limit) {
        struct span bytes = cache_read(cache, at, CACHE_STEP);
        bool last = bytes.size < CACHE_STEP;
        size_t searched = last ? bytes.size : bytes.size - MEMBER_HEADER_LIMIT;
        for (size_t i = 0; i < searched && at + i < limit; i++) {
            struct member_index index;
            if (bytes.data[i] == GZIP_MAGIC[0] &&
                member_read_header((struct span){bytes.data + i, bytes.size - i}, &index) ==
                    MEMBER_VALID)
                return at + i;
        }
        at = last ? limit : at + searched;
    }
    return limit;
}
