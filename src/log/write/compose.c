/* Every printed line passes through this file, so tags are composed without snprintf(). */
#include "compose.h"

#include <inttypes.h>

#include "log/escape.h"
#include "log/schema.h"

enum {
    /* With these, no line is too long for a reader, whatever names an image holds. */
    NAME_LIMIT = 4096,
    VALUE_LIMIT = 1 << 16,
};

void log_number(struct buffer *out, uint64_t value)
{
    char *to = buffer_reserve(out, DIGITS_ROOM);
    if (to)
        out->size += (size_t)(digits_put(to, value) - to);
}

void log_triple(struct buffer *out, const uint32_t *value)
{
    char *to = buffer_reserve(out, DIGITS_TRIPLE_ROOM);
    if (to)
        out->size += (size_t)(log_put_triple(to, value) - to);
}

/* A space would end the name early, and a quote would set it apart from its form in a note. */
static void append_name(struct buffer *out, struct span name)
{
    if (name.size > NAME_LIMIT) /* The end holds the launch number, or the file's own name. */
        name = (struct span){name.data + name.size - NAME_LIMIT, NAME_LIMIT};
    if (escape_is_needless_in_name(name))
        span_append(out, name);
    else
        escape_with(out, name, " \t\"");
}

void log_seconds(struct buffer *out, uint64_t microseconds)
{
    char *to = buffer_reserve(out, DIGITS_SECONDS_ROOM);
    if (to)
        out->size += (size_t)(digits_put_seconds(to, microseconds) - to);
}

void log_prefix_set(struct log_prefix *prefix, const struct log_tag *tag)
{
    struct buffer *out = &prefix->text;
    struct span site = tag->site ? span_of(tag->site) : span_of("");
    buffer_clear(out);
    log_seconds(out, tag->microseconds);
    buffer_puts(out, " ");
    append_name(out, span_of(tag->launch));
    char *to =
        buffer_reserve(out, DIGITS_TRIPLE_ROOM + site.size + sizeof " b() t()  " + SPAN_OVERRUN);
    if (!to)
        return;
    to = log_put_triple(span_copy(to, span_of(" b(")), tag->block);
    to = span_copy(to, span_of(") t("));
    prefix->thread_at = (size_t)(to - out->data);
    to = span_copy(span_copy(to, span_of(") ")), site);
    if (site.size)
        *to++ = ' ';
    out->size = (size_t)(to - out->data);
}

/* Appends the tag and the mark, and leaves `room` bytes after them. NULL if memory ran out. */
static inline char *begin_line(struct buffer *out, const struct log_prefix *prefix,
                               const uint32_t *thread, bool ended_by_newline, size_t room)
{
    char *to = buffer_reserve(out, log_tag_room(prefix) + room);
    if (!to || prefix->text.failed) {
        out->failed = true;
        return NULL;
    }
    to = log_put_tag(to, prefix, thread, ended_by_newline);
    out->size = (size_t)(to - out->data);
    return to;
}

static void append_line(struct buffer *out, const struct log_prefix *prefix, const uint32_t *thread,
                        struct span text, bool ended_by_newline)
{
    if (!begin_line(out, prefix, thread, ended_by_newline, 0))
        return;
    log_escape(out, text);
    buffer_puts(out, "\n");
}

bool log_plain_line(struct buffer *out, const struct log_prefix *prefix, const uint32_t *thread,
                    struct span text)
{
    if (!text.size || text.size > LOG_TEXT_LIMIT || text.data[text.size - 1] != '\n' ||
        !escape_is_needless((struct span){text.data, text.size - 1}))
        return false;
    char *to = begin_line(out, prefix, thread, true, text.size);
    if (to)
        out->size = (size_t)(span_copy(to, text) - out->data);
    return true;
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

void log_value(struct buffer *out, const char *value)
{
    struct span kept = {value, strnlen(value, VALUE_LIMIT)};
    bool cut = value[kept.size] != '\0';
    const char *quote = cut || !*value || strpbrk(value, " \t") ? "\"" : "";
    buffer_puts(out, quote);
    escape_with(out, kept, "\"");
    buffer_puts(out, cut ? "[cuscribe: cut]" : "");
    buffer_puts(out, quote);
}

struct note_field field_loss_reason(enum loss_reason reason)
{
    return field_text(KEY_WHY, log_loss_reasons[reason].name);
}

static void append_fields(struct buffer *out, const struct note_field *fields)
{
    for (const struct note_field *field = fields; field && field->form != FORM_END; field++) {
        if (field->form == FORM_OMITTED)
            continue;
        buffer_puts(out, " ");
        span_append(out, log_keys[field->key].name);
        buffer_puts(out, "=");
        if (field->form == FORM_NUMBER)
            log_number(out, field->number);
        else if (field->form == FORM_HEX)
            buffer_printf(out, "0x%" PRIx64, field->number);
        else if (field->form == FORM_TRIPLE)
            log_triple(out, field->triple);
        else if (log_keys[field->key].type == VALUE_LAUNCH)
            append_name(out, span_of(field->text));
        else
            log_value(out, field->text);
    }
}

void log_note_begin(struct buffer *out, enum log_note note, uint64_t microseconds,
                    const struct note_field *fields)
{
    buffer_puts(out, "# ");
    span_append(out, log_notes[note].name);
    buffer_puts(out, " time=");
    log_seconds(out, microseconds);
    append_fields(out, fields);
}

void log_note_end(struct buffer *out, const struct note_field *fields)
{
    append_fields(out, fields);
    buffer_puts(out, "\n");
}

void log_note(struct buffer *out, enum log_note note, uint64_t microseconds,
              const struct note_field *fields)
{
    log_note_begin(out, note, microseconds, fields);
    log_note_end(out, NULL);
}
