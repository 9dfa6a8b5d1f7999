#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "environment/job.h"
#include "protocol/options.h"
#include "unit.h"

static struct options options_with(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    struct options options;
    options_from_environment(&options);
    return options;
}

START_TEST(defaults_are_the_documented_ones)
{
    clearenv();
    ck_assert_int_eq(chdir("/"), 0);
    struct options options = options_with("CUSCRIBE_ECHO", "");
    ck_assert_str_eq(options.dir, "/cuscribe-logs");
    ck_assert_str_eq(options.name, "%e.%h.%p");
    ck_assert(options.echo == ECHO_AUTO && options.echo_to == ECHO_TO_STDOUT);
    ck_assert(options.engine == ENGINE_AUTO && options.on_full == ON_FULL_WAIT);
    ck_assert(options.ring_size == 64 << 20 && options.fifo_size == 64 << 20);
    ck_assert(!options.sync && !options.quiet && !options.max_size && !options.kernel[0]);
    ck_assert(selector_matches_all(&options.block) && selector_matches_all(&options.thread));
}

START_TEST(each_variable_sets_its_field)
{
    ck_assert_int_eq(chdir("/usr"), 0);
    ck_assert_str_eq(options_with("CUSCRIBE_DIR", "./a b").dir, "/usr/a b");
    ck_assert_str_eq(options_with("CUSCRIBE_NAME", "%q{JOB}").name, "%q{JOB}");
    ck_assert_str_eq(options_with("CUSCRIBE_KERNEL", "a*,b").kernel, "a*,b");
    ck_assert(options_with("CUSCRIBE_ECHO", "plain").echo == ECHO_PLAIN);
    ck_assert(options_with("CUSCRIBE_ECHO", "tagged").echo == ECHO_TAGGED);
    ck_assert(options_with("CUSCRIBE_ECHO", "OFF").echo == ECHO_OFF);
    ck_assert(options_with("CUSCRIBE_ECHO_TO", "stderr").echo_to == ECHO_TO_STDERR);
    ck_assert(options_with("CUSCRIBE_ON_FULL", "drop").on_full == ON_FULL_DROP);
    ck_assert(options_with("CUSCRIBE_RING_SIZE", "4G").ring_size == UINT64_C(4) << 30);
    ck_assert(options_with("CUSCRIBE_FIFO_SIZE", "4096").fifo_size == 4096);
    ck_assert(options_with("CUSCRIBE_MAX_SIZE", "3mib").max_size == 3 << 20);
    ck_assert(options_with("CUSCRIBE_BLOCK", "1,7").block.low[1] == 7);
    ck_assert(options_with("CUSCRIBE_THREAD", "0-31").thread.high[0] == 31);
    ck_assert(options_with("CUSCRIBE_QUIET", "1").quiet);
    ck_assert(options_with("CUSCRIBE_SYNC", "yes").sync);
}

START_TEST(the_fifo_engine_changes_only_defaults)
{
    struct options options = options_with("CUSCRIBE_ENGINE", "fifo");
    ck_assert(options.engine == ENGINE_FIFO && options.sync && options.fifo_size == 512 << 20);
    ck_assert(!options_with("CUSCRIBE_SYNC", "off").sync);
    ck_assert(options_with("CUSCRIBE_FIFO_SIZE", "1M").fifo_size == 1 << 20);
}

static const char *const bad_values[][2] = {
    {"CUSCRIBE_RING_SIZE", "63K"},
    {"CUSCRIBE_RING_SIZE", "5G"},
    {"CUSCRIBE_RING_SIZE", "-1M"},
    {"CUSCRIBE_RING_SIZE", "1.5M"},
    {"CUSCRIBE_FIFO_SIZE", "17179869185G"},
    {"CUSCRIBE_MAX_SIZE", "99999999999999999999"},
    {"CUSCRIBE_ECHO", "plain|tagged"},
    {"CUSCRIBE_ENGINE", "fif"},
    {"CUSCRIBE_SYNC", "2"},
    {"CUSCRIBE_BLOCK", "1,2,3,4"},
    {"CUSCRIBE_NAME", "%x"},
    {"CUSCRIBE_NAME", "50%"},
    {"CUSCRIBE_NAME", "%q{JOB"},
    {"CUSCRIBE_NAME", "%q{}"},
    {"CUSCRIBE_NAME", "../up"},
};

START_TEST(a_bad_value_gets_one_warning_and_the_default)
{
    const char *variable = bad_values[_i][0];
    struct options defaults = options_with(variable, "");
    char warnings[1024] = "";
    dup2(fileno(tmpfile()), STDERR_FILENO);
    struct options got;
    setenv(variable, bad_values[_i][1], 1);
    errno = EDOM;
    options_from_environment(&got);
    ck_assert_int_eq(errno, EDOM);
    ck_assert_int_gt(pread(STDERR_FILENO, warnings, sizeof warnings - 1, 0), 0);
    ck_assert_ptr_nonnull(strstr(warnings, variable));
    ck_assert_str_eq(strchr(warnings, '\n'), "\n");
    ck_assert_str_eq(got.name, defaults.name);
    ck_assert(got.ring_size == defaults.ring_size && got.fifo_size == defaults.fifo_size);
    ck_assert(!got.max_size && !got.sync && got.echo == ECHO_AUTO && got.engine == ENGINE_AUTO);
    ck_assert(selector_matches_all(&got.block));
}

START_TEST(a_value_too_long_for_its_field_is_refused)
{
    static char text[PATH_MAX + 1];
    memset(text, 'a', PATH_MAX);
    for (const struct flag *flag = capture_flags; flag->name; flag++)
        ck_assert_ptr_nonnull(options_check(flag, text));
}

static const char *const names[][2] = {
    {"%e.%h.%p", "app.node.42"},
    {"rank%r-100%%", "rank3-100%"},
    {"%q{ODD}", ".._a_b"},
    {"%q{UNSET}", "cuscribe"},
};

START_TEST(names_are_expanded)
{
    setenv("ODD", "../a\nb", 1);
    struct job job = {.rank = 3, .program = "app", .host = "node", .pid = 42};
    struct buffer name = {0};
    job_expand_name(&job, names[_i][0], &name);
    ck_assert_str_eq(buffer_string(&name), names[_i][1]);
    buffer_free(&name);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, defaults_are_the_documented_ones);
    tcase_add_test(tests, each_variable_sets_its_field);
    tcase_add_test(tests, the_fifo_engine_changes_only_defaults);
    tcase_add_loop_test(tests, a_bad_value_gets_one_warning_and_the_default, 0, COUNT(bad_values));
    tcase_add_test(tests, a_value_too_long_for_its_field_is_refused);
    tcase_add_loop_test(tests, names_are_expanded, 0, COUNT(names));
}
