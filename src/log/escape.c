#include "escape.h"

#include <ctype.h>
#include <stdint.h>

static const char hex_digits[] = "0123456789abcdef";

#define EVERY_BYTE(value) (UINT64_C(0x0101010101010101) * (value))

/* Tests eight bytes at once. The result has the top bit of some byte set if any byte of `word` is
 * below `lowest`, a backslash, DEL or not ASCII. */
static uint64_t special_bits(uint64_t word, unsigned char lowest)
{
    uint64_t backslashes = (word ^ EVERY_BYTE('\\')) - EVERY_BYTE(1);
    return word | (word - EVERY_BYTE(lowest)) | (word + EVERY_BYTE(1)) | backslashes;
}

static uint64_t word_at(const char *bytes)
{
    uint64_t word;
    memcpy(&word, bytes, sizeof word);
    return word;
}

static inline bool is_ordinary(struct span bytes, unsigned char lowest)
{
    uint64_t found = 0;
    if (bytes.size < sizeof found) {
        for (size_t at = 0; at < bytes.size; at++)
            found |= special_bits(EVERY_BYTE((unsigned char)bytes.data[at]), lowest);
    } else {
        size_t last = bytes.size - sizeof found;
        for (size_t at = 0; at < last; at += sizeof found)
            found |= special_bits(word_at(bytes.data + at), lowest);
        found |= special_bits(word_at(bytes.data + last), lowest);
    }
    return !(found & EVERY_BYTE(0x80));
}

bool escape_is_needless(struct span bytes)
{
    return is_ordinary(bytes, ' ');
}

bool escape_is_needless_in_name(struct span bytes)
{
    return is_ordinary(bytes, '"' + 1);
}

/* Decodes by hand, because mbrtowc() depends on the locale and lets values past
 * U+10FFFF through. */
size_t log_character_size(struct span bytes)
{
    static const uint32_t smallest[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const unsigned char *byte = (const unsigned char *)bytes.data;
    if (byte[0] < 0x80)
        return 1;
    size_t size = byte[0] >= 0xf0 ? 4 : byte[0] >= 0xe0 ? 3 : 2;
    if (byte[0] < 0xc0 || byte[0] >= 0xf8 || size > bytes.size)
        return 0;
    uint32_t code = byte[0] & (0x7fu >> size);
    for (size_t at = 1; at < size; at++) {
        if ((byte[at] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (byte[at] & 0x3fu);
    }
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code >= smallest[size] && code <= 0x10ffff && !surrogate ? size : 0;
}

/* As log_character_size(), but 0 also for a character that a terminal would act on. */
static size_t printable_size(struct span bytes)
{
    const unsigned char *byte = (const unsigned char *)bytes.data;
    size_t size = log_character_size(bytes);
    if (size == 1)
        return (byte[0] >= ' ' && byte[0] != 0x7f) || byte[0] == '\t';
    bool c1_control = size == 2 && byte[0] == 0xc2 && byte[1] < 0xa0;
    return c1_control ? 0 : size;
}

static bool starts_with_escape(struct span text)
{
    return text.size >= ESCAPE_SIZE && text.data[0] == '\\' && text.data[1] == 'x' &&
           isxdigit((unsigned char)text.data[2]) && isxdigit((unsigned char)text.data[3]);
}

static void advance(struct span *span, size_t size)
{
    span->data += size;
    span->size -= size;
}

static void escape(struct buffer *out, struct span bytes, const char *also, bool keep_escapes)
{
    char *to = buffer_reserve(out, ESCAPE_SIZE * bytes.size);
    if (!to)
        return;
    while (bytes.size) {
        unsigned char byte = (unsigned char)bytes.data[0];
        size_t size = printable_size(bytes);
        if (size && !(*also && strchr(also, byte)) &&
            (keep_escapes || !starts_with_escape(bytes))) {
            to = mempcpy(to, bytes.data, size);
            advance(&bytes, size);
        } else {
            char code[] = {'\\', 'x', hex_digits[byte >> 4], hex_digits[byte & 0xf]};
            to = mempcpy(to, code, sizeof code);
            advance(&bytes, 1);
        }
    }
    out->size = (size_t)(to - out->data);
}

void escape_with(struct buffer *out, struct span bytes, const char *also)
{
    escape(out, bytes, also, false);
}

void escape_remainder(struct buffer *out, struct span text)
{
    escape(out, text, "", true);
}

void log_escape(struct buffer *out, struct span bytes)
{
    if (escape_is_needless(bytes))
        buffer_append(out, bytes.data, bytes.size);
    else
        escape_with(out, bytes, "");
}

bool escape_is_complete(struct span text)
{
    if (escape_is_needless(text))
        return true;
    for (size_t size; text.size && (size = printable_size(text));)
        advance(&text, size);
    return !text.size;
}

bool escape_is_plain_ascii(struct span lines)
{
    typedef signed char bytes __attribute__((vector_size(16)));
    bytes found = {0};
    size_t at = 0;
    for (bytes some; at + sizeof some <= lines.size; at += sizeof some) {
        memcpy(&some, lines.data + at, sizeof some);
        found |= (bytes)(((some < ' ') & (some != '\n') & (some != '\t')) | (some == 0x7f));
    }
    for (; at < lines.size; at++)
        if (lines.data[at] != '\n' && !printable_size((struct span){lines.data + at, 1}))
            return false;
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return !(halves[0] | halves[1]);
}

static int hex_value(char digit)
{
    return (int)(strchr(hex_digits, tolower((unsigned char)digit)) - hex_digits);
}

void log_unescape(struct buffer *out, struct span text)
{
    for (const char *backslash; text.size && (backslash = memchr(text.data, '\\', text.size));) {
        buffer_append(out, text.data, (size_t)(backslash - text.data));
        advance(&text, (size_t)(backslash - text.data));
        bool escaped = starts_with_escape(text);
        unsigned char byte = '\\';
        if (escaped)
            byte = (unsigned char)(hex_value(text.data[2]) << 4 | hex_value(text.data[3]));
        buffer_append(out, &byte, 1);
        advance(&text, escaped ? ESCAPE_SIZE : 1);
    }
    buffer_append(out, text.data, text.size);
}

#define RETURN "\\x0d"
#define SEQUENCE "\\x1b["

size_t style_sequence_size(struct span text, const char *introducer)
{
    if (!span_starts_with(text, introducer))
        return 0;
    size_t size = strlen(introducer);
    while (size < text.size && (isdigit((unsigned char)text.data[size]) || text.data[size] == ';'))
        size++;
    return size < text.size && (text.data[size] == 'm' || text.data[size] == 'K') ? size + 1 : 0;
}

/* The size of the escaped style that the text starts with, or 0. */
static size_t style_size(struct span text)
{
    return span_starts_with(text, RETURN) ? ESCAPE_SIZE : style_sequence_size(text, SEQUENCE);
}

bool log_is_styled(struct span text)
{
    for (; text.size > ESCAPE_SIZE; text = span_from(text, 1))
        if (style_size(text))
            return true;
    return false;
}

void log_restore_styles(struct buffer *out, struct span text)
{
    for (size_t size; text.size; text = span_from(text, size ? size : 1))
        if ((size = style_size(text)))
            log_unescape(out, (struct span){text.data, size});
        else
            buffer_append(out, text.data, 1);
}
