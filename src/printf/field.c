#include "field.h"

#include <stdio.h>

#include "base/span.h"

typedef unsigned __int128 uint128;

enum { DEFAULT_PRECISION = 6 };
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

/* Moves the text from `at` to `end` up by `count` bytes of `with`, and returns its new end. */
static char *insert(char *at, char *end, char with, size_t count)
{
    memmove(at + count, at, (size_t)(end - at));
    memset(at, with, count);
    return end + count;
}

/* Brings the text from `start` to `end` up to the field's width. Padding with zeros goes
 * behind the sign or prefix, to `digits`. */
static inline char *pad(const struct field *field, char *start, char *digits, char *end,
                        bool may_use_zeros)
{
    if (field->width <= end - start)
        return end;
    size_t count = (size_t)(field->width - (end - start));
    if (field->flags & FIELD_LEFT)
        return insert(end, end, ' ', count);
    return may_use_zeros && field->flags & FIELD_ZEROS ? insert(digits, end, '0', count)
                                                       : insert(start, end, ' ', count);
}

char *field_put_text(char *to, const struct field *field, const char *text, size_t size)
{
    return pad(field, to, to, span_copy(to, (struct span){text, size}), false);
}

static inline char *put_sign(char *to, const struct field *field, bool is_negative)
{
    bool has_sign = field->flags & (FIELD_PLUS | FIELD_SPACE);
    *to = '-';
    if (has_sign && !is_negative)
        *to = field->flags & FIELD_PLUS ? '+' : ' ';
    return to + (has_sign | is_negative);
}

/* Writes a value that is not zero in octal or hexadecimal. */
static char *put_bits(char *to, uint64_t value, char letter)
{
    const char *symbols = letter == 'X' ? "0123456789ABCDEF" : "0123456789abcdef";
    int bits = letter == 'o' ? 3 : 4;
    for (int shift = (63 - __builtin_clzll(value)) / bits * bits; shift >= 0; shift -= bits)
        *to++ = symbols[value >> shift & ((1U << bits) - 1)];
    return to;
}

static char *put_integer(char *start, const struct field *field, uint64_t value)
{
    bool is_negative = field_take_sign(field, &value);
    bool is_alternate = field->flags & FIELD_ALTERNATE;
    char *digits = field->sign_bit ? put_sign(start, field, is_negative) : start;
    if (is_alternate && value && (field->letter == 'x' || field->letter == 'X')) {
        *digits++ = '0';
        *digits++ = field->letter;
    }
    char *end = digits;
    if (is_alternate && field->letter == 'o')
        *end++ = '0';
    /* Zero has only the digits that the precision asks for, as %.0d requires. */
    if (value && (field->sign_bit || field->letter == 'u'))
        end = digits_put(end, value);
    else if (value)
        end = put_bits(end, value, field->letter);
    int least = field->precision < 0 ? 1 : field->precision;
    if (least > end - digits)
        end = insert(digits, end, '0', (size_t)(least - (end - digits)));
    return pad(field, start, digits, end, field->precision < 0);
}

/* Leaves the rare cases to the C library, with the field's width and precision as arguments. */
static char *put_with_libc(char *to, const struct field *field, uint64_t bits)
{
    char format[sizeof "%" FIELD_FLAGS "*.*f"] = "%";
    char *end = format + 1;
    for (size_t i = 0; i < strlen(FIELD_FLAGS); i++)
        if (field->flags & 1U << i)
            *end++ = FIELD_FLAGS[i];
    *stpcpy(end, "*.*") = field->letter;

    size_t room = field_room(field);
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
    return size < 0 ? NULL : to + size;
}

/* A double without its sign: mantissa * 2^exponent. */
struct binary {
    uint64_t mantissa;
    int exponent;
};

static inline uint128 power_of_ten(int power)
{
    return power <= DIGIT_LIMIT
               ? powers_of_ten[power]
               : (uint128)powers_of_ten[DIGIT_LIMIT] * powers_of_ten[power - DIGIT_LIMIT];
}

