/* Parses a format into pieces once, and then follows the pieces through the payload of each call.
 * The scanner of conversion.h alone decides where a conversion ends and which argument it takes. */
#include "format.h"

#include <ctype.h>
#include <endian.h>
#include <limits.h>
#include <stdlib.h>

#include "base/span.h"
#include "base/vector.h"
#include "base/words.h"
#include "conversion.h"
#include "field.h"

/* The `field.letter` of a piece that is only text. */
enum { NO_CONVERSION = 0 };

/* Literal text, then at most one conversion. */
struct piece {
    struct span text;
    struct field field;
    enum argument argument; /* A malformed conversion is text, but may still take one. */
    bool is_bare_decimal;   /* %d, %i or %u with no flag, width or precision. */
    bool has_star_width;
    bool has_star_precision;
    size_t conversion_size; /* Of the conversion, which follows `text` in the format. */
    size_t stars_at;        /* Offsets in the packed arguments. */
    size_t value_at;
    size_t arguments_end;
};

struct format {
    struct format_facts facts;
    VECTOR(struct piece) pieces;
    size_t plain_room; /* Without the strings' own bytes; 0 if the format is not plain. */
    char *fault;       /* The first conversion that stock CUDA garbles, or NULL. */
    bool is_cut;       /* The device sent only the start of the format. */
    char text[];
};

enum { STOCK_ARGUMENT_LIMIT = 32, NUMBER_ESTIMATE = 24 };

struct format_parser {
    struct format *format;
    const char *literal; /* The start of the text that is not yet in a piece. */
};

/* The take functions read parts of a conversion. None looks for the end of the format, because the
 * conversion's letter stops each of them. */
static bool take(const char **at, char wanted)
{
    bool found = **at == wanted;
    *at += found;
    return found;
}

static int take_number(const char **at)
{
    int number = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        number = number < INT_MAX / 10 ? 10 * number + (**at - '0') : INT_MAX;
    return number;
}

static uint8_t take_flags(const char **at)
{
    static const char signs[] = FIELD_FLAGS;
    uint8_t flags = 0;
    for (const char *sign; (sign = strchr(signs, **at)); ++*at)
        flags |= (uint8_t)(1U << (sign - signs));
    return flags;
}

struct length_modifier {
    const char *text;
    uint8_t integer_bits; /* 0 if the modifier cannot go with an integer. */
    bool is_garbled_by_stock;
};

static const struct length_modifier *take_length(const char **at)
{
    static const struct length_modifier lengths[] = {
        {"hh", 8, true}, {"h", 16, false}, {"ll", 64, false}, {"l", 64, false}, {"z", 64, true},
        {"j", 64, true}, {"t", 64, true},  {"L", 0, true},    {"", 32, false},
    };
    const struct length_modifier *length = lengths;
    while (strncmp(*at, length->text, strlen(length->text)) != 0)
        length++;
    *at += strlen(length->text);
    return length;
}

/* Reads the conversion from `start`, its %, to `letter`. NULL if the conversion is malformed. */
static const struct length_modifier *read_conversion(const char *start, const char *letter,
                                                     struct piece *piece)
{
    const char *at = start + 1;
    struct field field = {.letter = *letter, .flags = take_flags(&at), .precision = NO_PRECISION};
    piece->has_star_width = take(&at, '*');
    field.width = piece->has_star_width ? 0 : take_number(&at);
    if (take(&at, '.')) {
        piece->has_star_precision = take(&at, '*');
        field.precision = piece->has_star_precision ? 0 : take_number(&at);
    }
    const struct length_modifier *length = take_length(&at);
    if (strchr("diouxX", *letter) && length->integer_bits)
        field.mask = UINT64_MAX >> (64 - length->integer_bits);
    field.sign_bit = strchr("di", *letter) ? field.mask - field.mask / 2 : 0;

    /* The device copies strings byte by byte, so a wide string (%ls) does not arrive. */
    bool is_wide_string = *letter == 's' && length->integer_bits == 64;
    if (at != letter || is_wide_string)
        return NULL;
    piece->field = field;
    piece->is_bare_decimal = strchr("diu", *letter) && at == start + 1 + strlen(length->text);
    return length;
}

static size_t add_argument(struct format_facts *facts, enum argument argument)
{
    size_t size = argument == ARGUMENT_INT ? sizeof(uint32_t) : sizeof(uint64_t);
    size_t at = (facts->argument_bytes + size - 1) / size * size;
    facts->argument_bytes = at + size;
    facts->argument_count++;
    facts->has_strings |= argument == ARGUMENT_STRING;
    return at;
}

