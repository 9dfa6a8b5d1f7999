/* Follows a parsed format through one call's payload. */
#include <ctype.h>
#include <limits.h>

#include "base/shortest.h"
#include "format.h"
#include "format_piece.h"

#define NULL_STRING "(null)"

struct call {
    const char *payload;
    size_t size;
    size_t next_string;
    struct buffer *out;
    bool is_cut;
    bool is_exact;
    size_t start; /* Of its text in `out`. */
};

static void mark_cut(struct call *call)
{
    buffer_puts(call->out, CUT_MARK);
    call->is_cut = true;
}

static int32_t read_int(const struct call *call, size_t at)
{
    int32_t value;
    memcpy(&value, call->payload + at, sizeof value);
    return value;
}

static uint64_t read_value(const struct call *call, const struct piece *piece)
{
    if (piece->argument == ARGUMENT_INT)
        return (uint32_t)read_int(call, piece->value_at);
    uint64_t value;
    memcpy(&value, call->payload + piece->value_at, sizeof value);
    return value;
}

static void read_stars(const struct call *call, const struct piece *piece, struct field *field)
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

/* Returns whether the value was within the limit. */
static bool limit(int *value)
{
    if (*value <= FORMAT_WIDTH_LIMIT)
        return true;
    *value = FORMAT_WIDTH_LIMIT;
    return false;
}

struct string {
    const char *text;
    size_t size;
    bool is_whole;
};

static struct string take_string(struct call *call)
{
    if (call->next_string >= call->size)
        return (struct string){"", 0, false};
    const char *text = call->payload + call->next_string;
    size_t left = call->size - call->next_string;
    size_t size = strnlen(text, left);
    call->next_string += size + 1;
    return (struct string){text, size, size < left};
}

/* Returns whether all of it could be printed. */
static bool render_string(struct call *call, const struct field *field, bool is_null)
{
    size_t precision = field->precision < 0 ? SIZE_MAX : (size_t)field->precision;
    if (is_null) {
        size_t size = strlen(NULL_STRING);
        field_text(call->out, field, NULL_STRING, precision < size ? 0 : size);
        return true;
    }
    struct string string = take_string(call);
    if (string.size >= precision)
        string = (struct string){string.text, precision, true};
    if (string.size > STRING_LIMIT)
        string = (struct string){string.text, STRING_LIMIT, false};
    field_text(call->out, field, string.text, string.size);
    return string.is_whole;
}

static void render_number(struct buffer *out, const struct field *field, uint64_t value)
{
    switch (field->letter) {
    case 'd':
    case 'i':
    case 'o':
    case 'u':
    case 'x':
    case 'X':
        field_integer(out, field, value);
        break;
    case 'p':
        field_pointer(out, field, value);
        break;
    default:
        field_double(out, field, value);
    }
}

/* Padding may be all that parts a field from its neighbour, so there a longer value keeps a space.
 */
static void render_exact(struct call *call, struct field field, uint64_t bits)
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
    field_text(call->out, &field, words.text, (size_t)size);
}

/* Returns whether all of it could be printed. Inlined, it would crowd the loop's registers. */
__attribute__((noinline)) static bool render_conversion(struct call *call,
                                                        const struct piece *piece)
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
        field_text(call->out, &field, &(char){(char)value}, 1);
    } else if (call->is_exact && strchr("aAeEfFgG", field.letter)) {
        render_exact(call, field, value);
    } else {
        is_whole &= limit(&field.precision);
        render_number(call->out, &field, value);
    }
    return is_whole;
}

static bool render(const struct format *format, const void *payload, size_t size,
                   struct buffer *out, bool is_exact)
{
    struct call call = {payload,  size,     (format->facts.argument_bytes + 7) / 8 * 8, out, false,
                        is_exact, out->size};
    size_t end = out->size + FORMAT_OUTPUT_LIMIT;
    for (size_t i = 0; i < format->piece_count && out->size <= end; i++) {
        const struct piece *piece = &format->pieces[i];
        span_append(out, piece->text);
        if (!size)
            buffer_append(out, piece->text.data + piece->text.size, piece->spelling_size);
        else if (piece->is_bare_decimal && piece->arguments_end <= size)
            field_bare_decimal(out, &piece->field, read_value(&call, piece));
        else if (piece->argument != ARGUMENT_NONE &&
                 (piece->arguments_end > size || !render_conversion(&call, piece)))
            mark_cut(&call);
    }
    if (out->size > end || format->is_cut) {
        out->size = out->size > end ? end : out->size;
        mark_cut(&call);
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
