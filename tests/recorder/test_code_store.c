#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "fake_cubin.h"
#include "fake_fatbin.h"
#include "image/fatbin.h"
#include "recorder/drain/code_store.h"
#include "unit.h"

enum { CODE = 2, KERNEL = 7, PADDING = 100, COPY_SIZE = 1 << 16 };

static struct code_store known;
static char path[] = "/tmp/cuscribe-test-XXXXXX";

/* As it lies in a library: compressed, and not at the start of the file. */
static void add_code_in_file(void)
{
    static const struct fake_function functions[] = {
        {"quiet", .is_kernel = true},
        {"checked", {"__assertfail"}, "bounds.cu: i < n", .variable_size = 8, .is_kernel = true},
    };
    struct buffer cubin = {0};
    struct buffer fatbin = {0};
    struct code code;
    fake_cubin(&cubin, 90, functions, 2);
    fake_fatbin_add(&fatbin, ENTRY_CUBIN, 90, FLAG_ZSTD, cubin.data, cubin.size);
    ck_assert(image_pick((struct image){fatbin.data, fatbin.size}, 90, false, &code));
    int file = mkstemp(path);
    ck_assert_int_eq(pwrite(file, code.data, code.size, PADDING), code.size);
    close(file);
    uint64_t hash = table_hash(code.data, code.size < CODE_HEAD ? code.size : CODE_HEAD, 0);
    struct event_code event = {
        CODE, PADDING, hash, code.kind, code.flags, code.size, code.unpacked_size, code.offset};
    code_store_add(&known, &event, span_of(path));
    code_store_add_kernel(&known, &(struct event_kernel_code){KERNEL, CODE});
    buffer_free(&cubin);
    buffer_free(&fatbin);
}

START_TEST(a_kernel_fits_by_its_calls_and_the_strings_of_its_module)
{
    add_code_in_file();
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "checked", "bounds.cu", "i < n"),
                     FIT_THIS_ASSERT);
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "checked", "other.cu", "i < n"),
                     FIT_OTHER_ASSERTS);
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "checked", "bounds.cu", "i > 0"),
                     FIT_OTHER_ASSERTS);
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "quiet", "bounds.cu", "i < n"),
                     FIT_CANNOT_ASSERT);
    unlink(path);
}

START_TEST(a_file_that_has_changed_rules_nothing_out)
{
    add_code_in_file();
    FILE *file = fopen(path, "r+");
    fprintf(file, "%*s", PADDING + 1, "");
    fclose(file);
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "quiet", "a.cu", "x"), FIT_THIS_ASSERT);
    unlink(path);
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "quiet", "b.cu", "x"), FIT_THIS_ASSERT);
}

START_TEST(a_namesake_in_unknown_code_rules_nothing_out)
{
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "k", "a.cu", "x"), FIT_THIS_ASSERT);
    code_store_add_kernel(&known, &(struct event_kernel_code){KERNEL, CODE_CANNOT_ASSERT});
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "k", "a.cu", "x"), FIT_CANNOT_ASSERT);
    code_store_add_kernel(&known, &(struct event_kernel_code){KERNEL, CODE_UNKNOWN});
    code_store_add_kernel(&known, &(struct event_kernel_code){KERNEL, CODE_CANNOT_ASSERT});
    ck_assert_int_eq(code_store_fit_assert(&known, KERNEL, "k", "a.cu", "x"), FIT_THIS_ASSERT);
}

START_TEST(a_kernel_that_launches_grids_is_known_by_its_calls)
{
    static const struct fake_function functions[] = {
        {"parent", {"__cudaCDP2LaunchDeviceV2"}, .is_kernel = true},
        {"child", {"__assertfail"}, .is_kernel = true},
    };
    struct buffer cubin = {0};
    fake_cubin(&cubin, 90, functions, 2);
    struct event_code event = {.id = CODE + 1, .kind = CODE_CUBIN, .size = cubin.size};
    code_store_add(&known, &event, span_of_buffer(&cubin));
    code_store_add_kernel(&known, &(struct event_kernel_code){KERNEL + 1, CODE + 1});
    add_code_in_file();
    ck_assert(code_store_launches_grids(&known, KERNEL + 1, "a.cu", "x"));
    ck_assert(!code_store_launches_grids(&known, KERNEL, "a.cu", "x"));
    unlink(path);
    buffer_free(&cubin);
}

/* A cubin that calls nothing, followed by zeros up to `size`. */
static void add_copy(uint64_t id, size_t size)
{
    static const struct fake_function quiet = {"quiet", .is_kernel = true};
    struct buffer cubin = {0};
    fake_cubin(&cubin, 90, &quiet, 1);
    char *bytes = calloc(1, size);
    memcpy(bytes, cubin.data, cubin.size);
    struct event_code event = {.id = id, .kind = CODE_CUBIN, .size = size};
    code_store_add(&known, &event, (struct span){bytes, size});
    code_store_add_kernel(&known, &(struct event_kernel_code){.kernel = id, .code = id});
    free(bytes);
    buffer_free(&cubin);
}

START_TEST(code_that_is_loaded_again_is_kept_once)
{
    for (int i = 0; i < 1000; i++)
        add_copy(CODE, COPY_SIZE);
    ck_assert_int_eq(known.copied, COPY_SIZE);
    ck_assert_int_eq(known.pairs.count, 1);
    ck_assert_int_eq(code_store_fit_assert(&known, CODE, "quiet", "a.cu", "x"), FIT_CANNOT_ASSERT);
}

START_TEST(code_past_the_limit_on_copies_rules_nothing_out)
{
    known.copied = MOST_COPIED_CODE - COPY_SIZE;
    add_copy(CODE, COPY_SIZE);
    add_copy(CODE + 1, COPY_SIZE);
    ck_assert_int_eq(known.copied, MOST_COPIED_CODE);
    ck_assert_int_eq(code_store_fit_assert(&known, CODE, "quiet", "a.cu", "x"), FIT_CANNOT_ASSERT);
    ck_assert_int_eq(code_store_fit_assert(&known, CODE + 1, "quiet", "a.cu", "x"),
                     FIT_THIS_ASSERT);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_kernel_fits_by_its_calls_and_the_strings_of_its_module);
    tcase_add_test(tests, a_file_that_has_changed_rules_nothing_out);
    tcase_add_test(tests, a_namesake_in_unknown_code_rules_nothing_out);
    tcase_add_test(tests, a_kernel_that_launches_grids_is_known_by_its_calls);
    tcase_add_test(tests, code_that_is_loaded_again_is_kept_once);
    tcase_add_test(tests, code_past_the_limit_on_copies_rules_nothing_out);
}
