#include "log/entry.h"
#include "log/escape.h"
#include "log/write/compose.h"
#include "log/write/file.h"
#include "unit.h"

static const struct {
    const char *bytes, *text;
} escapes[] = {
    {"plain text, and more of it", "plain text, and more of it"},
    {"a\tb", "a\tb"},
    {"\33[2J\r\x7f", "\\x1b[2J\\x0d\\x7f"},
    {"caf\xc3\xa9 \xf0\x9f\x98\x80", "caf\xc3\xa9 \xf0\x9f\x98\x80"},
    {"\xc2\x9b", "\\xc2\\x9b"},                   /* A C1 control. */
    {"\xc0\xaf", "\\xc0\\xaf"},                   /* Overlong. */
    {"\xed\xa0\x80", "\\xed\\xa0\\x80"},          /* A surrogate. */
    {"\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"}, /* Past U+10FFFF. */
    {"\xe2\x82", "\\xe2\\x82"},
    {"C:\\dir\\x1 \\n\\", "C:\\dir\\x1 \\n\\"},
    {"\\x1B", "\\x5cx1B"},
    {"\\\1", "\\\\x01"},
};

START_TEST(escaping_is_minimal_and_reversible)
{
    struct buffer text = {0}, back = {0};
    log_escape(&text, span_of(escapes[_i].bytes));
    ck_assert_str_eq(buffer_string(&text), escapes[_i].text);
    log_unescape(&back, span_of_buffer(&text));
    ck_assert_str_eq(buffer_string(&back), escapes[_i].bytes);
    buffer_free(&text);
    buffer_free(&back);
}

START_TEST(any_byte_is_noticed_at_any_place)
{
    struct buffer text = {0};
    for (int byte = 0; byte < 256; byte++) {
        for (size_t size = 1; size < 20; size++) {
            for (size_t at = 0; at < size; at++) {
                char bytes[] = "]]]]]]]]]]]]]]]]]]]]";
                bytes[at] = (char)byte;
                buffer_clear(&text);
                log_escape(&text, (struct span){bytes, size});
                bool printable = (byte >= ' ' && byte < 0x7f) || byte == '\t';
                if (text.size != size + (printable ? 0 : 3))
                    ck_abort_msg("byte %d at %zu of %zu", byte, at, size);
            }
        }
    }
    buffer_free(&text);
}

static const char *line_of(struct log_tag tag, const uint32_t *thread, struct span text, bool ended)
{
    static struct buffer out;
    static struct log_prefix prefix;
    buffer_clear(&out);
    log_prefix_set(&prefix, &tag);
    log_line(&out, &prefix, thread, text.data, text.size, ended);
    return buffer_string(&out);
}

START_TEST(lines_have_the_documented_form)
{
    uint32_t block[] = {1, 20, UINT32_MAX}, thread[] = {1023, 0, 9};
    ck_assert_str_eq(line_of((struct log_tag){412873, "ns::k#3", block, "a.cu:41"}, thread,
                             span_of("sum=4.5"), true),
                     "0.412873 ns::k#3 b(1,20,4294967295) t(1023,0,9) a.cu:41 | sum=4.5\n");
    ck_assert_str_eq(
        line_of((struct log_tag){12000001, "?#?", NULL, NULL}, NULL, span_of(""), false),
        "12.000001 ?#? b(?) t(?) + \n");
}

START_TEST(the_short_way_takes_only_one_whole_plain_line)
{
    static const char *const refused[] = {"", "x", "a\nb\n", "\x1b\n", "\\x41\n", "\xc3\xa9\n"};
    struct buffer out = {0};
    struct log_prefix prefix = {0};
    log_prefix_set(&prefix, &(struct log_tag){7, "k#1", NULL, "a.cu:2"});
    for (size_t i = 0; i < COUNT(refused); i++)
        ck_assert(!log_plain_line(&out, &prefix, NULL, span_of(refused[i])));
    ck_assert(log_plain_line(&out, &prefix, (uint32_t[]){1, 2, 3}, span_of("sum=4.5\n")));
    ck_assert(log_plain_line(&out, &prefix, NULL, span_of("\n")));
    ck_assert_str_eq(buffer_string(&out), "0.000007 k#1 b(?) t(1,2,3) a.cu:2 | sum=4.5\n"
                                          "0.000007 k#1 b(?) t(?) a.cu:2 | \n");
    buffer_free(&out);
    buffer_free(&prefix.text);
}

