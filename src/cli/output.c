#include "output.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "verbs.h"

static bool colored;

static bool terminal_wants_color(void)
{
    const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

bool output_set_color(const char *when)
{
    bool automatic = !when || strcmp(when, "auto") == 0;
    colored = automatic ? terminal_wants_color() : strcmp(when, "always") == 0;
    return automatic || colored || strcmp(when, "never") == 0;
}

bool output_has_color(void)
{
    return colored;
}

const char *style(enum style style)
{
    static const char *const sequences[] = {
        [STYLE_PLAIN] = "\33[m",  [STYLE_DIM] = "\33[2m",      [STYLE_BOLD] = "\33[1m",
        [STYLE_GOOD] = "\33[32m", [STYLE_WARNING] = "\33[33m", [STYLE_BAD] = "\33[1;31m",
        [STYLE_NAME] = "\33[36m",
    };
    return colored ? sequences[style] : "";
}

void print_styled(enum style chosen, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(style(chosen), stdout);
    vprintf(format, arguments);
    fputs(style(STYLE_PLAIN), stdout);
    va_end(arguments);
}

void print_span(struct span text)
{
    if (fwrite_unlocked(text.data, 1, text.size, stdout) != text.size)
        output_flush();
}

void output_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_USAGE, "cannot write");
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
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    if (value < 1024)
        snprintf(words.text, sizeof words.text, "%" PRIu64 " B", value);
    else
        snprintf(words.text, sizeof words.text, "%.1f %ciB", scaled, *unit);
    return words;
}

struct words words_seconds(uint64_t microseconds)
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%" PRIu64 ".%06" PRIu64,
             microseconds / MICROSECONDS_PER_SECOND, microseconds % MICROSECONDS_PER_SECOND);
    return words;
}

struct words words_triple(const uint32_t value[3])
{
    struct words words;
    snprintf(words.text, sizeof words.text, "%u,%u,%u", value[0], value[1], value[2]);
    return words;
}
