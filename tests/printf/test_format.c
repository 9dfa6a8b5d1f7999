#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "conversion.h"
#include "printf/format.h"
#include "support/scarce_memory.h"
#include "unit.h"

#define PICK(array) ((array)[random_below(COUNT(array))])

/* One call, packed as the compiler and the device would, and what snprintf makes of it. */
static struct {
    struct buffer format, arguments, strings, expected, actual;
} call;

static uint64_t seed = 1;

static uint64_t random_bits(void)
{
    seed = seed * 6364136223846793005 + 1442695040888963407;
    uint64_t mixed = (seed ^ seed >> 32) * 0x9e3779b97f4a7c15;
    return mixed ^ mixed >> 29;
}

static unsigned random_below(size_t limit)
{
    return random_bits() % limit;
}

static void align_arguments(size_t alignment)
{
    buffer_append(&call.arguments, "padding", -call.arguments.size % alignment);
}

static void pack_int(int value)
{
    buffer_append(&call.arguments, &value, sizeof value);
}

static void pack_wide(uint64_t value)
{
    align_arguments(8);
    buffer_append(&call.arguments, &value, sizeof value);
}

static void pack_double(double value)
{
    align_arguments(8);
    buffer_append(&call.arguments, &value, sizeof value);
}

static void pack_string(const char *text)
{
    pack_wide((uintptr_t)text);
    if (text)
        buffer_append(&call.strings, text, strlen(text) + 1);
}

static unsigned plain_calls;

/* If the format is plain once it has a newline, format_put_plain() must give `call.actual` too. It
 * may decline only a call with strings. */
static void compare_plain(const char *text)
{
    enum { STRIDE = 3 };
    struct buffer line = {0};
    buffer_printf(&line, "%s\n", text);
    struct format *format = format_new(line.data, line.size);
    align_arguments(8);
    size_t count = call.arguments.size / sizeof(uint64_t);
    size_t room = format_plain_room(format, count);
    if (room && count) {
        uint64_t *words = calloc(count * STRIDE, sizeof *words);
        char *plain = malloc(room);
        for (size_t i = 0; i < count; i++)
            memcpy(&words[i * STRIDE], call.arguments.data + i * sizeof *words, sizeof *words);
        char *end = format_put_plain(plain, format, words, STRIDE, count);
        size_t size = end ? (size_t)(end - plain) : 0;
        plain_calls += end != NULL;
        if ((end || !format_facts(format)->has_strings) &&
            (size != call.actual.size + 1 ||
             memcmp(plain, buffer_string(&call.actual), size - 1) != 0))
            ck_abort_msg("%s gave '%.*s', not '%s'", text, (int)size, plain, call.actual.data);
        free(plain);
        free(words);
    }
    format_free(format);
    buffer_free(&line);
}

/* Renders what was packed, less the payload's last `missing` bytes, and starts the next call. */
static bool render_short(const char *text, size_t missing)
{
    struct format *format = format_new(text, strlen(text));
    if (format_facts(format)->argument_bytes != call.arguments.size)
        ck_abort_msg("%s takes %zu bytes", text, format_facts(format)->argument_bytes);
    align_arguments(8);
    buffer_append(&call.arguments, call.strings.data, call.strings.size);
    buffer_clear(&call.actual);
    bool is_cut =
        format_render(format, call.arguments.data, call.arguments.size - missing, &call.actual);
    format_free(format);
    if (!missing)
        compare_plain(text);
    buffer_clear(&call.arguments);
    buffer_clear(&call.strings);
    return is_cut;
}

static const char *rendered(const char *text)
{
    ck_assert(!render_short(text, 0));
    return buffer_string(&call.actual);
}

static const char *rendered_cut(const char *text, size_t missing)
{
    ck_assert(render_short(text, missing));
    return buffer_string(&call.actual);
}

/* Check's assertions each cost a system call, so the loops use them only on a mismatch. */
static void compare_with_libc(void)
{
    const char *format = buffer_string(&call.format);
    if (render_short(format, 0) || call.actual.size != call.expected.size ||
        (call.actual.size && memcmp(call.actual.data, call.expected.data, call.actual.size) != 0))
        ck_abort_msg("%s gave '%s', not '%s'", format, buffer_string(&call.actual),
                     buffer_string(&call.expected));
    buffer_clear(&call.format);
    buffer_clear(&call.expected);
}

