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

enum { ORIGIN_LIMIT = 1 << 16 };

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

static struct log_process *add_origin(struct log_cursor *cursor, uint64_t key, struct span origin)
{
    struct log_process *process = cursor->feed.process;
    if (cursor->origins.count || process->has_head) {
        process = process_new(process->path);
        if (!process_list_add(cursor->processes, process)) {
            process_free(process);
            return NULL;
        }
    }
    free(process->label);
    process->label = strndup(origin.data, origin.size);
    return table_put(&cursor->origins, key, process) ? process : NULL;
}

static struct log_process *process_of(struct log_cursor *cursor, struct span origin)
{
    uint64_t key = span_hash(origin, 0);
    struct log_process *process = table_get(&cursor->origins, key);
    return process || cursor->origins.count >= ORIGIN_LIMIT ? process
                                                            : add_origin(cursor, key, origin);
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
    plain_clean(&cursor->cleaned, line);
    if (cursor->cleaned.failed) {
        cursor->feed.cache.error = ENOMEM;
        return span_of("");
    }
    return span_of_buffer(&cursor->cleaned);
}

/* The process that the line belongs to, or NULL if the line is no entry. */
static struct log_process *parse(struct log_cursor *cursor, struct span line)
{
    struct log_entry *entry = &cursor->record.entry;
    if (!cursor->is_plain_ascii)
        line = clean(cursor, line);
    if (log_parse_next(line, entry, &cursor->tag_start))
        return cursor->feed.process;
    struct span origin;
    enum plain_line kind = plain_parse(line, entry, &origin);
    if (kind == PLAIN_ENTRY && (!origin.size || !cursor->processes))
        return cursor->feed.process;
    struct log_process *process = kind == PLAIN_ENTRY ? process_of(cursor, origin) : NULL;
    cursor->feed.process->health.stray += !process && kind != PLAIN_BLANK;
    return process;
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

static bool observe_note(struct log_cursor *cursor, struct log_process *process)
{
    const struct log_entry *note = &cursor->record.entry;
    if (note->note == NOTE_HEAD)
        return take_head(cursor, process);
    if (note->note == NOTE_LOST || note->note == NOTE_CUT)
        process->health.has_losses = true;
    /* KEY_LOST_LINES is written last, so a `close` note that was cut short lacks it. */
    if (note->note == NOTE_CLOSE && log_field(note, KEY_LOST_LINES).size)
        process->health.closed = true;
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
        cursor->tag_start.text.size = 0;
        /* With a needle most lines are skipped, so checking the whole piece would be wasted. */
        cursor->is_plain_ascii =
            !matcher->filter.needle.size && escape_is_plain_ascii(cursor->rest);
    } while (cursor->rest.size);
    feed_release_memory(feed);
    cursor->rest = span_of("");
    return feed->cache.error && fail(cursor, strerror(feed->cache.error));
}

bool cursor_advance(struct log_cursor *cursor, struct matcher *matcher)
{
    struct log_entry *entry = &cursor->record.entry;
    const struct focus *focus = feed_focus(&cursor->feed, matcher);
    for (struct span line; !cursor->failed && next_line(cursor, matcher, &line);) {
        struct log_process *process = parse(cursor, line);
        if (!process || (entry->note && !observe_note(cursor, process)))
            continue;
        cursor->feed.last_time = entry->microseconds += process->shift;
        cursor->record.process = process;
        if (focus && !focus_needs_entry(focus, entry)) {
            process->health.unread_lines += !entry->note;
            continue;
        }
        if (matcher_passes(matcher, entry) &&
            (!matcher->filter.process || matcher->filter.process == process))
            return true;
    }
    return false;
}

void cursor_rewind(struct log_cursor *cursor)
{
    feed_rewind(&cursor->feed);
    feed_release_memory(&cursor->feed);
    cursor->rest = span_of("");
}

void cursor_free(struct log_cursor *cursor)
{
    if (cursor->feed.cache.fd >= 0)
        close(cursor->feed.cache.fd);
    feed_release_memory(&cursor->feed);
    if (!cursor->processes)
        process_free(cursor->feed.process);
    table_free(&cursor->origins, NULL);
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
    cursor_rewind(cursor);
    cursor_advance(cursor, &matcher);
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
    const char *problem = fd < 0 ? strerror(errno) : segments_find(fd, only_heads, &segments);
    if (fd >= 0)
        close(fd);
    if (problem)
        problem_report(list->problems, name, problem);

    bool sound = !problem;
    VECTOR_EACH (segment, &segments) {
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
