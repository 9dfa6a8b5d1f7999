/* Runs batches on threads that end when they are idle, and hands them back in order. */
#ifndef CUSCRIBE_POOL_H
#define CUSCRIBE_POOL_H

#include "batch.h"

/* For one thread's use. It lasts as long as the process, since its workers are never joined. */
struct pool;

/* NULL if memory ran out. */
struct pool *pool_new(enum echo_mode echo_mode);

/* The batch that is being filled. */
struct batch *pool_open_batch(struct pool *pool);

/* Queues it. With `wake`, another thread is asked to take it. There must be room. */
void pool_submit(struct pool *pool, bool wake);

bool pool_has_room(struct pool *pool);

/* The oldest submitted batch if it has been run, else NULL. With `wait`, this thread joins in the
 * work until it has, so NULL then means that there is none. */
struct batch *pool_oldest(struct pool *pool, bool wait);

/* Done with the oldest batch. */
void pool_recycle(struct pool *pool);

/* Gives back the memory of idle batches. */
void pool_trim(struct pool *pool);

#endif
