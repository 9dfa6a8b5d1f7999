/* What gpu.h provides, for running the device code on CPU threads. Tests define the functions. */
#ifndef CUSCRIBE_CPU_H
#define CUSCRIBE_CPU_H

#include <stdbool.h>
#include <stdint.h>

#include "buffers.h"
#include "ring.h"

#define DEVICE_FUNCTION
#define DEVICE_KERNEL

int __cuscribe_vprintf(const char *format, const void *args, uint64_t return_address);
void __cuscribe_bind(struct bind_request request);
void __cuscribe_mark(uint64_t key);
void __cuscribe_probe(struct probe *probe);
void __cuscribe_probe_twin(struct probe *probe);
void __cuscribe_print_buffer(struct buffer_request request);
void __cuscribe_check_buffer(struct buffer_request request);

/* The TAP_STATE of the module that the calling thread runs in. */
struct tap_state *tap_state(void);

uint32_t thread_x(void);
uint32_t thread_y(void);
uint32_t thread_z(void);
uint32_t block_x(void);
uint32_t block_y(void);
uint32_t block_z(void);
uint32_t block_width(void);
uint32_t block_height(void);
uint32_t lane_id(void);
uint64_t grid_id(void);
uint64_t clock_ns(void);
uint64_t word_before_parameters(uint32_t distance);
bool is_thread_private(const void *pointer);
void pause_briefly(void);

uint32_t active_lanes(void);
uint32_t lanes_where(uint32_t lanes, bool condition);
uint32_t lanes_with_same(uint32_t lanes, uint64_t value);
uint32_t value_of_lane(uint32_t lanes, uint32_t value, uint32_t lane);
void sync_lanes(uint32_t lanes);

static inline bool is_built_for_blame(void)
{
    return true;
}

static inline bool is_on_chip(const void *pointer)
{
    return is_thread_private(pointer);
}

/* The fences do nothing, because the atomics below are already sequentially consistent. */
static inline void fence_system(void)
{
}

static inline void fence_device(void)
{
}

// NOLINTBEGIN(readability-non-const-parameter): the check misses writes by atomic builtins.

static inline uint64_t load_shared(const uint64_t *at)
{
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);
}

static inline void store_shared(uint64_t *at, uint64_t value)
{
    __atomic_store_n(at, value, __ATOMIC_SEQ_CST);
}

static inline void store_release(uint64_t *at, uint64_t value)
{
    __atomic_store_n(at, value, __ATOMIC_RELEASE);
}

/* Even a plain store is atomic, because the ring's reader looks for seals in words that are being
 * written. */
static inline void store_word(uint64_t *at, uint64_t value)
{
    __atomic_store_n(at, value, __ATOMIC_RELAXED);
}

static inline void store_pair(uint64_t *at, uint64_t first, uint64_t second)
{
    store_word(at + 1, second);
    store_release(at, first);
}

static inline uint64_t atomic_add(uint64_t *at, uint64_t value)
{
    return __atomic_fetch_add(at, value, __ATOMIC_SEQ_CST);
}

static inline void atomic_raise(uint64_t *at, uint64_t value)
{
    atomic_add(at, value);
}

static inline uint64_t atomic_max(uint64_t *at, uint64_t value)
{
    uint64_t old = load_shared(at);
    while (old < value &&
           !__atomic_compare_exchange_n(at, &old, value, true, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
        ;
    return old;
}

static inline uint64_t atomic_claim(uint64_t *at, uint64_t value)
{
    uint64_t old = 0;
    __atomic_compare_exchange_n(at, &old, value, false, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
    return old;
}

// NOLINTEND(readability-non-const-parameter)

#endif
