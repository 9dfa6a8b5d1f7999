/* The device function, run by whole warps and read back as the recorder reads it. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "conversion.h"
#include "standin/rig.h"
#include "unit.h"

enum { RING_SIZE = 4 << 20 };

static struct rig *rig;
static struct buffer text;
static struct buffer expected;
static int returned[WARP_SIZE];

static void set_up(void)
{
    rig = rig_new(RING_SIZE);
}

static void tear_down(void)
{
    rig_free(rig);
    buffer_free(&text);
    buffer_free(&expected);
}

static void run_warp(const struct warp *warp)
{
    ck_assert(warp_run(warp));
    rig_drain(rig, &text);
}

static void run(uint32_t lanes, void (*body)(void *), const void *argument)
{
    struct warp warp = rig_warp(rig, lanes, body, (void *)argument);
    run_warp(&warp);
}

/* Not ck_assert_str_eq(), whose message cannot hold long texts. */
static void assert_text(const char *wanted)
{
    const char *got = buffer_string(&text);
    size_t at = 0;
    while (got[at] && got[at] == wanted[at])
        at++;
    ck_assert_msg(got[at] == wanted[at], "at byte %zu: \"%.60s\", not \"%.60s\"", at, got + at,
                  wanted + at);
    ck_assert_uint_eq(rig->undescribed, 0);
}

static char *repeat(char letter, size_t count)
{
    char *string = calloc(count + 1, 1);
    return memset(string, letter, count);
}

static void print_lane(UNUSED void *argument)
{
    returned[lane_id()] = device_printf("lane %u\n", lane_id());
}

static void print_string(void *string)
{
    device_printf("<%s>\n", string);
}

static void print_format(void *format)
{
    returned[lane_id()] = device_printf(format);
}

static const uint32_t masks[] = {UINT32_MAX, 1, 1U << 31, 0x80000001, 0x0000f0f0, 0xaaaaaaaa};

START_TEST(lanes_share_one_record_in_lane_order)
{
    run(masks[_i], print_lane, NULL);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        if (masks[_i] >> lane & 1)
            buffer_printf(&expected, "lane %u\n", lane);
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->records, 1);
    ck_assert_uint_eq(rig->record.lanes, masks[_i]);
}
END_TEST

static const char *const formats[] = {"a%d\n", "b%d %f\n", "c%d %f %s\n"};

static void print_format_by_lane(void *run_length)
{
    unsigned lane = lane_id();
    device_printf(formats[lane / *(int *)run_length % 3], lane, lane / 4.0, "text");
}

START_TEST(lanes_with_different_formats_keep_their_order)
{
    run(UINT32_MAX, print_format_by_lane, &_i);
    for (int lane = 0; lane < WARP_SIZE; lane++)
        buffer_printf(&expected, formats[lane / _i % 3], lane, lane / 4.0, "text");
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->records, (WARP_SIZE + _i - 1) / _i);
}
END_TEST

static void print_from_two_sites(UNUSED void *argument)
{
    device_printf_at(RIG_SITE + lane_id() / 16 * 16, "same\n");
}

START_TEST(one_format_at_two_sites_makes_two_records)
{
    run(UINT32_MAX, print_from_two_sites, NULL);
    ck_assert_uint_eq(rig->records, 2);
    ck_assert_uint_eq(rig->record.lanes, 0xffff0000);
    ck_assert_uint_eq(rig->description.site, RIG_SITE + 16);
}
END_TEST

#define EVERY_KIND                                                                              \
    "%d %ld %c %f %hhd %zu %#x %lld %e %*d %.*f %-6s| %p %hd %a %% %jd %td\n", -1, -(1L << 40), \
        'x', 0.1, (char)100, SIZE_MAX, 255, INT64_MIN, 1e300, 5, 42, 2, 3.14159, "ab",          \
        (void *)0x10, (short)-7000, 0.5, (intmax_t)7, (ptrdiff_t)-8

static void print_every_kind(UNUSED void *argument)
{
    returned[lane_id()] = device_printf(EVERY_KIND);
}