static double random_double(void)
{
    static const double edges[] = {0,    0.5,      1.5,  2.5,  0.125,   0.05,    9.5,
                                   99.5, 999999.5, 1e-5, 1e-4, 1e15,    1e22,    1e23,
                                   NAN,  INFINITY, 1,    1e19, DBL_MAX, DBL_MIN, DBL_TRUE_MIN};
    double sign = random_below(2) ? 1 : -1;
    uint64_t bits = random_bits();
    double any;
    memcpy(&any, &bits, sizeof any);
    switch (random_below(7)) {
    case 0:
        return copysign(PICK(edges), sign);
    case 1:
        return any;
    case 2: /* Ties. */
        return sign * ldexp(random_below(100000), -(int)random_below(12));
    case 3: /* Next to a power of ten. */
        return nextafter(pow(10, (int)random_below(50) - 25), PICK(edges));
    case 4:
        return sign * (float)(random_below(2000000) / 1000.0);
    default:
        return sign * ldexp((double)(bits >> 11), (int)random_below(160) - 140);
    }
}

static uint64_t random_integer(void)
{
    static const uint64_t edges[] = {0, 1, -1, 128, 32768, INT_MIN, INT_MAX, INT64_MIN, INT64_MAX};
    return random_below(3) ? random_bits() >> random_below(64) : PICK(edges);
}

struct conversion {
    struct buffer text;
    int stars[2];
    int star_count;
};

static void add_size(struct conversion *conversion)
{
    unsigned kind = random_below(4);
    if (kind == 0) {
        int value = (int)random_below(50) - 20;
        buffer_puts(&conversion->text, "*");
        pack_int(conversion->stars[conversion->star_count++] = value);
    } else if (kind > 1) {
        buffer_printf(&conversion->text, "%u", random_below(random_below(20) ? 24 : 400));
    }
}

static const char *finish(struct conversion *conversion, const char *length, const char *letters)
{
    buffer_printf(&conversion->text, "%s%c", length, letters[random_below(strlen(letters))]);
    const char *text = buffer_string(&conversion->text);
    buffer_puts(&call.format, text);
    return text;
}

#define EXPECT(c, length, letters, value)                                             \
    do {                                                                              \
        const char *text = finish(c, length, letters);                                \
        if ((c)->star_count == 0)                                                     \
            buffer_printf(&call.expected, text, value);                               \
        else if ((c)->star_count == 1)                                                \
            buffer_printf(&call.expected, text, (c)->stars[0], value);                \
        else                                                                          \
            buffer_printf(&call.expected, text, (c)->stars[0], (c)->stars[1], value); \
    } while (0)

static void add_value(struct conversion *conversion)
{
    static const char *const narrow[] = {"", "", "h", "hh"};
    static const char *const wide[] = {"l", "ll", "z", "j", "t"};
    static const char *const strings[] = {"", "a", "some longer text", "%d\n\xff", NULL};
    uint64_t integer = random_integer();
    double real = random_double();
    const char *string = PICK(strings);
    unsigned kind = random_below(10);
    if (kind < 2) {
        pack_int((int)integer);
        EXPECT(conversion, PICK(narrow), "diouxX", (int)integer);
    } else if (kind < 4) {
        pack_wide(integer);
        const char *length = PICK(wide);
        bool has_space = strchr(buffer_string(&conversion->text), ' ');
        EXPECT(conversion, length, has_space && *length != 'l' ? "d" : "diouxX", integer);
    } else if (kind < 7) {
        pack_double(real);
        EXPECT(conversion, random_below(4) ? "" : "l", "fFeEgGaA", real);
    } else if (kind == 7) {
        pack_string(string);
        EXPECT(conversion, "", "s", string);
    } else if (kind == 8) {
        pack_int((int)integer);
        EXPECT(conversion, "", "c", (int)integer);
    } else {
        pack_wide(integer);
        EXPECT(conversion, "", "p", (void *)integer);
    }
}

