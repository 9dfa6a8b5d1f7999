#define ZLIB_CONST
#include "segment.h"

#include <ctype.h>
#include <errno.h>
#include <iconv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "base/files.h"
#include "file_cache.h"
#include "import.h"
#include "log/live.h"
#include "plain.h"
#include "process.h"

enum { GZIP_WINDOW_BITS = 16 + MAX_WBITS };

/* A scratch copy of input that cannot be read at any offset: a pipe, ordinary gzip data, or
 * text that has to be rewritten. */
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

static bool is_utf16(struct span bytes)
{
    return span_starts_with(bytes, "\xff\xfe") || span_starts_with(bytes, "\xfe\xff");
}

/* A tenth of random bytes are control characters that text has no use for. A job's output may have
 * a few. Holes count as neither. */
static bool is_text(struct span bytes)
{
    size_t controls = 0, size = 0;
    while (bytes.size) {
        size_t hole = plain_find_hole(bytes), at = 0;
        for (; at < hole && at < bytes.size; at++, size++) {
            unsigned char byte = (unsigned char)bytes.data[at];
            controls += byte < ' ' && (byte < '\a' || byte > '\r') && byte != '\33';
        }
        bytes = plain_after_hole(bytes, at);
    }
    return size && controls <= size / 32;
}

