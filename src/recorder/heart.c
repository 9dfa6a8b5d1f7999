#include "heart.h"

#include "base/thread.h"
#include "protocol/timing.h"

static void beat(struct heart *heart)
{
    pthread_mutex_lock(&heart->lock);
    heart->channel->heartbeat = ++heart->beats;
    size_t cursor = 0;
    for (struct ring_control *ring; (ring = table_next(&heart->rings, &cursor));)
        __atomic_store_n(&ring->heartbeat, heart->beats, __ATOMIC_RELAXED);
    pthread_mutex_unlock(&heart->lock);
}

void heart_beat(struct heart *heart)
{
    heart->main_beats++;
    beat(heart);
}

static void *beat_on(void *argument)
{
    struct heart *heart = argument;
    for (struct watchdog main_thread = {0};;) {
        struct timespec pause = clock_span(HEARTBEAT_INTERVAL);
        nanosleep(&pause, NULL);
        if (watchdog_idle_time(&main_thread, heart->main_beats) < DISK_TIMEOUT)
            beat(heart);
    }
    return NULL;
}

void heart_start(struct heart *heart, struct channel *channel)
{
    *heart = (struct heart){channel, PTHREAD_MUTEX_INITIALIZER, .beats = 0};
    beat(heart);
    thread_start_small(NULL, beat_on, heart);
}

bool heart_add_ring(struct heart *heart, struct ring_control *ring)
{
    pthread_mutex_lock(&heart->lock);
    bool is_added = table_put(&heart->rings, (uintptr_t)ring, ring);
    pthread_mutex_unlock(&heart->lock);
    beat(heart);
    return is_added;
}

void heart_remove_ring(struct heart *heart, const struct ring_control *ring)
{
    pthread_mutex_lock(&heart->lock);
    table_remove(&heart->rings, (uintptr_t)ring);
    pthread_mutex_unlock(&heart->lock);
}
