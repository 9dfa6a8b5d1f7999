#include "json.h"

#include <inttypes.h>

#include "base/digits.h"
#include "base/words.h"
#include "log/escape.h"
#include "output.h"

/* Room for the longest key, which is a note's field name that note_field() cut to a `struct
 * words`. */
enum { KEY_ROOM = sizeof(struct words) };

static void write_pending(struct json *json)
{
    print_span(json->out, (struct span){json->pending, json->pending_size});
    json->pending_size = 0;
}

/* Returns room for `size` bytes, which must fit in `pending`. The caller fills it, and passes the
 * end to put_up_to(). */
static inline char *room(struct json *json, size_t size)
{
    if (size > sizeof json->pending - json->pending_size)
        write_pending(json);
    return json->pending + json->pending_size;
}

static inline void put_up_to(struct json *json, const char *end)
{
    json->pending_size = (size_t)(end - json->pending);
}

static inline void put_byte(struct json *json, char byte)
{
    *room(json, 1) = byte;
    json->pending_size++;
}

static inline void put_span(struct json *json, struct span text)
{
    if (text.size <= sizeof json->pending) {
        put_up_to(json, span_copy(room(json, text.size), text));
    } else {
        write_pending(json);
        print_span(json->out, text);
    }
}

static inline void put(struct json *json, const char *text)
{
    put_span(json, span_of(text));
}

/* Writes the comma and the key. Returns where the value goes, with room for `size` bytes; the
 * caller passes the value's end to put_up_to(). */
static inline char *begin_value(struct json *json, const char *key, size_t size)
{
    char *to = room(json, sizeof ",\"\":" + KEY_ROOM + size);
    *to = ',';
    to += json->follows_value;
    json->follows_value = true;
    if (key) {
        *to++ = '"';
        for (const char *end = to + KEY_ROOM; *key && to < end;)
            *to++ = *key++;
        *to++ = '"';
        *to++ = ':';
    }
    return to;
}

void json_open(struct json *json, const char *key, char bracket)
{
    put_up_to(json, begin_value(json, key, 0));
    put_byte(json, bracket);
    json->follows_value = false;
    json->depth++;
}

void json_close(struct json *json, char bracket)
{
    put_byte(json, bracket);
    json->follows_value = --json->depth;
    if (!json->depth) {
        put_byte(json, '\n');
        write_pending(json);
    }
}

void json_break(struct json *json)
{
    if (json->follows_value)
        put_byte(json, ',');
    put_byte(json, '\n');
    json->follows_value = false;
}

void json_literal(struct json *json, const char *key, const char *literal)
{
    put_up_to(json, begin_value(json, key, 0));
    put(json, literal);
}

void json_null(struct json *json, const char *key)
{
    put_up_to(json, stpcpy(begin_value(json, key, sizeof "null"), "null"));
}

void json_number(struct json *json, const char *key, uint64_t value)
{
    put_up_to(json, digits_put(begin_value(json, key, DIGITS_ROOM), value));
}

void json_signed(struct json *json, const char *key, int64_t value)
{
    char digits[sizeof "-9223372036854775808"];
    snprintf(digits, sizeof digits, "%" PRId64, value);
    json_literal(json, key, digits);
}

void json_bool(struct json *json, const char *key, bool value)
{
    char *to = begin_value(json, key, sizeof "false");
    put_up_to(json, value ? stpcpy(to, "true") : stpcpy(to, "false"));
}

void json_seconds(struct json *json, const char *key, uint64_t microseconds)
{
    if (microseconds == TIME_UNKNOWN)
        json_null(json, key);
    else
        put_up_to(json,
                  digits_put_seconds(begin_value(json, key, DIGITS_SECONDS_ROOM), microseconds));
}

void json_known(struct json *json, const char *key, uint64_t value, bool known)
{
    if (known)
        json_number(json, key, value);
    else
        json_null(json, key);
}

static void put_triple(struct json *json, const char *key, const uint32_t value[3], bool known,
                       const char around[2])
{
    if (!known) {
        json_null(json, key);
        return;
    }
    char *to = begin_value(json, key, DIGITS_TRIPLE_ROOM + sizeof "[]");
    *to++ = around[0];
    to = digits_put_triple(to, value);
    *to++ = around[1];
    put_up_to(json, to);
}

void json_triple(struct json *json, const char *key, const uint32_t value[3], bool known)
{
    put_triple(json, key, value, known, "[]");
}

void json_triple_as_text(struct json *json, const char *key, const uint32_t value[3], bool known)
{
    put_triple(json, key, value, known, "\"\"");
}

/* Writes one UTF-8 character of a string. DEL and the C1 controls are escaped although JSON allows
 * them, because the output may go to a terminal. */
static void put_character(struct json *json, const unsigned char *byte, size_t size)
{
    unsigned code = size == 1 ? byte[0] : size == 2 && byte[0] == 0xc2 ? byte[1] : 0x100;
    if (code < ' ' || (code >= 0x7f && code < 0xa0)) {
        char escape[sizeof "\\u0000"];
        snprintf(escape, sizeof escape, "\\u%04x", code);
        put(json, escape);
        return;
    }
    if (code == '"' || code == '\\')
        put(json, "\\");
    for (size_t i = 0; i < size; i++)
        put_byte(json, (char)byte[i]);
}

/* The fast path, for text that has no log escapes and needs no JSON escapes. Writes nothing and
 * returns false for any other text. */
static bool put_plain(struct json *json, const char *key, struct span text)
{
    if (!escape_is_needless(text) || (text.size && memchr(text.data, '"', text.size)))
        return false;
    put_up_to(json, begin_value(json, key, 0));
    put_byte(json, '"');
    put_span(json, text);
    put_byte(json, '"');
    return true;
}

