#include "output.h"

#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/args/args.h"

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

struct span need_span(const struct buffer *buffer)
{
    if (buffer->failed)
        errx(EXIT_USAGE, "out of memory");
    return span_of_buffer(buffer);
}

void output_flush(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        err(EXIT_USAGE, "cannot write");
}