static size_t at_most_limit(int size)
{
    return size < 0 ? 0 : size < FORMAT_WIDTH_LIMIT ? (size_t)size : FORMAT_WIDTH_LIMIT;
}

/* Adds a piece whose literal text ends at `text_end`. The next piece's text starts at `next`. */
static void add_piece(struct format_parser *parser, struct piece *piece, const char *text_end,
                      const char *next)
{
    piece->text = (struct span){parser->literal, (size_t)(text_end - parser->literal)};
    parser->literal = next;
    vector_push(&parser->format->pieces, *piece);

    size_t *estimate = &parser->format->facts.output_estimate;
    *estimate += piece->text.size;
    if (piece->field.letter != NO_CONVERSION)
        *estimate += NUMBER_ESTIMATE + at_most_limit(piece->field.width) +
                     at_most_limit(piece->field.precision);
}

static void add_conversion(struct format_parser *parser, struct piece *piece, uint32_t stars,
                           const char *start, const char *letter)
{
    struct format *format = parser->format;
    const char *end = letter + 1;
    piece->stars_at = format->facts.argument_bytes;
    while (stars--)
        add_argument(&format->facts, ARGUMENT_INT);
    piece->value_at = add_argument(&format->facts, piece->argument);
    piece->arguments_end = format->facts.argument_bytes;
    const struct length_modifier *length = read_conversion(start, letter, piece);
    piece->conversion_size = length ? (size_t)(end - start) : 0;
    add_piece(parser, piece, length ? start : end, end);

    if (length && (length->is_garbled_by_stock || piece->has_star_precision) && !format->fault) {
        format->fault = strndup(start, (size_t)(end - start));
        format->pieces.failed |= !format->fault;
    }
}

static void parse(struct format_parser *parser, const char *end)
{
    const char *start = NULL;
    uint32_t state = 0;
    for (const char *at = parser->literal; at < end; at++) {
        uint32_t before = state;
        enum argument argument = scan_step(&state, (unsigned char)*at);
        if (state && *at == '%') {
            start = at;
        } else if (argument != ARGUMENT_NONE) {
            add_conversion(parser, &(struct piece){.argument = argument}, scan_stars(before), start,
                           at);
        } else if (before && *at == '%' && at == start + 1) {
            add_piece(parser, &(struct piece){0}, at, at + 1);
        }
    }
    if (parser->literal < end)
        add_piece(parser, &(struct piece){0}, end, end);
}

static size_t find_plain_room(const struct format *format, size_t size)
{
    if (!format->facts.ends_line || format->is_cut)
        return 0;
    for (const char *at = format->text; at < format->text + size - 1; at++)
        if (*at != '\t' && (*at < ' ' || *at > '~' || *at == '\\'))
            return 0;
    size_t room = size + SPAN_OVERRUN;
    VECTOR_EACH (piece, &format->pieces) {
        const struct field *field = &piece->field;
        if (piece->argument == ARGUMENT_NONE)
            continue;
        if (field->letter == NO_CONVERSION || strchr("cn", field->letter) ||
            (field->letter == 's' && (field->width || field->precision != NO_PRECISION)) ||
            piece->has_star_width || piece->has_star_precision ||
            field->width > FORMAT_WIDTH_LIMIT || field->precision > FORMAT_WIDTH_LIMIT)
            return 0;
        room += field_room(field);
    }
    return room;
}

struct format *format_new(const char *text, size_t size)
{
    struct format *format = calloc(1, sizeof *format + size + SPAN_OVERRUN);
    if (!format)
        return NULL;
    if (size)
        memcpy(format->text, text, size);
    struct format_parser parser = {.format = format, .literal = format->text};
    parse(&parser, format->text + size);
    if (format->pieces.failed) {
        format_free(format);
        return NULL;
    }

    struct format_facts *facts = &format->facts;
    format->is_cut = size > STRING_LIMIT;
    facts->ends_line = format->is_cut || (size && text[size - 1] == '\n');
    format->plain_room = find_plain_room(format, size);
    facts->stock_fault = format->fault;
    if (!format->fault && facts->argument_count > STOCK_ARGUMENT_LIMIT)
        facts->stock_fault = "more than 32 arguments";
    if (facts->output_estimate > FORMAT_OUTPUT_LIMIT)
        facts->output_estimate = FORMAT_OUTPUT_LIMIT;
    return format;
}

void format_free(struct format *format)
{
    if (!format)
        return;
    vector_free(&format->pieces);
    free(format->fault);
    free(format);
}

