#include "options.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/pattern.h"
#include "environment/job.h"
#include "stray_variables.h"
#include "warning.h"

#define KIB (UINT64_C(1) << 10)
#define MIB (UINT64_C(1) << 20)
#define GIB (UINT64_C(1) << 30)

#define DEFAULT_NAME "%e.%h.%p"

enum {
    OPTION_DIR = FLAG_LONG_ONLY,
    OPTION_NAME,
    OPTION_ECHO,
    OPTION_ECHO_TO,
    OPTION_ENGINE,
    OPTION_RING_SIZE,
    OPTION_FIFO_SIZE,
    OPTION_SYNC,
    OPTION_ON_FULL,
    OPTION_STOP_AT,
    OPTION_EXACT,
    OPTION_MAX_SIZE,
    OPTION_BLAME,
    OPTION_PRINT_ARG,
    OPTION_WATCH,
    OPTION_QUIET,
    OPTION_KERNEL = 'k',
    OPTION_LAUNCH = 'l',
    OPTION_BLOCK = 'b',
    OPTION_THREAD = 't',
};

/* The choices in `one|two` are in the order of their enum. Variables are applied in this table's
 * order, so
 * --engine comes before --fifo-size and --sync, whose defaults it changes. */
const struct flag capture_flags[] = {
    {OPTION_DIR, "dir", "DIR", "Where logs go.", "./" OPTIONS_DEFAULT_DIR, OPTIONS_DIR_VARIABLE,
     false},
    {OPTION_NAME, "name", "TEMPLATE",
     "A log's name before .log.gz: %e is the program, %h the host, %p the pid, %r the rank, "
     "%q{VAR} a variable and %% a percent sign. An existing log is never overwritten.",
     DEFAULT_NAME, "CUSCRIBE_NAME", false},
    {OPTION_ECHO, "echo", "auto|plain|tagged|off",
     "How the application shows its GPU output. plain is what stock CUDA prints; auto is tagged "
     "on a terminal, else plain.",
     "auto", "CUSCRIBE_ECHO", false},
    {OPTION_ECHO_TO, "echo-to", "stdout|stderr", "Where the echo goes.", "stdout",
     "CUSCRIBE_ECHO_TO", false},
    {OPTION_ENGINE, "engine", "auto|fifo",
     "How output is captured. auto uses the ring wherever it can; fifo leaves all device code "
     "untouched, and gives no block or thread.",
     "auto", "CUSCRIBE_ENGINE", false},
    {OPTION_RING_SIZE, "ring-size", "SIZE",
     "Pinned memory per context, from 64K to 4G, taken only once code that can print is loaded.",
     "64M", "CUSCRIBE_RING_SIZE", false},
    {OPTION_FIFO_SIZE, "fifo-size", "SIZE", "Floor for the driver's FIFO, from 4K to 2G.",
     "64M; 512M with --engine=fifo", "CUSCRIBE_FIFO_SIZE", false},
    {OPTION_SYNC, "sync", "on|off",
     "A launch that can print waits, for a bounded time, until its output is written.",
     "off; on with --engine=fifo", "CUSCRIBE_SYNC", true},
    {OPTION_ON_FULL, "on-full", "wait|drop",
     "What a thread does at a full ring. wait gives up only when the host stops draining; drops "
     "are counted.",
     "wait", "CUSCRIBE_ON_FULL", false},
    {OPTION_KERNEL, "kernel", "GLOB[,GLOB...]",
     "Keep only these kernels. Filtered lines are not losses.", "all", "CUSCRIBE_KERNEL", false},
    {OPTION_LAUNCH, "launch", "[KERNEL#]N",
     "Keep only these launch numbers: 3, 3-5, 3- or 1,7; or reduce#3 with the kernel.", "all",
     "CUSCRIBE_LAUNCH", false},
    {OPTION_BLOCK, "block", "X[,Y[,Z]]", "Keep only these blocks. Each part is N, N-M, N- or *.",
     "all", "CUSCRIBE_BLOCK", false},
    {OPTION_THREAD, "thread", "X[,Y[,Z]]", "Keep only these threads, written as for --block.",
     "all", "CUSCRIBE_THREAD", false},
    {OPTION_STOP_AT, "stop-at", "PATTERN",
     "Keep nothing of the launches after the one in which a line first matches this extended "
     "regular expression. The application runs on.",
     "none", "CUSCRIBE_STOP_AT", false},
    {OPTION_EXACT, "exact", "on|off",
     "Log floats with the fewest digits that read back the same, whatever the format says. Plain "
     "echo keeps to the format.",
     "off", "CUSCRIBE_EXACT", true},
    {OPTION_MAX_SIZE, "max-size", "SIZE",
     "Disk cap per process, 64K or more. The newest output is what is kept.", "none",
     "CUSCRIBE_MAX_SIZE", false},
    {OPTION_BLAME, "blame", "on|off",
     "Follow every launch, so that after a fault or in a hang `last` names the one at fault, with "
     "the host's stack and NVTX ranges. Launches take longer.",
     "off", "CUSCRIBE_BLAME", true},
    {OPTION_PRINT_ARG, "print-arg", "KERNEL:ARG:TYPE[DIMS]",
     "Log the buffer behind this argument before and after each launch of these kernels, as "
     "NAME.in and NAME.out. ARG is an index from 0, a Triton parameter's name, or INDEX+BYTES in a "
     "struct. TYPE is i8 to i64, u8 to u64, f16, bf16, f32, f64, f8e4m3 or f8e5m2. May be "
     "repeated.",
     "none", "CUSCRIBE_PRINT_ARG", false},
    {OPTION_WATCH, "watch", "KERNEL:ARG:TYPE[DIMS]",
     "Take this buffer from the first launch of these kernels, and log each launch, copy or memset "
     "that changes it. The GPU then runs one of them at a time. May be repeated.",
     "none", "CUSCRIBE_WATCH", false},
    {OPTION_QUIET, "quiet", "on|off", "No verdict or closing line. Losses are still reported.",
     "off", "CUSCRIBE_QUIET", true},
    {0},
};