static void add_conversion(void)
{
    struct conversion conversion = {0};
    buffer_puts(&conversion.text, "%");
    while (random_below(3) == 0)
        buffer_append(&conversion.text, &"-+ #0"[random_below(5)], 1);
    add_size(&conversion);
    if (random_below(2)) {
        buffer_puts(&conversion.text, ".");
        add_size(&conversion);
    }
    add_value(&conversion);
    buffer_free(&conversion.text);
}

START_TEST(generated_formats_equal_snprintf)
{
    static const char *const literals[] = {"", " ", "text ", "%%", "\n", "d"};
    for (int i = 0; i < 60000; i++) {
        for (unsigned count = random_below(i % 100 ? 5 : 80); count; count--) {
            const char *literal = PICK(literals);
            buffer_puts(&call.format, literal);
            buffer_puts(&call.expected, literal + (*literal == '%'));
            add_conversion();
        }
        compare_with_libc();
    }
}

START_TEST(doubles_round_as_snprintf_does)
{
    for (int i = 0; i < 300000; i++) {
        double value = random_double();
        buffer_printf(&call.format, "%%.%u%c", random_below(24), "feg"[i % 3]);
        buffer_printf(&call.expected, buffer_string(&call.format), value);
        pack_double(value);
        compare_with_libc();
    }
}

START_TEST(long_double_is_a_double_and_n_writes_nothing)
{
    int target = 7;
    pack_double(2.5);
    pack_wide((uintptr_t)&target);
    pack_int(3);
    ck_assert_str_eq(rendered("%Lf%n %d"), "2.500000 3");
    ck_assert_int_eq(target, 7);
}

START_TEST(prose_after_a_percent_sign_takes_nothing)
{
    pack_int(7);
    ck_assert_str_eq(rendered("%d: 50% to go, 5% nan, 9% zeros, 3% jitter, 1% Large, i % tile"),
                     "7: 50% to go, 5% nan, 9% zeros, 3% jitter, 1% Large, i % tile");
}

START_TEST(malformed_conversions_are_text)
{
    static const char *const formats[] = {"%y", "%'d", "%2$d", "100%", "%5", "%-\n", "%5%", "%m"};
    for (size_t i = 0; i < COUNT(formats); i++)
        ck_assert_str_eq(rendered(formats[i]), formats[i]);
}

START_TEST(malformed_conversions_take_what_the_device_copied)
{
    pack_string("wide");
    pack_string("kept");
    pack_int(4);
    ck_assert_str_eq(rendered("%*y %1.2.3d %5-s %ls %Ld %hld %llld %z%s %t%%%d"),
                     "%*y %1.2.3d %5-s %ls %Ld %hld %llld %zkept %t%4");
}

static char *repeated(char c, size_t count)
{
    static struct buffer text;
    buffer_clear(&text);
    ((char *)memset(buffer_reserve(&text, count + 1), c, count))[count] = '\0';
    return text.data;
}

START_TEST(a_string_is_cut_only_past_the_limit)
{
    pack_string(repeated('s', STRING_LIMIT));
    ck_assert_uint_eq(strlen(rendered("%s")), STRING_LIMIT);
    pack_string(repeated('s', STRING_LIMIT + 1));
    ck_assert_uint_eq(strlen(rendered("%.10000s")), 10000);
    pack_string(repeated('s', STRING_LIMIT + 1));
    pack_string("next");
    ck_assert_str_eq(rendered_cut("%s %s\n", 0) + STRING_LIMIT - 1, "s" CUT_NOTICE " next\n");
}

START_TEST(a_short_payload_is_marked)
{
    pack_string("abcdef");
    pack_string("g");
    ck_assert_str_eq(rendered_cut("%s|%s\n", 6), "abc" CUT_NOTICE "|" CUT_NOTICE "\n");
    pack_int(1);
    pack_int(2);
    ck_assert_str_eq(rendered_cut("%d %d\n", 1), "1 " CUT_NOTICE "\n");
}

