#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "base/thread.h"
#include "protocol/timing.h"

/* The one thread that reads the rings cannot keep more than MOST_WORKERS busy. */
enum { MOST_WORKERS = 15, MOST_RESULTS = 2 * MOST_WORKERS + 3 };

/* The log may fall behind the echo by up to MOST_HELD bytes of batches, which is a few million
 * lines. */
enum { MOST_BATCHES = 512, MOST_HELD = 40 << 20 };

/* How far one product has got. In counts of batches, released <= started <= submitted. */
struct product_queue {
    uint64_t released;
    uint64_t started;
    bool is_done[MOST_RESULTS];
    struct batch_result results[MOST_RESULTS];
};

struct pool {
    enum echo_mode echo_mode;
    size_t results; /* How many of each queue's are used. */
    unsigned most_workers;
    size_t held;
    struct batch_tools own_tools;
    struct batch *open;
    /* A stack, so that few batches are ever used while the workers keep up. */
    struct batch *spare[MOST_BATCHES];
    size_t spare_count;
    struct batch batches[MOST_BATCHES];

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t has_result;
    uint64_t submitted;
    struct batch *in_order[MOST_BATCHES];
    struct product_queue queues[PRODUCTS];
    unsigned workers;
    unsigned idle_workers;
};

struct pool *pool_new(enum echo_mode echo_mode)
{
    struct pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_work, NULL);
    pthread_cond_init(&pool->has_result, NULL);
    cpu_set_t cpus;
    int others =
        sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) - 1 : MOST_WORKERS;
    pool->most_workers = others < MOST_WORKERS ? (unsigned)others : MOST_WORKERS;
    pool->results = 2 * pool->most_workers + 3;
    pool->echo_mode = echo_mode;
    for (size_t i = 0; i < MOST_BATCHES; i++) {
        batch_reset(&pool->batches[i], echo_mode);
        pool->spare[pool->spare_count++] = &pool->batches[i];
    }
    pool->open = pool->spare[--pool->spare_count];
    return pool;
}

struct batch *pool_open_batch(struct pool *pool)
{
    return pool->open;
}

/* With no echo, nothing is gained if the log falls behind. */
bool pool_has_room(struct pool *pool)
{
    return pool->submitted - pool->queues[PRODUCT_LOG].released < pool->results ||
           (pool->echo_mode != ECHO_OFF && pool->spare_count && pool->held < MOST_HELD);
}

static bool can_start(const struct pool *pool, enum product product)
{
    const struct product_queue *queue = &pool->queues[product];
    return queue->started < pool->submitted && queue->started - queue->released < pool->results;
}

static bool has_work(const struct pool *pool)
{
    return can_start(pool, PRODUCT_ECHO) || can_start(pool, PRODUCT_LOG);
}

/* Waking a thread takes microseconds, which the main thread can least afford. So it wakes a worker
 * only if none is busy, and a worker wakes the next if it leaves work behind. */
static bool needs_waking(const struct pool *pool)
{
    return pool->idle_workers == pool->workers && has_work(pool);
}

/* Called with `pool->lock` held, which is dropped while the batch runs. */
static void run_next(struct pool *pool, enum product product, struct batch_tools *tools)
{
    struct product_queue *queue = &pool->queues[product];
    uint64_t number = queue->started++;
    struct batch *batch = pool->in_order[number % MOST_BATCHES];
    bool wakes = pool->idle_workers && batch_is_full(batch) && has_work(pool);
    pthread_mutex_unlock(&pool->lock);
    if (wakes)
        pthread_cond_signal(&pool->has_work);
    batch_run(batch, product, tools, &queue->results[number % pool->results]);
    pthread_mutex_lock(&pool->lock);
    queue->is_done[number % pool->results] = true;
    if (number == queue->released)
        pthread_cond_signal(&pool->has_result);
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    struct batch_tools tools = {0};
    pthread_mutex_lock(&pool->lock);
    for (int timed_out = 0; !timed_out || has_work(pool);) {
        while (has_work(pool))
            run_next(pool, can_start(pool, PRODUCT_ECHO) ? PRODUCT_ECHO : PRODUCT_LOG, &tools);
        struct timespec deadline = clock_span(clock_read(CLOCK_REALTIME) + WORKER_IDLE_LIMIT);
        pool->idle_workers++;
        timed_out = pthread_cond_timedwait(&pool->has_work, &pool->lock, &deadline);
        pool->idle_workers--;
    }
    pool->workers--;
    pthread_mutex_unlock(&pool->lock);
    batch_tools_free(&tools);
    return NULL;
}