/* The value times 10^power, rounded exactly, ties to even. False if 128 bits cannot do that. */
__attribute__((always_inline)) static inline bool scale(struct binary value, int power,
                                                        uint64_t *scaled)
{
    if (power < -SCALE_LIMIT || power > SCALE_LIMIT || value.exponent >= 0 ||
        value.exponent < (power < 0 ? -52 : -127))
        return false;
    uint128 halves; /* Twice the result, rounded down. */
    bool has_rest;
    if (power < 0) {
        uint128 divisor = power_of_ten(-power) << (-value.exponent - 1);
        halves = value.mantissa / divisor;
        has_rest = halves * divisor != value.mantissa;
    } else {
        halves = value.mantissa * power_of_ten(power) >> (-value.exponent - 1);
        /* The product ends in as many zero bits as the mantissa, and `power` more. */
        has_rest =
            __builtin_ctzll(value.mantissa | UINT64_C(1) << 63) + power < -value.exponent - 1;
    }
    uint64_t whole = (uint64_t)(halves >> 1);
    *scaled = whole + ((uint64_t)halves & (whole | has_rest) & 1);
    return halves >> 1 < UINT64_MAX;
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

/* Writes `scaled` / 10^decimals. Six decimals have a path of their own, because dividing by a
 * constant is much faster. */
__attribute__((always_inline)) static inline char *put_fixed(char *to, uint64_t scaled,
                                                             int decimals)
{
    if (decimals == DIGITS_FRACTION)
        return digits_put_seconds(to, scaled);
    uint64_t whole = decimals > DIGIT_LIMIT ? 0 : scaled / powers_of_ten[decimals];
    to = digits_put(to, whole);
    if (!decimals)
        return to;
    *to++ = '.';
    return digits_put_padded(to, whole ? scaled - whole * powers_of_ten[decimals] : scaled,
                             (size_t)decimals);
}

/* Two digits are enough, since scale() refuses larger powers. */
static char *put_exponent(char *to, int power, char letter)
{
    *to++ = letter < 'a' ? 'E' : 'e';
    *to++ = power < 0 ? '-' : '+';
    return digits_put_padded(to, (uint64_t)abs(power), 2);
}

static char *put_general(char *to, struct binary value, int precision, char letter)
{
    uint64_t scaled;
    int power;
    int count = precision ? precision : 1;
    if (!round_to_digits(value, count, &scaled, &power))
        return NULL;
    bool has_exponent = power < -4 || power >= count;
    int decimals = count - 1 - (has_exponent ? 0 : power);
    to = put_fixed(to, scaled, decimals);
    if (decimals) {
        while (to[-1] == '0')
            to--;
        to -= to[-1] == '.';
    }
    return has_exponent ? put_exponent(to, power, letter) : to;
}

/* NULL if the value is left to the C library. */
static inline char *put_magnitude(char *to, struct binary value, int precision, char letter)
{
    uint64_t scaled;
    int power;
    if (letter == 'f' && precision == DEFAULT_PRECISION) /* A constant power scales faster. */
        return scale(value, DEFAULT_PRECISION, &scaled) ? put_fixed(to, scaled, precision) : NULL;
    if (letter == 'f' || letter == 'F')
        return scale(value, precision, &scaled) ? put_fixed(to, scaled, precision) : NULL;
    if (letter == 'g' || letter == 'G')
        return put_general(to, value, precision, letter);
    if (letter == 'a' || letter == 'A' || !round_to_digits(value, precision + 1, &scaled, &power))
        return NULL;
    return put_exponent(put_fixed(to, scaled, precision), power, letter);
}

static char *put_double(char *to, const struct field *field, uint64_t bits)
{
    /* Subnormals, infinities and NaNs come out with exponents that scale() refuses, so they go to
     * the C library. */
    struct binary value = {0, -1};
    if (bits << 1) {
        uint64_t leading_one = UINT64_C(1) << MANTISSA_BITS;
        value.mantissa = leading_one | (bits & (leading_one - 1));
        value.exponent =
            (int)(bits >> MANTISSA_BITS & EXPONENT_MASK) - EXPONENT_BIAS - MANTISSA_BITS;
    }
    int precision = field->precision < 0 ? DEFAULT_PRECISION : field->precision;
    char *digits = put_sign(to, field, bits >> 63);
    char *end = field->flags & FIELD_ALTERNATE
                    ? NULL
                    : put_magnitude(digits, value, precision, field->letter);
    return end ? pad(field, to, digits, end, true) : put_with_libc(to, field, bits);
}

char *field_put_number(char *to, const struct field *field, uint64_t value)
{
    if (field->mask)
        return put_integer(to, field, value);
    return field->letter == 'p' ? put_with_libc(to, field, value) : put_double(to, field, value);
}
