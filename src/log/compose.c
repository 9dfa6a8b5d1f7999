/* Puts output lines and notes into text. Every printed line passes here, so no snprintf. */
#include "escape.h"
#include "log_writer.h"

enum {
    NUMBER_SIZE = 20,
    TRIPLE_SIZE = 3 * 11,
    FRACTION_DIGITS = 6,
    /* With these, no line is too long for a reader, whatever names an image holds. */
    NAME_LIMIT = 4096,
    VALUE_LIMIT = 1 << 16,
};

static void put_digits(char *to, uint64_t value, size_t count)
{
    for (; count; value /= 10)
        to[--count] = (char)('0' + value % 10);
}

static inline char *put_number(char *to, uint64_t value)
{
    if (value < 10) {
        *to = (char)('0' + value);
        return to + 1;
    }
    size_t count = 2;
    for (uint64_t bound = 100; count < NUMBER_SIZE && value >= bound; bound *= 10)
        count++;
    put_digits(to, value, count);
    return to + count;
}

static char *put_triple(char *to, const uint32_t *value)
{
    if (!value) {
        *to = '?';
        return to + 1;
    }
    to = put_number(to, value[0]);
    *to++ = ',';
    to = put_number(to, value[1]);
    *to++ = ',';
    return put_number(to, value[2]);
}

void log_number(struct buffer *out, uint64_t value)
{
    char *to = buffer_reserve(out, NUMBER_SIZE);
    if (to)
        out->size += (size_t)(put_number(to, value) - to);
}

void log_triple(struct buffer *out, const uint32_t *value)
{
    char *to = buffer_reserve(out, TRIPLE_SIZE);
    if (to)
        out->size += (size_t)(put_triple(to, value) - to);
}

/* A space would end the name early, and a quote would set it apart from its form in a note. */
static void append_name(struct buffer *out, struct span name)
{
    if (name.size > NAME_LIMIT) /* The end holds the launch number, or the file's own name. */
        name = (struct span){name.data + name.size - NAME_LIMIT, NAME_LIMIT};
    if (escape_is_needless(name) && !memchr(name.data, ' ', name.size) &&
        !memchr(name.data, '"', name.size))
        buffer_append(out, name.data, name.size);
    else
        escape_with(out, name, " \t\"");
}

void log_seconds(struct buffer *out, uint64_t microseconds)
{
    char fraction[1 + FRACTION_DIGITS] = ".";
    put_digits(fraction + 1, microseconds % MICROSECONDS_PER_SECOND, FRACTION_DIGITS);
    log_number(out, microseconds / MICROSECONDS_PER_SECOND);
    buffer_append(out, fraction, sizeof fraction);
}

void log_prefix_set(struct log_prefix *prefix, const struct log_tag *tag)
{
    struct buffer *out = &prefix->text;
    buffer_clear(out);
    log_seconds(out, tag->microseconds);
    buffer_puts(out, " ");
    append_name(out, span_of(tag->launch));
    buffer_puts(out, " b(");
    log_triple(out, tag->block);
    buffer_puts(out, ") t(");
    prefix->thread_at = out->size;
    buffer_puts(out, ") ");
    if (tag->site && *tag->site) {
        buffer_puts(out, tag->site);
        buffer_puts(out, " ");
    }
}

static void append_line(struct buffer *out, const struct log_prefix *prefix, const uint32_t *thread,
                        struct span text, bool ended_by_newline)
{
    const struct buffer *tag = &prefix->text;
    char *to = buffer_reserve(out, tag->size + TRIPLE_SIZE + sizeof "| \n" + text.size);
    if (!to || tag->failed) {
        out->failed = true;
        return;
    }
    to = mempcpy(to, tag->data, prefix->thread_at);
    to = put_triple(to, thread);
    to = mempcpy(to, tag->data + prefix->thread_at, tag->size - prefix->thread_at);
    *to++ = ended_by_newline ? '|' : '+';
    *to++ = ' ';
    out->size = (size_t)(to - out->data);
    log_escape(out, text);
    buffer_puts(out, "\n");
}

void log_line(struct buffer *out, const struct log_prefix *prefix, const uint32_t *thread,
              const char *text, size_t size, bool ended_by_newline)
{
    for (; size > LOG_TEXT_LIMIT; text += LOG_TEXT_LIMIT, size -= LOG_TEXT_LIMIT)
        append_line(out, prefix, thread, (struct span){text, LOG_TEXT_LIMIT}, false);
    append_line(out, prefix, thread, (struct span){text, size}, ended_by_newline);
}

void log_site(struct buffer *out, const char *file, unsigned line)
{
    append_name(out, span_of(file));
    buffer_puts(out, ":");
    log_number(out, line);
}

static void append_key(struct buffer *out, const char *key)
{
    buffer_puts(out, " ");
    buffer_puts(out, key);
    buffer_puts(out, "=");
}

void log_note_begin(struct buffer *out, const char *type, uint64_t microseconds)
{
    buffer_puts(out, "# ");
    buffer_puts(out, type);
    append_key(out, "time");
    log_seconds(out, microseconds);
}

void log_note_text(struct buffer *out, const char *key, const char *value)
{
    append_key(out, key);
    if (strcmp(key, "id") == 0) {
        append_name(out, span_of(value));
        return;
    }
    struct span kept = {value, strnlen(value, VALUE_LIMIT)};
    bool cut = value[kept.size] != '\0';
    const char *quote = cut || !*value || strpbrk(value, " \t") ? "\"" : "";
    buffer_puts(out, quote);
    escape_with(out, kept, "\"");
    buffer_puts(out, cut ? "[cuscribe: cut]" : "");
    buffer_puts(out, quote);
}

void log_note_number(struct buffer *out, const char *key, uint64_t value)
{
    append_key(out, key);
    log_number(out, value);
}

void log_note_triple(struct buffer *out, const char *key, const uint32_t value[3])
{
    append_key(out, key);
    log_triple(out, value);
}

void log_note_end(struct buffer *out)
{
    buffer_puts(out, "\n");
}