/* The position of `text` in `one|two|three`, or -1. */
static int find_choice(const char *choices, const char *text)
{
    for (int index = 0;; index++) {
        size_t length = strcspn(choices, "|");
        if (length == strlen(text) && strncasecmp(choices, text, length) == 0)
            return index;
        if (!choices[length])
            return -1;
        choices += length + 1;
    }
}

static bool parse_switch(const char *text, bool *on)
{
    int choice = find_choice("off|on|0|1|no|yes|false|true", text);
    if (choice >= 0)
        *on = choice % 2;
    return choice >= 0;
}

/* K, KB and KiB all mean 1024, as they do to someone sizing a buffer. */
static bool parse_size(const char *text, uint64_t least, uint64_t most, uint64_t *size)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *unit;
    uint64_t count = strtoull(text, &unit, 10);
    int choice = find_choice("|B|B|K|KB|KiB|M|MB|MiB|G|GB|GiB|T|TB|TiB", unit);
    int shift = choice / 3 * 10;
    if (choice < 0 || count > most >> shift || count << shift < least)
        return false;
    *size = count << shift;
    return true;
}

static bool copy_text(const char *text, char *out, size_t size)
{
    size_t length = strlen(text);
    if (length == 0 || length >= size)
        return false;
    memcpy(out, text, length + 1);
    return true;
}

/* Makes the folder absolute, because the application may change its current folder, and the
 * recorder has another. */
static bool parse_dir(const char *text, char dir[PATH_MAX])
{
    char path[PATH_MAX];
    if (*text == '/' || !*text || !getcwd(path, sizeof path))
        return copy_text(text, dir, PATH_MAX);
    char *end = strchr(path, '\0');
    if (end[-1] != '/')
        *end++ = '/';
    if (strncmp(text, "./", 2) == 0 && text[2])
        text += 2;
    return copy_text(text, end, (size_t)(path + sizeof path - end)) &&
           copy_text(path, dir, PATH_MAX);
}

static bool parse_launch(const char *text, struct options *options)
{
    const char *hash = strrchr(text, '#');
    struct ranges numbers;
    if (!ranges_parse(hash ? hash + 1 : text, &numbers) ||
        !copy_text(text, options->launch, sizeof options->launch))
        return false;
    options->launch_numbers = numbers;
    *(char *)mempcpy(options->launch_kernel, text, hash ? (size_t)(hash - text) : 0) = '\0';
    return true;
}

static bool is_pattern(const char *text)
{
    struct pattern pattern = {.source = text};
    if (strlen(text) >= sizeof(struct options){0}.stop_at || pattern_compile(&pattern))
        return false;
    pattern_free(&pattern);
    return true;
}

static void set_engine(struct options *options, enum engine engine)
{
    options->engine = engine;
    options->sync = engine == ENGINE_FIFO;
    options->fifo_size = engine == ENGINE_FIFO ? 512 * MIB : 64 * MIB;
}

