/* Converts one value, byte for byte as glibc's printf does. The common cases are done by hand,
 * since formatting is most of the recorder's work; the rest go to snprintf(). */
#ifndef CUSCRIBE_PRINTF_FIELD_H
#define CUSCRIBE_PRINTF_FIELD_H

#include <stdint.h>

#include "base/buffer.h"
#include "base/digits.h"

/* The flag at index i of FIELD_FLAGS has bit i in `field.flags`. */
#define FIELD_FLAGS "-+ #0"

enum { FIELD_LEFT = 1, FIELD_PLUS = 2, FIELD_SPACE = 4, FIELD_ALTERNATE = 8, FIELD_ZEROS = 16 };
enum { NO_PRECISION = -1 };

struct field {
    char letter;
    uint8_t flags;
    uint8_t integer_bits;
    int width;
    int precision;
};

/* Pads the text to the field's width. */
void field_text(struct buffer *out, const struct field *field, const char *text, size_t size);

static inline bool field_is_signed(const struct field *field)
{
    return field->letter == 'd' || field->letter == 'i';
}

/* Replaces `*value` with its magnitude as an integer of the field's size. Returns whether it was
 * negative. */
static inline bool field_take_sign(const struct field *field, uint64_t *value)
{
    uint64_t mask = UINT64_MAX >> (64 - field->integer_bits);
    bool is_negative = field_is_signed(field) && (*value & mask) > mask / 2;
    *value = (is_negative ? -*value : *value) & mask;
    return is_negative;
}

/* As field_integer(), for the commonest field: a decimal one with no flag, width or precision. */
static inline void field_bare_decimal(struct buffer *out, const struct field *field, uint64_t value)
{
    bool is_negative = field_take_sign(field, &value);
    char *to = buffer_reserve(out, 1 + DIGITS_ROOM);
    if (!to)
        return;
    *to = '-';
    to = digits_put(to + is_negative, value);
    out->size = (size_t)(to - out->data);
}

void field_integer(struct buffer *out, const struct field *field, uint64_t value);
void field_double(struct buffer *out, const struct field *field, uint64_t bits);
void field_pointer(struct buffer *out, const struct field *field, uint64_t value);

#endif
