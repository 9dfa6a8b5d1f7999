#define ZLIB_CONST
#include "segment.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "file_cache.h"
#include "log/live.h"
#include "plain.h"

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };

/* A scratch copy of input that cannot be read at any offset: a pipe, or ordinary gzip data. */
struct spool {
    FILE *file;
    uint64_t size;
    bool torn;    /* The gzip data ends early. */
    bool damaged; /* The gzip data fails its checks; the member that does is left out. */
};

static bool is_ordinary_gzip(struct span bytes)
{
    return span_starts_with(bytes, GZIP_MAGIC) && !member_resembles(bytes);
}

static bool starts_log(struct span bytes)
{
    return member_resembles(bytes) || is_ordinary_gzip(bytes) || plain_is_log(bytes);
}

/* False if copying should stop: after an error, or if the first bytes are no log, so that endless
 * input of another kind does not fill the disk. */
static bool spool_append(struct spool *spool, const char *bytes, size_t size)
{
    bool worthwhile = spool->size || size < CACHE_STEP || starts_log((struct span){bytes, size});
    spool->size += fwrite(bytes, 1, size, spool->file);
    return worthwhile && !ferror(spool->file);
}

static int finish(struct spool *spool)
{
    return fflush(spool->file) == 0 && !ferror(spool->file) ? 0 : errno;
}

/* Returns an errno, or 0. The caller closes `spool->file`, if there is one. */
static int spool_pipe(struct spool *spool, int fd)
{
    if (!(spool->file = scratch_file()))
        return errno;
    char piece[CACHE_STEP];
    for (ssize_t got = 1; got;) {
        size_t size = 0;
        for (; got && size < sizeof piece; size += (size_t)got)
            if ((got = TEMP_FAILURE_RETRY(read(fd, piece + size, sizeof piece - size))) < 0)
                return errno;
        if (!spool_append(spool, piece, size))
            break;
    }
    return finish(spool);
}

/* Returns Z_STREAM_END for a sound gzip member, Z_BUF_ERROR for one that ends early, Z_OK if
 * spool_append() said to stop, and another zlib error for damage. */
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
        if (!spool_append(spool, piece, sizeof piece - stream->avail_out))
            return Z_OK;
    } while (result == Z_OK);
    return result;
}

