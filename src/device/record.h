/* Writes one record, in as few trips across the bus as the lanes at hand allow. */
#ifndef CUSCRIBE_RECORD_H
#define CUSCRIBE_RECORD_H

#include "machine.h"
#include "payload.h"
#include "reserve.h"

struct printf_call {
    const char *format;
    const char *args;
    uint64_t site;
    uint32_t format_size;
    uint32_t argument_bytes;
    uint32_t words;
};

/* A "plan" is what the first lane decides for the whole record: its flags and slot, or PLAN_LOST.
 * It is packed in one word, so that one shuffle hands it to the other lanes. */
enum { PLAN_FLAGS = RECORD_DESCRIBED | RECORD_FILES_SLOT, PLAN_LOST = 4, PLAN_SLOT_SHIFT = 3 };

/* The recorder's tail is fetched every TAIL_FETCH_BYTES of records, so a ring that has room never
 * looks full. */
enum { TAIL_FETCH_BYTES = 1 << 20 };

/* A site_key() is even. Its slot holds key + SLOT_BEING_FILED until the record that files it is
 * sealed. */
enum { SLOT_BEING_FILED = 1 };

DEVICE_INLINE uint32_t lane_count(uint32_t lanes)
{
    return (uint32_t)__builtin_popcount(lanes);
}

DEVICE_INLINE uint32_t first_lane(uint32_t lanes)
{
    return (uint32_t)__builtin_ctz(lanes);
}

DEVICE_INLINE uint32_t my_rank(uint32_t lanes)
{
    return lane_count(lanes & ((1U << lane_id()) - 1));
}

DEVICE_INLINE uint32_t largest_of_lanes(uint32_t lanes, uint32_t value)
{
    uint32_t largest = 0;
    for (uint32_t larger; (larger = lanes_where(lanes, value > largest));)
        largest = value_of_lane(lanes, value, first_lane(larger));
    return largest;
}

DEVICE_INLINE uint64_t kernel_entry(void)
{
    uint32_t distance = tap_state()->entry_distance;
    return distance ? word_before_parameters(distance) : 0;
}

DEVICE_INLINE uint64_t grid_high_and_module(void)
{
    return (uint64_t)tap_state()->module << 32 | grid_id() >> 32;
}