START_TEST(arguments_of_every_size_arrive)
{
    run(7, print_every_kind, NULL);
    for (int lane = 0; lane < 3; lane++)
        buffer_printf(&expected, EVERY_KIND);
    assert_text(buffer_string(&expected));
    ck_assert_int_eq(returned[2], 19);
}
END_TEST

#define TEN(n) n##0, n##1, n##2, n##3, n##4, n##5, n##6, n##7, n##8, n##9
#define TEN_FORMATS "%d %d %d %d %d %d %d %d %d %d "
#define FORTY TEN_FORMATS TEN_FORMATS TEN_FORMATS TEN_FORMATS, TEN(1), TEN(2), TEN(3), TEN(4)

static void print_forty(UNUSED void *argument)
{
    returned[lane_id()] = device_printf(FORTY);
}

START_TEST(all_arguments_arrive_but_the_result_stops_at_32)
{
    run(1, print_forty, NULL);
    buffer_printf(&expected, FORTY);
    assert_text(buffer_string(&expected));
    ck_assert_int_eq(returned[0], 32);
}
END_TEST

static void print_null_in_odd_lanes(UNUSED void *argument)
{
    returned[lane_id()] = device_printf(lane_id() % 2 ? NULL : "%u", lane_id());
}

START_TEST(a_null_format_gives_minus_one_and_holds_no_lane_up)
{
    run(0xff, print_null_in_odd_lanes, NULL);
    assert_text("0246");
    ck_assert_int_eq(returned[0], 1);
    ck_assert_int_eq(returned[1], -1);
}
END_TEST

START_TEST(formats_of_every_length_arrive_whole)
{
    for (size_t length = 0; length < 600; length++) {
        char *format = repeat('f', length);
        run(masks[_i], print_format, format);
        for (int call = 0; call < __builtin_popcount(masks[_i]); call++)
            buffer_puts(&expected, format);
        free(format);
    }
    assert_text(buffer_string(&expected));
    ck_assert_int_eq(returned[__builtin_ctz(masks[_i])], 0);
}
END_TEST

static const char alphabet[] = "abcdefghijklmnopqrstuvwxyz0123456789";

#define STRINGS(lane) \
    "%s|%d|%s|%s\n", alphabet + (lane), lane, (lane) % 3 ? "" : NULL, alphabet + 32 - (lane)

static void print_strings(UNUSED void *argument)
{
    device_printf(STRINGS(lane_id()));
}

START_TEST(each_lane_has_strings_of_its_own_length)
{
    run(UINT32_MAX, print_strings, NULL);
    for (unsigned lane = 0; lane < WARP_SIZE; lane++)
        buffer_printf(&expected, STRINGS(lane));
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->records, 1);
}
END_TEST

static void print_then_change(UNUSED void *argument)
{
    char string[] = "before";
    device_printf("%s ", string);
    strcpy(string, "after");
    device_printf("%s ", string);
}

START_TEST(strings_are_copied_at_the_call)
{
    run(3, print_then_change, NULL);
    assert_text("before before after after ");
}
END_TEST

static void print_with_precision(void *end)
{
    const char *abcd = (char *)end - 4;
    device_printf("%.4s %.*s %8.3s %.0s%.s%*.*s %.*s", abcd, 4, abcd, abcd, end, end, 3, 1, abcd,
                  -1, "whole");
}

START_TEST(a_string_is_not_read_past_its_precision)
{
    size_t page = sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    ck_assert_int_eq(mprotect(pages + page, page, PROT_NONE), 0);
    memcpy(pages + page - 4, alphabet, 4);
    run(1, print_with_precision, pages + page);
    assert_text("abcd abcd      abc   a whole");
    munmap(pages, 2 * page);
}
END_TEST

static const size_t lengths[] = {1007, 1008, 1015, 1016, 4999, STRING_LIMIT};

