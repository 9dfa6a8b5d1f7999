#include "number.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "log/escape.h"

enum {
    NUMBER_SIZE_LIMIT = 400, /* %f of the largest double fits. */
    EXACT_DIGITS = 15,       /* So many digits, and ten to their power, are exact in a double. */
};

static inline char char_at(struct span text, size_t at)
{
    return (char)(at < text.size ? text.data[at] : 0);
}

static inline bool is_digit(char c, bool hex)
{
    return (c >= '0' && c <= '9') || (hex && isxdigit((unsigned char)c));
}

static inline size_t skip_digits(struct span text, size_t at, bool hex)
{
    while (is_digit(char_at(text, at), hex))
        at++;
    return at;
}

static inline size_t skip_sign(struct span text, size_t at)
{
    return at + (char_at(text, at) == '-' || char_at(text, at) == '+');
}

/* The size of the word for a NaN or an infinity that `text` starts with, or 0. */
static size_t nonfinite_size(struct span text)
{
    static const char *const words[] = {"nan(ind)", "nan(snan)", "nan", "infinity", "inf"};
    int second = char_at(text, 1) | ' ';
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        size_t size = words[i][1] == second ? strlen(words[i]) : SIZE_MAX;
        if (text.size >= size && !strncasecmp(text.data, words[i], size) &&
            !is_in_word(char_at(text, size)))
            return size;
    }
    return 0;
}

/* The size of the number that `text` starts with, or 0. An exponent needs a sign or a point before
 * it, since %x prints such words as `0e12`. */
static size_t number_size(struct span text)
{
    size_t start = skip_sign(text, 0);
    char first = char_at(text, start);
    if (!is_digit(char_at(text, start + (first == '.')), false)) {
        size_t size = nonfinite_size(span_from(text, start));
        return size ? start + size : 0;
    }
    bool hex = first == '0' && (char_at(text, start + 1) | ' ') == 'x' &&
               is_digit(char_at(text, start + 2), true);
    size_t end = hex ? skip_digits(text, start + 2, true) : skip_digits(text, start, false);
    bool has_point = char_at(text, end) == '.' && is_digit(char_at(text, end + 1), hex);
    if (has_point)
        end = hex ? skip_digits(text, end + 1, true) : skip_digits(text, end + 1, false);
    if ((char_at(text, end) | ' ') != (hex ? 'p' : 'e'))
        return end;
    size_t exponent = skip_sign(text, end + 1);
    bool has_exponent =
        is_digit(char_at(text, exponent), false) && (hex || has_point || exponent > end + 1);
    return has_exponent ? skip_digits(text, exponent, false) : end;
}

struct span number_find(struct span text, size_t from)
{
    /* The dash of `0-31` is no sign, and the last point of `1.2.3` or `...3` starts no fraction. */
    bool follows_word = from > 0;
    for (size_t at = from; at < text.size;) {
        char c = text.data[at];
        bool may_start = is_digit(c, false) || (c | ' ') == 'n' || (c | ' ') == 'i' ||
                         (!follows_word && (c == '-' || c == '+' ||
                                            (c == '.' && (!at || text.data[at - 1] != '.'))));
        size_t size = may_start ? number_size(span_from(text, at)) : 0;
        if (size)
            return (struct span){text.data + at, size};
        follows_word = is_in_word(c);
        at += c == '\\' && char_at(text, at + 1) == 'x' ? ESCAPE_SIZE : 1;
        while (follows_word && is_in_word(char_at(text, at)))
            at++;
    }
    return span_from(text, text.size);
}

/* The fast path for a plain decimal of up to EXACT_DIGITS characters. Both operands of its division
 * are exact, so it rounds as strtod() does. */
static inline bool parse_short(struct span text, struct number *number)
{
    int64_t digits = 0, scale = 0;
    size_t start = skip_sign(text, 0);
    if (text.size - start > EXACT_DIGITS)
        return false;
    for (size_t at = start; at < text.size; at++) {
        char c = text.data[at];
        if (c != '.' && !is_digit(c, false))
            return false;
        digits = c == '.' ? digits : digits * 10 + (c - '0');
        scale = c == '.' ? 1 : scale * 10;
    }
    double size = scale ? (double)digits / (double)scale : (double)digits;
    number->value = text.data[0] == '-' ? -size : size;
    number->is_integer = !scale;
    return true;
}

static struct number parse_long(struct span digits)
{
    if ((digits.data[skip_sign(digits, 0)] | ' ') == 'n')
        return (struct number){NAN, false};
    char copy[NUMBER_SIZE_LIMIT];
    size_t size = digits.size < NUMBER_SIZE_LIMIT ? digits.size : NUMBER_SIZE_LIMIT - 1;
    *(char *)mempcpy(copy, digits.data, size) = '\0';
    if (!strpbrk(copy, strpbrk(copy, "xX") ? ".pP" : ".eEnN")) {
        long double whole = strtold(copy, NULL);
        if (whole >= INT64_MIN && whole <= UINT64_MAX)
            return (struct number){whole, true};
    }
    return (struct number){strtod(copy, NULL), false};
}

struct number number_parse(struct span digits)
{
    struct number number;
    return parse_short(digits, &number) ? number : parse_long(digits);
}

static void widen(struct spread *spread, long double least, long double most)
{
    if (!spread->finite || least < spread->least)
        spread->least = least;
    if (!spread->finite || most > spread->most)
        spread->most = most;
}

void spread_add(struct spread *spread, const struct number *number)
{
    spread->has_reals |= !number->is_integer;
    if (isnan(number->value)) {
        spread->nans++;
    } else if (isinf(number->value)) {
        spread->infinities++;
    } else {
        widen(spread, number->value, number->value);
        spread->finite++;
    }
}

void spread_merge(struct spread *spread, const struct spread *more)
{
    if (more->finite)
        widen(spread, more->least, more->most);
    spread->finite += more->finite;
    spread->nans += more->nans;
    spread->infinities += more->infinities;
    spread->has_reals |= more->has_reals;
}