bool json_bytes(struct json *json, const char *key, struct span bytes)
{
    if (put_plain(json, key, bytes))
        return true;
    bool exact = true;
    json_literal(json, key, "\"");
    for (size_t size; bytes.size; bytes = span_from(bytes, size ? size : 1)) {
        size = (unsigned char)bytes.data[0] < 0x80 ? 1 : log_character_size(bytes);
        if (size)
            put_character(json, (const unsigned char *)bytes.data, size);
        else
            put(json, "\\ufffd");
        exact &= size > 0;
    }
    put(json, "\"");
    return exact;
}

bool json_text(struct json *json, const char *key, struct span text)
{
    static struct buffer bytes;
    if (put_plain(json, key, text))
        return true;
    buffer_clear(&bytes);
    log_unescape(&bytes, text);
    return json_bytes(json, key, need_span(&bytes));
}

void json_string(struct json *json, const char *key, const char *value)
{
    if (value && *value)
        json_bytes(json, key, span_of(value));
    else
        json_null(json, key);
}

void json_name(struct json *json, const char *key, struct span name)
{
    if (name.size && !span_is(name, "?"))
        json_text(json, key, name);
    else
        json_null(json, key);
}

void json_id(struct json *json, const struct log_id *id)
{
    json_name(json, "kernel", id->kernel);
    json_known(json, "launch", id->number, id->number);
}

void json_process(struct json *json, const struct log_process *process)
{
    json_known(json, "rank", (uint64_t)process->rank, process->rank != LOG_NO_RANK);
    json_known(json, "pid", process->pid, process->pid);
}

void json_open_log(struct json *json, const struct log_process *process)
{
    json_open(json, NULL, '{');
    json_text(json, "path", span_of(process->path));
    json_process(json, process);
}

static bool is_plain_name(struct span key)
{
    for (size_t i = 0; i < key.size; i++)
        if (!strchr("abcdefghijklmnopqrstuvwxyz_", key.data[i]))
            return false;
    return true;
}

/* Writes one key=value field of a note. A key that this version does not know, from a newer log, is
 * written as a number if its value looks like one. */
static void note_field(struct json *json, const struct log_entry *note, struct span name,
                       struct span value)
{
    struct words label, digits;
    snprintf(label.text, sizeof label.text, "%.*s", SPAN_ARGS(name));
    enum value_type type = log_keys[log_key_named(note->note, name)].type;
    uint32_t triple[3];
    uint64_t number = log_parse_number(value);
    snprintf(digits.text, sizeof digits.text, "%" PRIu64, number);
    if (type == VALUE_LAUNCH)
        json_id(json, &note->id);
    else if (type == VALUE_TRIPLE)
        json_triple(json, label.text, triple, log_parse_triple(value, triple));
    else if (type != VALUE_TEXT && span_is(value, digits.text))
        json_number(json, label.text, number);
    else
        json_text(json, label.text, value);
}

void json_note(struct json *json, const struct log_entry *note)
{
    json_text(json, "note", note->type);
    json_seconds(json, "time", note->microseconds);
    for (struct span fields = note->text, name, value; log_take_field(&fields, &name, &value);)
        if (is_plain_name(name))
            note_field(json, note, name, value);
}

void json_line(struct json *json, const struct log_entry *line)
{
    json_seconds(json, "time", line->microseconds);
    json_id(json, &line->id);
    json_triple(json, "block", line->block, line->has_block);
    json_triple(json, "thread", line->thread, line->has_thread);
    json_name(json, "site", line->site);
    if (!json_text(json, "text", line->text))
        json_bytes(json, "escaped", line->text);
    json_bool(json, "newline", line->ended_by_newline);
}

void json_line_object(struct json *json, const char *key, const struct log_entry *line)
{
    if (!line) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_line(json, line);
    json_close(json, '}');
}

void json_notes(struct json *json, const char *key, const struct notes *notes)
{
    json_open(json, key, '[');
    QUEUE_EACH (note, &notes->list) {
        json_open(json, NULL, '{');
        json_note(json, &note->entry);
        json_close(json, '}');
    }
    json_close(json, ']');
}

void json_extent(struct json *json, const char *key, const struct extent *extent)
{
    if (!extent->known) {
        json_null(json, key);
        return;
    }
    json_open(json, key, '{');
    json_triple(json, "low", extent->box.low, true);
    json_triple(json, "high", extent->box.high, true);
    json_close(json, '}');
}

void json_repeats(struct json *json, const struct repeats *repeats)
{
    json_number(json, "count", repeats->count);
    json_extent(json, "blocks", &repeats->blocks);
    json_extent(json, "threads", &repeats->threads);
}

void json_block_set(struct json *json, const char *key, const struct block_set *set,
                    const struct grid *grid)
{
    json_open(json, key, '{');
    json_number(json, "count", set->count);
    json_number(json, "unlisted", set->count - set->named);
    json_open(json, "runs", '[');
    for (size_t i = 0; i < set->run_count; i++) {
        uint32_t block[3];
        json_open(json, NULL, '{');
        grid_block(grid, set->runs[i].first, block);
        json_triple(json, "first", block, true);
        grid_block(grid, set->runs[i].last, block);
        json_triple(json, "last", block, true);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

void json_warps(struct json *json, const char *key, uint32_t warps)
{
    json_open(json, key, '[');
    for (unsigned warp = 0; warp < WARPS_PER_BLOCK; warp++)
        if (warps >> warp & 1)
            json_number(json, NULL, warp);
    json_close(json, ']');
}
