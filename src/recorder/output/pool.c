#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

#include "base/thread.h"
#include "protocol/timing.h"

/* The one thread that reads the rings cannot keep more than MOST_WORKERS busy. */
enum { MOST_WORKERS = 15, MOST_BATCHES = 2 * MOST_WORKERS + 3 };

struct pool {
    enum echo_mode echo_mode;
    size_t size; /* How many of `batches` are used. */
    unsigned most_workers;
    struct batch *open;
    struct batch_tools own_tools;
    struct batch batches[MOST_BATCHES];

    pthread_mutex_t lock;
    pthread_cond_t has_work;
    pthread_cond_t has_result;
    bool is_done[MOST_BATCHES];
    uint64_t recycled; /* Counts of batches: recycled <= started <= submitted. */
    uint64_t started;
    uint64_t submitted;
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
    pool->size = 2 * pool->most_workers + 3;
    pool->echo_mode = echo_mode;
    pool->open = pool->batches;
    for (size_t i = 0; i < pool->size; i++)
        batch_reset(&pool->batches[i], echo_mode);
    return pool;
}

struct batch *pool_open_batch(struct pool *pool)
{
    return pool->open;
}

bool pool_has_room(struct pool *pool)
{
    return pool->submitted + 1 - pool->recycled < pool->size;
}

/* Called with `pool->lock` held, which is dropped while the batch runs. */
static void run_next(struct pool *pool, struct batch_tools *tools)
{
    size_t index = pool->started++ % pool->size;
    pthread_mutex_unlock(&pool->lock);
    batch_run(&pool->batches[index], tools);
    pthread_mutex_lock(&pool->lock);
    pool->is_done[index] = true;
    if (index == pool->recycled % pool->size)
        pthread_cond_signal(&pool->has_result);
}

static void *work(void *argument)
{
    struct pool *pool = argument;
    struct batch_tools tools = {0};
    pthread_mutex_lock(&pool->lock);
    for (int timed_out = 0; !timed_out || pool->started < pool->submitted;) {
        while (pool->started < pool->submitted)
            run_next(pool, &tools);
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
    pthread_mutex_lock(&pool->lock);
    pool->open = &pool->batches[++pool->submitted % pool->size];
    bool needs_worker = wake && pool->submitted - pool->started > pool->idle_workers &&
                        pool->workers < pool->most_workers;
    pool->workers += needs_worker;
    pthread_mutex_unlock(&pool->lock);
    if (wake)
        pthread_cond_signal(&pool->has_work);
    if (needs_worker)
        start_worker(pool);
    if (wake)
        batch_reserve(pool->open);
}

struct batch *pool_oldest(struct pool *pool, bool wait)
{
    if (pool->recycled == pool->submitted)
        return NULL;
    size_t index = pool->recycled % pool->size;
    pthread_mutex_lock(&pool->lock);
    while (wait && !pool->is_done[index]) {
        if (pool->started < pool->submitted)
            run_next(pool, &pool->own_tools);
        else
            pthread_cond_wait(&pool->has_result, &pool->lock);
    }
    bool is_done = pool->is_done[index];
    pthread_mutex_unlock(&pool->lock);
    return is_done ? &pool->batches[index] : NULL;
}

void pool_recycle(struct pool *pool)
{
    size_t index = pool->recycled % pool->size;
    batch_reset(&pool->batches[index], pool->echo_mode);
    pthread_mutex_lock(&pool->lock);
    pool->is_done[index] = false;
    pool->recycled++;
    pthread_mutex_unlock(&pool->lock);
}

void pool_trim(struct pool *pool)
{
    for (uint64_t i = pool->submitted + 1; i < pool->recycled + pool->size; i++)
        batch_free(&pool->batches[i % pool->size]);
}