static bool set_choice(struct options *options, const struct flag *flag, const char *text)
{
    int choice = find_choice(flag->value, text);
    if (choice < 0)
        return false;
    if (flag->id == OPTION_ECHO)
        options->echo = (enum echo_mode)choice;
    else if (flag->id == OPTION_ECHO_TO)
        options->echo_to = (enum echo_stream)choice;
    else if (flag->id == OPTION_ENGINE)
        set_engine(options, (enum engine)choice);
    else
        options->on_full = (enum on_full)choice;
    return true;
}

static const char *unless(bool good, const char *expected)
{
    return good ? NULL : expected;
}

/* Sets one option and returns NULL. For a bad value it changes nothing, and describes the valid
 * values. */
static const char *set(struct options *options, const struct flag *flag, const char *text)
{
    switch (flag->id) {
    case OPTION_DIR:
        return unless(parse_dir(text, options->dir), "a path of 1 to 4095 bytes");
    case OPTION_NAME:
        return unless(job_name_is_valid(text) &&
                          copy_text(text, options->name, sizeof options->name),
                      "1 to 255 bytes with no slash, and no % but %e, %h, %p, %r, %q{VAR} or %%");
    case OPTION_RING_SIZE:
        return unless(parse_size(text, 64 * KIB, 4 * GIB, &options->ring_size),
                      "a whole size from 64K to 4G");
    case OPTION_FIFO_SIZE:
        return unless(parse_size(text, 4 * KIB, 2 * GIB, &options->fifo_size),
                      "a whole size from 4K to 2G");
    case OPTION_MAX_SIZE:
        return unless(strcmp(text, "none") == 0 ||
                          parse_size(text, 64 * KIB, INT64_MAX, &options->max_size),
                      "none, or a whole size of 64K or more, such as 500M");
    case OPTION_SYNC:
    case OPTION_QUIET:
        return unless(
            parse_switch(text, flag->id == OPTION_SYNC ? &options->sync : &options->quiet),
            "on or off");
    case OPTION_BLAME:
        return unless(parse_switch(text, &options->blame), "on or off");
    case OPTION_KERNEL:
        return unless(copy_text(text, options->kernel, sizeof options->kernel),
                      "globs of 1 to 1023 bytes in all");
    case OPTION_LAUNCH:
        return unless(parse_launch(text, options), "numbers such as 3, 3-5 or 1,7, or KERNEL#N");
    case OPTION_STOP_AT:
        return unless(is_pattern(text) &&
                          copy_text(text, options->stop_at, sizeof options->stop_at),
                      "an extended regular expression of 1 to 1023 bytes, with [0-9] for \\d");
    case OPTION_EXACT:
        return unless(parse_switch(text, &options->exact), "on or off");
    case OPTION_PRINT_ARG:
    case OPTION_WATCH:
        return buffer_specs_add(&options->buffers, text, flag->id == OPTION_WATCH);
    case OPTION_BLOCK:
    case OPTION_THREAD:
        return unless(
            selector_parse(text, flag->id == OPTION_BLOCK ? &options->block : &options->thread),
            "X[,Y[,Z]], each part N, N-M, N- or *");
    default:
        return unless(set_choice(options, flag, text), flag->value);
    }
}

bool options_filter_on_device(const struct options *options)
{
    return !selector_matches_all(&options->block) || !selector_matches_all(&options->thread);
}

const char *options_check(const struct flag *flag, const char *text)
{
    struct options scratch;
    scratch.buffers.count = 0;
    return set(&scratch, flag, text);
}

const char *options_gather(const struct flag *flag, const char *text)
{
    static struct buffer gathered[2];
    if (flag->id != OPTION_PRINT_ARG && flag->id != OPTION_WATCH)
        return text;
    struct buffer *own = &gathered[flag->id == OPTION_WATCH];
    buffer_printf(own, "%s%s", own->size ? ";" : "", text);
    return own->failed ? NULL : buffer_string(own);
}

void options_from_environment(struct options *options)
{
    int saved_errno = errno;
    *options = (struct options){
        .dir = OPTIONS_DEFAULT_DIR,
        .name = DEFAULT_NAME,
        .ring_size = 64 * MIB,
        .block = SELECTOR_ALL,
        .thread = SELECTOR_ALL,
    };
    parse_dir(OPTIONS_DEFAULT_DIR, options->dir);
    set_engine(options, ENGINE_AUTO);
    for (const struct flag *flag = capture_flags; flag->name; flag++) {
        const char *text = getenv(flag->variable);
        const char *expected = text && *text ? set(options, flag, text) : NULL;
        if (expected)
            warning("ignoring %s: expected %s; the default is %s", flag->variable, expected,
                    flag->preset);
    }
    if (!options->quiet)
        stray_variables_warn(capture_flags);
    errno = saved_errno;
}