/* As spool_pipe(), for the ordinary gzip members at `*at`. Moves `*at` past them. */
static int spool_gzip(struct spool *spool, struct file_cache *cache, uint64_t *at)
{
    z_stream stream = {0};
    if (!(spool->file = scratch_file()))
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

enum {
    NESTING_LIMIT = 4,
    FIRST_MEMBER_SEARCH = 8 << 20, /* The most damaged bytes skipped at the start of a log. */
    CLOSE_NOTE_LIMIT = 1024,
};

static const char head_start[] = "# cuscribe time=";

struct segment_search {
    struct file_cache cache;
    segment_list *segments;
    bool only_start;
    unsigned depth;      /* How many spools lie between the named file and `cache`. */
    double stored_share; /* Bytes of the named file for each byte in `cache`. */
};

static const char *find_all(struct segment_search *search);

static struct log_segment *last_segment(const struct segment_search *search)
{
    return &search->segments->items[search->segments->count - 1];
}

static const char *add(struct segment_search *search, uint64_t begin, uint64_t end, bool indexed)
{
    struct log_segment segment = {
        .fd = dup(search->cache.fd),
        .begin = begin,
        .end = end,
        .indexed = indexed,
        .may_grow = !search->depth && end == search->cache.end,
        .has_path = !search->depth,
        .stored_bytes = (uint64_t)((double)(end - begin) * search->stored_share + 0.5),
    };
    if (segment.fd < 0)
        return strerror(errno);
    if (vector_push(search->segments, segment))
        return NULL;
    close(segment.fd);
    return strerror(ENOMEM);
}

static uint64_t skip_blanks(struct file_cache *cache, uint64_t at)
{
    for (struct span bytes;
         (bytes = cache_read(cache, at, 1)).size && isspace((unsigned char)bytes.data[0]);)
        at++;
    return at;
}

static uint64_t end_of_members(struct file_cache *cache, uint64_t begin)
{
    uint64_t at = begin, previous = begin, key = 0;
    for (bool any = false; at < cache->end;) {
        struct member_index index;
        if (cache_read_header(cache, at, &index) == MEMBER_VALID) {
            if (any && (!index.number || index.log_key != key))
                return at;
            any = true;
            key = index.log_key;
            previous = at;
            if (index.size <= cache->end - at) {
                at += index.size;
                continue;
            }
        } else if (any) {
            struct span bytes = cache_read(cache, skip_blanks(cache, at), CACHE_STEP);
            if (!bytes.size || is_ordinary_gzip(bytes) || plain_is_log(bytes))
                return at;
        }
        /* The previous member may have been cut short, with another log put right behind it. */
        at = previous = cache_find_member(cache, previous + 1, cache->end);
    }
    return cache->end;
}

/* Whether a `head_start` that follows `before` begins a log. A kernel may print the same words, but
 * they then never stand at the start of a line, or within a `close` note that was cut short. */
static bool is_head_position(struct span before)
{
    const char *newline = memrchr(before.data, '\n', before.size);
    if (!newline)
        return false;
    struct span start = span_from(before, (size_t)(newline + 1 - before.data));
    return !start.size || span_is(start, BYTE_ORDER_MARK) || span_starts_with(start, "# close ");
}

/* The offset, from `from` on, at which the next log starts in `bytes`; `bytes.size` if
 * none does. */
static size_t find_next_log(struct span bytes, size_t from)
{
    for (size_t at = from; at < bytes.size; at++) {
        const char *found = memchr(bytes.data + at, GZIP_MAGIC[0], bytes.size - at);
        if (!found)
            break;
        at = (size_t)(found - bytes.data);
        if (span_starts_with(span_from(bytes, at), GZIP_MAGIC))
            bytes.size = at;
    }
    for (const char *head; from < bytes.size && (head = memmem(bytes.data + from, bytes.size - from,
                                                               head_start, strlen(head_start)));
         from++) {
        from = (size_t)(head - bytes.data);
        if (is_head_position((struct span){bytes.data, from}))
            return from;
    }
    return bytes.size;
}

static uint64_t end_of_text(struct file_cache *cache, uint64_t begin)
{
    /* Pieces overlap by enough to hold a head's start and the line before it. */
    for (uint64_t at = begin;; at += CACHE_STEP - CLOSE_NOTE_LIMIT) {
        struct span bytes = cache_read(cache, at, CACHE_STEP);
        if (bytes.size > CACHE_STEP)
            bytes.size = CACHE_STEP;
        size_t next = find_next_log(bytes, 1);
        if (next < bytes.size)
            return at + next;
        if (bytes.size < CACHE_STEP)
            return cache->end;
    }
}

static const char *search_copy(const struct segment_search *outer, const struct spool *spool,
                               uint64_t packed_size)
{
    struct segment_search inner = *outer;
    inner.cache = (struct file_cache){.fd = fileno(spool->file), .end = spool->size};
    inner.depth++;
    inner.stored_share *= spool->size ? (double)packed_size / (double)spool->size : 1;
    if (spool->damaged && !spool->size)
        return "its gzip data is damaged; zcat may recover some text, unchecked";
    const char *problem = find_all(&inner);
    if (!problem) {
        last_segment(outer)->torn |= spool->torn || spool->damaged;
        last_segment(outer)->damaged |= spool->damaged;
    }
    return problem;
}

/* Searches the spool, unless filling it failed with `error`, and closes it. */
static const char *search_spool(const struct segment_search *outer, struct spool *spool, int error,
                                uint64_t packed_size)
{
    static _Thread_local char text[256];
    snprintf(text, sizeof text, "cannot copy it to a temporary file (see TMPDIR): %s",
             strerror(error));
    const char *problem = error ? text : search_copy(outer, spool, packed_size);
    if (spool->file)
        fclose(spool->file);
    return problem;
}

static const char *unpack(struct segment_search *search, uint64_t *at)
{
    if (search->depth > NESTING_LIMIT)
        return "it is gzipped too many times over";
    struct spool spool = {0};
    uint64_t begin = *at;
    int error = spool_gzip(&spool, &search->cache, at);
    return search_spool(search, &spool, error, *at - begin);
}

static const char *why_no_log(struct span start)
{
    if (span_starts_with(start, "\xff\xfe") || span_starts_with(start, "\xfe\xff"))
        return "it is UTF-16 text; convert it with `iconv -f UTF-16 -t UTF-8`";
    return memchr(start.data, '\0', start.size)
               ? "not a cuscribe log: it is neither gzip data nor text"
               : "not a cuscribe log: its text starts with no tagged line or note";
}

static bool has_member_ahead(struct file_cache *cache, uint64_t at)
{
    return cache_find_member(cache, at, at + FIRST_MEMBER_SEARCH) < at + FIRST_MEMBER_SEARCH;
}

static const char *find_one(struct segment_search *search, uint64_t *at)
{
    struct file_cache *cache = &search->cache;
    uint64_t begin = *at;
    struct span start = cache_read(cache, begin, CACHE_STEP);
    if (is_ordinary_gzip(start))
        return unpack(search, at);
    bool ours = member_resembles(start), text = !ours && plain_is_log(start);
    const char *problem = why_no_log(start);
    if (!ours && !text && !has_member_ahead(cache, begin))
        return problem;
    *at = search->only_start ? cache->end
          : text             ? end_of_text(cache, begin)
                             : end_of_members(cache, begin);
    return add(search, begin, *at, !text);
}

static const char *find_all(struct segment_search *search)
{
    struct file_cache *cache = &search->cache;
    const char *problem = NULL;
    uint64_t at = skip_blanks(cache, 0);
    if (at == cache->end)
        problem = "it is empty, so either no log or one whose writer found the disk full";
    while (!problem && !cache->error && at < cache->end) {
        problem = find_one(search, &at);
        at = skip_blanks(cache, at);
    }
    buffer_free(&cache->bytes);
    return cache->error ? strerror(cache->error) : problem;
}

static const char *search_pipe(struct segment_search *search, int fd)
{
    struct spool spool = {0};
    int error = spool_pipe(&spool, fd);
    return search_spool(search, &spool, error, spool.size);
}

const char *segments_find(int fd, bool only_start, segment_list *segments)
{
    struct segment_search search = {
        .segments = segments, .only_start = only_start, .stored_share = 1};
    /* The lock is tested before the size is read. The other way round, a writer that finished in
     * between would seem to have died with its log incomplete. */
    bool running = log_has_writer(fd);
    struct stat status;
    if (fstat(fd, &status) != 0)
        return strerror(errno);
    if (!S_ISREG(status.st_mode))
        return search_pipe(&search, fd);

    search.cache = (struct file_cache){.fd = fd, .end = (uint64_t)status.st_size};
    const char *problem = running && !status.st_size ? add(&search, 0, 0, true) : find_all(&search);
    if (!problem)
        last_segment(&search)->running = running;
    return problem;
}
