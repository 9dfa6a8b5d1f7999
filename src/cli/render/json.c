#include "json.h"

#include "base/digits.h"
#include "base/words.h"
#include "log/escape.h"
#include "output.h"

/* The longest key is the name of a note's field, which comes in `struct words`. */
enum { KEY_ROOM = sizeof(struct words) };

static bool follows_value;
static unsigned depth;

/* A call of stdio for each piece would cost more than all else. What is pending is written when
 * the outermost value ends, so nothing else may print within one. */
static struct {
    size_t size;
    char bytes[4096];
} pending;

static void write_pending(void)
{
    print_span((struct span){pending.bytes, pending.size});
    pending.size = 0;
}

/* `size` is small. The caller ends with put_up_to(). */
static inline char *room(size_t size)
{
    if (size > sizeof pending.bytes - pending.size)
        write_pending();
    return pending.bytes + pending.size;
}

static inline void put_up_to(const char *end)
{
    pending.size = (size_t)(end - pending.bytes);
}

static inline void put_byte(char byte)
{
    *room(1) = byte;
    pending.size++;
}

static inline void put_span(struct span text)
{
    if (text.size <= sizeof pending.bytes) {
        put_up_to(span_copy(room(text.size), text));
    } else {
        write_pending();
        print_span(text);
    }
}

static inline void put(const char *text)
{
    put_span(span_of(text));
}

/* Returns the place for the value, with room for `size` bytes, which is small. */
static inline char *begin_value(const char *key, size_t size)
{
    char *to = room(sizeof ",\"\":" + KEY_ROOM + size);
    *to = ',';
    to += follows_value;
    follows_value = true;
    if (key) {
        *to++ = '"';
        for (const char *end = to + KEY_ROOM; *key && to < end;)
            *to++ = *key++;
        *to++ = '"';
        *to++ = ':';
    }
    return to;
}

void json_open(const char *key, char bracket)
{
    put_up_to(begin_value(key, 0));
    put_byte(bracket);
    follows_value = false;
    depth++;
}

void json_close(char bracket)
{
    put_byte(bracket);
    follows_value = --depth;
    if (!depth) {
        put_byte('\n');
        write_pending();
    }
}

void json_break(void)
{
    if (follows_value)
        put_byte(',');
    put_byte('\n');
    follows_value = false;
}

void json_literal(const char *key, const char *literal)
{
    put_up_to(begin_value(key, 0));
    put(literal);
}

void json_null(const char *key)
{
    put_up_to(stpcpy(begin_value(key, sizeof "null"), "null"));
}

void json_number(const char *key, uint64_t value)
{
    put_up_to(digits_put(begin_value(key, DIGITS_ROOM), value));
}

void json_bool(const char *key, bool value)
{
    char *to = begin_value(key, sizeof "false");
    put_up_to(value ? stpcpy(to, "true") : stpcpy(to, "false"));
}

void json_seconds(const char *key, uint64_t microseconds)
{
    put_up_to(digits_put_seconds(begin_value(key, DIGITS_SECONDS_ROOM), microseconds));
}

void json_known(const char *key, uint64_t value, bool known)
{
    if (known)
        json_number(key, value);
    else
        json_null(key);
}

static void put_triple(const char *key, const uint32_t value[3], bool known, const char around[2])
{
    if (!known) {
        json_null(key);
        return;
    }
    char *to = begin_value(key, DIGITS_TRIPLE_ROOM + sizeof "[]");
    *to++ = around[0];
    to = digits_put_triple(to, value);
    *to++ = around[1];
    put_up_to(to);
}

void json_triple(const char *key, const uint32_t value[3], bool known)
{
    put_triple(key, value, known, "[]");
}

void json_triple_as_text(const char *key, const uint32_t value[3], bool known)
{
    put_triple(key, value, known, "\"\"");
}

/* JSON allows DEL and the C1 controls as they are, but it may be going to a terminal. */
static void put_character(const unsigned char *byte, size_t size)
{
    unsigned code = size == 1 ? byte[0] : size == 2 && byte[0] == 0xc2 ? byte[1] : 0x100;
    if (code < ' ' || (code >= 0x7f && code < 0xa0)) {
        char escape[sizeof "\\u0000"];
        snprintf(escape, sizeof escape, "\\u%04x", code);
        put(escape);
        return;
    }
    if (code == '"' || code == '\\')
        put("\\");
    for (size_t i = 0; i < size; i++)
        put_byte((char)byte[i]);
}

/* The usual case, of text that is the same in a log, as bytes and in JSON. False if it is not. */
static bool put_plain(const char *key, struct span text)
{
    if (!escape_is_needless(text) || (text.size && memchr(text.data, '"', text.size)))
        return false;
    put_up_to(begin_value(key, 0));
    put_byte('"');
    put_span(text);
    put_byte('"');
    return true;
}

bool json_bytes(const char *key, struct span bytes)
{
    if (put_plain(key, bytes))
        return true;
    bool exact = true;
    json_literal(key, "\"");
    for (size_t size; bytes.size; bytes = span_from(bytes, size ? size : 1)) {
        size = (unsigned char)bytes.data[0] < 0x80 ? 1 : log_character_size(bytes);
        if (size)
            put_character((const unsigned char *)bytes.data, size);
        else
            put("\\ufffd");
        exact &= size > 0;
    }
    put("\"");
    return exact;
}

bool json_text(const char *key, struct span text)
{
    static struct buffer bytes;
    if (put_plain(key, text))
        return true;
    buffer_clear(&bytes);
    log_unescape(&bytes, text);
    return json_bytes(key, need_span(&bytes));
}

void json_string(const char *key, const char *value)
{
    if (value && *value)
        json_bytes(key, span_of(value));
    else
        json_null(key);
}

void json_name(const char *key, struct span name)
{
    if (name.size && !span_is(name, "?"))
        json_text(key, name);
    else
        json_null(key);
}
