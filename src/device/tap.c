/*
 * The vprintf that is grafted into the application's cubins, and our own one-thread kernels.
 * scripts/build-tap compiles this to tap.ptx; tests compile it for the CPU.
 */
#include <stddef.h>

#include "machine.h"
#include "payload.h"
#include "record.h"
#include "reserve.h"

/* Stock printf returns the number of arguments, but no more than MOST_COUNTED_ARGUMENTS. */
enum { MOST_COUNTED_ARGUMENTS = 32 };

DEVICE_INLINE bool in_range(uint32_t axis, uint32_t index)
{
    return index >= tap_state()->low[axis] && index <= tap_state()->high[axis];
}

DEVICE_INLINE bool is_wanted(void)
{
    return in_range(0, block_x()) && in_range(1, block_y()) && in_range(2, block_z()) &&
           in_range(3, thread_x()) && in_range(4, thread_y()) && in_range(5, thread_z());
}

/* Returns the lanes that --block and --thread keep, and counts the others. */
DEVICE_INLINE uint32_t filter_lanes(uint32_t lanes)
{
    uint32_t wanted = lanes_where(lanes, is_wanted());
    if (wanted != lanes && lane_id() == first_lane(lanes))
        atomic_add(&counters()->filtered[block_x() % FILTER_COUNTERS], lane_count(lanes ^ wanted));
    return wanted;
}

/* Only lanes of one size class share a record, which lets them copy side by side. Each lane gets
 * the room of the largest payload, so a class has payloads of like size, and never so large that a
 * warp's would fill more than half the ring. */
DEVICE_INLINE uint32_t size_class(const struct printf_call *call)
{
    /* One local address is a different string in each thread. */
    if (is_thread_private(call->format) || call->words > tap_state()->mask / (2 * 8 * WARP_SIZE))
        return WARP_SIZE + lane_id();
    return call->words > MOST_SHORT_WORDS ? (uint32_t)__builtin_clz(call->words) : 0;
}

/* Neighbours with one format and call site share a record. Records go out in lane order, as stock
 * printf's do, because threads often build one row together. */
DEVICE_INLINE void write_records(const struct printf_call *call, uint32_t lanes)
{
    uint32_t alike = lanes_with_same(lanes, (uint64_t)call->format) &
                     lanes_with_same(lanes, call->site ^ (uint64_t)size_class(call) << 56);
    for (uint32_t left = lanes; left;) {
        uint32_t unlike = left & ~value_of_lane(lanes, alike, first_lane(left));
        uint32_t run = left & ((unlike & -unlike) - 1);
        if (run >> lane_id() & 1)
            write_record(call, run);
        left ^= run;
    }
}

/* Under --blame, reads each %s string before it is used. If that faults, a string_slot is left set,
 * and tells the recorder which printf it was. */
DEVICE_INLINE void watch_strings(const char *format, const char *args, uint64_t site)
{
    struct format_walk walk = {0, 0, 0, 0};
    for (const char *string; (string = next_string(&walk, format, args));) {
        if (is_on_chip(string))
            continue;
        uint32_t hash = (uint32_t)(uint64_t)string * 0x9e3779b1U;
        struct string_slot *slot = &control()->strings[(hash >> 24) % STRING_SLOTS];
        store_pair(&slot->string, (uint64_t)string, site);
        fence_system();
        while (walk.precision-- && *string)
            string++;
        store_pair(&slot->string, (uint64_t)string, 0);
    }
}

DEVICE_FUNCTION int __cuscribe_vprintf(const char *format, const void *args,
                                       uint64_t return_address)
{
    uint32_t lanes = lanes_where(active_lanes(), format != 0);
    if (!format)
        return -1;
    if (is_built_for_blame() && tap_state()->watches_strings)
        watch_strings(format, (const char *)args, return_address);

    struct format_walk walk = {0, 0, 0, 0};
    uint32_t words = measure_payload(&walk, format, (const char *)args);
    struct printf_call call = {format,           (const char *)args,  return_address,
                               walk.format_size, walk.argument_bytes, words};
    if (!tap_state()->control) {
        atomic_add(&tap_state()->unbound_calls, 1);
    } else {
        if (tap_state()->filters)
            lanes = filter_lanes(lanes);
        if (lanes >> lane_id() & 1)
            write_records(&call, lanes);
    }
    return (int)smaller(walk.argument_count, MOST_COUNTED_ARGUMENTS);
}

DEVICE_INLINE void write_marker(uint64_t key, uint64_t value)
{
    if (claim(sizeof(struct record), false) != NO_LOSS) {
        store_shared(&control()->has_lost_marker, 1);
        return;
    }
    uint64_t head = atomic_add(&counters()->head, head_step(sizeof(struct record), 0));
    uint64_t *record = ring_word((uint32_t)head * RECORD_UNIT);
    store_pair(record, ~(head ^ tap_state()->salt), value << 32);
    store_pair(record + 2, value >> 32 << FIELD_TIME, key);
    store_release(record, head ^ tap_state()->salt);
}

/* Tells the recorder that the work queued behind this kernel belongs to the launch with this event
 * number. */
DEVICE_KERNEL void __cuscribe_mark(uint64_t key)
{
    write_marker(key, grid_id());
}

/* Several streams may carry out the same bind request, even while the module's kernels run in
 * another stream. So a word that is already right is not written again. */
DEVICE_INLINE void copy_state(struct tap_state *to, const struct tap_state *from)
{
    for (uint32_t i = 0; i < offsetof(struct tap_state, unbound_calls) / sizeof(uint64_t); i++) {
        uint64_t word;
        __builtin_memcpy(&word, (const uint64_t *)from + i, sizeof word);
        if (load_shared((uint64_t *)to + i) != word)
            store_shared((uint64_t *)to + i, word);
    }
    __asm__ volatile(
        "" ::
            : "memory"); /* The compiler must not read the state before it is copied. */
}

DEVICE_KERNEL void __cuscribe_bind(struct bind_request request)
{
    uint64_t module = request.state.module;
    copy_state((struct tap_state *)request.target, &request.state);
    request.state.module = request.state.entry_distance = 0;
    copy_state(tap_state(), &request.state);
    if (load_shared(&((struct tap_state *)request.target)->unbound_calls))
        store_shared(&control()->has_run_unbound, 1);
    for (uint64_t i = 0; i < request.address_count; i++)
        write_marker(MARKER_OF_FUNCTION | module << 32 | i,
                     ((const uint64_t *)request.addresses)[i]);
    store_release(&control()->last_bound, module);
}

DEVICE_INLINE void look_around(struct probe *probe)
{
    for (uint32_t word = 0; word < PROBE_BANK_WORDS; word++)
        store_word(&probe->bank[word], word_before_parameters(8 * (word + 1)));
    store_word(&probe->time, clock_ns());
    store_release(&probe->grid_id, grid_id());
}

DEVICE_KERNEL void __cuscribe_probe(struct probe *probe)
{
    look_around(probe);
}

DEVICE_KERNEL void __cuscribe_probe_twin(struct probe *probe)
{
    look_around(probe);
}

#ifdef __CUDA__
/* Never launched. The driver's linker drops a function that no kernel calls. */
DEVICE_KERNEL void __cuscribe_keep(const char *format, const void *args, uint64_t site, int *result)
{
    *result = __cuscribe_vprintf(format, args, site);
}
#endif