/* What to say of a file that other programs have packed, or NULL if it is none. */
static const char *why_packed(struct span start)
{
    static const struct {
        size_t at;
        const char *magic, *problem;
    } kinds[] = {
        {257, "ustar", "it is a tar archive; unpack it with `tar xf`, and name the logs"},
        {0, "PK\3\4", "it is a zip archive; unpack it with `unzip`, and name the logs"},
        {0, "7z\xbc\xaf", "it is a 7-Zip archive; unpack it with `7z x`, and name the logs"},
        {0,
         "\xfd"
         "7zXZ",
         "it is compressed with xz; unpack it with `unxz`"},
        {0, "\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it with `unzstd`"},
        {4, "1AY&SY", "it is compressed with bzip2; unpack it with `bunzip2`"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (start.size > kinds[i].at &&
            span_starts_with(span_from(start, kinds[i].at), kinds[i].magic) &&
            (memchr(start.data, '\0', start.size) || !is_text(start)))
            return kinds[i].problem;
    return NULL;
}

static bool starts_log(struct span bytes)
{
    return member_resembles(bytes) || is_ordinary_gzip(bytes) || is_utf16(bytes) ||
           (!why_packed(bytes) && (is_text(bytes) || import_has_entry(bytes)));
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

/* As spool_gzip(), for UTF-16 text with a byte-order mark, as PowerShell's `>` writes it. */
static int spool_utf16(struct spool *spool, struct file_cache *cache, uint64_t *at)
{
    if (!(spool->file = scratch_file()))
        return errno;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return errno;
    for (struct span bytes; (bytes = cache_read(cache, *at, CACHE_STEP)).size;) {
        char piece[CACHE_STEP], *to = piece, *from = (char *)bytes.data;
        size_t room = sizeof piece, left = bytes.size;
        iconv(converter, &from, &left, &to, &room);
        if (left == bytes.size) {
            *(errno == EILSEQ ? &spool->damaged : &spool->torn) = true;
            break;
        }
        *at += bytes.size - left;
        if (!spool_append(spool, piece, sizeof piece - room))
            break;
    }
    iconv_close(converter);
    *at = cache->end;
    return finish(spool);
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
    struct segment_options options;
    unsigned depth;      /* How many spools lie between the named file and `cache`. */
    bool is_torn;        /* The text in `cache` may end within a line. */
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
        .rank = LOG_NO_RANK,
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
            if (!bytes.size || is_ordinary_gzip(bytes) || import_has_entry(bytes))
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
 * none does. Logs in text count only with `ends_at_head`. */
static size_t find_next_log(struct span bytes, size_t from, bool ends_at_head)
{
    for (size_t at = from; at < bytes.size; at++) {
        const char *found = memchr(bytes.data + at, GZIP_MAGIC[0], bytes.size - at);
        if (!found)
            break;
        at = (size_t)(found - bytes.data);
        if (span_starts_with(span_from(bytes, at), GZIP_MAGIC))
            bytes.size = at;
    }
    for (const char *head;
         ends_at_head && from < bytes.size &&
         (head = memmem(bytes.data + from, bytes.size - from, head_start, strlen(head_start)));
         from++) {
        from = (size_t)(head - bytes.data);
        if (is_head_position((struct span){bytes.data, from}))
            return from;
    }
    return bytes.size;
}

static uint64_t end_of_text(struct file_cache *cache, uint64_t begin, bool ends_at_head)
{
    /* Pieces overlap by enough to hold a head's start and the line before it. */
    for (uint64_t at = begin;; at += CACHE_STEP - CLOSE_NOTE_LIMIT) {
        struct span bytes = cache_read(cache, at, CACHE_STEP);
        if (bytes.size > CACHE_STEP)
            bytes.size = CACHE_STEP;
        size_t next = find_next_log(bytes, 1, ends_at_head);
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
    inner.is_torn = spool->torn || spool->damaged;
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

static const char *why_no_copy(int error)
{
    static _Thread_local char text[256];
    snprintf(text, sizeof text, "cannot copy it to a temporary file (see TMPDIR): %s",
             strerror(error));
    return text;
}

/* Searches the spool, unless filling it failed with `error`, and closes it. */
static const char *search_spool(const struct segment_search *outer, struct spool *spool, int error,
                                uint64_t packed_size)
{
    const char *problem = error ? why_no_copy(error) : search_copy(outer, spool, packed_size);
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

static const char *decode(struct segment_search *search, uint64_t *at)
{
    struct spool spool = {0};
    uint64_t begin = *at;
    int error = spool_utf16(&spool, &search->cache, at);
    if (error == EINVAL || (!error && spool.damaged)) {
        fclose(spool.file);
        return error ? "it is UTF-16 text, and this system's iconv cannot convert that"
                     : "not a cuscribe log: it starts like UTF-16 text, but is none";
    }
    return search_spool(search, &spool, error, *at - begin);
}

static const char *add_imported(const struct segment_search *outer, struct import *import, int fd,
                                uint64_t text_size)
{
    if (!import->logs.count || (import->is_plain && outer->options.only_start))
        return "not a cuscribe log: its text has no tagged line or note";
    struct segment_search inner = *outer;
    inner.cache = (struct file_cache){.fd = fd};
    inner.depth++;
    inner.stored_share *=
        (double)text_size / (double)import->logs.items[import->logs.count - 1].end;
    VECTOR_EACH (log, &import->logs) {
        const char *problem = add(&inner, log->begin, log->end, false);
        if (problem)
            return problem;
        last_segment(outer)->rank = log->rank;
        last_segment(outer)->label = log->label;
        last_segment(outer)->stray = import->skipped;
        last_segment(outer)->has_hole = import->has_hole;
        log->label = NULL;
    }
    last_segment(outer)->may_have_ranks = import->may_have_ranks;
    return NULL;
}

/* Adds the logs that import_text() makes of the text at `*at`, and moves `*at` past that text. */
static const char *rewrite(struct segment_search *search, uint64_t *at)
{
    uint64_t begin = *at;
    *at = end_of_text(&search->cache, begin, false);
    FILE *copy = scratch_file();
    if (!copy)
        return why_no_copy(errno);
    struct import import = {.expects_ranks = search->options.expects_ranks,
                            .is_torn = search->is_torn && *at == search->cache.end};
    int error = import_text(&import, &search->cache, begin, *at, fileno(copy));
    const char *problem =
        error ? why_no_copy(error) : add_imported(search, &import, fileno(copy), *at - begin);
    import_free(&import);
    fclose(copy);
    return problem;
}

static bool has_member_ahead(struct file_cache *cache, uint64_t at)
{
    return cache_find_member(cache, at, at + FIRST_MEMBER_SEARCH) < at + FIRST_MEMBER_SEARCH;
}

static const char *find_one(struct segment_search *search, uint64_t *at)
{
    struct file_cache *cache = &search->cache;
    uint64_t begin = skip_blanks(cache, *at);
    struct span start = cache_read(cache, begin, CACHE_STEP);
    if (is_ordinary_gzip(start) || is_utf16(start)) {
        *at = begin;
        return is_utf16(start) ? decode(search, at) : unpack(search, at);
    }
    bool ours = member_resembles(start);
    bool has_head =
        span_starts_with(plain_trim(start), head_start) && memchr(start.data, '\n', start.size);
    if (!ours && !has_head) {
        if (why_packed(start))
            return why_packed(start);
        if (import_has_entry(start))
            return rewrite(search, at);
        bool is_readable = is_text(start) ||
                           (plain_find_hole(start) == 0 &&
                            is_text(cache_read(cache, cache_skip_zeros(cache, begin), CACHE_STEP)));
        if (!has_member_ahead(cache, begin))
            return is_readable ? rewrite(search, at)
                               : "not a cuscribe log: it is neither gzip data nor text";
    }
    *at = search->options.only_start ? cache->end
          : has_head                 ? end_of_text(cache, begin, true)
                                     : end_of_members(cache, begin);
    return add(search, begin, *at, !has_head);
}

static const char *find_all(struct segment_search *search)
{
    struct file_cache *cache = &search->cache;
    const char *problem = NULL;
    if (skip_blanks(cache, 0) == cache->end)
        problem = "it is empty, so either no log or one whose writer found the disk full";
    for (uint64_t at = 0; !problem && !cache->error && skip_blanks(cache, at) < cache->end;)
        problem = find_one(search, &at);
    buffer_free(&cache->bytes);
    return cache->error ? strerror(cache->error) : problem;
}

static const char *search_pipe(struct segment_search *search, int fd)
{
    struct spool spool = {0};
    int error = spool_pipe(&spool, fd);
    return search_spool(search, &spool, error, spool.size);
}

const char *segments_find(int fd, struct segment_options options, segment_list *segments)
{
    struct segment_search search = {.segments = segments, .options = options, .stored_share = 1};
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
