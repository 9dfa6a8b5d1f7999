#include "cursor.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "environment/secrets.h"
#include "log/escape.h"
#include "log/live.h"
#include "plain.h"

/* Deflate cannot pack so many entries into a byte, so no two entries get the same position. */
enum { POSITIONS_PER_BYTE = 256 };

void problem_report(struct problem_sink sink, const char *path, const char *problem)
{
    if (sink.handler)
        sink.handler(sink.context, path, problem);
}

static bool fail(struct log_cursor *cursor, const char *problem)
{
    problem_report(cursor->problems, cursor->feed.process->path, problem);
    cursor->failed = cursor->feed.process->unreadable = true;
    return false;
}

/* Makes a line safe to print. Our writer leaves nothing to escape, but the file may come from
 * anywhere. */
static struct span clean(struct log_cursor *cursor, struct span line)
{
    while (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    if (escape_is_complete(line))
        return line;
    cursor->tag_start.text.size = 0;
    buffer_clear(&cursor->cleaned);
    struct buffer room = {0};
    escape_remainder(&cursor->cleaned, plain_bare(&room, line));
    cursor->cleaned.failed |= room.failed;
    buffer_free(&room);
    if (cursor->cleaned.failed) {
        cursor->feed.cache.error = ENOMEM;
        return span_of("");
    }
    return span_of_buffer(&cursor->cleaned);
}

/* False if the line is no entry. */
static bool parse(struct log_cursor *cursor, struct span line)
{
    struct log_entry *entry = &cursor->record.entry;
    if (!cursor->is_plain_ascii) {
        for (size_t hole; (hole = plain_find_hole(line)) != PLAIN_NO_HOLE;) {
            cursor->feed.process->health.has_hole = true;
            line = plain_after_hole(line, hole);
        }
        line = clean(cursor, line);
    }
    if (log_parse_next(cursor->feed.segment.indexed ? line : plain_trim(line), entry,
                       &cursor->tag_start))
        return true;
    cursor->feed.process->health.stray += !plain_is_blank(line);
    return false;
}

/* Masks secrets in the head's command, which version 0.1.0 logged as typed. False if memory ran
 * out. */
static bool mask_command(struct log_cursor *cursor)
{
    struct log_entry *head = &cursor->record.entry;
    struct span command = log_field(head, KEY_COMMAND);
    if (!command.size)
        return true;
    struct buffer given = {0}, masked = {0}, line = {0};
    log_unescape(&given, command);
    secrets_mask(&masked, span_of_buffer(&given));
    size_t start = (size_t)(command.data - head->whole.data);
    buffer_append(&line, head->whole.data, start);
    escape_with(&line, span_of_buffer(&masked), command.data[-1] == '"' ? "\"" : "\" ");
    span_append(&line, span_from(head->whole, start + command.size));
    bool is_whole = !given.failed && !masked.failed && !line.failed;
    buffer_free(&given);
    buffer_free(&masked);
    buffer_free(&cursor->cleaned);
    cursor->cleaned = line;
    cursor->tag_start.text.size = 0;
    if (is_whole)
        log_parse(span_of_buffer(&line), head);
    return is_whole;
}

static bool take_head(struct log_cursor *cursor, struct log_process *process)
{
    const struct log_entry *note = &cursor->record.entry;
    uint64_t format = log_field_number(note, KEY_FORMAT);
    if (format > LOG_FORMAT_VERSION) {
        char problem[256];
        snprintf(
            problem, sizeof problem,
            "its log format %llu is newer than the %d that this cuscribe reads; upgrade cuscribe",
            (unsigned long long)format, LOG_FORMAT_VERSION);
        return fail(cursor, problem);
    }
    return (mask_command(cursor) && (process->has_head || process_set_head(process, note))) ||
           fail(cursor, strerror(ENOMEM));
}

/* A log's members vouch for their lines, but text that was unpacked has only the `close` note's
 * count. Every line of such text is parsed, unless the filter has stretches. */
static bool is_miscounted(const struct log_cursor *cursor, const struct matcher *matcher)
{
    return !cursor->feed.segment.indexed && !matcher->filter.stretches &&
           cursor->lines != log_field_number(&cursor->record.entry, KEY_LINES);
}

static bool observe_note(struct log_cursor *cursor, const struct matcher *matcher)
{
    struct log_process *process = cursor->feed.process;
    const struct log_entry *note = &cursor->record.entry;
    if (note->note == NOTE_HEAD)
        return take_head(cursor, process);
    if (note->note == NOTE_LOST || note->note == NOTE_CUT)
        process->health.has_losses = true;
    /* KEY_LOST_LINES is written last, so a `close` note that was cut short lacks it. */
    if (note->note == NOTE_CLOSE && log_field(note, KEY_LOST_LINES).size) {
        process->health.closed = true;
        process->health.is_miscounted = is_miscounted(cursor, matcher);
    }
    return true;
}

static void skip_to_needle(struct span *text, struct span needle)
{
    const char *found = memmem(text->data, text->size, needle.data, needle.size);
    size_t skipped = text->size;
    if (found) {
        const char *newline = memrchr(text->data, '\n', (size_t)(found - text->data));
        skipped = newline ? (size_t)(newline + 1 - text->data) : 0;
    }
    *text = span_from(*text, skipped);
}

static bool next_line(struct log_cursor *cursor, struct matcher *matcher, struct span *line)
{
    struct feed *feed = &cursor->feed;
    do {
        if (matcher->filter.needle.size && !feed->has_wanted_notes)
            skip_to_needle(&cursor->rest, matcher->filter.needle);
        if (span_take_line(&cursor->rest, line))
            return true;
        cursor->rest = feed_next(feed, matcher);
        cursor->record.piece = feed->piece_at;
        cursor->record.position = feed->piece_at * POSITIONS_PER_BYTE;
        cursor->tag_start.text.size = 0;
        /* With a needle most lines are skipped, so checking the whole piece would be wasted. */
        cursor->is_plain_ascii =
            !matcher->filter.needle.size && escape_is_plain_ascii(cursor->rest);
    } while (cursor->rest.size);
    feed_release_memory(feed);
    cursor->rest = span_of("");
    return feed->cache.error && fail(cursor, strerror(feed->cache.error));
}

static bool is_out_of_focus(const struct feed *feed, const struct log_entry *entry)
{
    return feed->focus && feed->in_focus != FOCUS_ALL &&
           (feed->in_focus == FOCUS_NONE || !focus_needs_entry(feed->focus, entry));
}

bool cursor_advance(struct log_cursor *cursor, struct matcher *matcher)
{
    struct log_entry *entry = &cursor->record.entry;
    struct log_process *process = cursor->feed.process;
    for (struct span line; !cursor->failed && next_line(cursor, matcher, &line);) {
        cursor->record.position++;
        if (matcher->launch.size && cursor->feed.segment.indexed && cursor->is_plain_ascii &&
            !matcher->filter.in_focus && matcher_rules_out(matcher, line))
            continue;
        if (!parse(cursor, line) || (entry->note && !observe_note(cursor, matcher)))
            continue;
        cursor->lines += !entry->note;
        if (entry->microseconds != TIME_UNKNOWN)
            cursor->feed.last_time = entry->microseconds += process->shift;
        cursor->record.process = process;
        cursor->record.is_out_of_focus = is_out_of_focus(&cursor->feed, entry);
        if (cursor->record.is_out_of_focus && matcher->filter.in_focus) {
            process->health.unread_lines += !entry->note;
            continue;
        }
        if (matcher_passes(matcher, entry))
            return true;
    }
    return false;
}

void cursor_rewind(struct log_cursor *cursor)
{
    feed_rewind(&cursor->feed);
    feed_release_memory(&cursor->feed);
    cursor->rest = span_of("");
    cursor->lines = 0;
}

void cursor_free(struct log_cursor *cursor)
{
    if (cursor->feed.cache.fd >= 0)
        close(cursor->feed.cache.fd);
    feed_release_memory(&cursor->feed);
    if (!cursor->is_adopted)
        process_free(cursor->feed.process);
    buffer_free(&cursor->cleaned);
    free(cursor->feed.focus);
    free(cursor->path);
    free(cursor);
}

static bool read_head(struct log_cursor *cursor)
{
    struct matcher matcher = {.filter = LOG_FILTER_ALL};
    cursor->feed.process->running = cursor->feed.segment.running;
    cursor->feed.process->stored_bytes = cursor->feed.segment.stored_bytes;
    cursor->feed.process->rank = cursor->feed.segment.rank;
    cursor_rewind(cursor);
    cursor->feed.process->is_plain =
        cursor_advance(cursor, &matcher) && log_is_plain(&cursor->record.entry);
    cursor_rewind(cursor);
    return !cursor->failed;
}

static bool add_cursor(struct cursor_list *list, const char *path, const char *name,
                       const struct log_segment *segment)
{
    struct log_cursor **items =
        reallocarray(list->items, list->count + 1, sizeof(struct log_cursor *));
    if (items)
        list->items = items;
    struct log_cursor *cursor = items ? calloc(1, sizeof *cursor) : NULL;
    if (cursor) {
        cursor->problems = list->problems;
        cursor->feed.segment = *segment;
        cursor->feed.cache.fd = segment->fd;
        cursor->feed.process = process_new(name);
        cursor->path = strdup(path);
    }
    if (cursor && cursor->feed.process)
        cursor->feed.process->label = segment->label;
    else
        free(segment->label);
    if (!cursor || !cursor->feed.process || !cursor->path) {
        problem_report(list->problems, name, strerror(ENOMEM));
    } else if (read_head(cursor)) {
        if (segment->has_path)
            cache_spare_descriptor(&cursor->feed.cache, cursor->path);
        items[list->count++] = cursor;
        return true;
    }
    if (cursor)
        cursor_free(cursor);
    else
        close(segment->fd);
    return false;
}

/* Has the writer bring a running log up to date, and then reopens the log, because --max-size may
 * have replaced the file meanwhile. False if the writer did not answer. */
static bool catch_up(int *fd, const char *path)
{
    bool is_answered = log_request_flush(*fd);
    int fresh = strcmp(path, "-") == 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fresh >= 0) {
        close(*fd);
        *fd = fresh;
    }
    return is_answered;
}

