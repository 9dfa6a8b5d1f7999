/* Writes decimal numbers three digits at a time. It replaces snprintf() in the code that every
 * printed line passes through. */
#ifndef CUSCRIBE_DIGITS_H
#define CUSCRIBE_DIGITS_H

#include <stdint.h>
#include <string.h>

/* The digits_put functions store whole words, so they need DIGITS_ROOM bytes for any value. Each
 * returns the end of the digits that it wrote. */
enum { DIGITS_ROOM = 24 };

enum { DIGITS_IN_GROUP = 3, DIGITS_GROUP_LIMIT = 1000 };

/* Each value's three digits, and then how many of them are leading zeros. A last entry lets a word
 * be read from the middle of any other. */
__attribute__((visibility(
    "hidden"))) extern const char digits_groups[DIGITS_GROUP_LIMIT + 1][DIGITS_IN_GROUP + 1];

static inline char *digits_put_group(char *to, uint64_t value, size_t skipped)
{
    memcpy(to, (const char *)digits_groups + value * sizeof *digits_groups + skipped,
           sizeof *digits_groups);
    return to + DIGITS_IN_GROUP - skipped;
}

/* Writes exactly `count` digits, with leading zeros. The value must have no more. */
char *digits_put_padded(char *to, uint64_t value, size_t count);

/* The slow path of digits_put(), for more than six digits. */
char *digits_put_long(char *to, uint64_t value);

static inline char *digits_put(char *to, uint64_t value)
{
    if (value < DIGITS_GROUP_LIMIT)
        return digits_put_group(to, value, (size_t)digits_groups[value][DIGITS_IN_GROUP]);
    if (value >= (uint64_t)DIGITS_GROUP_LIMIT * DIGITS_GROUP_LIMIT)
        return digits_put_long(to, value);
    uint32_t high = (uint32_t)value / DIGITS_GROUP_LIMIT;
    to = digits_put_group(to, high, (size_t)digits_groups[high][DIGITS_IN_GROUP]);
    return digits_put_group(to, (uint32_t)value % DIGITS_GROUP_LIMIT, 0);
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
    uint32_t fraction = (uint32_t)(microseconds % DIGITS_FRACTION_LIMIT);
    to = digits_put_group(to, fraction / DIGITS_GROUP_LIMIT, 0);
    return digits_put_group(to, fraction % DIGITS_GROUP_LIMIT, 0);
}

#endif
