/*
 * write_log DIR NAME MAX_SIZE: drives the real writer with commands from stdin, one a line. Words
 * may hold the log's escapes, and `-` stands for one that is absent.
 *
 *   note TYPE TIME [KEY VALUE]...
 *   line TIME ID BLOCK THREAD SITE MARK TEXT
 *   grid TIME ID WIDTH HEIGHT THREADS      every thread prints a line with its index and a value
 *   flush                                  ends a member, and answers with the log's path
 *   close TIME [KEY VALUE]...
 */
#include <err.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "log/entry.h"
#include "log/escape.h"
#include "log/write/compose.h"
#include "log/write/file.h"

enum { MEMBER_SIZE = 512 << 10, LINES_PER_MICROSECOND = 50 };

static char **arguments, *rest;
static struct buffer text;
static struct log_prefix prefix;
static struct log_member member;
static struct log_packer *packer;
static struct log_file *file;
static uint64_t now;

/* Decoded in place, which only ever shortens it. */
static struct span take_bytes(void)
{
    char *word = strsep(&rest, " \n");
    if (!word || !*word || strcmp(word, "-") == 0)
        return (struct span){NULL, 0};
    struct buffer bytes = {0};
    log_unescape(&bytes, span_of(word));
    struct span decoded = {memcpy(word, buffer_string(&bytes), bytes.size + 1), bytes.size};
    buffer_free(&bytes);
    return decoded;
}

static const char *take_word(void)
{
    return take_bytes().data;
}

static uint64_t take_number(void)
{
    const char *word = take_word();
    return word ? strtoull(word, NULL, 10) : 0;
}

static const uint32_t *take_triple(uint32_t value[3])
{
    const char *word = take_word();
    return word && sscanf(word, "%u,%u,%u", value, value + 1, value + 2) == 3 ? value : NULL;
}

static void flush(void)
{
    if (file) {
        log_pack(packer, text.data, text.size, &member);
        log_file_append(file, &member, now);
    } else if (!(file = log_file_create(arguments[1], arguments[2],
                                        strtoull(arguments[3], NULL, 10), &text))) {
        errx(EXIT_FAILURE, "out of memory");
    }
    buffer_clear(&text);
}

static void begin_note(const char *type)
{
    /* By name and not by enumerator, so that a test can write what the schema lacks. */
    buffer_printf(&text, "# %s time=", type);
    log_seconds(&text, now = take_number());
    for (const char *key; (key = take_word());) {
        const char *value = take_word();
        if (strcmp(key, "id") == 0 && value) {
            log_note_text(&text, KEY_ID, value);
        } else {
            buffer_printf(&text, " %s=", key);
            log_value(&text, value ? value : "");
        }
    }
}

static void add_line(void)
{
    uint32_t block[3], thread[3];
    struct log_tag tag = {.microseconds = now = take_number()};
    tag.launch = take_word();
    tag.block = take_triple(block);
    const uint32_t *known_thread = take_triple(thread);
    tag.site = take_word();
    bool ended = take_number();
    struct span printed = take_bytes();
    log_prefix_set(&prefix, &tag);
    log_line(&text, &prefix, known_thread, printed.data ? printed.data : "", printed.size, ended);
}

static void add_grid(void)
{
    uint64_t start = take_number(), count = 0;
    uint32_t block[3] = {0}, thread[3] = {0};
    struct log_tag tag = {.launch = take_word(), .block = block};
    uint64_t width = take_number(), height = take_number(), threads = take_number();
    for (uint64_t number = 0; number < width * height; number++) {
        block[0] = (uint32_t)(number % width);
        block[1] = (uint32_t)(number / width);
        tag.microseconds = now = start + count / LINES_PER_MICROSECOND;
        log_prefix_set(&prefix, &tag);
        for (thread[0] = 0; thread[0] < threads; thread[0]++, count++) {
            char printed[64];
            uint32_t noise = (uint32_t)((start + count) * 2654435761u) % 100000;
            int size =
                sprintf(printed, "i=%u sum=%u.%03u", (uint32_t)count, noise / 1000, noise % 1000);
            log_line(&text, &prefix, thread, printed, (size_t)size, true);
        }
        if (text.size > MEMBER_SIZE)
            flush();
    }
}

static void close_log(void)
{
    char path[PATH_MAX];
    begin_note("close");
    log_file_close(file, &text, now, path);
    file = NULL;
    puts(path);
}

int main(int argc, char **argv)
{
    if (argc != 4 || !(packer = log_packer_new()))
        errx(EXIT_FAILURE, "usage: write_log DIR NAME MAX_SIZE");
    arguments = argv;
    char *line = NULL;
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        rest = line;
        struct span command = take_bytes();
        if (!command.size)
            continue;
        if (span_is(command, "note")) {
            begin_note(take_word());
            log_note_end(&text);
        } else if (span_is(command, "line")) {
            add_line();
        } else if (span_is(command, "grid")) {
            add_grid();
        } else if (span_is(command, "close")) {
            close_log();
            break;
        } else {
            flush();
            puts(log_file_describe(file).path);
            fflush(stdout);
        }
        if (text.size > MEMBER_SIZE)
            flush();
    }
    free(line);
    return EXIT_SUCCESS;
}