START_TEST(huge_widths_and_precisions_are_cut)
{
    pack_int(7);
    ck_assert_uint_eq(strlen(rendered("%4096d")), FORMAT_WIDTH_LIMIT);
    pack_int(7);
    ck_assert_str_eq(rendered_cut("%99999999999999999999d", 0) + FORMAT_WIDTH_LIMIT - 2,
                     " 7" CUT_NOTICE);
    pack_int(INT_MIN);
    pack_int(7);
    ck_assert_str_eq(rendered_cut("%*d", 0) + FORMAT_WIDTH_LIMIT - 1, " " CUT_NOTICE);
    pack_int(INT_MAX);
    pack_double(1);
    ck_assert_str_eq(rendered_cut("%.*f", 0) + FORMAT_WIDTH_LIMIT + 1, "0" CUT_NOTICE);
}

START_TEST(one_calls_text_is_bounded_and_keeps_its_newline)
{
    for (int i = 0; i < 1000; i++) {
        buffer_puts(&call.format, "%4000d\n");
        pack_int(i);
    }
    const char *text = rendered_cut(buffer_string(&call.format), 0);
    ck_assert_str_eq(text + FORMAT_OUTPUT_LIMIT, CUT_NOTICE "\n");
}

START_TEST(a_cut_format_ends_its_line)
{
    ck_assert_uint_eq(strlen(rendered(repeated('f', STRING_LIMIT))), STRING_LIMIT);
    const char *text = rendered_cut(repeated('f', STRING_LIMIT + 1), 0);
    ck_assert_str_eq(text + strspn(text, "f"), CUT_NOTICE "\n");
}

static struct format *parsed(const char *text)
{
    static struct format *format;
    format_free(format);
    return format = format_new(text, strlen(text));
}

START_TEST(facts_describe_the_arguments)
{
    const struct format_facts *facts = format_facts(parsed("%d %f %*s %c\n"));
    ck_assert_uint_eq(facts->argument_bytes, 36);
    ck_assert_uint_eq(facts->argument_count, 5);
    ck_assert(facts->has_strings && facts->ends_line && !facts->stock_fault);
    facts = format_facts(parsed("%500d"));
    ck_assert(!facts->has_strings && !facts->ends_line && facts->output_estimate >= 500);
}

START_TEST(facts_name_what_stock_garbles)
{
    static const char *const garbled[] = {"%hhd", "%5zu", "%td", "%jd", "%.*f", "%Lf"};
    for (size_t i = 0; i < COUNT(garbled); i++)
        ck_assert_str_eq(format_facts(parsed(garbled[i]))->stock_fault, garbled[i]);
    ck_assert_ptr_null(format_facts(parsed("%hd %lld %*d %a %F %%zu"))->stock_fault);

    for (int count = 1; count <= 33; count++) {
        buffer_puts(&call.format, "%d");
        ck_assert_pstr_eq(format_facts(parsed(buffer_string(&call.format)))->stock_fault,
                          count > 32 ? "more than 32 arguments" : NULL);
    }
}

START_TEST(parsing_survives_each_failed_allocation)
{
    for (long count = 0;; count++) {
        fail_allocation_after(count);
        struct format *format = parsed("%d %zu %d %s\n");
        bool has_failed = allocation_failed();
        ck_assert(has_failed == !format);
        if (!has_failed)
            break;
    }
}

static const char *exactly(const char *text, double first, double second)
{
    struct format *format = format_new(text, strlen(text));
    buffer_clear(&call.actual);
    ck_assert(!format_render_exact(format, (double[]){first, second}, 16, &call.actual));
    format_free(format);
    return buffer_string(&call.actual);
}

START_TEST(exact_floats_are_short_and_stay_apart)
{
    ck_assert_str_eq(exactly("%f %.1e", 1e-8, 2), "1e-08 2.0");
    ck_assert_str_eq(exactly("%g %a", 0.1F, -0.0), "0.10000000149011612 -0.0");
    ck_assert_str_eq(exactly("%f %f", DBL_TRUE_MIN, 0x1p-44), "5e-324 5.684341886080802e-14");
    ck_assert_str_eq(exactly("%f %f", 0.0001, 0.000099), "0.0001 9.9e-05");
    ck_assert_str_eq(exactly("%f %f", -100, 0.1234567), "-100.0 0.1234567");
    ck_assert_str_eq(exactly("%f %f", 999999999.999999, 1e9), "999999999.999999 1000000000.0");
    ck_assert_str_eq(exactly("%F %f", NAN, -INFINITY), "nan -inf");
    ck_assert_str_eq(exactly("x=%4.1f%4.1f", 1.125, 2.125), "x=1.125 2.125");
    ck_assert_str_eq(exactly("%-4.1f%6.1f", 1.125, 2), "1.125    2.0");
}
END_TEST

