#include "number.h"

#include <ctype.h>
#include <stdint.h>
#include <stdlib.h>
#include <strings.h>

enum {
    TEXT_LIMIT = 400,  /* %f of the largest double fits. */
    EXACT_DIGITS = 15, /* So many digits, and ten to their power, are exact in a double. */
};

static char at(struct span text, size_t place)
{
    return (char)(place < text.size ? text.data[place] : 0);
}

static bool is_digit(char c, bool hex)
{
    return (c >= '0' && c <= '9') || (hex && isxdigit((unsigned char)c));
}

static size_t skip_digits(struct span text, size_t place, bool hex)
{
    while (is_digit(at(text, place), hex))
        place++;
    return place;
}

static size_t skip_sign(struct span text, size_t place)
{
    return place + (at(text, place) == '-' || at(text, place) == '+');
}

static bool is_nan_or_inf(struct span text)
{
    int first = at(text, 0) | ' ';
    return (first == 'n' || first == 'i') && text.size >= 3 &&
           !strncasecmp(text.data, first == 'n' ? "nan" : "inf", 3) &&
           !isalnum((unsigned char)at(text, 3)) && at(text, 3) != '_';
}

size_t number_size(struct span text)
{
    size_t start = skip_sign(text, 0);
    if (!is_digit(at(text, start), false))
        return is_nan_or_inf(span_from(text, start)) ? start + 3 : 0;
    bool hex = at(text, start) == '0' && (at(text, start + 1) | ' ') == 'x' &&
               is_digit(at(text, start + 2), true);
    size_t end = skip_digits(text, hex ? start + 2 : start, hex);
    if (at(text, end) == '.' && is_digit(at(text, end + 1), hex))
        end = skip_digits(text, end + 1, hex);
    if ((at(text, end) | ' ') == (hex ? 'p' : 'e') &&
        is_digit(at(text, skip_sign(text, end + 1)), false))
        end = skip_digits(text, skip_sign(text, end + 1), false);
    return end;
}

/* One division rounds as strtod() does, in a fraction of its time. */
static bool parse_short(struct span text, struct number *number)
{
    uint64_t digits = 0, scale = 0;
    size_t start = skip_sign(text, 0);
    if (text.size - start > EXACT_DIGITS)
        return false;
    for (size_t place = start; place < text.size; place++) {
        char c = text.data[place];
        if (c != '.' && !is_digit(c, false))
            return false;
        digits = c == '.' ? digits : digits * 10 + (uint64_t)(c - '0');
        scale = c == '.' ? 1 : scale * 10;
    }
    double size = scale ? (double)digits / (double)scale : (double)digits;
    *number = (struct number){text.data[0] == '-' ? -size : size, !scale};
    return true;
}

struct number number_parse(struct span text)
{
    struct number number;
    if (parse_short(text, &number))
        return number;
    char copy[TEXT_LIMIT];
    *(char *)mempcpy(copy, text.data, text.size < TEXT_LIMIT ? text.size : TEXT_LIMIT - 1) = '\0';
    if (!strpbrk(copy, strpbrk(copy, "xX") ? ".pP" : ".eEnN")) {
        long double whole = strtold(copy, NULL);
        if (whole >= INT64_MIN && whole <= UINT64_MAX)
            return (struct number){whole, true};
    }
    return (struct number){strtod(copy, NULL), false};
}
