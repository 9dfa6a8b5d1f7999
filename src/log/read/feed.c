#include "feed.h"

#include <errno.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/thread.h"
#include "log/live.h"
#include "plain.h"

/* A member is inflated ahead only if its text is large enough to repay a thread, and not so large
 * that holding two is costly. */
enum { SMALLEST_TEXT = 128 << 10, LARGEST_TEXT = 2 << 20 };

static void *unpack(void *argument)
{
    struct read_ahead *ahead = argument;
    ahead->is_sound =
        member_inflate(ahead->inflater, ahead->packed.data, &ahead->index, &ahead->text);
    return NULL;
}

/* Allocates all that the thread needs, since a malloc() there would reserve 64 MiB of address
 * space. */
static bool prepare(struct read_ahead *ahead, struct file_cache *cache)
{
    struct span packed = cache_read(cache, ahead->at, ahead->index.size);
    if (!ahead->inflater)
        ahead->inflater = libdeflate_alloc_decompressor();
    buffer_clear(&ahead->text);
    return ahead->inflater && packed.size >= ahead->index.size &&
           span_assign(&ahead->packed, packed) &&
           buffer_reserve(&ahead->text, ahead->index.text_size);
}

/* Does nothing if memory or threads are short: the member is then inflated when it is needed. */
static void ahead_start(struct read_ahead *ahead, struct file_cache *cache, uint64_t at,
                        const struct member_index *index)
{
    if (index->text_size < SMALLEST_TEXT || index->text_size > LARGEST_TEXT)
        return;
    ahead->at = at;
    ahead->index = *index;
    ahead->is_started = prepare(ahead, cache) && thread_start_small(&ahead->thread, unpack, ahead);
}

static bool finish(struct read_ahead *ahead)
{
    if (!ahead->is_started)
        return false;
    pthread_join(ahead->thread, NULL);
    ahead->is_started = false;
    return ahead->is_sound;
}

/* Waits for the thread. If it has inflated the member at `at`, swaps that into `text` and returns
 * true. */
static bool ahead_take(struct read_ahead *ahead, uint64_t at, struct buffer *text)
{
    if (!finish(ahead) || ahead->at != at)
        return false;
    struct buffer spare = *text;
    *text = ahead->text;
    ahead->text = spare;
    return true;
}

static void ahead_free(struct read_ahead *ahead)
{
    finish(ahead);
    libdeflate_free_decompressor(ahead->inflater);
    ahead->inflater = NULL;
    buffer_free(&ahead->packed);
    buffer_free(&ahead->text);
}

enum { DEFLATE_RATIO_LIMIT = 1032 };

void feed_rewind(struct feed *feed)
{
    feed->taken = 0;
    feed->cache.end = feed->segment.end;
    feed->at = feed->segment.begin;
    feed->next_number = feed->first_number;
    feed->last_time = 0;
    feed->process->health = (struct log_health){.torn = feed->segment.torn,
                                                .damaged = feed->segment.damaged,
                                                .stray = feed->segment.stray,
                                                .has_hole = feed->segment.has_hole};
}

void feed_skip_to(struct feed *feed, uint64_t member, uint64_t offset)
{
    struct member_index index;
    feed->first_number = member;
    if (offset == feed->segment.end ||
        (cache_read_header(&feed->cache, offset, &index) == MEMBER_VALID && index.number == member))
        feed->segment.begin = offset;
}

static void release_member(struct feed *feed)
{
    libdeflate_free_decompressor(feed->inflater);
    feed->inflater = NULL;
    buffer_free(&feed->text);
    buffer_free(&feed->cache.bytes);
}

void feed_release_memory(struct feed *feed)
{
    release_member(feed);
    buffer_free(&feed->piece);
    ahead_free(&feed->ahead);
}

static void note_damage(struct feed *feed, uint64_t *counter, uint64_t amount)
{
    if (!log_is_damaged(feed->process))
        feed->process->health.damaged_after = feed->last_time;
    *counter += amount;
}

/* Counts gaps and repeats in the members' numbers as damage. False if the member was
 * read before. */
static bool follow_numbering(struct feed *feed, const struct member_index *index)
{
    struct log_health *health = &feed->process->health;
    if (index->number < feed->next_number) {
        if (!feed->reopened && index->number >= feed->first_number)
            note_damage(feed, &health->damaged, 1);
        return false;
    }
    if (index->number > feed->next_number && !(index->flags & MEMBER_AFTER_GAP))
        note_damage(feed, &health->missing, index->number - feed->next_number);
    feed->next_number = index->number + 1;
    health->text_bytes += index->text_size;
    return true;
}

