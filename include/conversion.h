/*
 * Which arguments a printf format takes. A call carries no count and no types, so the device
 * function and the host's formatter must read a format alike: both feed it through this scanner.
 *
 * Reading an argument that was never passed can fault. So only a well-formed conversion takes any,
 * and one that stock CUDA does not know (%zu, %n) takes none if it could be prose ("50% to go").
 */
#ifndef CUSCRIBE_CONVERSION_H
#define CUSCRIBE_CONVERSION_H

#include <stdbool.h>
#include <stdint.h>

#include "device_inline.h"

/* The longest %s string, and the longest format, that arrives whole. */
enum { STRING_LIMIT = 65536 };

/* Arguments are packed at their natural alignment: 4 bytes for an int, else 8. */
enum argument { ARGUMENT_NONE, ARGUMENT_INT, ARGUMENT_WIDE, ARGUMENT_STRING };

/* The scanner's state is 0 in literal text. In a conversion it has a bit for each part seen so
 * far. Parts come in the order of their bits, so a comparison tells whether one may still come. */
enum {
    SCAN_INSIDE = 1 << 0,
    SCAN_SPACE = 1 << 1,
    SCAN_WIDTH = 1 << 2,
    SCAN_STAR_WIDTH = 1 << 3,
    SCAN_POINT = 1 << 4,
    SCAN_PRECISION = 1 << 5,
    SCAN_STAR_PRECISION = 1 << 6,
    SCAN_SHORT = 1 << 7,
    SCAN_LONG = 1 << 8,
    SCAN_DOUBLED = 1 << 9, /* hh or ll */
    SCAN_SIZE = 1 << 10,   /* z, j or t */
    SCAN_LONG_DOUBLE = 1 << 11,
};

/* Sets of characters are bit masks, because a switch would become a jump table, and a graft cannot
 * carry constant data. */
#define LETTER(c) (1U << ((c)&31))

enum {
    FLAG_SIGNS = LETTER(' ') | LETTER('#') | LETTER('+') | LETTER('-') | LETTER('0'),
    INTEGER_LETTERS = LETTER('d') | LETTER('i') | LETTER('o') | LETTER('u') | LETTER('x'),
    FLOAT_LETTERS = LETTER('a') | LETTER('e') | LETTER('f') | LETTER('g'),
};

/* The SCAN_ bit of the part that character `c` begins or continues, or 0 if `c` ends the
 * conversion. */
DEVICE_INLINE uint32_t scan_part(uint32_t state, uint32_t c)
{
    bool is_after_point = state & SCAN_POINT;
    if (state < SCAN_WIDTH && c >> 5 == 1 && LETTER(c) & FLAG_SIGNS)
        return c == ' ' ? SCAN_SPACE : SCAN_INSIDE;
    if (c - '0' < 10 && state < (is_after_point ? SCAN_STAR_PRECISION : SCAN_STAR_WIDTH))
        return is_after_point ? SCAN_PRECISION : SCAN_WIDTH;
    if (c == '*' && state < (is_after_point ? SCAN_PRECISION : SCAN_WIDTH))
        return is_after_point ? SCAN_STAR_PRECISION : SCAN_STAR_WIDTH;
    if (c == '.' && state < SCAN_POINT)
        return SCAN_POINT;
    if (state >= SCAN_SHORT)
        return state < SCAN_DOUBLED && c == (state & SCAN_LONG ? 'l' : 'h') ? SCAN_DOUBLED : 0;
    return (uint32_t)((c == 'h') * SCAN_SHORT | (c == 'l') * SCAN_LONG |
                      (c == 'z' || c == 'j' || c == 't') * SCAN_SIZE |
                      (c == 'L') * SCAN_LONG_DOUBLE);
}

DEVICE_INLINE enum argument scan_letter(uint32_t state, uint32_t c)
{
    bool is_integer = (c >> 5 == 3 && LETTER(c) & INTEGER_LETTERS) || c == 'X';
    bool is_float = c >> 6 == 1 && LETTER(c) & FLOAT_LETTERS;
    if (state & SCAN_SPACE && (c == 'n' || (state >= SCAN_SIZE && c != 'd')))
        return ARGUMENT_NONE;
    if (state >= SCAN_SIZE)
        return (state & SCAN_LONG_DOUBLE ? is_float : is_integer) ? ARGUMENT_WIDE : ARGUMENT_NONE;
    if (is_float || c == 'p' || c == 'n' || (is_integer && state & SCAN_LONG))
        return ARGUMENT_WIDE;
    if (is_integer || c == 'c')
        return ARGUMENT_INT;
    return c == 's' ? ARGUMENT_STRING : ARGUMENT_NONE;
}

/* How many `*` arguments come ahead of the value. `state` is the state before the conversion's
 * letter. */
DEVICE_INLINE uint32_t scan_stars(uint32_t state)
{
    return (state & SCAN_STAR_WIDTH ? 1U : 0U) + (state & SCAN_STAR_PRECISION ? 1U : 0U);
}

/* Takes the format's next byte. If that completes a conversion, returns the kind of its value. */
DEVICE_INLINE enum argument scan_step(uint32_t *state, uint32_t c)
{
    uint32_t before = *state;
    if (!before) {
        *state = c == '%' ? SCAN_INSIDE : 0;
        return ARGUMENT_NONE;
    }
    uint32_t part = scan_part(before, c);
    bool begins_anew =
        c == '%' && before >= SCAN_SIZE; /* Stock CUDA ends a conversion at z, j, t or L. */
    *state = part ? before | part : begins_anew ? SCAN_INSIDE : 0;
    return part ? ARGUMENT_NONE : scan_letter(before, c);
}

#endif