START_TEST(names_cannot_break_a_tag)
{
    struct buffer site = {0};
    log_site(&site, "| my\nfile.cu", 7);
    struct span line = span_of(line_of((struct log_tag){0, "a b#c#2", NULL, buffer_string(&site)},
                                       NULL, span_of("x | y"), true));
    line.size--;
    struct log_entry entry;
    ck_assert(log_parse(line, &entry));
    ck_assert(span_is(entry.id.kernel, "a\\x20b#c") && entry.id.number == 2);
    ck_assert(span_is(entry.site, "|\\x20my\\x0afile.cu:7"));
    ck_assert(span_is(entry.text, "x | y"));
    buffer_free(&site);
}

START_TEST(a_line_past_the_limit_is_continued)
{
    static char text[LOG_TEXT_LIMIT + 2];
    memset(text, 'a', sizeof text);
    const char *lines = line_of((struct log_tag){0, "k#1", NULL, NULL}, NULL,
                                (struct span){text, sizeof text}, true);
    ck_assert(span_starts_with(span_of(lines), "0.000000 k#1 b(?) t(?) + aaa"));
    ck_assert_str_eq(strchr(lines, '\n'), "\n0.000000 k#1 b(?) t(?) | aa\n");
}

START_TEST(notes_keep_any_value)
{
    struct buffer out = {0};
    log_note_begin(&out, NOTE_LAUNCH, 5,
                   FIELDS(field_text(KEY_ID, "k#2"), field_text(KEY_TEXT, "say \"hi\" n=1\n"),
                          field_text(KEY_NAME, ""), field_number(KEY_CALLS, UINT64_MAX),
                          field_triple(KEY_GRID, (uint32_t[]){1, 2, 3})));
    ck_assert_str_eq(buffer_string(&out),
                     "# launch time=0.000005 id=k#2 text=\"say \\x22hi\\x22 n=1\\x0a\" "
                     "name=\"\" calls=18446744073709551615 grid=1,2,3");
    struct log_entry note;
    uint32_t grid[3];
    ck_assert(log_parse(span_of_buffer(&out), &note) && note.note == NOTE_LAUNCH &&
              note.id.number == 2);
    ck_assert(log_field_number(&note, KEY_CALLS) == UINT64_MAX);
    ck_assert(log_parse_triple(log_field(&note, KEY_GRID), grid) && grid[2] == 3);
    buffer_free(&out);
}

static const char *const malformed[] = {
    "",
    "#",
    "# note",
    "1.5 k#1 b(?) t(?) | x",
    "0.000001 k b(?) t(?) | x",
    "0.000001 k#1 b(1,2) t(?) | x",
    "0.000001 k#1 b(4294967296,0,0) t(?) | x",
    "0.000001 k#18446744073709551616 b(?) t(?) | x",
    "0.000001 k#1 b(?) t(?) x",
};

START_TEST(malformed_lines_are_refused)
{
    struct log_entry entry;
    ck_assert(!log_parse(span_of(malformed[_i]), &entry));
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, escaping_is_minimal_and_reversible, 0, COUNT(escapes));
    tcase_add_test(tests, any_byte_is_noticed_at_any_place);
    tcase_add_test(tests, lines_have_the_documented_form);
    tcase_add_test(tests, the_short_way_takes_only_one_whole_plain_line);
    tcase_add_test(tests, names_cannot_break_a_tag);
    tcase_add_test(tests, a_line_past_the_limit_is_continued);
    tcase_add_test(tests, notes_keep_any_value);
    tcase_add_loop_test(tests, malformed_lines_are_refused, 0, COUNT(malformed));
}
