#include "session.h"

#include <string.h>

#include "protocol/timing.h"
#include "protocol/warning.h"
#include "shim/cuda/driver.h"
#include "shim/hot.h"

HOT_DATA struct channel *_Atomic shared_channel;
HOT_DATA atomic_bool is_session_open;
_Thread_local bool is_in_hook;
static atomic_bool is_over;
static int channel_id;

/* `posting` has a cache line of its own. Every launch reads the other hot words, and each such read
 * would take the line from the thread that posts. */
HOT_DATA static struct {
    /* `is_taken` is a spin lock: releasing a mutex would cost every launch a second atomic
     * operation. */
    _Alignas(CACHE_LINE) atomic_bool is_taken;
    _Atomic uint64_t last_event;
    /* `known_room` saves most posts from reading a cache line that the recorder writes. */
    size_t known_room;
} posting;

/* The heartbeat at which we gave up on the recorder. No thread waits for the recorder again until
 * the heartbeat moves. */
static _Atomic uint64_t stalled_heartbeat = UINT64_MAX;

HOT_CODE uint64_t session_last_event(void)
{
    return posting.last_event;
}

void session_begin(struct channel *channel, int id)
{
    channel_id = id;
    shared_channel = channel;
    is_session_open = true;
}

void session_abandon(void)
{
    is_over = true;
    is_session_open = false;
    shared_channel = NULL;
}

bool session_is_over(void)
{
    return is_over;
}

bool session_is_exiting(void)
{
    int devices;
    return !is_session_open || driver.cuDeviceGetCount(&devices) != CUDA_SUCCESS;
}

void session_note_missed(const char *why)
{
    static atomic_bool has_noted;
    struct channel *channel = shared_channel;
    if (!atomic_exchange(&has_noted, true)) {
        warning("%s: the log may lack output", why);
        if (channel)
            memcpy(channel->why_missed, why, strnlen(why, sizeof channel->why_missed - 1));
    }
    if (channel)
        channel->has_missed_output = true;
}

static void give_up(struct channel *channel, uint64_t heartbeat, bool is_dead)
{
    stalled_heartbeat = heartbeat;
    bool has_finished = !is_session_open && channel->answered >= posting.last_event;
    if (!has_finished && !atomic_exchange(&channel->has_warned_of_stall, true))
        warning(is_dead
                    ? "the recorder died: GPU output from here on is lost"
                    : "the recorder does not respond: GPU output is lost once the ring is full");
}

bool session_is_worth_waiting(struct channel *channel, struct watchdog *watchdog)
{
    uint64_t heartbeat = channel->heartbeat;
    if (heartbeat == stalled_heartbeat)
        return false;
    uint64_t idle_time = watchdog_idle_time(watchdog, heartbeat);
    bool is_dead = idle_time > CHORE_INTERVAL && shared_is_deserted(channel_id);
    if (!is_dead && idle_time < RECORDER_TIMEOUT)
        return true;
    give_up(channel, heartbeat, is_dead);
    return false;
}

bool session_has_recorder(struct channel *channel)
{
    static _Atomic uint64_t last_look;
    uint64_t heartbeat = channel->heartbeat;
    uint64_t now = clock_now();
    if (now - last_look > MILLISECOND) {
        last_look = now;
        if (shared_is_deserted(channel_id))
            give_up(channel, heartbeat, true);
    }
    return heartbeat != stalled_heartbeat;
}

/* Takes `posting.is_taken`, which is held for tens of nanoseconds unless the holder is descheduled
 * or the pipe is full. A waiter does not read the lock between tries, because many readers slow the
 * holder. It sleeps where others yield: with more threads than cores, waiters that stay runnable
 * keep the holder, and the holders of the driver's locks, from running. */
NOT_HOT static void await_posting_lock(void)
{
    uint64_t since = clock_now();
    do {
        uint64_t tried = clock_now();
        if (tried - since > POSTING_SPIN)
            clock_sleep(tried - since < POSTING_SLEEP ? tried - since : POSTING_SLEEP);
        while (clock_now() - tried < POSTING_RETRY)
            ;
    } while (atomic_exchange_explicit(&posting.is_taken, true, memory_order_acquire));
}

/* Takes the posting lock; false if the session is not open. The session closes under that lock, so
 * no event follows EVENT_EXIT. */
