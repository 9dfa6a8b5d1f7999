#include <errno.h>
#include <pthread.h>
#include <sched.h>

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
        ck_assert_str_eq(buffer_string(&pool_oldest(pool, true)->result.log), "text\n");
        pool_recycle(pool);
    }
    ck_assert_uint_eq(attempts, CPU_COUNT(&cpus) > 1 ? BATCHES : 0);
}

START_TEST(a_rehearsal_leaves_room_and_no_text)
{
    struct batch batch = {0};
    struct batch_tools tools = {0};
    batch_reset(&batch, ECHO_PLAIN);
    batch.is_warm_up = true;
    batch_run(&batch, &tools);
    ck_assert(!batch.is_packed && !batch.result.log.failed);
    ck_assert_uint_eq(batch.result.log.size + batch.result.echo.size + batch.result.calls, 0);
    ck_assert(batch.records.capacity && batch.result.echo.capacity && tools.text.capacity);
    batch_free(&batch);
    batch_tools_free(&tools);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_rehearsal_leaves_room_and_no_text);
    tcase_add_test(tests, with_no_thread_to_be_had_each_batch_is_run_and_asks_again);
}
