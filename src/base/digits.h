/* Writes decimal numbers eight digits at a time. It replaces snprintf() in the code that every
 * printed line passes through. */
#ifndef CUSCRIBE_DIGITS_H
#define CUSCRIBE_DIGITS_H

#include <endian.h>
#include <stdint.h>
#include <string.h>

/* The digits_put functions store 8-byte words, so they need DIGITS_ROOM bytes for any value. Each
 * returns the end of the digits that it wrote. */
enum { DIGITS_ROOM = 24 };

enum { DIGITS_IN_WORD = 8, DIGITS_WORD_LIMIT = 100000000 };

/* Spreads a value's eight digits over the eight bytes of the result, the leading digit in the
 * lowest byte. Each step splits all groups of digits in two at once. The multiplications are
 * divisions by 100 and by 10, which are exact for groups of that size. */
static inline uint64_t digits_spread(uint32_t value)
{
    uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x7f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0xf000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

static inline char *digits_put_spread(char *to, uint64_t spread, size_t count)
{
    uint64_t text = htole64((spread | 0x3030303030303030) >> 8 * (DIGITS_IN_WORD - count));
    memcpy(to, &text, sizeof text);
    return to + count;
}

/* Writes exactly `count` digits, from 1 to 8, with leading zeros. */
static inline char *digits_put_padded(char *to, uint32_t value, size_t count)
{
    return digits_put_spread(to, digits_spread(value), count);
}

/* The slow path of digits_put(), for more than eight digits. */
char *digits_put_long(char *to, uint64_t value);

static inline char *digits_put(char *to, uint64_t value)
{
    if (value < 10) {
        *to = (char)('0' + value);
        return to + 1;
    }
    if (value >= DIGITS_WORD_LIMIT)
        return digits_put_long(to, value);
    uint64_t spread = digits_spread((uint32_t)value);
    return digits_put_spread(to, spread, DIGITS_IN_WORD - (size_t)__builtin_ctzll(spread) / 8);
}

enum { DIGITS_TRIPLE_ROOM = 3 * DIGITS_ROOM };

/* Writes three numbers as in `1,2,3`. */
static inline char *digits_put_triple(char *to, const uint32_t value[3])
{
    to = digits_put(to, value[0]);
    *to++ = ',';
    to = digits_put(to, value[1]);
    *to++ = ',';
    return digits_put(to, value[2]);
}

enum {
    DIGITS_FRACTION = 6,
    DIGITS_FRACTION_LIMIT = 1000000,
    DIGITS_SECONDS_ROOM = 2 * DIGITS_ROOM
};

/* Writes seconds with six decimals, as in `12.000345`. */
static inline char *digits_put_seconds(char *to, uint64_t microseconds)
{
    to = digits_put(to, microseconds / DIGITS_FRACTION_LIMIT);
    *to++ = '.';
    return digits_put_padded(to, (uint32_t)(microseconds % DIGITS_FRACTION_LIMIT), DIGITS_FRACTION);
}

#endif
