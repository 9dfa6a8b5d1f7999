/* The analyses as a library: they return data, print nothing, and return their errors. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "query/check/check.h"
#include "query/check/stock.h"
#include "query/diff/diff.h"
#include "query/lines/map.h"
#include "query/lines/stats.h"
#include "query/postmortem/last.h"
#include "scarce_memory.h"
#include "unit.h"

#define LOG(last_text)                                                                 \
    "# cuscribe time=0.000000 format=1 pid=7\n"                                        \
    "# launch time=0.000001 id=a#1 grid=3,1,1\n"                                       \
    "0.000002 a#1 b(0,0,0) t(0,0,0) a.cu:1 | one\n"                                    \
    "# lost time=0.000003 id=a#1 why=ring-full calls=4\n"                              \
    "# end time=0.000003 id=a#1 calls=5 slots=8 window=1 stock_fifo=1024\n"            \
    "# launch time=0.000004 id=b#1 grid=3,1,1\n"                                       \
    "0.000005 b#1 b(0,0,0) t(0,0,0) b.cu:2 + t\n"                                      \
    "0.000005 b#1 b(0,0,0) t(0,0,0) b.cu:2 | wo\n"                                     \
    "0.000006 b#1 b(2,0,0) t(1,0,0) b.cu:2 | " last_text "\n"                          \
    "# assert time=0.000007 id=b#1 block=2,0,0 thread=1,0,0 file=b.cu line=3 text=x\n" \
    "# close time=0.000008 how=died lost_calls=4 lines=4 lost_lines=0\n"

static struct log_reader *logs[SIDES];
static char answer[256];

#define SAY(...) snprintf(answer + strlen(answer), sizeof answer - strlen(answer), __VA_ARGS__)

static struct log_reader *open_text(const char *text)
{
    int fd = memfd_create("log", 0);
    ck_assert(write(fd, text, strlen(text)) == (ssize_t)strlen(text));
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct log_reader *reader =
        log_reader_open(&(struct log_inputs){.paths = (char *[]){path}, .count = 1});
    close(fd);
    return reader;
}

static void open_logs(void)
{
    logs[0] = open_text(LOG("three"));
    logs[1] = open_text(LOG("other"));
    answer[0] = '\0';
}

/* False if the reader met a failure. */
static bool close_logs(void)
{
    bool sound = log_reader_close(logs[0]);
    return log_reader_close(logs[1]) && sound;
}

/* Each of these puts its findings into `answer`, and returns an errno or 0. */

static int ask_check(void)
{
    struct check *check = check_read(logs[0], &FILTER_ALL);
    if (!check)
        return errno;
    const struct summary *log = check_log(check, 0);
    for (struct checked_launch launch; log && check_next_launch(check, log, &launch);)
        SAY("%.*s %s, ", SPAN_ARGS(launch.id.kernel),
            launch.status == FINDING_LOST ? "lost" : "whole");
    if (log && log->verdict.gravest == FINDING_LOST && log->verdict.ending == ENDING_DIED)
        SAY("died, lost %" PRIu64, log->lost_calls);
    return query_free(&check->query);
}

static int ask_stock(void)
{
    struct stock *stock = stock_read(logs[0], &FILTER_ALL);
    if (!stock)
        return errno;
    for (struct stock_log *log = stock_log(stock, 0); log && stock_next_overflow(stock, log);)
        SAY("%.*s takes %" PRIu64, SPAN_ARGS(stock->id.kernel), stock->launch.bytes);
    return query_free(&stock->query);
}

static int ask_stats(void)
{
    struct stats *stats = stats_read(logs[0], &FILTER_ALL);
    if (!stats)
        return errno;
    for (struct stats_row row; stats_next_row(stats, BY_SITE, &row);)
        SAY("%.*s %" PRIu64 ";", SPAN_ARGS(row.id.kernel), row.amount.bytes);
    return query_free(&stats->query);
}

static int ask_last(void)
{
    struct last *last = last_read(logs[0], &FILTER_ALL, 3);
    if (!last)
        return errno;
    const struct last_log *log = last_log(last, 0);
    if (log && log->evidence.assert_count && log->chosen_count) {
        size_t groups;
        last_groups(last, log->chosen[0], &groups);
        const struct failed_assert *failed = STAILQ_FIRST(&log->evidence.asserts);
        const struct last_line *line = &STAILQ_FIRST(&failed->threads)->last;
        SAY("%zu groups, asserted after %.*s", groups, line->text_size, line->text);
    }
    return query_free(&last->query);
}

static int ask_map(void)
{
    struct map *map = map_read(logs[0], &FILTER_ALL);
    if (!map)
        return errno;
    struct block_run runs[BLOCK_SET_RUNS];
    if (map->launch && !map_count(map, 8, 8))
        SAY("block %" PRIu64 " is silent", map_blocks(map, false, runs).runs[0].first);
    return query_free(&map->query);
}

static int ask_diff(void)
{
    struct diff *diff =
        diff_read(logs, (struct filter[]){FILTER_ALL, FILTER_ALL}, &(struct tolerance){0});
    if (!diff)
        return errno;
    for (int which = 0; which < SIDES; which++)
        if (diff->first.lines[which])
            SAY("%.*s;", SPAN_ARGS(diff->first.lines[which]->entry.text));
    return query_free(&diff->query);
}

static const struct {
    int (*ask)(void);
    const char *expected;
} analyses[] = {
    {ask_check, "a lost, b whole, died, lost 4"},
    {ask_stock, "a takes 2048"},
    {ask_stats, "b.cu:2 10;a.cu:1 4;"},
    {ask_last, "3 groups, asserted after three"},
    {ask_map, "block 1 is silent"},
    {ask_diff, "three;other;"},
};

START_TEST(an_answer_is_right_or_an_error_whichever_allocation_fails)
{
    long failures = 0;
    for (bool failed = true; failed; failures += failed) {
        open_logs();
        fail_allocation_after(failures);
        int error = analyses[_i].ask();
        failed = allocation_failed();
        if (close_logs() && !error)
            ck_assert_str_eq(answer, analyses[_i].expected);
        else
            ck_assert(failed && (!error || error == ENOMEM));
    }
    ck_assert_int_gt(failures, 3);
}

START_TEST(a_missing_scratch_folder_is_returned)
{
    open_logs();
    setenv("TMPDIR", "/dev/null/absent", 1);
    ck_assert_int_eq(ask_last(), ENOTDIR);
    unsetenv("TMPDIR");
    ck_assert(close_logs());
}

START_TEST(the_filter_applies_to_tags_and_text)
{
    open_logs();
    struct pattern pattern = {.source = "o|e"};
    ck_assert_ptr_null(pattern_compile(&pattern));
    struct filter filter = {.tags = LOG_FILTER_ALL, .text = &pattern};
    filter.tags.kernels = "b";
    struct stats *stats = stats_read(logs[0], &filter);
    ck_assert_uint_eq(stats->total.lines, 2);
    ck_assert_int_eq(query_free(&stats->query), 0);
    pattern_free(&pattern);
    ck_assert(close_logs());
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, an_answer_is_right_or_an_error_whichever_allocation_fails, 0,
                        COUNT(analyses));
    tcase_add_test(tests, a_missing_scratch_folder_is_returned);
    tcase_add_test(tests, the_filter_applies_to_tags_and_text);
}