static bool begin_posting(void)
{
    if (!is_session_open)
        return false;
    if (atomic_exchange_explicit(&posting.is_taken, true, memory_order_acquire))
        await_posting_lock();
    if (is_session_open)
        return true;
    atomic_store_explicit(&posting.is_taken, false, memory_order_release);
    return false;
}

/* Waits for `size` free bytes in the event pipe. Returns how much may be written before the next
 * check, or 0 if the recorder is dead or stalled. Once the pipe is half full, each `step` wakes the
 * recorder. */
static size_t await_room(struct channel *channel, size_t size)
{
    const size_t half = PIPE_SIZE / 2, step = PIPE_SIZE / 64;
    size_t used = pipe_used(&channel->events);
    if (used + size <= half)
        return half - used;
    bell_ring(&channel->recorder_bell);
    struct watchdog watchdog = {0};
    for (uint64_t since = clock_now(); pipe_used(&channel->events) + size + step > PIPE_SIZE;
         clock_pause(since))
        if (!session_is_worth_waiting(channel, &watchdog))
            return 0;
    return size + step;
}

static bool take_room(struct channel *channel, size_t size)
{
    if (posting.known_room < size && !(posting.known_room = await_room(channel, size)))
        return false;
    posting.known_room -= size;
    return true;
}

/* `head` always fits the first frame, so only `tail` is split. */
static bool post_packets(struct channel *channel, struct packet packet, const void *head,
                         size_t head_size, const char *tail, size_t tail_size)
{
    for (size_t sent = 0; !packet.is_last; packet.is_first = false, head_size = 0) {
        size_t part = tail_size - sent < PACKET_LIMIT ? tail_size - sent : PACKET_LIMIT;
        packet.size = (uint32_t)(head_size + part);
        packet.is_last = sent + part == tail_size;
        if (!take_room(channel, sizeof packet + packet.size))
            return false;
        pipe_put(&channel->events,
                 (struct iovec[]){{&packet, sizeof packet},
                                  {(void *)head, head_size},
                                  {part ? (void *)(tail + sent) : NULL, part}},
                 3);
        sent += part;
    }
    return true;
}

NOT_HOT uint64_t session_post(enum event_type type, const void *head, size_t head_size,
                              const void *tail, size_t tail_size)
{
    if (!begin_posting())
        return 0;
    struct channel *channel = shared_channel;
    if (type == EVENT_EXIT)
        is_session_open = false;
    uint64_t number = atomic_load_explicit(&posting.last_event, memory_order_relaxed) + 1;
    struct packet packet = {.number = number, .type = (uint16_t)type, .is_first = true};
    bool is_posted = post_packets(channel, packet, head, head_size, tail, tail_size);
    atomic_store_explicit(&posting.last_event, number, memory_order_release);
    atomic_store_explicit(&posting.is_taken, false, memory_order_release);
    if (!is_posted && (type == EVENT_FIFO_TEXT || type == EVENT_COUNTERS))
        channel->has_missed_output = true;
    return is_posted ? number : 0;
}

uint64_t session_close(void)
{
    is_over = true;
    return session_post(EVENT_EXIT, NULL, 0, NULL, 0);
}

HOT_CODE uint64_t session_post_launch(const struct event_launch *event, struct facts facts)
{
    if (!begin_posting())
        return 0;
    struct channel *channel = shared_channel;
    uint64_t number = 0;
    const size_t size = sizeof(struct packet) + sizeof *event + facts.size;
    char *message = posting.known_room >= size ? pipe_place(&channel->events, size) : NULL;
    if (message) {
        number = atomic_load_explicit(&posting.last_event, memory_order_relaxed) + 1;
        struct packet packet = {number, (uint32_t)(size - sizeof packet), EVENT_LAUNCH, true, true};
        memcpy(message, &packet, sizeof packet);
        memcpy(message + sizeof packet, event, sizeof *event);
        if (facts.size)
            memcpy(message + sizeof packet + sizeof *event, facts.bytes, facts.size);
        pipe_publish(&channel->events, size);
        posting.known_room -= size;
        atomic_store_explicit(&posting.last_event, number, memory_order_release);
    }
    atomic_store_explicit(&posting.is_taken, false, memory_order_release);
    return number ? number
                  : session_post(EVENT_LAUNCH, event, sizeof *event, facts.bytes, facts.size);
}