const struct format_facts *format_facts(const struct format *format)
{
    return &format->facts;
}

#define NULL_STRING "(null)"

/* One call's payload, on its way to text. */
struct rendering {
    const char *payload;
    size_t size;
    size_t next_string;
    struct buffer *out;
    bool is_cut;
    bool is_exact;
    size_t start; /* Where this call's text starts in `out`. */
};

static void note_cut(struct rendering *call)
{
    buffer_puts(call->out, CUT_NOTICE);
    call->is_cut = true;
}

static int32_t read_int(const struct rendering *call, size_t at)
{
    int32_t value;
    memcpy(&value, call->payload + at, sizeof value);
    return value;
}

static uint64_t read_value(const struct rendering *call, const struct piece *piece)
{
    if (piece->argument == ARGUMENT_INT)
        return (uint32_t)read_int(call, piece->value_at);
    uint64_t value;
    memcpy(&value, call->payload + piece->value_at, sizeof value);
    return value;
}

static void append_text(struct buffer *out, const struct field *field, const char *text,
                        size_t size)
{
    char *to = buffer_reserve(out, (size_t)field->width + size);
    if (to)
        out->size += (size_t)(field_put_text(to, field, text, size) - to);
}

static void append_number(struct buffer *out, const struct field *field, uint64_t value)
{
    char *to = buffer_reserve(out, field_room(field));
    char *end = to ? field_put_number(to, field, value) : NULL;
    if (end)
        out->size += (size_t)(end - to);
    out->failed |= !end;
}

static void read_stars(const struct rendering *call, const struct piece *piece, struct field *field)
{
    size_t at = piece->stars_at;
    if (piece->has_star_width) {
        int32_t width = read_int(call, at);
        at += sizeof width;
        if (width < 0)
            field->flags |= FIELD_LEFT;
        field->width = width >= 0 ? width : width == INT_MIN ? INT_MAX : -width;
    }
    if (piece->has_star_precision) {
        int32_t precision = read_int(call, at);
        field->precision = precision < 0 ? NO_PRECISION : precision;
    }
}

/* Lowers a width or precision to FORMAT_WIDTH_LIMIT. Returns whether it was within that limit. */
static bool limit(int *value)
{
    if (*value <= FORMAT_WIDTH_LIMIT)
        return true;
    *value = FORMAT_WIDTH_LIMIT;
    return false;
}

struct payload_string {
    const char *text;
    size_t size;
    bool is_whole;
};

static struct payload_string take_string(struct rendering *call)
{
    if (call->next_string >= call->size)
        return (struct payload_string){"", 0, false};
    const char *text = call->payload + call->next_string;
    size_t left = call->size - call->next_string;
    size_t size = strnlen(text, left);
    call->next_string += size + 1;
    return (struct payload_string){text, size, size < left};
}

/* Returns whether the whole string could be printed. */
static bool render_string(struct rendering *call, const struct field *field, bool is_null)
{
    size_t precision = field->precision < 0 ? SIZE_MAX : (size_t)field->precision;
    if (is_null) {
        size_t size = strlen(NULL_STRING);
        append_text(call->out, field, NULL_STRING, precision < size ? 0 : size);
        return true;
    }
    struct payload_string string = take_string(call);
    if (string.size >= precision)
        string = (struct payload_string){string.text, precision, true};
    if (string.size > STRING_LIMIT)
        string = (struct payload_string){string.text, STRING_LIMIT, false};
    append_text(call->out, field, string.text, string.size);
    return string.is_whole;
}

/* The padding of a field such as %8.3f may be all that parts it from its neighbour. So if the exact
 * value outgrows the width and could touch that neighbour, it keeps one space. */
static void render_exact(struct rendering *call, struct field field, uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    struct words words = words_shortest(value);
    int size = (int)strlen(words.text);
    const struct buffer *out = call->out;
    bool may_touch = field.flags & FIELD_LEFT || out->size == call->start ||
                     isalnum((unsigned char)out->data[out->size - 1]);
    if (field.width && field.width <= size && may_touch)
        field.width = size + 1;
    append_text(call->out, &field, words.text, (size_t)size);
}

