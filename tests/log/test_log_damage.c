/* However a log is cut or whichever bit is flipped, no line comes out wrong, and it shows. */
#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "log/read/reader.h"
#include "log/write/compose.h"
#include "log/write/file.h"
#include "unit.h"

enum { MEMBERS = 4, LINES_EACH = 6, LINES = MEMBERS * LINES_EACH };

static unsigned char bytes[8192];
static char expected[LINES][128];
static size_t size;

static void add_lines(struct log_file *file, uint32_t first)
{
    struct log_packer *packer = log_packer_new();
    struct log_member member = {0};
    struct log_prefix prefix = {0};
    struct buffer text = {0};
    for (uint32_t number = first; number < first + LINES_EACH; number++) {
        size_t start = text.size;
        uint32_t index[3] = {number, number * 7, 0};
        log_prefix_set(&prefix,
                       &(struct log_tag){number, number % 2 ? "odd#1" : "even#2", index, NULL});
        log_line(&text, &prefix, index, "some text", 1 + number % 9, true);
        memcpy(expected[number], text.data + start, text.size - start - 1);
    }
    log_pack(packer, text.data, text.size, &member);
    log_file_append(file, &member, first);
    buffer_free(&text);
    buffer_free(&prefix.text);
    buffer_free(&member.bytes);
    log_packer_free(packer);
}

static void make_log(void)
{
    char folder[] = "/tmp/cuscribe-test-XXXXXX", path[PATH_MAX];
    struct buffer notes = {0};
    log_note(&notes, NOTE_HEAD, 0, NULL);
    struct log_file *file = log_file_create(mkdtemp(folder), "a", 0, &notes);
    for (uint32_t first = 0; first < LINES; first += LINES_EACH)
        add_lines(file, first);
    buffer_clear(&notes);
    log_note_begin(&notes, NOTE_CLOSE, LINES, NULL);
    log_file_close(file, &notes, LINES, path);
    buffer_free(&notes);

    FILE *stream = fopen(path, "r");
    size = fread(bytes, 1, sizeof bytes, stream);
    fclose(stream);
    ck_assert(unlink(path) == 0 && rmdir(folder) == 0 && freopen("/dev/null", "w", stderr));
}

struct outcome {
    size_t lines;
    bool looks_whole, looks_damaged;
};

static struct outcome read_bytes(size_t count)
{
    int fd = memfd_create("log", 0);
    char path[32], *paths[] = {path};
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    ck_assert(write(fd, bytes, count) == (ssize_t)count);
    struct log_reader *reader = log_reader_open(&(struct log_inputs){.paths = paths, .count = 1});
    close(fd);
    struct outcome outcome = {0};
    if (!reader)
        return outcome;
    log_reader_start(reader, &LOG_FILTER_ALL);
    uint64_t next = 0;
    for (const struct log_record *record; (record = log_reader_next(reader));) {
        uint64_t number = record->entry.microseconds;
        if (record->entry.note)
            continue;
        if (number < next || number >= LINES || !span_is(record->entry.whole, expected[number]))
            ck_abort_msg("wrong line: %.*s", SPAN_ARGS(record->entry.whole));
        next = number + 1;
        outcome.lines++;
    }
    const struct log_process *process = log_reader_process(reader, 0);
    outcome.looks_damaged = log_is_damaged(process);
    outcome.looks_whole = process->health.closed && !process->health.torn && !outcome.looks_damaged;
    ck_assert(!log_reader_process(reader, 1));
    log_reader_close(reader);
    return outcome;
}

START_TEST(a_cut_log_gives_its_whole_members_and_is_unfinished)
{
    make_log();
    size_t most = 0;
    for (size_t count = 0; count < size; count++) {
        struct outcome outcome = read_bytes(count);
        ck_assert_msg(!outcome.looks_whole && !outcome.looks_damaged, "cut at %zu", count);
        ck_assert(outcome.lines >= most && outcome.lines % LINES_EACH == 0);
        most = outcome.lines;
    }
    ck_assert_uint_eq(most, LINES);
    ck_assert(read_bytes(size).looks_whole);
}

START_TEST(a_flipped_bit_costs_one_member_at_most_and_is_noticed)
{
    make_log();
    size_t harmless = 0;
    for (size_t bit = 0; bit < size * CHAR_BIT; bit++) {
        bytes[bit / CHAR_BIT] ^= 1 << bit % CHAR_BIT;
        struct outcome outcome = read_bytes(size);
        bytes[bit / CHAR_BIT] ^= 1 << bit % CHAR_BIT;
        ck_assert_msg(outcome.lines >= LINES - (outcome.looks_whole ? 0 : LINES_EACH), "bit %zu",
                      bit);
        harmless += outcome.looks_whole;
    }
    /* Deflate pads to whole bytes, and some matches can be spelled in two ways. */
    ck_assert_uint_lt(harmless, size * CHAR_BIT / 100);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_cut_log_gives_its_whole_members_and_is_unfinished);
    tcase_add_test(tests, a_flipped_bit_costs_one_member_at_most_and_is_noticed);
}