/* If no thread can be had, pool_oldest() does the work, and the next batch tries again. */
static void start_worker(struct pool *pool)
{
    if (thread_start(NULL, work, pool))
        return;
    pthread_mutex_lock(&pool->lock);
    pool->workers--;
    pthread_mutex_unlock(&pool->lock);
}

void pool_submit(struct pool *pool, bool wake)
{
    size_t size = batch_size(pool->open);
    pool->held += size;
    pthread_mutex_lock(&pool->lock);
    pool->in_order[pool->submitted++ % MOST_BATCHES] = pool->open;
    if (pool->echo_mode == ECHO_OFF)
        pool->queues[PRODUCT_ECHO].released = pool->queues[PRODUCT_ECHO].started = pool->submitted;
    bool wakes = wake && needs_waking(pool);
    bool needs_worker = wake &&
                        pool->submitted - pool->queues[PRODUCT_LOG].started > pool->idle_workers &&
                        pool->workers < pool->most_workers;
    pool->workers += needs_worker;
    pthread_mutex_unlock(&pool->lock);
    if (wakes)
        pthread_cond_signal(&pool->has_work);
    if (needs_worker)
        start_worker(pool);
    pool->open = pool->spare[--pool->spare_count];
    if (wake && size)
        batch_reserve(pool->open, size);
}

void pool_warm_up(struct pool *pool)
{
    for (size_t i = 0; i < pool->results; i++) {
        pool->open->is_warm_up = true;
        pool_submit(pool, true);
    }
}

struct batch_result *pool_oldest(struct pool *pool, enum product product, bool wait)
{
    struct product_queue *queue = &pool->queues[product];
    if (queue->released ==
        (product == PRODUCT_ECHO ? pool->submitted : pool->queues[PRODUCT_ECHO].released))
        return NULL;
    size_t index = queue->released % pool->results;
    pthread_mutex_lock(&pool->lock);
    while (wait && !queue->is_done[index]) {
        if (can_start(pool, product))
            run_next(pool, product, &pool->own_tools);
        else
            pthread_cond_wait(&pool->has_result, &pool->lock);
    }
    bool is_done = queue->is_done[index];
    pthread_mutex_unlock(&pool->lock);
    return is_done ? &queue->results[index] : NULL;
}

void pool_release(struct pool *pool, enum product product)
{
    struct product_queue *queue = &pool->queues[product];
    if (product == PRODUCT_LOG) {
        struct batch *batch = pool->in_order[queue->released % MOST_BATCHES];
        pool->held -= batch_size(batch);
        batch_reset(batch, pool->echo_mode);
        pool->spare[pool->spare_count++] = batch;
    }
    pthread_mutex_lock(&pool->lock);
    bool was_held_up = queue->started - queue->released == pool->results;
    queue->is_done[queue->released++ % pool->results] = false;
    bool wakes = was_held_up && needs_waking(pool);
    pthread_mutex_unlock(&pool->lock);
    if (wakes)
        pthread_cond_signal(&pool->has_work);
}

void pool_trim(struct pool *pool)
{
    for (size_t i = 0; i < pool->spare_count; i++)
        batch_free(pool->spare[i]);
    bool is_idle = pool->queues[PRODUCT_LOG].released == pool->submitted;
    for (size_t i = 0; is_idle && i < PRODUCTS * pool->results; i++)
        batch_result_free(&pool->queues[i % PRODUCTS].results[i / PRODUCTS]);
}
