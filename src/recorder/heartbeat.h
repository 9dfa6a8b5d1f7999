/* Raises a counter in the channel and in each ring, to show the shim and the GPUs that the recorder
 * is alive. While the counter rises they wait for room; once it stops they drop lines. A thread
 * keeps it rising while a slow disk blocks the main thread. */
#ifndef CUSCRIBE_RECORDER_HEARTBEAT_H
#define CUSCRIBE_RECORDER_HEARTBEAT_H

#include <pthread.h>

#include "base/table.h"
#include "protocol/channel.h"
#include "ring.h"

struct heartbeat {
    struct channel *channel;
    pthread_mutex_t lock;
    struct table rings;
    uint64_t beats;
    _Atomic uint64_t main_beats;
};

/* `heartbeat` must last as long as the process. If the thread cannot be started, only
 * heartbeat_beat() raises the counter. */
void heartbeat_start(struct heartbeat *heartbeat, struct channel *channel);

/* The main thread calls this many times a second. The thread stops beating DISK_TIMEOUT after the
 * last call. */
void heartbeat_beat(struct heartbeat *heartbeat);

/* False if memory ran out. */
bool heartbeat_add_ring(struct heartbeat *heartbeat, struct ring_control *ring);
void heartbeat_remove_ring(struct heartbeat *heartbeat, const struct ring_control *ring);

#endif
