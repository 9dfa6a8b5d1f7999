#include "entry.h"

#include "base/digits.h"

/* Each take_ function consumes what it names from the front of `rest`, or returns false. */

/* A time of SECONDS_LIMIT or more is refused, so that sums and differences cannot overflow. */
#define SECONDS_LIMIT (UINT64_C(1) << 40)

static inline bool take_text(struct span *rest, const char *text)
{
    if (!span_starts_with(*rest, text))
        return false;
    *rest = span_from(*rest, strlen(text));
    return true;
}

/* Takes everything before `stop`, or up to the end. The `stop` itself stays in `rest`. */
static inline struct span take_until(struct span *rest, char stop)
{
    const char *found = memchr(rest->data, stop, rest->size);
    struct span taken = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = span_from(*rest, taken.size);
    return taken;
}

static inline bool take_number(struct span *rest, uint64_t *value)
{
    enum { DIGITS_THAT_ALWAYS_FIT = 19 };
    uint64_t sum = 0;
    size_t at = 0;
    for (unsigned digit; at < rest->size && (digit = (unsigned)(rest->data[at] - '0')) < 10; at++) {
        if (at >= DIGITS_THAT_ALWAYS_FIT && sum > (UINT64_MAX - digit) / 10)
            return false;
        sum = sum * 10 + digit;
    }
    *value = sum;
    *rest = span_from(*rest, at);
    return at > 0;
}

static inline bool take_seconds(struct span *rest, uint64_t *microseconds)
{
    uint64_t whole, fraction;
    if (!take_number(rest, &whole) || whole >= SECONDS_LIMIT || !take_text(rest, "."))
        return false;
    size_t before = rest->size;
    if (!take_number(rest, &fraction) || before - rest->size != DIGITS_FRACTION)
        return false;
    *microseconds = whole * MICROSECONDS_PER_SECOND + fraction;
    return true;
}

static inline bool take_triple(struct span *rest, uint32_t value[3])
{
    for (int axis = 0; axis < 3; axis++) {
        uint64_t number;
        if ((axis && !take_text(rest, ",")) || !take_number(rest, &number) || number > UINT32_MAX)
            return false;
        value[axis] = (uint32_t)number;
    }
    return true;
}

static inline bool take_index(struct span *rest, uint32_t value[3], bool *known)
{
    *known = !take_text(rest, "?");
    if (*known)
        return take_triple(rest, value);
    memset(value, 0, 3 * sizeof *value);
    return true;
}

static bool parse_id(struct span text, struct log_id *id)
{
    size_t after_hash = text.size;
    while (after_hash && text.data[after_hash - 1] != '#')
        after_hash--;
    if (after_hash < 2)
        return false;
    struct span rest = {text.data + after_hash, text.size - after_hash};
    uint64_t number = 0;
    if (!(take_text(&rest, "?") || take_number(&rest, &number)) || rest.size)
        return false;
    *id = (struct log_id){text, {text.data, after_hash - 1}, number};
    return true;
}

size_t log_parse_line_start(struct span line, uint64_t *microseconds, struct log_id *id)
{
    struct span rest = line;
    bool valid = take_seconds(&rest, microseconds) && take_text(&rest, " ") &&
                 parse_id(take_until(&rest, ' '), id) && take_text(&rest, " ");
    return valid ? line.size - rest.size : 0;
}

/* Takes the `| ` or `+ ` between a tag and its text. If the text is empty, an editor may have
 * trimmed the space. */
static inline bool take_separator(struct span *rest, bool *ended_by_newline)
{
    struct span after = *rest;
    *ended_by_newline = take_text(&after, "|");
    if (!(*ended_by_newline || take_text(&after, "+")) || (after.size && !take_text(&after, " ")))
        return false;
    *rest = after;
    return true;
}

static bool parse_tag_start(struct span line, struct log_tag_start *start)
{
    size_t size = log_parse_line_start(line, &start->microseconds, &start->id);
    struct span rest = span_from(line, size);
    if (!size)
        start->microseconds = TIME_UNKNOWN;
    bool has_id = size || (parse_id(take_until(&rest, ' '), &start->id) && take_text(&rest, " "));
    bool valid = has_id && take_text(&rest, "b(") &&
                 take_index(&rest, start->block, &start->has_block) && take_text(&rest, ") t(");
    start->text = (struct span){line.data, valid ? line.size - rest.size : 0};
    return valid;
}