START_TEST(long_strings_arrive_whole)
{
    char *string = repeat('s', lengths[_i]);
    for (int pass = 0; pass < 2; pass++) {
        run(3, print_string, string);
        buffer_printf(&expected, "<%s>\n<%s>\n", string, string);
    }
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->cut, 0);
    free(string);
}
END_TEST

START_TEST(a_string_past_the_limit_is_cut_with_a_mark)
{
    char *string = repeat('s', STRING_LIMIT + (_i ? 100000 : 1));
    run(1, print_string, string);
    buffer_printf(&expected, "<%.*s" CUT_NOTICE ">\n", STRING_LIMIT, string);
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->cut, 1);
    free(string);
}
END_TEST

START_TEST(a_format_past_the_limit_is_cut_with_a_mark)
{
    char *format = repeat('f', 2 * STRING_LIMIT);
    run(1, print_format, format);
    buffer_printf(&expected, "%.*s" CUT_NOTICE "\n", STRING_LIMIT + 1, format);
    assert_text(buffer_string(&expected));
    free(format);
}
END_TEST

static void print_twenty_strings(void *s)
{
    device_printf("%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s%s\n", s, s, s, s, s, s, s, s, s, s, s, s,
                  s, s, s, s, s, s, s, s);
}

START_TEST(a_call_with_too_much_text_is_cut_and_the_next_is_whole)
{
    char *string = repeat('s', STRING_LIMIT);
    run(1, print_twenty_strings, string);
    ck_assert_uint_eq(rig->cut, 1);
    ck_assert_ptr_nonnull(strstr(buffer_string(&text), CUT_NOTICE));
    buffer_clear(&text);
    run(1, print_lane, NULL);
    assert_text("lane 0\n");
    free(string);
}
END_TEST

static void print_long_in_lane_one(void *string)
{
    print_string(lane_id() == 1 ? string : (char *)alphabet + 35);
}

START_TEST(a_large_payload_travels_alone_and_in_its_turn)
{
    char *string = repeat('s', 5000);
    run(0xf, print_long_in_lane_one, string);
    buffer_printf(&expected, "<9>\n<%s>\n<9>\n<9>\n", string);
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->records, 3);
    free(string);
}
END_TEST

static void print_own_format(UNUSED void *argument)
{
    char format[16];
    snprintf(format, sizeof format, "%c%%u ", 'a' + lane_id());
    device_printf(format, lane_id());
}

START_TEST(formats_that_threads_build_take_no_slots)
{
    run(7, print_own_format, NULL);
    assert_text("a0 b1 c2 ");
    for (size_t slot = 0; slot < SITE_SLOTS; slot++)
        ck_assert_uint_eq(rig->counters.sites[slot], 0);
}
END_TEST

START_TEST(a_format_is_sent_once)
{
    for (int i = 0; i < 10; i++)
        run(UINT32_MAX, print_lane, NULL);
    ck_assert_uint_eq(rig->delivered, 320);
    ck_assert_uint_eq(rig->described_records, 1);
}
END_TEST

START_TEST(a_format_rewritten_in_place_is_sent_again_also_when_slots_run_out)
{
    char format[16];
    for (int i = 0; i < 4 * SITE_SLOTS; i++) {
        snprintf(format, sizeof format, "%d\n", i % (2 * SITE_SLOTS));
        run(1, print_format, format);
        buffer_puts(&expected, format);
    }
    assert_text(buffer_string(&expected));
}
END_TEST

static uint64_t fixed_clock(void)
{
    return 123456789 << 1;
}

