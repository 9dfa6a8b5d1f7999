#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "recorder/output/pool.h"
#include "unit.h"

static unsigned attempts;

int __wrap_pthread_create(pthread_t *thread, void *attributes, void *start, void *argument);
int __wrap_pthread_create(pthread_t *thread, void *attributes, void *start, void *argument)
{
    (void)thread, (void)attributes, (void)start, (void)argument;
    attempts++;
    return EAGAIN;
}

START_TEST(with_no_thread_to_be_had_each_batch_is_run_and_asks_again)
{
    enum { BATCHES = 40 };
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    static struct pool *pool;
    pool = pool_new(ECHO_OFF);
    for (int i = 0; i < BATCHES; i++) {
        buffer_puts(&pool_open_batch(pool)->ready.log, "text\n");
        pool_submit(pool, true);
        ck_assert_str_eq(buffer_string(&pool_oldest(pool, PRODUCT_LOG, true)->texts.log), "text\n");
        pool_release(pool, PRODUCT_LOG);
    }
    ck_assert_uint_eq(attempts, CPU_COUNT(&cpus) > 1 ? BATCHES : 0);
}

START_TEST(a_rehearsal_leaves_room_and_no_text)
{
    struct batch batch = {0};
    struct batch_tools tools = {0};
    batch_reset(&batch, ECHO_PLAIN);
    batch.is_warm_up = true;
    for (enum product product = 0; product < PRODUCTS; product++) {
        struct batch_result result = {0};
        batch_run(&batch, product, &tools, &result);
        ck_assert(!result.is_packed && !result.texts.log.failed);
        ck_assert_uint_eq(result.texts.log.size + result.texts.echo.size + result.texts.calls, 0);
        ck_assert(product == PRODUCT_LOG || result.texts.echo.capacity);
        batch_result_free(&result);
    }
    ck_assert(batch.records.capacity && tools.text.capacity);
    batch_free(&batch);
    batch_tools_free(&tools);
}

/* With no worker, a product is made only when it is waited for. */
START_TEST(echo_runs_ahead_of_the_log_until_the_pool_is_full)
{
    static struct pool *pool;
    pool = pool_new(ECHO_PLAIN);
    enum { TEXT = 1 << 20 };
    int batches = 0;
    for (; pool_has_room(pool); batches++) {
        struct texts *ready = &pool_open_batch(pool)->ready;
        buffer_printf(&ready->echo, "%d\n", batches);
        buffer_pad(&ready->echo, TEXT);
        buffer_printf(&ready->log, "# %d\n", batches);
        pool_submit(pool, false);
        struct batch_result *echo = pool_oldest(pool, PRODUCT_ECHO, true);
        ck_assert_int_eq(strtol(echo->texts.echo.data, NULL, 10), batches);
        pool_release(pool, PRODUCT_ECHO);
        ck_assert_ptr_null(pool_oldest(pool, PRODUCT_LOG, false));
    }
    ck_assert_int_eq(batches, 40);
    for (int i = 0; i < batches; i++) {
        struct batch_result *log = pool_oldest(pool, PRODUCT_LOG, true);
        ck_assert_int_eq(strtol(buffer_string(&log->texts.log) + 1, NULL, 10), i);
        pool_release(pool, PRODUCT_LOG);
        ck_assert(pool_has_room(pool));
    }
    ck_assert_ptr_null(pool_oldest(pool, PRODUCT_LOG, true));
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, echo_runs_ahead_of_the_log_until_the_pool_is_full);
    tcase_add_test(tests, a_rehearsal_leaves_room_and_no_text);
    tcase_add_test(tests, with_no_thread_to_be_had_each_batch_is_run_and_asks_again);
}