bool cursors_open(struct cursor_list *list, const char *path, bool only_heads)
{
    bool is_input = strcmp(path, "-") == 0;
    const char *name = is_input ? "standard input" : path;
    int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    segment_list segments = {0};
    if (fd >= 0 && !only_heads && log_has_writer(fd) && !catch_up(&fd, path))
        problem_report(list->problems, name,
                       "its recorder does not answer; the newest lines may be missing");
    struct segment_options options = {only_heads, list->expects_ranks};
    const char *problem = fd < 0 ? strerror(errno) : segments_find(fd, options, &segments);
    if (fd >= 0)
        close(fd);
    if (problem)
        problem_report(list->problems, name, problem);

    bool sound = !problem;
    VECTOR_EACH (segment, &segments) {
        if (segment->may_have_ranks)
            problem_report(list->problems, name,
                           "the number that starts its lines is read as text; if it is the rank, "
                           "add --rank='*'");
        segment->may_grow &= !is_input;
        segment->has_path &= !is_input;
        sound &= add_cursor(list, path, name, segment);
    }
    vector_free(&segments);
    list->unopened += !sound;
    return sound;
}

bool cursors_open_tail(struct cursor_list *list, const char *path, uint64_t member, uint64_t offset)
{
    size_t first = list->count;
    if (!cursors_open(list, path, true) || list->count == first)
        return false;
    feed_skip_to(&list->items[first]->feed, member, offset);
    return true;
}

void cursors_free(struct cursor_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        cursor_free(list->items[i]);
    free(list->items);
    *list = (struct cursor_list){0};
}
