#include "source.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "environment/secrets.h"
#include "log/doorbell.h"
#include "log/escape.h"
#include "log/lock.h"
#include "plain.h"

enum { ORIGIN_LIMIT = 1 << 16 };

void problem_tell(struct problem_sink sink, const char *path, const char *problem)
{
    if (sink.handler)
        sink.handler(sink.context, path, problem);
}

static bool fail(struct source *source, const char *problem)
{
    problem_tell(source->problems, source->feed.process->path, problem);
    source->failed = source->feed.process->unreadable = true;
    return false;
}

static struct log_process *add_origin(struct source *source, uint64_t key, struct span origin)
{
    struct log_process *process = source->feed.process;
    if (source->origins.count || process->has_head) {
        process = process_new(process->path);
        if (!process_list_add(source->processes, process)) {
            process_free(process);
            return NULL;
        }
    }
    free(process->label);
    process->label = strndup(origin.data, origin.size);
    return table_put(&source->origins, key, process) ? process : NULL;
}

static struct log_process *process_of(struct source *source, struct span origin)
{
    uint64_t key = table_hash(origin.data, origin.size, 0);
    struct log_process *process = table_get(&source->origins, key);
    return process || source->origins.count >= ORIGIN_LIMIT ? process
                                                            : add_origin(source, key, origin);
}

/* Our writer leaves nothing to escape, but the file may be anyone's. */
static struct span clean(struct source *source, struct span line)
{
    while (line.size && line.data[line.size - 1] == '\r')
        line.size--;
    if (escape_is_complete(line))
        return line;
    source->tag_start.text.size = 0;
    buffer_clear(&source->cleaned);
    plain_clean(&source->cleaned, line);
    if (source->cleaned.failed) {
        source->feed.cache.error = ENOMEM;
        return span_of("");
    }
    return span_of_buffer(&source->cleaned);
}

/* The process that the line belongs to, or NULL if it is no entry. */
static struct log_process *parse(struct source *source, struct span line)
{
    struct log_entry *entry = &source->record.entry;
    if (!source->is_plain_ascii)
        line = clean(source, line);
    if (log_parse_next(line, entry, &source->tag_start))
        return source->feed.process;
    struct span origin;
    enum plain_line kind = plain_parse(line, entry, &origin);
    if (kind == PLAIN_ENTRY && (!origin.size || !source->processes))
        return source->feed.process;
    struct log_process *process = kind == PLAIN_ENTRY ? process_of(source, origin) : NULL;
    source->feed.process->health.stray += !process && kind != PLAIN_BLANK;
    return process;
}

/* A log of 0.1.0 has the command line as it was typed. False if memory ran out. */
static bool mask_command(struct source *source)
{
    struct log_entry *head = &source->record.entry;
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
    buffer_free(&source->cleaned);
    source->cleaned = line;
    source->tag_start.text.size = 0;
    if (is_whole)
        log_parse(span_of_buffer(&line), head);
    return is_whole;
}

static bool take_head(struct source *source, struct log_process *process)
{
    const struct log_entry *note = &source->record.entry;
    uint64_t format = log_field_number(note, KEY_FORMAT);
    if (format > LOG_FORMAT_VERSION) {
        char problem[256];
        snprintf(
            problem, sizeof problem,
            "its log format %llu is newer than the %d that this cuscribe reads; upgrade cuscribe",
            (unsigned long long)format, LOG_FORMAT_VERSION);
        return fail(source, problem);
    }
    return (mask_command(source) && (process->has_head || process_set_head(process, note))) ||
           fail(source, strerror(ENOMEM));
}

