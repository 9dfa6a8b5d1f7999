/*
 * The kernels that print a buffer, and that compare a watched buffer with its shadow. They only
 * read the application's memory. scripts/build-tap compiles this to buffers.ptx; tests compile it
 * for the CPU.
 */
#include "buffers.h"

#include "machine.h"
#include "record.h"

#ifdef __CUDA__
DEVICE_VARIABLE(struct lease_state __cuscribe_leases[MOST_LEASES])
#endif

#define NO_INDEX UINT32_MAX

DEVICE_INLINE uint32_t thread_in_grid(void)
{
    return block_x() * block_width() + thread_x();
}

DEVICE_INLINE struct lease_state *lease_of(const struct buffer_request *request)
{
    return (struct lease_state *)request->lease_state;
}

DEVICE_INLINE bool lease_has_ended(const struct buffer_request *request)
{
    return request->lease && load_shared(&lease_of(request)->ended) >= request->lease;
}

/* Every writer stores the same values, so this module needs no bind kernel. */
DEVICE_INLINE void bind_to_ring(const struct buffer_request *request)
{
    struct tap_state *state = tap_state();
    state->control = request->state.control;
    state->counters = request->state.counters;
    state->salt = request->state.salt;
    state->timeout = request->state.timeout;
    state->mask = request->state.mask;
    state->drops_when_full = request->state.drops_when_full;
    state->module = BUFFERS_MODULE;
}

DEVICE_INLINE void write_payloads(const struct buffer_request *request, enum buffer_record kind,
                                  const void *payload, uint32_t size, uint32_t lanes)
{
    /* A word that stays 0 serves as the empty format, since our PTX holds no constant data. */
    struct printf_call call = {(const char *)&tap_state()->unbound_calls,
                               (const char *)payload,
                               (uint64_t)request->buffer * BUFFER_RECORDS + kind,
                               0,
                               size,
                               size / 8};
    write_record(&call, lanes);
}

DEVICE_INLINE uint64_t load_element(uint64_t address, uint32_t size)
{
    return size == 8   ? *(const uint64_t *)address
           : size == 4 ? *(const uint32_t *)address
           : size == 2 ? *(const uint16_t *)address
                       : *(const uint8_t *)address;
}

DEVICE_KERNEL void __cuscribe_print_buffer(struct buffer_request request)
{
    bind_to_ring(&request);
    bool is_freed = lease_has_ended(&request);
    if (!thread_in_grid() && (is_freed || request.notice)) {
        struct buffer_notice_payload notice = {request.bracket,
                                               is_freed ? (uint32_t)NOTICE_FREED : request.notice,
                                               is_freed ? 0 : request.count, 0};
        write_payloads(&request, BUFFER_NOTICE, &notice, sizeof notice, 1);
    }
    if (is_freed || request.is_notice_only)
        return;
    for (uint32_t index = thread_in_grid(); index < request.count; index += request.threads) {
        uint32_t left = request.count - (index - lane_id());
        uint64_t bits = load_element(request.address + (uint64_t)index * request.element_size,
                                     request.element_size);
        struct buffer_element element = {
            request.bracket, index, {(uint32_t)bits, (uint32_t)(bits >> 32)}};
        write_payloads(&request, BUFFER_ELEMENT, &element, sizeof element,
                       left < WARP_SIZE ? (1U << left) - 1 : UINT32_MAX);
    }
}

/* The changes of one kind that a thread has found. */
struct finds {
    uint32_t count;
    uint32_t first;
};

/* Has a field for each change_kind, since an indexed array would lie in local memory. */
struct thread_finds {
    struct finds any, nans, infinities;
    struct old_and_new first;
};

DEVICE_INLINE void add_find(struct finds *finds, uint32_t index)
{
    finds->count++;
    finds->first = smaller(finds->first, index);
}

/* Word `word` of the buffer. A word that is misaligned, or is the last and only partly the
 * buffer's, is put together from its elements. */
DEVICE_INLINE uint64_t load_word(const struct buffer_request *request, uint32_t word)
{
    uint64_t start = request->address + (uint64_t)word * 8;
    uint64_t left = (uint64_t)request->count * request->element_size - (uint64_t)word * 8;
    if (left >= 8 && start % 8 == 0)
        return *(const uint64_t *)start;
    uint64_t bits = 0;
    for (uint32_t at = 0; at < 8 && at < left; at += request->element_size)
        bits |= load_element(start + at, request->element_size) << 8 * at;
    return bits;
}

