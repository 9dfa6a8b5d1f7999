#include "field.h"

#include <float.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/span.h"

typedef unsigned __int128 uint128;

enum { DEFAULT_PRECISION = 6, DIGITS_SIZE = 48 + DIGITS_IN_WORD };
enum { MANTISSA_BITS = 52, EXPONENT_MASK = 0x7ff, EXPONENT_BIAS = 1023 };

/* A mantissa times 10^SCALE_LIMIT still fits in 127 bits, and DIGIT_LIMIT digits fit in 64. */
enum { SCALE_LIMIT = 22, DIGIT_LIMIT = 19 };

static const uint64_t powers_of_ten[DIGIT_LIMIT + 1] = {1,
                                                        10,
                                                        100,
                                                        1000,
                                                        10000,
                                                        100000,
                                                        1000000,
                                                        10000000,
                                                        100000000,
                                                        1000000000,
                                                        10000000000,
                                                        100000000000,
                                                        1000000000000,
                                                        10000000000000,
                                                        100000000000000,
                                                        1000000000000000,
                                                        10000000000000000,
                                                        100000000000000000,
                                                        1000000000000000000,
                                                        10000000000000000000U};

/* Text that is built from its end towards its start. */
struct digits {
    char *start;
    char text[DIGITS_SIZE];
};

static size_t digits_size(const struct digits *digits)
{
    return (size_t)(digits->text + DIGITS_SIZE - digits->start);
}

static char *fill(char *to, char with, size_t count)
{
    return count ? (char *)memset(to, with, count) + count : to;
}

/* Appends spaces, the prefix, zeros, the text and spaces, as many of each as are called for. */
static inline void lay_out(struct buffer *out, const struct field *field, const char *prefix,
                           size_t zeros, bool may_pad_with_zeros, const char *text, size_t size)
{
    size_t prefix_size = !prefix[0] ? 0 : !prefix[1] ? 1 : 2;
    size_t used = prefix_size + zeros + size;
    size_t padding = (size_t)field->width > used ? (size_t)field->width - used : 0;
    char *to = buffer_reserve(out, used + padding);
    if (!to)
        return;
    out->size += used + padding;

    if (field->flags & FIELD_LEFT)
        fill(to + used, ' ', padding);
    else if (may_pad_with_zeros && field->flags & FIELD_ZEROS)
        zeros += padding;
    else
        to = fill(to, ' ', padding);
    for (size_t i = 0; i < prefix_size; i++)
        *to++ = prefix[i];
    span_copy(fill(to, '0', zeros), (struct span){text, size});
}

void field_text(struct buffer *out, const struct field *field, const char *text, size_t size)
{
    lay_out(out, field, "", 0, false, text, size);
}

static const char *sign_of(const struct field *field, bool is_negative)
{
    if (is_negative)
        return "-";
    return field->flags & FIELD_PLUS ? "+" : field->flags & FIELD_SPACE ? " " : "";
}

/* Prepends the last `count` of eight digits. It stores a whole word, so the bytes before them are
 * lost. */
static inline void put_spread(struct digits *digits, uint64_t spread, size_t count)
{
    digits_put_spread(digits->start - DIGITS_IN_WORD, spread, DIGITS_IN_WORD);
    digits->start -= count;
}

/* Prepends a value's digits. A value of zero gets none, as %.0d requires. */
static inline void put_decimal(struct digits *digits, uint64_t value)
{
    for (; value >= DIGITS_WORD_LIMIT; value /= DIGITS_WORD_LIMIT)
        put_spread(digits, digits_spread((uint32_t)(value % DIGITS_WORD_LIMIT)), DIGITS_IN_WORD);
    uint64_t spread = digits_spread((uint32_t)value);
    if (value)
        put_spread(digits, spread, DIGITS_IN_WORD - (size_t)__builtin_ctzll(spread) / 8);
}

