#include "heartbeat.h"

#include "base/thread.h"
#include "protocol/timing.h"

static void beat(struct heartbeat *heartbeat)
{
    pthread_mutex_lock(&heartbeat->lock);
    heartbeat->channel->heartbeat = ++heartbeat->beats;
    size_t cursor = 0;
    for (struct ring_control *ring; (ring = table_next(&heartbeat->rings, &cursor));)
        __atomic_store_n(&ring->heartbeat, heartbeat->beats, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&heartbeat->lock);
}

void heartbeat_beat(struct heartbeat *heartbeat)
{
    heartbeat->main_beats++;
    beat(heartbeat);
}

static void *beat_on(void *argument)
{
    struct heartbeat *heartbeat = argument;
    for (struct watchdog main_thread = {0};;) {
        clock_sleep(HEARTBEAT_INTERVAL);
        if (watchdog_idle_time(&main_thread, heartbeat->main_beats) < DISK_TIMEOUT)
            beat(heartbeat);
    }
    return NULL;
}

void heartbeat_start(struct heartbeat *heartbeat, struct channel *channel)
{
    *heartbeat = (struct heartbeat){channel, PTHREAD_MUTEX_INITIALIZER, .beats = 0};
    beat(heartbeat);
    thread_start_small(NULL, beat_on, heartbeat);
}

bool heartbeat_add_ring(struct heartbeat *heartbeat, struct ring_control *ring)
{
    pthread_mutex_lock(&heartbeat->lock);
    bool is_added = table_put(&heartbeat->rings, (uintptr_t)ring, ring);
    pthread_mutex_unlock(&heartbeat->lock);
    beat(heartbeat);
    return is_added;
}

void heartbeat_remove_ring(struct heartbeat *heartbeat, const struct ring_control *ring)
{
    pthread_mutex_lock(&heartbeat->lock);
    table_remove(&heartbeat->rings, (uintptr_t)ring);
    pthread_mutex_unlock(&heartbeat->lock);
}
