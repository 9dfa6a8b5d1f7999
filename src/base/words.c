#include "words.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"
#include "digits.h"

static bool reads_back(struct words *words, int digits, long double near, double value)
{
    snprintf(words->text, sizeof words->text, "%.*Lg", digits, near);
    return strtod(words->text, NULL) == value;
}

/* The fast path, for a value with up to six decimals that %g writes with no exponent. Both operands
 * of the division are exact, so it rounds as strtod() does. */
static bool put_millionths(struct words *words, double value)
{
    double size = fabs(value);
    uint64_t millionths = size >= 1e-4 && size < 1e9 ? ((uint64_t)(size * 2e6) + 1) / 2 : 0;
    if ((double)millionths / 1e6 != size)
        return false;
    words->text[0] = '-';
    char *end = digits_put_seconds(words->text + (signbit(value) != 0), millionths);
    while (end[-1] == '0' && end[-2] != '.')
        end--;
    *end = '\0';
    return true;
}

struct words words_shortest(double value)
{
    struct words words;
    if (put_millionths(&words, value))
        return words;
    if (!isfinite(value)) {
        snprintf(words.text, sizeof words.text, "%g", value);
        return words;
    }
    /* Above a power of two, doubles lie twice as far apart as below it. So where the nearest
     * decimal is too far below, the next one above may still do. */
    int exponent;
    bool is_power = fabs(frexp(value, &exponent)) == 0.5;
    long double above = value * (1 + DBL_EPSILON / 4.0L);

    /* %g drops trailing zeros, so trying DBL_DIG digits also tries every smaller count. That does
     * not hold for subnormal numbers, which have less precision. */
    int digits = isnormal(value) ? DBL_DIG : 1;
    while (!reads_back(&words, digits, value, value) &&
           !(is_power && reads_back(&words, digits, above, value)) && digits < DBL_DECIMAL_DIG)
        digits++;
    if (!strpbrk(words.text, ".e"))
        memcpy(strchr(words.text, '\0'), ".0", sizeof ".0");
    return words;
}

struct words words_number(uint64_t value)
{
    struct words words = {0};
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRIu64, value);
    char *to = words.text;
    for (int i = 0; i < count; i++) {
        if (i && (count - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    return words;
}

struct words words_count(uint64_t value, const char *noun)
{
    struct words words = words_number(value);
    const char *plural = strchr("hs", noun[strlen(noun) - 1]) ? "es" : "s";
    size_t used = strlen(words.text);
    snprintf(words.text + used, sizeof words.text - used, " %s%s", noun, value == 1 ? "" : plural);
    return words;
}

struct words words_bytes(uint64_t value)
{
    struct words words;
    const char *unit = "KMGTPE";
    double scaled = (double)value / 1024;
    /* From 1023.95 on, one decimal would read 1024.0. */
    for (; scaled >= 1023.95; unit++)
        scaled /= 1024;
    if (value < 1024)
        snprintf(words.text, sizeof words.text, "%" PRIu64 " B", value);
    else
        snprintf(words.text, sizeof words.text, "%.1f %ciB", scaled, *unit);
    return words;
}

struct words words_seconds(uint64_t microseconds)
{
    struct words words = {"?"};
    if (microseconds != TIME_UNKNOWN)
        *digits_put_seconds(words.text, microseconds) = '\0';
    return words;
}

struct words words_utc(uint64_t nanoseconds)
{
    struct words words;
    time_t seconds = (time_t)(nanoseconds / SECOND);
    struct tm parts;
    size_t size =
        strftime(words.text, sizeof words.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &parts));
    snprintf(words.text + size, sizeof words.text - size, ".%06" PRIu64 "Z",
             nanoseconds % SECOND / MICROSECOND);
    return words;
}

struct words words_triple(const uint32_t value[3])
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%u,%u,%u", value[0], value[1], value[2]);
    return words;
}

struct words words_cuda_version(int version)
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%d.%d", version / 1000, version % 1000 / 10);
    return words;
}
