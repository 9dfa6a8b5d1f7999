#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/digits.h"
#include "base/range.h"
#include "base/span.h"
#include "base/table.h"
#include "base/vector.h"
#include "protocol/selector.h"
#include "unit.h"

START_TEST(buffer_grows_and_keeps_its_text)
{
    struct buffer buffer = {0};
    for (int i = 0; i < 1000; i++)
        buffer_printf(&buffer, "%03d", i);
    ck_assert_uint_eq(buffer.size, 3000);
    ck_assert_str_eq(buffer_string(&buffer) + 2994, "998999");
    buffer_free(&buffer);
}

START_TEST(buffer_refuses_an_absurd_size)
{
    struct buffer buffer = {0};
    ck_assert_ptr_null(buffer_reserve(&buffer, SIZE_MAX - 1));
    ck_assert(buffer.failed);
}

START_TEST(vector_grows_and_keeps_its_items)
{
    VECTOR(struct range) ranges = {0};
    for (uint64_t i = 0; i < 1000; i++)
        vector_push(&ranges, (struct range){ranges.count, 2 * i});
    ck_assert(!vector_reserve(&ranges, SIZE_MAX / 4) && ranges.failed);
    uint64_t seen = 0;
    VECTOR_EACH (each, &ranges)
        ck_assert(each->low == seen && each->high == 2 * seen++);
    ck_assert_uint_eq(seen, 1000);
    vector_free(&ranges);
    ck_assert(!ranges.count && !ranges.failed);
}

static void compare_digits(uint64_t value)
{
    char ours[DIGITS_ROOM], theirs[DIGITS_ROOM];
    *digits_put(ours, value) = '\0';
    sprintf(theirs, "%" PRIu64, value);
    if (strcmp(ours, theirs) != 0)
        ck_abort_msg("%s came out as %s", theirs, ours);
}

START_TEST(digits_equal_printfs)
{
    for (uint64_t group = 0; group < 10000; group++)
        for (uint64_t scale = 1; scale <= UINT64_MAX / 10000; scale *= 10)
            compare_digits(group * scale + (9999 - group) % scale);
    for (uint64_t power = 10; power <= UINT64_MAX / 10; power *= 10) {
        compare_digits(10 * power - 1);
        compare_digits(10 * power);
    }
    compare_digits(UINT64_MAX);
}

START_TEST(a_span_of_any_size_is_copied_and_no_more)
{
    char from[100], to[sizeof from + 2];
    for (size_t at = 0; at < sizeof from; at++)
        from[at] = (char)(1 + at);
    for (size_t size = 0; size <= sizeof from; size++) {
        memset(to, 0, sizeof to);
        ck_assert(span_copy(to + 1, (struct span){from, size}) == to + 1 + size);
        ck_assert(!to[0] && memcmp(to + 1, from, size) == 0 && !to[1 + size]);
    }
}

START_TEST(table_keeps_the_rest_when_keys_are_removed)
{
    static char values[5000];
    struct table table = {0};
    for (uint64_t key = 0; key < sizeof values; key++)
        ck_assert(table_put(&table, key * 64, &values[key]));
    for (uint64_t key = 0; key < sizeof values; key += 2)
        ck_assert_ptr_eq(table_remove(&table, key * 64), &values[key]);
    for (uint64_t key = 0; key < sizeof values; key++)
        ck_assert_ptr_eq(table_get(&table, key * 64), key % 2 ? &values[key] : NULL);
    ck_assert_uint_eq(table.count, sizeof values / 2);
    table_free(&table, NULL);
}

START_TEST(a_walk_that_removes_misses_nothing)
{
    for (uint64_t count = 1; count < 300; count++) {
        struct table table = {0};
        for (uint64_t key = 0; key < count; key++)
            table_put(&table, key * count, &table);
        for (size_t cursor = 0; table_next(&table, &cursor);)
            if (table_current_key(&table, cursor) / count % 3)
                table_remove_current(&table, &cursor);
        ck_assert_uint_eq(table.count, (count + 2) / 3);
        table_free(&table, NULL);
    }
}

START_TEST(selector_takes_indices_ranges_and_stars)
{
    struct selector selector;
    ck_assert(selector_parse("2-4,*,1", &selector));
    ck_assert(selector_matches(&selector, (uint32_t[]){4, 900, 1}));
    ck_assert(!selector_matches(&selector, (uint32_t[]){5, 0, 1}));
    ck_assert(!selector_matches(&selector, (uint32_t[]){2, 0, 0}));
    ck_assert(selector_parse("7-", &selector));
    ck_assert(selector_matches(&selector, (uint32_t[]){100000, 3, 3}));
    ck_assert(selector_parse("*", &selector) && selector_matches_all(&selector));
}

static const char *const bad_selectors[] = {"", "x", "1,", "1,2,3,4", "4-2", "-1", "99999999999"};

START_TEST(selector_refuses_nonsense)
{
    struct selector selector;
    ck_assert(!selector_parse(bad_selectors[_i], &selector));
}

START_TEST(kernel_globs_are_a_list)
{
    ck_assert(selector_matches_kernel("add,ns::*", "ns::reduce"));
    ck_assert(!selector_matches_kernel("add,ns::*", "vec_add"));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, buffer_grows_and_keeps_its_text);
    tcase_add_test(tests, buffer_refuses_an_absurd_size);
    tcase_add_test(tests, vector_grows_and_keeps_its_items);
    tcase_add_test(tests, digits_equal_printfs);
    tcase_add_test(tests, a_span_of_any_size_is_copied_and_no_more);
    tcase_add_test(tests, table_keeps_the_rest_when_keys_are_removed);
    tcase_add_test(tests, a_walk_that_removes_misses_nothing);
    tcase_add_test(tests, selector_takes_indices_ranges_and_stars);
    tcase_add_loop_test(tests, selector_refuses_nonsense, 0, COUNT(bad_selectors));
    tcase_add_test(tests, kernel_globs_are_a_list);
}