DEVICE_INLINE void compare_words(const struct buffer_request *request, uint32_t word,
                                 struct old_and_new words, struct thread_finds *found)
{
    uint32_t size = request->element_size;
    uint64_t mask = UINT64_MAX >> (64 - 8 * size);
    for (uint32_t at = 0, index = word * (8 / size); at < 8; at += size, index++) {
        struct old_and_new element = {words.old_bits >> 8 * at & mask,
                                      words.new_bits >> 8 * at & mask};
        if (element.old_bits == element.new_bits)
            continue;
        if (!found->any.count)
            found->first = element;
        add_find(&found->any, index);
        enum change_kind kind = kind_of_value(element.new_bits, size, request->special);
        if (kind == kind_of_value(element.old_bits, size, request->special))
            continue;
        if (kind == CHANGE_TO_NAN)
            add_find(&found->nans, index);
        if (kind == CHANGE_TO_INFINITY)
            add_find(&found->infinities, index);
    }
}

/* Adds the warp's finds to the lease's, by one lane, since atomics on one word take turns. Returns
 * the warp's first index. */
DEVICE_INLINE uint32_t pool_finds(struct lease_state *lease, enum change_kind kind,
                                  struct finds finds)
{
    if (!lanes_where(UINT32_MAX, finds.count))
        return NO_INDEX;
    for (uint32_t step = WARP_SIZE / 2; step; step /= 2) {
        finds.count += value_of_lane(UINT32_MAX, finds.count, lane_id() ^ step);
        finds.first =
            smaller(finds.first, value_of_lane(UINT32_MAX, finds.first, lane_id() ^ step));
    }
    if (!lane_id()) {
        atomic_add(&lease->counts[kind], finds.count);
        atomic_max(&lease->inverted_firsts[kind], ~finds.first);
    }
    return finds.first;
}

/* Run by one lane of the check's last warp. */
DEVICE_INLINE void report_change(const struct buffer_request *request)
{
    struct lease_state *lease = lease_of(request);
    store_shared(&lease->finished_warps, 0);
    store_shared(&lease->armed, request->lease);
    if (!load_shared(&lease->counts[CHANGE_ANY]))
        return;
    struct buffer_change change;
    change.bracket = request->bracket;
    change.is_earlier = (uint32_t)request->is_earlier;
    for (uint32_t kind = 0; kind < CHANGE_KINDS; kind++) {
        change.counts[kind] = (uint32_t)load_shared(&lease->counts[kind]);
        change.firsts[kind] = ~(uint32_t)load_shared(&lease->inverted_firsts[kind]);
        store_shared(&lease->counts[kind], 0);
        store_shared(&lease->inverted_firsts[kind], 0);
    }
    uint32_t thread = change.firsts[CHANGE_ANY] / (8 / request->element_size) % request->threads;
    const struct old_and_new *first =
        &((const struct warp_firsts *)request->watch_memory)->of_warp[thread / WARP_SIZE];
    uint64_t old_bits = load_shared(&first->old_bits), new_bits = load_shared(&first->new_bits);
    change.old_bits[0] = (uint32_t)old_bits;
    change.old_bits[1] = (uint32_t)(old_bits >> 32);
    change.new_bits[0] = (uint32_t)new_bits;
    change.new_bits[1] = (uint32_t)(new_bits >> 32);
    bind_to_ring(request);
    write_payloads(request, BUFFER_CHANGE, &change, sizeof change, 1);
}

/* A watch's first check only fills the shadow. The shim lets no two checks of a watch overlap. */
DEVICE_KERNEL void __cuscribe_check_buffer(struct buffer_request request)
{
    if (!request.count || lease_has_ended(&request))
        return;
    struct lease_state *lease = lease_of(&request);
    struct warp_firsts *firsts = (struct warp_firsts *)request.watch_memory;
    uint64_t *shadow = (uint64_t *)(firsts + 1);
    bool is_armed = load_shared(&lease->armed) == request.lease;
    uint32_t word_count = (uint32_t)(((uint64_t)request.count * request.element_size + 7) / 8);
    struct thread_finds found = {{0, NO_INDEX}, {0, NO_INDEX}, {0, NO_INDEX}, {0, 0}};
    for (uint32_t word = thread_in_grid(); word < word_count; word += request.threads) {
        struct old_and_new words = {is_armed ? shadow[word] : 0, load_word(&request, word)};
        if (is_armed && words.old_bits == words.new_bits)
            continue;
        shadow[word] = words.new_bits;
        if (is_armed)
            compare_words(&request, word, words, &found);
    }
    uint32_t first = pool_finds(lease, CHANGE_ANY, found.any);
    pool_finds(lease, CHANGE_TO_NAN, found.nans);
    pool_finds(lease, CHANGE_TO_INFINITY, found.infinities);
    if (found.any.count && found.any.first == first) {
        struct old_and_new *own = &firsts->of_warp[thread_in_grid() / WARP_SIZE];
        store_shared(&own->old_bits, found.first.old_bits);
        store_shared(&own->new_bits, found.first.new_bits);
    }
    /* The two fences let the warp that counts itself last see what all the others have written. */
    if (first != NO_INDEX)
        fence_device();
    sync_lanes(UINT32_MAX);
    if (lane_id() || atomic_add(&lease->finished_warps, 1) + 1 < request.threads / WARP_SIZE)
        return;
    fence_device();
    report_change(&request);
}
