/* Gets room in the ring, or counts the calls that found none. One lane does this for its warp. */
#ifndef CUSCRIBE_RESERVE_H
#define CUSCRIBE_RESERVE_H

#include "machine.h"

/* However many warps wait, the recorder's tail and heartbeat are fetched about once in
 * POLL_INTERVAL_NS. */
enum { POLL_INTERVAL_NS = 16384 };

#define NO_LOSS LOSS_KINDS

DEVICE_INLINE struct ring_control *control(void)
{
    return (struct ring_control *)tap_state()->control;
}

DEVICE_INLINE struct ring_counters *counters(void)
{
    return (struct ring_counters *)tap_state()->counters;
}

DEVICE_INLINE void fetch_tail(void)
{
    atomic_max(&counters()->tail, load_shared(&control()->tail));
}

/* Publishes `recent_head` and `sealed_head`, by which the recorder tells a destroyed record from
 * one that a slow warp has yet to finish. The head is read last, so if both counts of calls agree,
 * all were sealed. */
DEVICE_INLINE void publish_heads(void)
{
    uint64_t sealed = load_shared(&counters()->sealed);
    fence_device();
    uint64_t head = load_shared(&counters()->head);
    store_shared(&control()->recent_head, head);
    if (!((head ^ sealed) >> HEAD_UNIT_BITS))
        store_release(&control()->sealed_head, head);
}

/* Refreshes the device's copies of the recorder's tail and heartbeat, if they are old. Returns
 * whether they are fresh, which they are not while another warp is fetching them. */
DEVICE_INLINE bool poll_recorder(void)
{
    uint64_t now = clock_ns();
    if (now < load_shared(&counters()->polled_at) + POLL_INTERVAL_NS)
        return true;
    uint64_t round = now / POLL_INTERVAL_NS;
    if (atomic_max(&counters()->poll_round, round) >= round)
        return false;
    fetch_tail();
    publish_heads();
    uint64_t heartbeat = load_shared(&control()->heartbeat);
    if (heartbeat != load_shared(&counters()->heartbeat)) {
        atomic_max(&counters()->alive_at, now);
        fence_device(); /* A warp that sees the new heartbeat must also see `alive_at`. */
        store_shared(&counters()->heartbeat, heartbeat);
    }
    fence_device();
    atomic_max(&counters()->polled_at, now);
    return true;
}

/* Stays true until the heartbeat moves, so a dead recorder costs one wait, and not one for each
 * call. */
DEVICE_INLINE bool recorder_has_stalled(void)
{
    uint64_t polled_at = load_shared(&counters()->polled_at);
    fence_device();
    return polled_at > load_shared(&counters()->alive_at) + tap_state()->timeout;
}

DEVICE_INLINE bool has_room(uint64_t claimed, uint32_t size)
{
    return claimed + size - 1 <= load_shared(&counters()->tail) + tap_state()->mask;
}

/* Room is claimed before the head is moved, because a claim that does not fit can be taken back,
 * and the head cannot. */
DEVICE_INLINE bool try_claim(uint32_t size)
{
    if (has_room(atomic_add(&counters()->claimed, size), size))
        return true;
    atomic_add(&counters()->claimed, -(uint64_t)size);
    return false;
}

DEVICE_INLINE enum loss claim(uint32_t size, bool may_drop)
{
    if (size - 1 > tap_state()->mask)
        return LOSS_TOO_LARGE;
    while (!try_claim(size)) {
        /* A waiting warp only reads `claimed`: its failed claims would make the ring look full to
         * others. */
        for (bool is_fresh = poll_recorder(); !has_room(load_shared(&counters()->claimed), size);
             is_fresh = poll_recorder()) {
            if (may_drop && is_fresh)
                return LOSS_RING_FULL;
            if (recorder_has_stalled())
                return LOSS_STALLED;
            pause_briefly();
        }
    }
    return NO_LOSS;
}

/*
 * Copies a slot's counts to host memory at once, so that they outlive a fault or a kill. An atomic
 * on host memory takes two microseconds, so the sums are kept on the device and one warp at a time
 * copies them. A warp that finds another copying can leave, because the other checks the sums again
 * when it has finished.
 */
DEVICE_INLINE void publish_loss(uint32_t slot)
{
    struct loss_counter *counter = &counters()->losses[slot];
    for (uint64_t unpublished = 1; unpublished && !atomic_claim(&counter->is_publishing, 1);) {
        struct loss_slot *copy = &control()->losses[slot];
        store_shared(&copy->grid_id, load_shared(&counter->slot.grid_id));
        unpublished = 0;
        for (uint32_t why = 0; why < LOSS_KINDS; why++) {
            uint64_t calls = load_shared(&counter->slot.calls[why]);
            store_shared(&copy->calls[why], checked_count(calls, tap_state()->salt));
            unpublished -= calls;
        }
        store_release(&control()->has_losses, 1);
        store_shared(&counter->is_publishing, 0);
        fence_device();
        for (uint32_t why = 0; why < LOSS_KINDS; why++)
            unpublished += load_shared(&counter->slot.calls[why]);
    }
}

DEVICE_INLINE void count_loss(enum loss why, uint32_t calls)
{
    uint32_t slot = (uint32_t)grid_id() % LOSS_SLOTS;
    uint64_t owner = atomic_claim(&counters()->losses[slot].slot.grid_id, grid_id());
    if (owner && owner != grid_id())
        slot = LOSS_SLOTS;
    atomic_add(&counters()->losses[slot].slot.calls[why], calls);
    fence_device();
    publish_loss(slot);
}

#endif