static void put_bits(struct digits *digits, uint64_t value, char letter)
{
    const char *symbols = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    unsigned bits = letter == 'o' ? 3 : 4;
    for (; value; value >>= bits)
        *--digits->start = symbols[value & ((1U << bits) - 1)];
}

void field_integer(struct buffer *out, const struct field *field, uint64_t value)
{
    bool is_alternate = field->flags & FIELD_ALTERNATE;
    const char *prefix = "";
    struct digits digits;
    digits.start = digits.text + DIGITS_SIZE;
    bool is_negative = field_take_sign(field, &value);
    if (field_is_signed(field)) {
        prefix = sign_of(field, is_negative);
        put_decimal(&digits, value);
    } else if (field->letter == 'u') {
        put_decimal(&digits, value);
    } else {
        put_bits(&digits, value, field->letter);
        if (is_alternate && field->letter == 'o')
            *--digits.start = '0';
        else if (is_alternate && value)
            prefix = field->letter == 'x' ? "0x" : "0X";
    }
    size_t size = digits_size(&digits);
    size_t least = field->precision < 0 ? 1 : (size_t)field->precision;
    lay_out(out, field, prefix, least > size ? least - size : 0, field->precision < 0, digits.start,
            size);
}

/* Leaves the rare cases to the C library, with the field's width and precision as arguments. */
static void print_with_libc(struct buffer *out, const struct field *field, uint64_t bits)
{
    char format[sizeof "%" FIELD_FLAGS "*.*f"] = "%";
    char *end = format + 1;
    for (size_t i = 0; i < strlen(FIELD_FLAGS); i++)
        if (field->flags & 1U << i)
            *end++ = FIELD_FLAGS[i];
    *stpcpy(end, "*.*") = field->letter;

    size_t room =
        (size_t)field->width + (size_t)abs(field->precision) + DBL_MAX_10_EXP + DIGITS_SIZE;
    char *to = buffer_reserve(out, room);
    if (!to)
        return;
    union {
        uint64_t bits;
        double number;
        void *pointer;
    } value = {bits};
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    int size = field->letter == 'p'
                   ? snprintf(to, room, format, field->width, field->precision, value.pointer)
                   : snprintf(to, room, format, field->width, field->precision, value.number);
#pragma GCC diagnostic pop
    if (size < 0)
        out->failed = true;
    else
        out->size += (size_t)size;
}

void field_pointer(struct buffer *out, const struct field *field, uint64_t value)
{
    print_with_libc(out, field, value);
}

/* A double without its sign: mantissa * 2^exponent. */
struct binary {
    uint64_t mantissa;
    int exponent;
};

static uint128 power_of_ten(int power)
{
    return (uint128)powers_of_ten[power / 2] * powers_of_ten[power - power / 2];
}

/* The value times 10^power, rounded exactly, ties to even. False if 128 bits cannot do that. */
static bool scale(struct binary value, int power, uint64_t *scaled)
{
    if (power < -SCALE_LIMIT || power > SCALE_LIMIT || value.exponent > 0 ||
        value.exponent < (power < 0 ? -52 : -127))
        return false;
    uint128 divisor = (uint128)1 << -value.exponent;
    uint128 dividend = value.mantissa;
    uint128 quotient;
    if (power < 0) {
        divisor *= power_of_ten(-power);
        quotient = dividend / divisor;
    } else {
        dividend *= power_of_ten(power);
        quotient = dividend >> -value.exponent;
    }
    uint128 twice_rest = 2 * (dividend - quotient * divisor);
    quotient += twice_rest + (quotient & 1) > divisor;
    *scaled = (uint64_t)quotient;
    return quotient <= UINT64_MAX;
}

