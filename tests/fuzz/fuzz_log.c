/* Takes the input for a file to read, for the text of a member, and for printed bytes. */
#include <assert.h>
#include <libdeflate.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz.h"
#include "log/escape.h"
#include "log/member.h"
#include "log/read/reader.h"
#include "log/write/compose.h"
#include "log/write/file.h"

static const char head[] = "# cuscribe time=0.000000 format=1 start=2026-01-02T03:04:05.000006Z "
                           "pid=7 rank=1 run=\"a b\"\n";
static const char body[] = "# launch time=0.000001 id=k#1 grid=2,1,1\n"
                           "0.000002 k#1 b(1,0,0) t(5,0,0) a.cu:3 | sum=4.5 \\x1b \xc3\xa9\n"
                           "0.000003 ?#? b(?) t(?) + rest\n"
                           "# lost time=0.000004 id=k#1 why=disk lines=1\n"
                           "# close time=0.000005 how=exit lines=2 lost_lines=1\n";

/* A job's saved output: tagged lines, and plain text, behind prefixes. */
static const char *const saved_texts[] = {
    "epoch 1\n 0: [default1]:0.000002 k#1 b(1,0,0) t(5,0,0) | sum\r\n"
    "[1,2]<stdout>:\33[36mns::k#1\33[m b(?) t(?) + rest\n"
    "rank3.pid7: # cuscribe time=0.000000 format=1\na-1.log-12-0.000002 k#? b(?) t(?) |",
    "2026-01-02T03:04:05.000006Z 01O [3] pid (1, 0, 2) idx ( 3) sum: nan\n"
    "2026-01-02T03:04:05.000007Z 01O+rest\njob\tstep\t2026-01-02T03:04:05Z [pod/a/b] \\x41\n"
    "web-1  | 03:04:05  [1,0][h:7]<stderr>: \xff\n",
};

static void append_member(struct buffer *file, struct span text, uint64_t number)
{
    static struct log_packer *packer;
    packer = packer ? packer : log_packer_new();
    struct log_member member = {0};
    struct member_index index;
    log_pack(packer, text.data, text.size, &member);
    if (text.size) {
        assert(member_read_header(span_of_buffer(&member.bytes), &index) == MEMBER_VALID);
        index.number = number;
        member_write_header(member.bytes.data, &index);
    }
    buffer_append(file, member.bytes.data, member.bytes.size);
    buffer_free(&member.bytes);
}

static void add_plain_and_gzipped(struct buffer *file)
{
    char packed[4096];
    struct libdeflate_compressor *deflater = libdeflate_alloc_compressor(1);
    add_seed(file->data, file->size);
    add_seed(packed,
             libdeflate_gzip_compress(deflater, file->data, file->size, packed, sizeof packed));
    libdeflate_free_compressor(deflater);
}

void make_seeds(void)
{
    struct buffer file = {0};
    append_member(&file, span_of(head), 0);
    append_member(&file, span_of(body), 1);
    add_plain_and_gzipped(&file);
    buffer_printf(&file, "%s%s", head, body);
    add_plain_and_gzipped(&file);
    buffer_clear(&file);
    buffer_printf(&file, "\xef\xbb\xbf%s\r\n--\na.log.gz:12:%s", head, body);
    add_plain_and_gzipped(&file);
    for (size_t i = 0; i < sizeof saved_texts / sizeof *saved_texts; i++) {
        span_assign(&file, span_of(saved_texts[i]));
        add_plain_and_gzipped(&file);
        span_assign(&file, span_of("\xff\xfe"));
        for (const char *at = saved_texts[i]; *at; at++)
            buffer_append(&file, (char[]){*at, '\0'}, 2);
        add_plain_and_gzipped(&file);
    }
    buffer_free(&file);
    add_sample_seeds("tests/samples/*.log.gz", 8192);
    add_sample_seeds("tests/samples/cores/*.log.gz", 8192);
}

static void read_all(struct log_reader *reader, const struct log_filter *filter)
{
    log_reader_start(reader, filter);
    for (const struct log_record *record; (record = log_reader_next(reader));) {
        const struct log_entry *entry = &record->entry;
        uint32_t grid[3];
        assert(escape_is_complete(entry->whole));
        assert(!record->process->label || escape_is_complete(span_of(record->process->label)));
        assert(entry->text.data + entry->text.size == entry->whole.data + entry->whole.size);
        if (entry->note)
            log_parse_triple(log_field(entry, KEY_GRID), grid);
    }
}

static void read_file(struct span bytes)
{
    int fd = memfd_create("log", 0);
    char path[32], *paths[] = {path};
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    assert(write(fd, bytes.data, bytes.size) == (ssize_t)bytes.size);
    struct log_inputs inputs = {.paths = paths, .count = 1, .merge = true};
    if (bytes.size % 4 == 3)
        ranges_parse("*", &inputs.ranks); /* More prefixes then count as ranks. */
    struct log_reader *reader = log_reader_open(&inputs);
    if (reader) {
        struct log_filter filter = LOG_FILTER_ALL;
        read_all(reader, &filter);
        filter.kernels = "k*";
        filter.skip_launch_notes = true;
        filter.needle = span_of("sum");
        ranges_parse("1,3-", &filter.launches);
        read_all(reader, &filter);
        log_reader_close(reader);
    }
    close(fd);
}

/* The header's checksum would keep the fuzzer from ever changing an index. */
static void read_with_checksum_mended(struct span bytes)
{
    struct buffer file = {0};
    buffer_append(&file, bytes.data, bytes.size);
    uint16_t extra_size;
    if (bytes.size > MEMBER_FIXED_SIZE && member_resembles(bytes)) {
        memcpy(&extra_size, file.data + 10, sizeof extra_size);
        size_t checked = 12u + extra_size - MEMBER_CHECK_SIZE;
        if (checked + MEMBER_CHECK_SIZE <= file.size) {
            uint32_t sum = libdeflate_crc32(0, file.data, checked);
            memcpy(file.data + checked, &sum, sizeof sum);
            read_file(span_of_buffer(&file));
        }
    }
    buffer_free(&file);
}

static void read_as_member(struct span text)
{
    struct buffer file = {0};
    append_member(&file, text, 0);
    read_file(span_of_buffer(&file));
    buffer_free(&file);
}

static void round_trip(struct span bytes)
{
    struct buffer text = {0}, back = {0};
    log_escape(&text, bytes);
    assert(escape_is_complete(span_of_buffer(&text)));
    log_unescape(&back, span_of_buffer(&text));
    assert(span_equal(span_of_buffer(&back), bytes));
    buffer_free(&text);
    buffer_free(&back);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static FILE *quiet; /* The reader's complaints would bury the fuzzer's own output. */
    stderr = quiet = quiet ? quiet : fopen("/dev/null", "w");
    struct span bytes = {(const char *)data, size};
    read_file(bytes);
    read_with_checksum_mended(bytes);
    read_as_member(bytes);
    round_trip(bytes);
    return 0;
}