START_TEST(a_record_tells_where_and_when)
{
    struct warp warp = rig_warp(rig, 6, print_lane, NULL);
    warp.block[0] = INT32_MAX;
    warp.block[1] = 65534;
    warp.block[2] = 65533;
    warp.width = 16;
    warp.height = 8;
    warp.index = 31;
    warp.grid_id = -2;
    warp.clock = fixed_clock;
    run_warp(&warp);
    ck_assert_uint_eq(rig->record.block, 0xfffdfffe7fffffff);
    ck_assert_uint_eq(rig->record.warp, 31);
    ck_assert_uint_eq(rig->record.grid_low, (uint32_t)-2);
    ck_assert_uint_eq(rig->record.ticks, fixed_clock() >> TICK_SHIFT);
    ck_assert_uint_eq(rig->description.grid_high, UINT32_MAX);
    ck_assert_uint_eq(rig->description.shape, block_shape(16, 8));
    ck_assert_uint_eq(rig->description.site, RIG_SITE);
    ck_assert_uint_eq(rig->description.entry, RIG_ENTRY);
    ck_assert_uint_eq(rig->description.module, RIG_MODULE);
}
END_TEST

START_TEST(whatever_a_description_holds_is_sent_again_when_it_changes)
{
    struct warp warp = rig_warp(rig, 1, print_lane, NULL);
    run_warp(&warp);
    warp.entry++;
    run_warp(&warp);
    ck_assert_uint_eq(rig->description.entry, RIG_ENTRY + 1);
    warp.width = 1024;
    run_warp(&warp);
    ck_assert_uint_eq(rig->description.shape, block_shape(1024, 1));
    warp.grid_id += UINT64_C(1) << 32;
    run_warp(&warp);
    ck_assert_uint_eq(rig->description.grid_high, 1);
    rig->state.module++;
    run_warp(&warp);
    ck_assert_uint_eq(rig->description.module, RIG_MODULE + 1);
}
END_TEST

START_TEST(thread_filters_keep_a_box_and_count_the_rest)
{
    rig_filter(rig, 3, 1, 2);
    rig_filter(rig, 4, 1, 1);
    rig_filter(rig, 5, 2, 9);
    struct warp warp = rig_warp(rig, UINT32_MAX, print_lane, NULL);
    warp.width = 4;
    warp.height = 2;
    run_warp(&warp);
    assert_text("lane 21\nlane 22\nlane 29\nlane 30\n");
    ck_assert_uint_eq(rig_filtered(rig), 28);
    ck_assert_int_eq(returned[0], 1);
}
END_TEST

START_TEST(block_filters_work_on_each_axis)
{
    rig_filter(rig, _i, 2, 3);
    struct warp warp = rig_warp(rig, 3, print_lane, NULL);
    for (warp.block[_i] = 0; warp.block[_i] < 20; warp.block[_i]++)
        run_warp(&warp);
    ck_assert_uint_eq(rig->delivered, 4);
    ck_assert_uint_eq(rig->record.block, (uint64_t)3 << (_i ? 16 + 16 * _i : 0));
    ck_assert_uint_eq(rig_filtered(rig), 36);
}
END_TEST

START_TEST(calls_in_a_module_without_a_ring_are_counted)
{
    rig->state = (struct tap_state){0};
    run(UINT32_MAX, print_lane, NULL);
    ck_assert_uint_eq(rig->state.unbound_calls, WARP_SIZE);
    ck_assert_int_eq(returned[31], 1);
}
END_TEST

static void mark(UNUSED void *argument)
{
    __cuscribe_mark(0x1122334455667788);
}

START_TEST(a_marker_carries_its_key_and_whole_grid_id)
{
    struct warp warp = rig_warp(rig, 1, mark, NULL);
    warp.grid_id = 0x500000009;
    run_warp(&warp);
    ck_assert_uint_eq(rig->records, 1);
    ck_assert_uint_eq(rig->record.lanes, 0);
    ck_assert_uint_eq(rig->record.block, 0x1122334455667788);
    ck_assert_uint_eq(rig->record.grid_low, 9);
    ck_assert_uint_eq(rig->record.ticks, 5);
}
END_TEST

static void probe(void *result)
{
    __cuscribe_probe(result);
}

START_TEST(the_probe_sees_its_own_launch)
{
    struct probe result = {0};
    run(1, probe, &result);
    ck_assert_uint_eq(result.grid_id, RIG_GRID);
    ck_assert_uint_eq(result.bank[ENTRY_DISTANCE / 8 - 1], RIG_ENTRY);
}
END_TEST