/* Rounds to `count` significant digits, and finds the power of ten of the first digit. */
static bool round_to_digits(struct binary value, int count, uint64_t *scaled, int *power)
{
    /* 1233 / 4096 is close enough to log10(2) that the estimate is the true power, or one less. */
    *power = value.mantissa ? ((value.exponent + MANTISSA_BITS + 4096) * 1233 >> 12) - 1233 : 0;
    if (count >= DIGIT_LIMIT || !scale(value, count - 1 - *power, scaled))
        return false;
    return *scaled < powers_of_ten[count] || scale(value, count - 1 - ++*power, scaled);
}

/* Prepends the last `decimals` digits of `scaled`, and returns the rest. Six decimals have a path
 * of their own, because dividing by a constant is much faster. */
static uint64_t put_fraction(struct digits *digits, uint64_t scaled, int decimals)
{
    const uint64_t usual = powers_of_ten[DEFAULT_PRECISION];
    if (decimals == DEFAULT_PRECISION) {
        put_spread(digits, digits_spread((uint32_t)(scaled % usual)), DEFAULT_PRECISION);
        return scaled / usual;
    }
    char *at = digits->start;
    for (int i = 0; i < decimals; i++, scaled /= 10)
        *--at = (char)('0' + scaled % 10);
    digits->start = at;
    return scaled;
}

static void put_fixed(struct digits *digits, uint64_t scaled, int decimals)
{
    uint64_t whole = put_fraction(digits, scaled, decimals);
    if (decimals)
        *--digits->start = '.';
    if (!whole)
        *--digits->start = '0';
    put_decimal(digits, whole);
}

/* Two digits are enough, since scale() refuses larger powers. */
static void put_exponent(struct digits *digits, int power, char letter)
{
    *--digits->start = (char)('0' + abs(power) % 10);
    *--digits->start = (char)('0' + abs(power) / 10);
    *--digits->start = power < 0 ? '-' : '+';
    *--digits->start = letter < 'a' ? 'E' : 'e';
}

static bool put_general(struct digits *digits, struct binary value, int precision, char letter)
{
    uint64_t scaled;
    int power;
    int count = precision ? precision : 1;
    if (!round_to_digits(value, count, &scaled, &power))
        return false;
    int decimals = count - 1;
    if (power < -4 || power >= count)
        put_exponent(digits, power, letter);
    else
        decimals -= power;
    for (; decimals && scaled % 10 == 0; decimals--)
        scaled /= 10;
    put_fixed(digits, scaled, decimals);
    return true;
}

static bool put_double(struct digits *digits, struct binary value, int precision, char letter)
{
    uint64_t scaled;
    int power;
    if (letter == 'g' || letter == 'G')
        return put_general(digits, value, precision, letter);
    if (letter == 'e' || letter == 'E') {
        if (!round_to_digits(value, precision + 1, &scaled, &power))
            return false;
        put_exponent(digits, power, letter);
    } else if (letter == 'a' || letter == 'A' || !scale(value, precision, &scaled)) {
        return false;
    }
    put_fixed(digits, scaled, precision);
    return true;
}

void field_double(struct buffer *out, const struct field *field, uint64_t bits)
{
    /* Subnormals, infinities and NaNs come out with exponents that scale() refuses, so they go to
     * the C library. */
    struct binary value = {0};
    if (bits << 1) {
        uint64_t leading_one = UINT64_C(1) << MANTISSA_BITS;
        value.mantissa = leading_one | (bits & (leading_one - 1));
        value.exponent =
            (int)(bits >> MANTISSA_BITS & EXPONENT_MASK) - EXPONENT_BIAS - MANTISSA_BITS;
    }
    struct digits digits;
    digits.start = digits.text + DIGITS_SIZE;
    int precision = field->precision < 0 ? DEFAULT_PRECISION : field->precision;
    if (field->flags & FIELD_ALTERNATE || !put_double(&digits, value, precision, field->letter))
        print_with_libc(out, field, bits);
    else
        lay_out(out, field, sign_of(field, bits >> 63), 0, true, digits.start,
                digits_size(&digits));
}
