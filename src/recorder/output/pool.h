/* Runs batches on threads that end when they are idle, and hands them back in order. */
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

bool pool_has_room(struct pool *pool);

/* The oldest submitted batch if it has been run, otherwise NULL. With `wait`, the caller runs
 * batches itself until the oldest is done, so NULL then means that none is submitted. */
struct batch *pool_oldest(struct pool *pool, bool wait);

/* Makes the batch that pool_oldest() returned available for reuse. */
void pool_recycle(struct pool *pool);

/* Gives back the memory of idle batches. */
void pool_trim(struct pool *pool);

#endif
