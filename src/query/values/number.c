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

static size_t skip_word(struct span text, size_t at)
{
    while (is_in_word(char_at(text, at)))
        at++;
    return at;
}

/* Whether `rest` starts with what a format can put right after a NaN: no word, or a suffix. */
static bool can_follow_nonfinite(struct span rest)
{
    static const char *const suffixes[] = {"", "f", "i", "j", "x", "s", "ms", "us", "ns"};
    rest.size = skip_word(rest, 0);
    for (size_t i = 0; i < sizeof suffixes / sizeof *suffixes; i++)
        if (span_is(rest, suffixes[i]))
            return true;
    return false;
}

/* The size of the word for a NaN or an infinity that `text` starts with, or 0. */
static size_t nonfinite_size(struct span text)
{
    static const char *const words[] = {"nan(ind)", "nan(snan)", "nan", "infinity", "inf"};
    int second = char_at(text, 1) | ' ', third = char_at(text, 2) | ' ';
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) {
        size_t size = words[i][1] == second && words[i][2] == third ? strlen(words[i]) : SIZE_MAX;
        if (text.size >= size && !strncasecmp(text.data, words[i], size) &&
            can_follow_nonfinite(span_from(text, size)))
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
    if (char_at(text, end) == '.' && char_at(text, end + 1) == '#' &&
        isupper((unsigned char)char_at(text, end + 2)))
        return skip_word(text, end + 2); /* Microsoft's `1.#QNAN0`, `1.#IND` and `1.#INF` */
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

/* The size of the token that starts `text`, if its first `size` bytes only look like a number, or
 * else 0. Such are the words of %x, as `7fc00000` and `00000010`, and numbers that ran together, as
 * in `1.0002.000`. A unit, as in `10ms`, leaves a number sure. */
static inline size_t unsure_size(struct span text, size_t size)
{
    char next = char_at(text, size);
    bool is_padded = text.data[0] == '0' && (size == 8 || size == 16);
    if (next != '.' && !is_in_word(next) && !is_padded)
        return 0;
    size_t end = size;
    if (skip_digits(text, skip_sign(text, 0), false) < size) {
        while (char_at(text, end) == '.' && is_digit(char_at(text, end + 1), false))
            end = skip_digits(text, end + 1, false);
        return end > size && is_digit(text.data[size - 1], false) ? end : 0;
    }
    bool has_digit = false;
    for (; is_in_word(char_at(text, end)); end++)
        has_digit |= is_digit(text.data[end], false);
    if (end == size)
        return is_padded && memcmp(text.data, "0000000000000000", size - 1) != 0 ? size : 0;
    return has_digit || skip_digits(text, size, true) == end ? end : 0;
}

/* Whether the number that ends at `end` has a fraction or an exponent, or is not finite. */
static bool ends_real(struct span text, size_t end)
{
    size_t start = end;
    while (start && is_digit(text.data[start - 1], true))
        start--;
    char before = char_at(text, start - 1);
    if (before == '-' || before == '+')
        return (char_at(text, start - 2) | ' ') == 'e' || (char_at(text, start - 2) | ' ') == 'p';
    /* Among numbers, only the spellings of NaN and infinity have these letters. */
    return before && strchr(".nNyY)", before);
}

/* The size of the plain decimal that `text` starts with, if nothing after it needs a closer look,
 * or else 0. It spares most numbers number_size() and unsure_size(). */
static inline size_t plain_size(struct span text)
{
    size_t size = skip_digits(text, 0, false);
    if (char_at(text, size) == '.' && is_digit(char_at(text, size + 1), false))
        size = skip_digits(text, size + 2, false);
    else if (size >= 8)
        return 0;
    return char_at(text, size) == '.' || is_in_word(char_at(text, size)) ? 0 : size;
}

struct span number_find(struct span text, size_t from)
{
    /* The dash of `4.0-5.0` is a sign, but not that of `0-31`. The last point of `...3` starts no
     * fraction. */
    bool follows_word = from > 0 && !(skip_sign(text, from) > from && ends_real(text, from));
    for (size_t at = from; at < text.size;) {
        char c = text.data[at];
        size_t plain = is_digit(c, false) ? plain_size(span_from(text, at)) : 0;
        if (plain)
            return (struct span){text.data + at, plain};
        bool may_start = is_digit(c, false) || (c | ' ') == 'n' || (c | ' ') == 'i' ||
                         (!follows_word && (c == '-' || c == '+' ||
                                            (c == '.' && (!at || text.data[at - 1] != '.'))));
        size_t size = may_start ? number_size(span_from(text, at)) : 0;
        size_t unsure = size ? unsure_size(span_from(text, at), size) : 0;
        if (size && !unsure)
            return (struct span){text.data + at, size};
        follows_word = unsure || is_in_word(c);
        if (unsure)
            at += unsure;
        else if (follows_word)
            at = skip_word(text, at);
        else
            at += c == '\\' && char_at(text, at + 1) == 'x' ? ESCAPE_SIZE : 1;
    }
    return span_from(text, text.size);
}

/* The fast path for a plain decimal of up to EXACT_DIGITS characters. Both operands of its division
 * are exact, so it rounds as strtod() does. */
static inline bool parse_short(struct span text, struct number *number)
{
    size_t at = skip_sign(text, 0);
    if (text.size - at > EXACT_DIGITS)
        return false;
    int64_t digits = 0, scale = 1;
    for (; is_digit(char_at(text, at), false); at++)
        digits = digits * 10 + (text.data[at] - '0');
    number->is_integer = char_at(text, at) != '.';
    for (at += !number->is_integer; is_digit(char_at(text, at), false); at++, scale *= 10)
        digits = digits * 10 + (text.data[at] - '0');
    if (at < text.size)
        return false;
    double size = number->is_integer ? (double)digits : (double)digits / (double)scale;
    number->value = text.data[0] == '-' ? -size : size;
    return true;
}

__attribute__((noinline)) static struct number parse_long(struct span digits)
{
    if ((digits.data[skip_sign(digits, 0)] | ' ') == 'n')
        return (struct number){NAN, false};
    char copy[NUMBER_SIZE_LIMIT];
    size_t size = digits.size < NUMBER_SIZE_LIMIT ? digits.size : NUMBER_SIZE_LIMIT - 1;
    *(char *)mempcpy(copy, digits.data, size) = '\0';
    if (strchr(copy, '#'))
        return (struct number){!strstr(copy, "#INF") ? NAN
                               : *copy == '-'        ? -INFINITY
                                                     : INFINITY,
                               false};
    if (!strpbrk(copy, strpbrk(copy, "xX") ? ".pP" : ".eEnN")) {
        long double whole = strtold(copy, NULL);
        if (whole >= INT64_MIN && whole <= UINT64_MAX)
            return (struct number){whole, true};
    }
    return (struct number){strtod(copy, NULL), false};
}

void number_read(struct span digits, struct number *number)
{
    if (!parse_short(digits, number))
        *number = parse_long(digits);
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
    if (spread->finite && number->value >= spread->least && number->value <= spread->most) {
        spread->finite++;
    } else if (isnan(number->value)) {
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
