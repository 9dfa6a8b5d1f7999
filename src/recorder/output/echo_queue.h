/* Holds echo until the application takes it, so that a slow reader of stdout does not stop the log.
 */
#ifndef CUSCRIBE_ECHO_QUEUE_H
#define CUSCRIBE_ECHO_QUEUE_H

#include "base/buffer.h"
#include "protocol/channel.h"

/* A zeroed struct with its `channel` set is ready for use. */
struct echo_queue {
    struct channel *channel;
    struct buffer backlog; /* What the pipe had no room for. */
    size_t handed_over;    /* Bytes at the start of `backlog` that are already in the pipe. */
    uint64_t dropped;
    bool is_closed;
    bool has_warned;
};

/* Queues echo without waiting. Bytes for which there is no memory are counted in `dropped`. */
void echo_queue_put(struct echo_queue *queue, const char *bytes, size_t size);

/* Moves backlog to the pipe, and returns whether any is left. */
bool echo_queue_refill(struct echo_queue *queue);

/* Whether the backlog is so large that the rings should not be read. They then fill, which makes
 * the GPU wait. */
bool echo_queue_is_congested(const struct echo_queue *queue);

/* Wakes the shim's echo thread if the pipe has text. A thread in a synchronising call takes the
 * echo itself. */
void echo_queue_wake(const struct echo_queue *queue);

/* Discards the backlog and all later echo, once the application is gone. */
void echo_queue_close(struct echo_queue *queue);

/* Returns how many bytes of echo stdout will never get, and warns the first time that there are
 * any. */
uint64_t echo_queue_missed(struct echo_queue *queue);

#endif