/* nvcc passes null for a call with no arguments. */
static void print_without_arguments(void *format)
{
    returned[lane_id()] = __cuscribe_vprintf(format, NULL, RIG_SITE);
}

START_TEST(a_call_with_no_arguments_reads_none)
{
    run(1, print_without_arguments, "50% to go, 9% done, %zu %s %.*s %*d %n 100%%\n");
    assert_text("50% to go, 9% done, %zu %s %.*s %*d %n 100%\n");
    ck_assert_int_eq(returned[0], 0);
}
END_TEST

static void print_prose_after_one_argument(void *argument)
{
    returned[0] = __cuscribe_vprintf("%d% to go % zs %*y % n % Ls\n", argument, RIG_SITE);
}

START_TEST(prose_reads_nothing_past_the_arguments)
{
    size_t page = getpagesize();
    char *memory = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(memory + page, page, PROT_NONE);
    int *argument = (int *)(memory + page) - 1;
    *argument = 50;
    run(1, print_prose_after_one_argument, argument);
    assert_text("50% to go % zs %*y % n % Ls\n");
    ck_assert_int_eq(returned[0], 1);
}
END_TEST

START_TEST(long_strings_of_like_size_share_a_record)
{
    char *string = repeat('x', 5000);
    run(UINT32_MAX, print_string, string);
    for (int lane = 0; lane < WARP_SIZE; lane++)
        buffer_printf(&expected, "<%s>\n", string);
    assert_text(buffer_string(&expected));
    ck_assert_uint_eq(rig->records, 1);
    free(string);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_loop_test(tests, lanes_share_one_record_in_lane_order, 0, COUNT(masks));
    tcase_add_loop_test(tests, lanes_with_different_formats_keep_their_order, 1, 6);
    tcase_add_test(tests, one_format_at_two_sites_makes_two_records);
    tcase_add_test(tests, arguments_of_every_size_arrive);
    tcase_add_test(tests, all_arguments_arrive_but_the_result_stops_at_32);
    tcase_add_test(tests, a_null_format_gives_minus_one_and_holds_no_lane_up);
    tcase_add_loop_test(tests, formats_of_every_length_arrive_whole, 0, 4);
    tcase_add_test(tests, each_lane_has_strings_of_its_own_length);
    tcase_add_test(tests, strings_are_copied_at_the_call);
    tcase_add_test(tests, a_string_is_not_read_past_its_precision);
    tcase_add_loop_test(tests, long_strings_arrive_whole, 0, COUNT(lengths));
    tcase_add_loop_test(tests, a_string_past_the_limit_is_cut_with_a_mark, 0, 2);
    tcase_add_test(tests, a_format_past_the_limit_is_cut_with_a_mark);
    tcase_add_test(tests, a_call_with_too_much_text_is_cut_and_the_next_is_whole);
    tcase_add_test(tests, a_large_payload_travels_alone_and_in_its_turn);
    tcase_add_test(tests, a_call_with_no_arguments_reads_none);
    tcase_add_test(tests, prose_reads_nothing_past_the_arguments);
    tcase_add_test(tests, long_strings_of_like_size_share_a_record);
    tcase_add_test(tests, formats_that_threads_build_take_no_slots);
    tcase_add_test(tests, a_format_is_sent_once);
    tcase_add_test(tests, a_format_rewritten_in_place_is_sent_again_also_when_slots_run_out);
    tcase_add_test(tests, a_record_tells_where_and_when);
    tcase_add_test(tests, whatever_a_description_holds_is_sent_again_when_it_changes);
    tcase_add_test(tests, thread_filters_keep_a_box_and_count_the_rest);
    tcase_add_loop_test(tests, block_filters_work_on_each_axis, 0, 3);
    tcase_add_test(tests, calls_in_a_module_without_a_ring_are_counted);
    tcase_add_test(tests, a_marker_carries_its_key_and_whole_grid_id);
    tcase_add_test(tests, the_probe_sees_its_own_launch);
}