START_TEST(exact_floats_read_back)
{
    for (int i = 0; i < 5000; i++) {
        double value = random_double();
        if (!isnan(value) && strtod(exactly("%.2f", value, 0), NULL) != value)
            ck_abort_msg("%a gave %s", value, buffer_string(&call.actual));
    }
}
END_TEST

static bool is_plain(const char *text)
{
    struct format *format = format_new(text, strlen(text));
    bool has_room = format_plain_room(format, 8);
    format_free(format);
    return has_room;
}

START_TEST(a_plain_format_makes_one_line_that_needs_no_escape)
{
    ck_assert(is_plain("\n") && is_plain("a[%d]\t= %8.3f, 100%% %p %llx %s\n"));
    static const char *const others[] = {"%d",         "%d\n\n",   "%8s\n",   "%.2s\n", "%c\n",
                                         "%n\n",       "%*d\n",    "%.*f\n",  "\\\n",   "\033\n",
                                         "\xc3\xa9\n", "%5000d\n", "%2$d\\\n"};
    for (size_t i = 0; i < COUNT(others); i++)
        ck_assert_msg(!is_plain(others[i]), "%s", others[i]);
}
END_TEST

START_TEST(plain_strings_start_and_end_anywhere_in_a_word)
{
    const char *text = "\x80\x01 and \xff, in any order";
    const unsigned length = (unsigned)strlen(text);
    plain_calls = 0;
    for (unsigned i = 0; i < (length + 1) * (length + 1); i++) {
        pack_string(text + i / (length + 1));
        pack_string(text + i % (length + 1));
        pack_string("");
        rendered("%s|%s|%s");
    }
    ck_assert_uint_eq(plain_calls, (uintmax_t)(length + 1) * (length + 1));
}
END_TEST

START_TEST(a_null_or_unfinished_string_is_not_plain)
{
    struct format *format = format_new("%s\n", 3);
    char *room = malloc(format_plain_room(format, 2));
    ck_assert_ptr_null(format_put_plain(room, format, (uint64_t[]){0, 0}, 1, 2));
    ck_assert_ptr_null(format_put_plain(room, format, (uint64_t[]){1, UINT64_MAX}, 1, 2));
    ck_assert_uint_eq(format_plain_room(format, FORMAT_PLAIN_LIMIT / sizeof(uint64_t)), 0);
    free(room);
    format_free(format);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_plain_format_makes_one_line_that_needs_no_escape);
    tcase_add_test(tests, plain_strings_start_and_end_anywhere_in_a_word);
    tcase_add_test(tests, a_null_or_unfinished_string_is_not_plain);
    tcase_add_test(tests, generated_formats_equal_snprintf);
    tcase_add_test(tests, doubles_round_as_snprintf_does);
    tcase_add_test(tests, long_double_is_a_double_and_n_writes_nothing);
    tcase_add_test(tests, prose_after_a_percent_sign_takes_nothing);
    tcase_add_test(tests, malformed_conversions_are_text);
    tcase_add_test(tests, malformed_conversions_take_what_the_device_copied);
    tcase_add_test(tests, a_string_is_cut_only_past_the_limit);
    tcase_add_test(tests, exact_floats_are_short_and_stay_apart);
    tcase_add_test(tests, exact_floats_read_back);
    tcase_add_test(tests, a_short_payload_is_marked);
    tcase_add_test(tests, huge_widths_and_precisions_are_cut);
    tcase_add_test(tests, one_calls_text_is_bounded_and_keeps_its_newline);
    tcase_add_test(tests, a_cut_format_ends_its_line);
    tcase_add_test(tests, facts_describe_the_arguments);
    tcase_add_test(tests, facts_name_what_stock_garbles);
    tcase_add_test(tests, parsing_survives_each_failed_allocation);
}
