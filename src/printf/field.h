/* Converts one value, byte for byte as glibc's printf does. The common cases are done by hand,
 * since formatting is most of the recorder's work; the rest go to snprintf(). */
#ifndef CUSCRIBE_PRINTF_FIELD_H
#define CUSCRIBE_PRINTF_FIELD_H

#include <float.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "base/digits.h"

/* The flag at index i of FIELD_FLAGS has bit i in `field.flags`. */
#define FIELD_FLAGS "-+ #0"

enum { FIELD_LEFT = 1, FIELD_PLUS = 2, FIELD_SPACE = 4, FIELD_ALTERNATE = 8, FIELD_ZEROS = 16 };
enum { NO_PRECISION = -1 };

struct field {
    char letter;
    uint8_t flags;
    int width;
    int precision;
    uint64_t mask;     /* The bits of an integer; 0 for any other value. */
    uint64_t sign_bit; /* 0 unless it is a signed integer. */
};

/* The field_put_*() functions write at `to`, and return the end of their text. They need this much
 * room for any number, and field_put_text() needs as much more as its text has. */
static inline size_t field_room(const struct field *field)
{
    return (size_t)field->width + (size_t)abs(field->precision) + DBL_MAX_10_EXP + 2 * DIGITS_ROOM;
}

/* Pads the text to the field's width. */
char *field_put_text(char *to, const struct field *field, const char *text, size_t size);

/* Replaces `*value` with its magnitude as an integer of the field's size. Returns whether it was
 * negative. */
static inline bool field_take_sign(const struct field *field, uint64_t *value)
{
    bool is_negative = *value & field->sign_bit;
    *value = (is_negative ? -*value : *value) & field->mask;
    return is_negative;
}

/* As field_put_number(), for the commonest field: a decimal one with no flag, width or precision.
 */
static inline char *field_put_decimal(char *to, const struct field *field, uint64_t value)
{
    bool is_negative = field_take_sign(field, &value);
    *to = '-';
    return digits_put(to + is_negative, value);
}

/* For an integer, a pointer or the bits of a double. NULL if snprintf() ran out of memory. */
char *field_put_number(char *to, const struct field *field, uint64_t value);

#endif