/* Returns whether the whole value could be printed. */
static bool render_conversion(struct rendering *call, const struct piece *piece)
{
    uint64_t value = read_value(call, piece);
    struct field field = piece->field;
    if (field.letter == NO_CONVERSION || field.letter == 'n') {
        if (piece->argument == ARGUMENT_STRING && value)
            take_string(call);
        return true;
    }
    read_stars(call, piece, &field);
    bool is_whole = limit(&field.width);
    if (field.letter == 's') {
        is_whole &= render_string(call, &field, !value);
    } else if (field.letter == 'c') {
        append_text(call->out, &field, &(char){(char)value}, 1);
    } else if (call->is_exact && strchr("aAeEfFgG", field.letter)) {
        render_exact(call, field, value);
    } else {
        is_whole &= limit(&field.precision);
        append_number(call->out, &field, value);
    }
    return is_whole;
}

/* Where in a payload the strings start: at the first whole word after the arguments. */
static size_t first_string(const struct format *format)
{
    return (format->facts.argument_bytes + 7) / 8 * 8;
}

static bool render(const struct format *format, const void *payload, size_t size,
                   struct buffer *out, bool is_exact)
{
    struct rendering call = {payload, size, first_string(format), out, false, is_exact, out->size};
    size_t end = out->size + FORMAT_OUTPUT_LIMIT;
    for (size_t i = 0; i < format->pieces.count && out->size <= end; i++) {
        const struct piece *piece = &format->pieces.items[i];
        span_append(out, piece->text);
        if (!size)
            buffer_append(out, piece->text.data + piece->text.size, piece->conversion_size);
        else if (piece->argument != ARGUMENT_NONE &&
                 (piece->arguments_end > size || !render_conversion(&call, piece)))
            note_cut(&call);
    }
    if (out->size > end || format->is_cut) {
        out->size = out->size > end ? end : out->size;
        note_cut(&call);
        if (format->facts.ends_line)
            buffer_puts(out, "\n");
    }
    return call.is_cut;
}

bool format_render(const struct format *format, const void *payload, size_t size,
                   struct buffer *out)
{
    return render(format, payload, size, out, false);
}

bool format_render_exact(const struct format *format, const void *payload, size_t size,
                         struct buffer *out)
{
    return render(format, payload, size, out, true);
}

/* Copies the string at offset `*next` of a payload, a word at a time, and moves `*next` past it.
 * NULL if the string has no end. */
static inline char *put_string(char *to, const uint64_t *words, size_t stride, size_t count,
                               size_t *next)
{
    const uint64_t ones = UINT64_MAX / UCHAR_MAX;
    for (size_t at = *next; at / sizeof ones < count;) {
        size_t skipped = at % sizeof ones;
        uint64_t word = le64toh(words[at / sizeof word * stride]);
        word = ~(~word >> skipped * CHAR_BIT); /* The bytes that are shifted in are no NULs. */
        memcpy(to, &(uint64_t){htole64(word)}, sizeof word);
        uint64_t nuls = (word - ones) & ~word & ones << (CHAR_BIT - 1);
        if (nuls) {
            size_t size = (size_t)__builtin_ctzll(nuls) / CHAR_BIT;
            *next = at + size + 1;
            return to + size;
        }
        to += sizeof word - skipped;
        at += sizeof word - skipped;
    }
    return NULL;
}

size_t format_plain_room(const struct format *format, size_t words)
{
    size_t size = words * sizeof(uint64_t);
    size_t room = format->plain_room + size;
    _Static_assert((int)FORMAT_PLAIN_LIMIT <= (int)STRING_LIMIT, "a plain string is never cut");
    return format->plain_room && size >= format->facts.argument_bytes && room <= FORMAT_PLAIN_LIMIT
               ? room
               : 0;
}

char *format_put_plain(char *to, const struct format *format, const uint64_t *words, size_t stride,
                       size_t count)
{
    size_t next_string = first_string(format);
    const struct piece *last = format->pieces.items + format->pieces.count - 1;
    for (const struct piece *piece = format->pieces.items; piece < last; piece++) {
        to = span_copy_over(to, piece->text);
        if (piece->argument == ARGUMENT_NONE)
            continue;
        /* An int is half of a word, and the field's mask drops the other half. */
        uint64_t word = le64toh(words[piece->value_at / sizeof word * stride]);
        uint64_t value = word >> piece->value_at % sizeof word * CHAR_BIT;
        if (piece->is_bare_decimal)
            to = field_put_decimal(to, &piece->field, value);
        else if (piece->argument != ARGUMENT_STRING)
            to = field_put_number(to, &piece->field, value);
        else
            to = value ? put_string(to, words, stride, count, &next_string) : NULL;
        if (!to)
            return NULL;
    }
    return span_copy_over(to, last->text); /* It has the newline, and so no conversion. */
}
