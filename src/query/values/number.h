/* Finds and reads the numbers in printed text. */
#ifndef CUSCRIBE_QUERY_VALUES_NUMBER_H
#define CUSCRIBE_QUERY_VALUES_NUMBER_H

#include "base/span.h"

/* Holds any double and any 64-bit integer exactly. Its alignment is lowered to that of a tally's
 * values. */
typedef long double number_value __attribute__((aligned(8)));

struct number {
    number_value value;
    bool is_integer; /* It was printed as an integer, and fits in 64 bits. */
};

static inline bool is_in_word(char c)
{
    return ((uint8_t)(c - '0') <= 9) | ((uint8_t)((c | ' ') - 'a') <= 'z' - 'a') | (c == '_');
}

/* The first decimal or hexadecimal number, NaN or infinity in `text` from offset `from` on, which
 * is 0 or the end of a number. If there is none, an empty span at the end of `text`. Digits in a
 * name, as in `x1`, or in one of the log's escapes are no number, nor is a token that cannot be
 * read surely, such as `7fc00000`. */
struct span number_find(struct span text, size_t from);

/* `digits` must be a number as number_find() gives it. */
void number_read(struct span digits, struct number *number);

static inline struct number number_parse(struct span digits)
{
    struct number number;
    number_read(digits, &number);
    return number;
}

/* The range of some numbers, and their counts by kind. A zeroed struct has seen no number. */
struct spread {
    uint64_t finite, nans, infinities;
    number_value least, most; /* Among the finite numbers. */
    bool has_reals;           /* Some number was not printed as an integer. */
};

void spread_add(struct spread *spread, const struct number *number);
void spread_merge(struct spread *spread, const struct spread *more);

#endif
