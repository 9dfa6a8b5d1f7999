/* The sorter against qsort(), in memory and through scratch files. */
#include <stdlib.h>

#include "query/sort/sorter.h"
#include "unit.h"

static const struct shape {
    size_t records;
    size_t shared,
        longest; /* Every key starts with the same bytes, and has up to this many more. */
    unsigned letters;
    size_t longest_value;
} shapes[] = {
    {0, 0, 0, 1, 0},
    {33, 0, 0, 1, 0},
    {5000, 0, 4, 256, 8},
    {5000, 100, 12, 2, 8},
    {4000, 0, 4000, 1, 0},
    {100000, 5, 3, 7, 800},
    {2000, 20000, 2, 3, 50000},
};

struct record {
    struct span key;
    size_t number, value_size;
};

static int compare_records(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    int order = span_compare(a->key, b->key);
    return order ? order : a->number < b->number ? -1 : 1;
}

static struct record made_up(const struct shape *shape, size_t number)
{
    size_t size = shape->shared + random() % (shape->longest + 1);
    char *key = calloc(size + 1, 1);
    for (size_t at = shape->shared; at < size; at++)
        key[at] = (char)(random() % shape->letters * 255);
    return (struct record){
        {key, size}, number, sizeof number + random() % (shape->longest_value + 1)};
}

static bool is_taken(const struct sorter *sorter, const struct record *record)
{
    return span_equal(sorter->key, record->key) && sorter->value.size == record->value_size &&
           memcmp(sorter->value.data, &record->number, sizeof record->number) == 0;
}

/* Takes the records from `first` up to `end`. */
static void expect_taken(struct sorter *sorter, const struct record *records, size_t first,
                         size_t end)
{
    while (first < end && sorter_take(sorter) && is_taken(sorter, &records[first]))
        first++;
    ck_assert_uint_eq(first, end);
}

START_TEST(keys_come_in_order_and_equal_ones_as_they_were_added_also_after_a_rewind)
{
    const struct shape *shape = &shapes[_i];
    int error = 0;
    struct sorter sorter = {.error = &error};
    struct record *records = calloc(shape->records + 1, sizeof *records);
    size_t *value = calloc(shape->longest_value + sizeof *value, 1);
    srandom(_i);
    for (*value = 0; *value < shape->records; ++*value) {
        struct record *record = &records[*value];
        *record = made_up(shape, *value);
        sorter_add(&sorter, record->key, (struct span){(char *)value, record->value_size});
    }
    qsort(records, shape->records, sizeof *records, compare_records);

    size_t third = shape->records / 3, most = shape->records - shape->records / 100;
    expect_taken(&sorter, records, 0, third);
    sorter_mark(&sorter);
    for (int reading = 0; reading < 2; reading++) {
        expect_taken(&sorter, records, third, shape->records);
        ck_assert(!sorter_take(&sorter));
        sorter_rewind(&sorter);
    }
    expect_taken(&sorter, records, third, most);
    sorter_mark(&sorter);
    expect_taken(&sorter, records, most, shape->records);
    sorter_rewind(&sorter);
    expect_taken(&sorter, records, most, shape->records);
    sorter_mark(&sorter);
    sorter_rewind(&sorter);
    ck_assert(!sorter_take(&sorter));
    ck_assert_int_eq(error, 0);
    ck_assert_int_eq(sorter.runs_made > 1, shape->longest_value > 8);
    sorter_free(&sorter);
    for (size_t i = 0; i < shape->records; i++)
        free((void *)records[i].key.data);
    free(records);
    free(value);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests,
                        keys_come_in_order_and_equal_ones_as_they_were_added_also_after_a_rewind, 0,
                        COUNT(shapes));
}