DEVICE_INLINE uint64_t hash_step(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

/* A hash of everything in a description. It covers the format's text and not its address, since a
 * program may rewrite a format in place. */
DEVICE_INLINE uint64_t site_key(const struct printf_call *call)
{
    uint64_t hash = hash_step(hash_step(tap_state()->salt, call->site), kernel_entry());
    hash = hash_step(hash, grid_high_and_module());
    hash = hash_step(hash, block_shape(block_width(), block_height()));
    for (uint32_t at = 0; at < call->format_size; at++)
        hash = hash_step(hash, (unsigned char)call->format[at]);
    return (hash | 2) & ~(uint64_t)SLOT_BEING_FILED;
}

DEVICE_INLINE uint32_t padded_format_size(const struct printf_call *call)
{
    return (call->format_size + FORMAT_CHUNK - 1) & -(uint32_t)FORMAT_CHUNK;
}

DEVICE_INLINE uint32_t described_bytes(const struct printf_call *call, uint32_t plan)
{
    return plan & RECORD_DESCRIBED ? (uint32_t)sizeof(struct description) + padded_format_size(call)
                                   : 0;
}

/* Reserves room at `*head`, and returns the plan. A slot is filled once and never reused, so the
 * recorder's copy of it cannot go stale. */
DEVICE_INLINE uint32_t reserve_record(const struct printf_call *call, uint32_t calls,
                                      uint32_t words, uint64_t *head)
{
    uint64_t key = site_key(call);
    uint32_t slot = (uint32_t)(key >> 32) % SITE_SLOTS;
    uint64_t filed = load_shared(&counters()->sites[slot]);
    uint32_t plan = slot << PLAN_SLOT_SHIFT;
    if (filed != key || words > MOST_SHORT_WORDS)
        plan |= RECORD_DESCRIBED;

    uint32_t size = record_size(described_bytes(call, plan), words, calls);
    enum loss loss = claim(size, tap_state()->drops_when_full);
    if (loss != NO_LOSS) {
        count_loss(loss, calls);
        return PLAN_LOST;
    }
    /* A format in local memory gets no slot: one built by each thread for itself would use them all
     * up. */
    if (!filed && !is_thread_private(call->format) &&
        !atomic_claim(&counters()->sites[slot], key + SLOT_BEING_FILED))
        plan |= RECORD_FILES_SLOT;
    *head = atomic_add(&counters()->head, head_step(size, calls));
    uint32_t start = (uint32_t)*head * RECORD_UNIT;
    if (start % TAIL_FETCH_BYTES + size >= TAIL_FETCH_BYTES)
        fetch_tail();
    if (start % HEAD_HINT_BYTES + size >= HEAD_HINT_BYTES)
        store_shared(&control()->recent_head, *head + head_step(size, calls));
    return plan;
}

/* The first two lanes each write half of the header, in one instruction, which makes one bus
 * transaction. */
DEVICE_INLINE void write_header(uint32_t lanes, uint64_t head, uint32_t plan, uint32_t words)
{
    for (uint32_t half = my_rank(lanes); half < 2; half += lane_count(lanes)) {
        uint32_t thread = (thread_z() * block_height() + thread_y()) * block_width() + thread_x();
        uint64_t fields = record_fields(plan & PLAN_FLAGS, plan & RECORD_DESCRIBED ? 0 : words,
                                        thread / WARP_SIZE, plan >> PLAN_SLOT_SHIFT, clock_ns());
        uint64_t block = (uint64_t)(block_z() << 16 | block_y()) << 32 | block_x();
        uint64_t lanes_and_grid = grid_id() << 32 | lanes;
        store_pair(ring_word((uint32_t)head * RECORD_UNIT + 16 * half),
                   half ? fields : ~(head ^ tap_state()->salt), half ? block : lanes_and_grid);
    }
}

DEVICE_INLINE uint64_t format_word(const struct printf_call *call, uint32_t from)
{
    uint64_t word = 0;
    for (uint32_t at = smaller(from + 8, call->format_size); at > from; at--)
        word = word << 8 | (unsigned char)call->format[at - 1];
    return word;
}

DEVICE_INLINE void write_description(const struct printf_call *call, uint32_t lanes, uint32_t start,
                                     uint32_t words)
{
    if (!my_rank(lanes)) {
        uint64_t layout = description_layout(padded_format_size(call), words);
        store_pair(ring_word(start), call->site, kernel_entry());
        store_pair(ring_word(start) + 2, grid_high_and_module(),
                   layout << 32 | block_shape(block_width(), block_height()));
    }
    for (uint32_t at = my_rank(lanes) * FORMAT_CHUNK; at < call->format_size;
         at += lane_count(lanes) * FORMAT_CHUNK)
        store_pair(ring_word(start + (uint32_t)sizeof(struct description) + at),
                   format_word(call, at), format_word(call, at + 8));
}

/* All of `lanes` call this together. */
DEVICE_INLINE void write_record(const struct printf_call *call, uint32_t lanes)
{
    uint32_t words = largest_of_lanes(lanes, call->words);
    uint64_t head = 0;
    uint32_t plan = my_rank(lanes) ? 0 : reserve_record(call, lane_count(lanes), words, &head);
    plan = value_of_lane(lanes, plan, first_lane(lanes));
    if (plan == PLAN_LOST)
        return;

    /* Only the first lane writes the seal, so the others need only the low half of the head. */
    head |= value_of_lane(lanes, (uint32_t)head, first_lane(lanes));
    write_header(lanes, head, plan, words);
    uint32_t body = (uint32_t)head * RECORD_UNIT + (uint32_t)sizeof(struct record);
    if (plan & RECORD_DESCRIBED)
        write_description(call, lanes, body, words);

    struct lane_cursor cursor = {body + described_bytes(call, plan) + 8 * my_rank(lanes),
                                 8 * lane_count(lanes), words};
    copy_arguments(&cursor, call->args, call->argument_bytes);
    copy_strings(&cursor, call->format, call->args);
    sync_lanes(lanes);
    if (my_rank(lanes))
        return;
    store_release(ring_word((uint32_t)head * RECORD_UNIT), head ^ tap_state()->salt);
    atomic_raise(&counters()->sealed, head_step(0, lane_count(lanes)));
    if (plan & RECORD_FILES_SLOT) {
        /* Other warps may rely on the slot only now: before the seal, a fault could have lost the
         * record. */
        uint64_t *slot = &counters()->sites[plan >> PLAN_SLOT_SHIFT];
        store_release(slot, load_shared(slot) - SLOT_BEING_FILED);
    }
}

#endif
