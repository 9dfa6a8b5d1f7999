/* Runs batches on threads that end when they are idle, and hands their results back in order. */
#ifndef CUSCRIBE_POOL_H
#define CUSCRIBE_POOL_H

#include "batch.h"

/* Only the main thread may call these functions. A pool is never freed, since its workers are never
 * joined. */
struct pool;

/* NULL if memory ran out. */
struct pool *pool_new(enum echo_mode echo_mode);

/* The batch that is being filled. */
struct batch *pool_open_batch(struct pool *pool);

/* Queues the open batch, and with `wake` asks a worker to take it. pool_has_room() must be true. */
void pool_submit(struct pool *pool, bool wake);

/* False while the batches that wait for the log take too much memory. */
bool pool_has_room(struct pool *pool);

/* Submits as many batches for warming up as there can be results. No other may be in the pool. */
void pool_warm_up(struct pool *pool);

/* The oldest result of that product if it is ready, otherwise NULL. With `wait`, the caller runs
 * batches itself until it is, so NULL then means that there is none to come. A batch's log comes
 * only after its echo has been released. */
struct batch_result *pool_oldest(struct pool *pool, enum product product, bool wait);

/* Makes the result that pool_oldest() returned available for reuse, and with the log its batch. */
void pool_release(struct pool *pool, enum product product);

/* Gives back the memory of idle batches. */
void pool_trim(struct pool *pool);

#endif
