#include "tolerance.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

enum { NUMBER_SIZE_LIMIT = 400 }; /* %f of the largest double fits. */

struct text_cursor {
    struct span rest;
    bool in_word; /* A digit at the start of `rest` belongs to a name, such as `x1`. */
};

static void advance(struct text_cursor *cursor, size_t size)
{
    char last = cursor->rest.data[size - 1];
    cursor->in_word = size == 1 && (isalpha((unsigned char)last) || last == '_' ||
                                    (cursor->in_word && isdigit((unsigned char)last)));
    cursor->rest = span_from(cursor->rest, size);
}

static size_t address_size(const struct text_cursor *cursor)
{
    if (cursor->in_word || !span_starts_with(cursor->rest, "0x"))
        return 0;
    size_t size = 2;
    while (size < cursor->rest.size && isxdigit((unsigned char)cursor->rest.data[size]))
        size++;
    bool is_float = size < cursor->rest.size && strchr(".p", cursor->rest.data[size]);
    return size > 2 && !is_float ? size : 0;
}

/* Padding counts as part of a number, since it changes with the number's length. */
static size_t number_size(const struct text_cursor *cursor, long double *value)
{
    char text[NUMBER_SIZE_LIMIT], *end;
    size_t size = cursor->rest.size < sizeof text ? cursor->rest.size : sizeof text - 1;
    *(char *)mempcpy(text, cursor->rest.data, size) = '\0';
    const char *digits = text + strspn(text, " ");
    if (address_size(&(struct text_cursor){.rest = span_of(digits)}))
        return 0;
    digits += *digits == '-' || *digits == '+';
    if ((cursor->in_word && digits == text) || !isdigit((unsigned char)digits[*digits == '.']))
        return 0;
    *value = strtold(text, &end);
    return (size_t)(end - text);
}

static bool are_close(long double a, long double b, const struct tolerance *tolerance)
{
    /* `rounding` lets 0.3 and 0.2 be within 0.1, which in binary they are not quite. */
    const long double rounding = 1 + 1e-9L;
    long double allowed =
        fmaxl(tolerance->absolute, tolerance->relative * fmaxl(fabsl(a), fabsl(b)));
    return a == b || (isfinite(a - b) && fabsl(a - b) <= allowed * rounding);
}

/* Moves `a` and `b` past one address, number or character each. False if those disagree. */
static bool step(struct text_cursor *a, struct text_cursor *b, const struct tolerance *tolerance)
{
    size_t a_size = address_size(a), b_size = address_size(b);
    long double a_value, b_value;
    bool agree;
    if (a_size && b_size) {
        agree = tolerance->ignore_addresses || span_equal((struct span){a->rest.data, a_size},
                                                          (struct span){b->rest.data, b_size});
    } else if (tolerance->for_numbers && (a_size = number_size(a, &a_value)) &&
               (b_size = number_size(b, &b_value))) {
        agree = are_close(a_value, b_value, tolerance);
    } else {
        a_size = b_size = 1;
        agree = a->rest.data[0] == b->rest.data[0];
    }
    advance(a, a_size);
    advance(b, b_size);
    return agree;
}

bool texts_agree(struct span a, struct span b, const struct tolerance *tolerance)
{
    if (span_equal(a, b))
        return true;
    struct text_cursor left = {.rest = a}, right = {.rest = b};
    while (left.rest.size && right.rest.size)
        if (!step(&left, &right, tolerance))
            return false;
    return !left.rest.size && !right.rest.size;
}