static bool inflate_text(struct feed *feed, const struct member_index *index)
{
    if (ahead_take(&feed->ahead, feed->at, &feed->text))
        return true;
    /* Deflate cannot reach such a ratio, so the stated size is false, and must not be allocated. */
    if (index->text_size / DEFLATE_RATIO_LIMIT > index->size)
        return false;
    struct span bytes = cache_read(&feed->cache, feed->at, index->size);
    if (!feed->inflater)
        feed->inflater = libdeflate_alloc_decompressor();
    bool sound = feed->inflater && bytes.size >= index->size &&
                 member_inflate(feed->inflater, bytes.data, index, &feed->text);
    if (!feed->inflater || feed->text.failed)
        feed->cache.error = ENOMEM;
    return sound;
}

static struct span shelved(const struct feed *feed, const struct shelf *shelf)
{
    return shelf ? shelf_get(shelf, feed->process->place, feed->at) : span_of("");
}

static bool inflate_member(struct feed *feed, struct shelf *shelf, const struct member_index *index)
{
    struct span text = shelved(feed, shelf);
    if (text.size && span_assign(&feed->text, text)) {
        finish(&feed->ahead); /* After damage, it may have begun on a member that was skipped. */
        return true;
    }
    bool sound = inflate_text(feed, index);
    if (sound && shelf && !text.size)
        shelf_put(shelf, feed->process->place, feed->at, span_of_buffer(&feed->text));
    return sound;
}

/* Moves on to the next valid member header. False if all that is left is one incomplete member. */
static bool step_over_damage(struct feed *feed, bool ends_early)
{
    struct log_health *health = &feed->process->health;
    uint64_t next = cache_find_member(&feed->cache, feed->at + 1, feed->cache.end);
    if (feed->cache.error)
        return false;
    if (ends_early && next == feed->cache.end) {
        health->torn = !feed->growing;
        return false;
    }
    note_damage(feed, &health->damaged, 1);
    feed->at = next;
    return true;
}

/* Hands out the next `share` bytes of a member, and frees the rest. Thousands of merged logs cannot
 * each hold a whole member, so each inflates its member again for every piece. */
static struct span take_share(struct feed *feed, const struct member_index *index)
{
    struct span text = span_from(span_of_buffer(&feed->text), feed->taken);
    if (text.size > feed->share) {
        const char *newline = memrchr(text.data, '\n', feed->share);
        newline = newline ? newline : memchr(text.data, '\n', text.size);
        text.size = newline ? (size_t)(newline + 1 - text.data) : text.size;
    }
    feed->taken = (feed->taken + text.size) % feed->text.size;
    feed->at -= feed->taken ? index->size : 0;
    buffer_free(&feed->piece);
    if (!span_assign(&feed->piece, text))
        feed->cache.error = ENOMEM;
    release_member(feed);
    return span_of_buffer(&feed->piece);
}

static bool is_spared(const struct feed *feed, const struct matcher *matcher,
                      const struct member_index *index)
{
    return matcher->filter.in_focus && focus_share_of(feed->focus, index) == FOCUS_NONE;
}

static uint64_t next_allowed(const struct feed *feed, const struct matcher *matcher)
{
    return log_filter_next_piece(&matcher->filter, feed->process->place, feed->at);
}

/* Moves on to the next piece that the filter's stretches allow. False if there is none. */
static bool skip_to_allowed(struct feed *feed, const struct matcher *matcher)
{
    uint64_t at = next_allowed(feed, matcher);
    if (at >= feed->cache.end)
        return false;
    feed->piece_at = feed->at = at;
    return true;
}

static struct span take_whole(struct feed *feed, struct matcher *matcher)
{
    struct member_index next;
    if (feed->reads_ahead && next_allowed(feed, matcher) == feed->at &&
        !shelved(feed, matcher->filter.shelf).size &&
        cache_read_header(&feed->cache, feed->at, &next) == MEMBER_VALID &&
        !is_spared(feed, matcher, &next) &&
        matcher_needs_member(matcher, &next, feed->process->shift))
        ahead_start(&feed->ahead, &feed->cache, feed->at, &next);
    return span_of_buffer(&feed->text);
}