static inline struct span moved(struct span span, struct span from, struct span to)
{
    return (struct span){to.data + (span.data - from.data), span.size};
}

static inline bool parse_output(struct span line, struct log_entry *entry,
                                struct log_tag_start *start)
{
    bool is_known = start->text.size && line.size > start->text.size &&
                    memcmp(line.data, start->text.data, start->text.size) == 0;
    if (!is_known && !parse_tag_start(line, start))
        return false;
    entry->microseconds = start->microseconds;
    entry->id = (struct log_id){moved(start->id.text, start->text, line),
                                moved(start->id.kernel, start->text, line), start->id.number};
    entry->has_block = start->has_block;
    memcpy(entry->block, start->block, sizeof entry->block);
    struct span rest = span_from(line, start->text.size);
    if (!take_index(&rest, entry->thread, &entry->has_thread) || !take_text(&rest, ") "))
        return false;
    entry->type = entry->site = span_of("");
    if (!take_separator(&rest, &entry->ended_by_newline)) {
        entry->site = take_until(&rest, ' ');
        if (!take_text(&rest, " ") || !take_separator(&rest, &entry->ended_by_newline))
            return false;
    }
    entry->text = rest;
    return true;
}

static bool parse_note(struct span line, struct log_entry *entry)
{
    struct span none = span_of("");
    *entry = (struct log_entry){
        .whole = line, .note = NOTE_UNKNOWN, .id = {none, none, 0}, .site = none};
    if (!take_text(&line, "# "))
        return false;
    entry->type = take_until(&line, ' ');
    if (!take_text(&line, " time=") || !take_seconds(&line, &entry->microseconds))
        return false;
    entry->note = log_note_named(entry->type);
    entry->text = line;
    parse_id(log_field(entry, KEY_ID), &entry->id);
    return true;
}

bool log_parse_next(struct span line, struct log_entry *entry, struct log_tag_start *known)
{
    entry->whole = line;
    entry->note = NOTE_NONE;
    return span_starts_with(line, "#") ? parse_note(line, entry) : parse_output(line, entry, known);
}

bool log_parse(struct span line, struct log_entry *entry)
{
    return log_parse_next(line, entry, &(struct log_tag_start){0});
}

size_t log_texts_size(const struct log_entry *entry)
{
    return entry->id.text.size + entry->type.size + entry->site.size + entry->text.size +
           entry->id.kernel.size + 1;
}

void log_move_texts(struct log_entry *entry, char *to)
{
    struct span *texts[] = {&entry->id.text, &entry->type, &entry->site, &entry->text,
                            &entry->id.kernel};
    for (size_t i = 0; i < sizeof texts / sizeof(struct span *); to += texts[i++]->size) {
        span_copy(to, *texts[i]);
        texts[i]->data = to;
    }
    *to = '\0';
    entry->whole = span_of("");
}

bool log_take_field(struct span *fields, struct span *key, struct span *value)
{
    if (!take_text(fields, " "))
        return false;
    *key = take_until(fields, '=');
    if (!take_text(fields, "="))
        return false;
    bool quoted = take_text(fields, "\"");
    *value = take_until(fields, quoted ? '"' : ' ');
    return !quoted || take_text(fields, "\"");
}

struct span log_field(const struct log_entry *note, enum log_key key)
{
    for (struct span fields = note->text, name, value; log_take_field(&fields, &name, &value);)
        if (span_equal(name, log_keys[key].name))
            return value;
    return span_of("");
}

uint64_t log_parse_number(struct span value)
{
    uint64_t number;
    return take_number(&value, &number) ? number : 0;
}

bool log_parse_triple(struct span value, uint32_t triple[3])
{
    return take_triple(&value, triple);
}

uint64_t log_field_number(const struct log_entry *note, enum log_key key)
{
    return log_parse_number(log_field(note, key));
}
