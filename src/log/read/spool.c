#define ZLIB_CONST
#include "spool.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };

FILE *log_scratch_file(void)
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

bool is_ordinary_gzip(struct span bytes)
{
    return span_starts_with(bytes, GZIP_MAGIC) && !member_resembles(bytes);
}

/* False if copying should stop. */
static bool add(struct spool *spool, const char *bytes, size_t size)
{
    bool worthwhile =
        spool->size || size < CACHE_STEP || spool->is_worth_copying((struct span){bytes, size});
    spool->size += fwrite(bytes, 1, size, spool->file);
    return worthwhile && !ferror(spool->file);
}

static int finish(struct spool *spool)
{
    return fflush(spool->file) == 0 && !ferror(spool->file) ? 0 : errno;
}

int spool_pipe(struct spool *spool, int fd)
{
    if (!(spool->file = log_scratch_file()))
        return errno;
    char piece[CACHE_STEP];
    for (ssize_t got = 1; got;) {
        size_t size = 0;
        for (; got && size < sizeof piece; size += (size_t)got)
            if ((got = TEMP_FAILURE_RETRY(read(fd, piece + size, sizeof piece - size))) < 0)
                return errno;
        if (!add(spool, piece, size))
            break;
    }
    return finish(spool);
}

/* Z_STREAM_END for a sound member, Z_BUF_ERROR for one that ends early, Z_OK if told to stop. */
static int unpack_member(struct spool *spool, z_stream *stream, struct file_cache *cache,
                         uint64_t *at)
{
    char piece[CACHE_STEP];
    int result;
    do {
        struct span input = cache_read(cache, *at, 1);
        if (input.size < CACHE_STEP / 2)
            input = cache_read(cache, *at, CACHE_STEP);
        stream->next_in = (const Bytef *)input.data;
        stream->avail_in = (uInt)input.size;
        stream->next_out = (Bytef *)piece;
        stream->avail_out = sizeof piece;
        result = inflate(stream, Z_NO_FLUSH);
        *at += input.size - stream->avail_in;
        if (!add(spool, piece, sizeof piece - stream->avail_out))
            return Z_OK;
    } while (result == Z_OK);
    return result;
}

int spool_gzip(struct spool *spool, struct file_cache *cache, uint64_t *at)
{
    z_stream stream = {0};
    if (!(spool->file = log_scratch_file()))
        return errno;
    if (inflateInit2(&stream, GZIP_WINDOW_BITS) != Z_OK)
        return ENOMEM;
    int result;
    uint64_t sound_size;
    do {
        sound_size = spool->size;
        inflateReset(&stream);
        result = unpack_member(spool, &stream, cache, at);
    } while (result == Z_STREAM_END && is_ordinary_gzip(cache_read(cache, *at, CACHE_STEP)));
    int error = finish(spool);
    inflateEnd(&stream);

    spool->torn = result == Z_BUF_ERROR;
    spool->damaged = result < 0 && !spool->torn;
    if (spool->damaged)
        spool->size = sound_size;
    if (result != Z_STREAM_END)
        *at = cache->end;
    return error;
}