static struct span next_member(struct feed *feed, struct matcher *matcher)
{
    while (!feed->cache.error && skip_to_allowed(feed, matcher)) {
        struct member_index index;
        enum member_reading reading = cache_read_header(&feed->cache, feed->at, &index);
        bool whole = reading == MEMBER_VALID && index.size <= feed->cache.end - feed->at;
        bool spared = whole && is_spared(feed, matcher, &index);
        feed->in_focus = whole ? focus_share_of(feed->focus, &index) : FOCUS_ALL;
        bool wanted =
            whole && !spared && matcher_needs_member(matcher, &index, feed->process->shift);
        if (!whole || (wanted && !inflate_member(feed, matcher->filter.shelf, &index))) {
            feed->taken = 0;
            if (feed->cache.error || !step_over_damage(feed, !whole && reading != MEMBER_FOREIGN))
                break;
            continue;
        }
        feed->at += index.size;
        feed->has_wanted_notes = matcher_needs_notes(matcher, &index);
        bool is_new = feed->taken || follow_numbering(feed, &index);
        if (is_new && spared)
            feed->process->health.unread_lines += index.lines;
        if (is_new && wanted && feed->text.size > feed->taken)
            return feed->share ? take_share(feed, &index) : take_whole(feed, matcher);
        feed->taken = 0;
    }
    return span_of("");
}

static void skip_overlong_line(struct feed *feed)
{
    feed->process->health.stray++;
    for (struct span bytes; (bytes = cache_read(&feed->cache, feed->at, CACHE_STEP)).size;) {
        const char *newline = memchr(bytes.data, '\n', bytes.size);
        feed->at += newline ? (size_t)(newline + 1 - bytes.data) : bytes.size;
        if (newline)
            break;
    }
}

/* A piece's end depends only on its start, not on what is cached, so that all passes have the same
 * pieces. */
static struct span next_lines(struct feed *feed, const struct matcher *matcher)
{
    if (!skip_to_allowed(feed, matcher))
        return span_of("");
    size_t step = feed->share && feed->share < CACHE_STEP ? feed->share : CACHE_STEP;
    for (size_t size = step;; size *= 2) {
        if (size > LOG_LINE_LIMIT) {
            skip_overlong_line(feed);
            size = CACHE_STEP;
        }
        struct span text = cache_read(&feed->cache, feed->at, size);
        text.size = text.size < size ? text.size : size;
        const char *newline = memrchr(text.data, '\n', text.size);
        if (newline)
            text.size = (size_t)(newline + 1 - text.data);
        else if (text.size >= size)
            continue;
        else if (feed->segment.torn || feed->cache.error)
            text.size = 0;
        feed->at += text.size;
        feed->process->health.text_bytes += text.size;
        feed->has_wanted_notes = true;
        return text;
    }
}

struct span feed_next(struct feed *feed, struct matcher *matcher)
{
    uint64_t before = feed->at;
    struct span text =
        feed->segment.indexed ? next_member(feed, matcher) : next_lines(feed, matcher);
    if (feed->progress) {
        feed->progress->done += feed->at - before;
        feed->progress->text_bytes += text.size;
    }
    return text;
}

/* Whether the log was written on another host. Such a log may be running although no lock shows,
 * since not every network file system shows one host the locks of another. */
static bool is_from_elsewhere(const struct log_process *process)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    struct span writer = log_field(&process->head, KEY_HOST);
    size_t ours = strcspn(host, ".");
    return writer.size && !(writer.size >= ours && memcmp(writer.data, host, ours) == 0 &&
                            (writer.size == ours || writer.data[ours] == '.'));
}

/* Only a fresh open() makes NFS ask the server, or finds a file that --max-size has replaced. */
static void reopen(struct feed *feed, const char *path)
{
    struct stat now;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    bool same = fstat(fd, &now) == 0 && now.st_ino == feed->cache.inode;
    if (feed->cache.fd >= 0)
        close(feed->cache.fd);
    feed->cache.fd = fd;
    if (!same) {
        feed->at = 0;
        feed->reopened = true;
    }
}

static bool is_replaced(const struct feed *feed, const char *path)
{
    struct stat ours, named;
    return fstat(feed->cache.fd, &ours) == 0 && stat(path, &named) == 0 &&
           ours.st_ino != named.st_ino;
}

void feed_refresh(struct feed *feed, const char *path)
{
    reopen(feed, path);
    feed->process->running = log_has_writer(feed->cache.fd) || is_replaced(feed, path);
    feed->growing = feed->process->running || is_from_elsewhere(feed->process);
    struct stat status;
    if (fstat(feed->cache.fd, &status) == 0)
        feed->cache.end = (uint64_t)status.st_size;
    buffer_clear(&feed->cache.bytes);
    cache_spare_descriptor(&feed->cache, path);
}
