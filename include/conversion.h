/*
 * Which arguments a printf format takes. A call carries no count and no types, so the device
 * function and the host's formatter must read a format alike: both feed it through this scanner.
 */
#ifndef CUSCRIBE_CONVERSION_H
#define CUSCRIBE_CONVERSION_H

#include <stdint.h>

#include "device_inline.h"

/* The longest %s string, and the longest format, that arrives whole. */
enum { STRING_LIMIT = 65536 };

/* Arguments are packed at their natural alignment: 4 bytes for the first two kinds, else 8. */
enum argument { ARGUMENT_NONE, ARGUMENT_STAR, ARGUMENT_INT, ARGUMENT_WIDE, ARGUMENT_STRING };

/* Bits of the scanner's state, which is 0 in literal text. */
enum { SCAN_INSIDE = 1, SCAN_LONG = 2, SCAN_PRECISION = 4 };

#define LETTER(c) (1U << ((c)&31))

enum {
    LONG_LETTERS = LETTER('l') | LETTER('z') | LETTER('j') | LETTER('t'),
    INTEGER_LETTERS = LETTER('d') | LETTER('i') | LETTER('o') | LETTER('u') | LETTER('x'),
    FLOAT_LETTERS = LETTER('a') | LETTER('e') | LETTER('f') | LETTER('g'),
    /* Flags, digits and the point: the characters from 32 to 63 that leave a conversion open. */
    MODIFIER_SIGNS =
        LETTER(' ') | LETTER('#') | LETTER('+') | LETTER('-') | LETTER('.') | 0x3ff * LETTER('0'),
};

/* Letter sets are bit masks, since a switch would become a jump table that a graft cannot carry. */
DEVICE_INLINE enum argument scan_conversion_letter(uint32_t state, uint32_t c)
{
    uint32_t lower = c >> 5 == 3 ? LETTER(c) : 0;
    uint32_t either = c >> 6 == 1 ? LETTER(c) : 0;
    if (lower & INTEGER_LETTERS || c == 'X')
        return state & SCAN_LONG ? ARGUMENT_WIDE : ARGUMENT_INT;
    if (either & FLOAT_LETTERS || lower & (LETTER('p') | LETTER('n')))
        return ARGUMENT_WIDE;
    if (c == 's')
        return ARGUMENT_STRING;
    return c == 'c' ? ARGUMENT_INT : ARGUMENT_NONE;
}

/* Takes the format's next byte, and returns the argument that it calls for. */
DEVICE_INLINE enum argument scan_step(uint32_t *state, uint32_t c)
{
    uint32_t before = *state;
    if (!before) {
        *state = c == '%' ? SCAN_INSIDE : 0;
        return ARGUMENT_NONE;
    }
    if (c == '*')
        return ARGUMENT_STAR;
    if (c == '.')
        *state |= SCAN_PRECISION;
    if ((c >> 5 == 1 && LETTER(c) & MODIFIER_SIGNS) || c == 'h' || c == 'L')
        return ARGUMENT_NONE;
    if (c >> 5 == 3 && LETTER(c) & LONG_LETTERS) {
        *state |= SCAN_LONG;
        return ARGUMENT_NONE;
    }
    *state = 0;
    return scan_conversion_letter(before, c);
}

#endif
