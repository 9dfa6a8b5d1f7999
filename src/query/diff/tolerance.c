#include "tolerance.h"

#include <math.h>

#include "query/values/number.h"

static bool is_address(struct span digits)
{
    return span_starts_with(digits, "0x") && !memchr(digits.data, '.', digits.size) &&
           !memchr(digits.data, 'p', digits.size);
}

/* Whether reading the digits may have lost some: they are an integer of over 64 bits, or beyond a
 * double's range. */
static bool is_rounded(struct span digits, const struct number *number)
{
    if (isinf(number->value))
        return digits.data[digits.size - 1] <= '9';
    for (size_t at = 0; at < digits.size; at++)
        if (strchr(".+pPnN", digits.data[at]) || (at && digits.data[at] == '-'))
            return false;
    return !number->is_integer;
}

static bool are_close(long double a, long double b, const struct tolerance *tolerance)
{
    /* `rounding` lets 0.3 and 0.2 be within 0.1, which in binary they are not quite. */
    const long double rounding = 1 + 1e-9L;
    long double allowed =
        fmaxl(tolerance->absolute, tolerance->relative * fmaxl(fabsl(a), fabsl(b)));
    return a == b || (isfinite(a - b) && fabsl(a - b) <= allowed * rounding);
}

static bool numbers_agree(struct span a_digits, struct span b_digits,
                          const struct tolerance *tolerance)
{
    if (span_equal(a_digits, b_digits))
        return true;
    struct number a = number_parse(a_digits), b = number_parse(b_digits);
    if (isnan(a.value) || isnan(b.value))
        return isnan(a.value) && isnan(b.value);
    if (tolerance->ignore_addresses && is_address(a_digits) && is_address(b_digits))
        return true;
    if (tolerance->for_numbers && !is_address(a_digits) && !is_address(b_digits))
        return are_close(a.value, b.value, tolerance);
    return a.value == b.value && !signbit(a.value) == !signbit(b.value) &&
           !is_rounded(a_digits, &a) && !is_rounded(b_digits, &b);
}

/* Moves `*at` past the next number of `text`, which it returns, and sets `*before` to what it
 * skipped. That leaves out the number's padding, which changes with the number's length. */
static struct span take_number(struct span text, size_t *at, struct span *before)
{
    struct span digits = number_find(text, *at);
    *before = (struct span){text.data + *at, (size_t)(digits.data - text.data) - *at};
    *at += before->size + digits.size;
    while (digits.size && before->size && before->data[before->size - 1] == ' ')
        before->size--;
    return digits;
}

bool texts_agree(struct span a, struct span b, const struct tolerance *tolerance)
{
    if (span_equal(a, b))
        return true;
    for (size_t a_at = 0, b_at = 0;;) {
        struct span a_before, b_before, a_digits = take_number(a, &a_at, &a_before),
                                        b_digits = take_number(b, &b_at, &b_before);
        if (!span_equal(a_before, b_before))
            return false;
        if (!a_digits.size || !b_digits.size)
            return a_digits.size == b_digits.size;
        if (!numbers_agree(a_digits, b_digits, tolerance))
            return false;
    }
}