static bool observe_note(struct source *source, struct log_process *process)
{
    const struct log_entry *note = &source->record.entry;
    if (note->note == NOTE_HEAD)
        return take_head(source, process);
    if (note->note == NOTE_LOST || note->note == NOTE_CUT)
        process->health.has_losses = true;
    /* The field is the note's last, so a note that was cut short lacks it. */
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

static bool next_line(struct source *source, struct matcher *matcher, struct span *line)
{
    struct feed *feed = &source->feed;
    do {
        if (matcher->filter.needle.size && !feed->has_wanted_notes)
            skip_to_needle(&source->rest, matcher->filter.needle);
        if (span_take_line(&source->rest, line))
            return true;
        source->rest = feed_next(feed, matcher);
        source->tag_start.text.size = 0;
        /* A needle skips most lines, so that checking them all would be wasted. */
        source->is_plain_ascii =
            !matcher->filter.needle.size && escape_is_plain_ascii(source->rest);
    } while (source->rest.size);
    feed_release_memory(feed);
    source->rest = span_of("");
    return feed->cache.error && fail(source, strerror(feed->cache.error));
}

bool source_advance(struct source *source, struct matcher *matcher)
{
    struct log_entry *entry = &source->record.entry;
    const struct focus *focus = feed_focus(&source->feed, matcher);
    for (struct span line; !source->failed && next_line(source, matcher, &line);) {
        struct log_process *process = parse(source, line);
        if (!process || (entry->note && !observe_note(source, process)))
            continue;
        source->feed.last_time = entry->microseconds += process->shift;
        source->record.process = process;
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

void source_rewind(struct source *source)
{
    feed_rewind(&source->feed);
    feed_release_memory(&source->feed);
    source->rest = span_of("");
}

void source_free(struct source *source)
{
    if (source->feed.cache.fd >= 0)
        close(source->feed.cache.fd);
    feed_release_memory(&source->feed);
    if (!source->processes)
        process_free(source->feed.process);
    table_free(&source->origins, NULL);
    buffer_free(&source->cleaned);
    free(source->feed.focus);
    free(source->path);
    free(source);
}

static bool read_head(struct source *source)
{
    struct matcher matcher = {.filter = LOG_FILTER_ALL};
    source->feed.process->running = source->feed.segment.running;
    source->feed.process->stored_bytes = source->feed.segment.stored_bytes;
    source_rewind(source);
    source_advance(source, &matcher);
    source_rewind(source);
    return !source->failed;
}

static bool add_source(struct source_list *list, const char *path, const char *name,
                       const struct segment *segment)
{
    struct source **items = reallocarray(list->items, list->count + 1, sizeof(struct source *));
    if (items)
        list->items = items;
    struct source *source = items ? calloc(1, sizeof *source) : NULL;
    if (source) {
        source->problems = list->problems;
        source->feed.segment = *segment;
        source->feed.cache.fd = segment->fd;
        source->feed.process = process_new(name);
        source->path = strdup(path);
    }
    if (!source || !source->feed.process || !source->path) {
        problem_tell(list->problems, name, strerror(ENOMEM));
    } else if (read_head(source)) {
        if (segment->has_path)
            cache_spare_descriptor(&source->feed.cache, source->path);
        items[list->count++] = source;
        return true;
    }
    if (source)
        source_free(source);
    else
        close(segment->fd);
    return false;
}

/* Meanwhile --max-size may give the name to a new file. */
static bool catch_up(int *fd, const char *path)
{
    bool is_answered = doorbell_ring(*fd);
    int fresh = strcmp(path, "-") == 0 ? -1 : open(path, O_RDONLY | O_CLOEXEC);
    if (fresh >= 0) {
        close(*fd);
        *fd = fresh;
    }
    return is_answered;
}

bool sources_open(struct source_list *list, const char *path, bool only_heads)
{
    bool is_input = strcmp(path, "-") == 0;
    const char *name = is_input ? "standard input" : path;
    int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct buffer segments = {0};
    if (fd >= 0 && !only_heads && log_has_writer(fd) && !catch_up(&fd, path))
        problem_tell(list->problems, name,
                     "its recorder does not answer; the newest lines may be missing");
    const char *problem = fd < 0 ? strerror(errno) : segments_find(fd, only_heads, &segments);
    if (fd >= 0)
        close(fd);
    if (problem)
        problem_tell(list->problems, name, problem);

    bool sound = !problem;
    for (size_t at = 0; at < segments.size; at += sizeof(struct segment)) {
        struct segment *segment = (struct segment *)(segments.data + at);
        segment->may_grow &= !is_input;
        segment->has_path &= !is_input;
        sound &= add_source(list, path, name, segment);
    }
    buffer_free(&segments);
    list->unopened += !sound;
    return sound;
}

bool sources_open_tail(struct source_list *list, const char *path, uint64_t member, uint64_t offset)
{
    size_t first = list->count;
    if (!sources_open(list, path, true) || list->count == first)
        return false;
    feed_skip_to(&list->items[first]->feed, member, offset);
    return true;
}

void sources_free(struct source_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        source_free(list->items[i]);
    free(list->items);
    *list = (struct source_list){0};
}
