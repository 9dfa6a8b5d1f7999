/* What the device code needs from the machine, as PTX. cpu.h has the same for tests. */
#ifndef CUSCRIBE_GPU_H
#define CUSCRIBE_GPU_H

#include <stdbool.h>
#include <stdint.h>

#include "ring.h"

#define DEVICE_FUNCTION extern "C" __attribute__((device, noinline))
#define DEVICE_KERNEL extern "C" __attribute__((global))
#define DEVICE_VARIABLE(declaration)           \
    extern "C" {                               \
    __attribute__((device, used)) declaration; \
    }

/* The asm is volatile, so that a value is read where it is needed and holds no register
 * until then. */
#define SPECIAL_REGISTER(function, type, instruction, constraint) \
    DEVICE_INLINE type function(void)                             \
    {                                                             \
        type value;                                               \
        asm volatile(instruction : constraint(value));            \
        return value;                                             \
    }

SPECIAL_REGISTER(thread_x, uint32_t, "mov.u32 %0, %%tid.x;", "=r")
SPECIAL_REGISTER(thread_y, uint32_t, "mov.u32 %0, %%tid.y;", "=r")
SPECIAL_REGISTER(thread_z, uint32_t, "mov.u32 %0, %%tid.z;", "=r")
SPECIAL_REGISTER(block_x, uint32_t, "mov.u32 %0, %%ctaid.x;", "=r")
SPECIAL_REGISTER(block_y, uint32_t, "mov.u32 %0, %%ctaid.y;", "=r")
SPECIAL_REGISTER(block_z, uint32_t, "mov.u32 %0, %%ctaid.z;", "=r")
SPECIAL_REGISTER(block_width, uint32_t, "mov.u32 %0, %%ntid.x;", "=r")
SPECIAL_REGISTER(block_height, uint32_t, "mov.u32 %0, %%ntid.y;", "=r")
SPECIAL_REGISTER(lane_id, uint32_t, "mov.u32 %0, %%laneid;", "=r")
SPECIAL_REGISTER(active_lanes, uint32_t, "activemask.b32 %0;", "=r")
SPECIAL_REGISTER(grid_id, uint64_t, "mov.u64 %0, %%gridid;", "=l")
SPECIAL_REGISTER(clock_ns, uint64_t, "mov.u64 %0, %%globaltimer;", "=l")

/* The shim turns the 0 into a 1 for --blame. Otherwise the driver's compiler drops the code that
 * is_built_for_blame() guards, which would cost every call some spilled registers. */
SPECIAL_REGISTER(is_built_for_blame, uint32_t, "mov.u32 %0, " TAP_BLAME_SWITCH "0;", "=r")

/* The driver describes each launch in the bytes ahead of the kernel's parameters. */
DEVICE_INLINE uint64_t word_before_parameters(uint32_t distance)
{
    uint64_t address, value;
    asm volatile("cvta.param.u64 %0, %1;" : "=l"(address) : "l"((uint64_t)0));
    asm volatile("ld.u64 %0, [%1];" : "=l"(value) : "l"(address - distance));
    return value;
}

DEVICE_INLINE bool is_thread_private(const void *pointer)
{
    return __nvvm_isspacep_local(pointer);
}

/* Whether a pointer is to local or shared memory, whose addresses mean nothing to the host. */
DEVICE_INLINE bool is_on_chip(const void *pointer)
{
    return is_thread_private(pointer) || __nvvm_isspacep_shared(pointer);
}

DEVICE_INLINE uint32_t lanes_where(uint32_t lanes, bool condition)
{
    return __nvvm_vote_ballot_sync(lanes, condition);
}

DEVICE_INLINE uint32_t lanes_with_same(uint32_t lanes, uint64_t value)
{
    uint32_t same;
    asm volatile("match.any.sync.b64 %0, %1, %2;" : "=r"(same) : "l"(value), "r"(lanes));
    return same;
}

DEVICE_INLINE uint32_t value_of_lane(uint32_t lanes, uint32_t value, uint32_t lane)
{
    return __nvvm_shfl_sync_idx_i32(lanes, value, lane, 31);
}

DEVICE_INLINE void sync_lanes(uint32_t lanes)
{
    __nvvm_bar_warp_sync(lanes);
}

DEVICE_INLINE void pause_briefly(void)
{
    asm volatile("nanosleep.u32 4000;");
}

DEVICE_INLINE void fence_device(void)
{
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
}

DEVICE_INLINE void fence_system(void)
{
    asm volatile("fence.acq_rel.sys;" ::: "memory");
}

DEVICE_INLINE uint64_t load_shared(const uint64_t *at)
{
    uint64_t value;
    asm volatile("ld.volatile.global.u64 %0, [%1];" : "=l"(value) : "l"(at));
    return value;
}

DEVICE_INLINE void store_shared(uint64_t *at, uint64_t value)
{
    asm volatile("st.volatile.global.u64 [%0], %1;" : : "l"(at), "l"(value));
}

/* The host sees this store only after all earlier writes of this lane, and of lanes it synchronised
 * with. */
DEVICE_INLINE void store_release(uint64_t *at, uint64_t value)
{
    asm volatile("st.release.sys.global.u64 [%0], %1;" : : "l"(at), "l"(value) : "memory");
}

DEVICE_INLINE void store_word(uint64_t *at, uint64_t value)
{
    asm volatile("st.global.u64 [%0], %1;" : : "l"(at), "l"(value));
}

/* Stores two words in one bus transaction. */
DEVICE_INLINE void store_pair(uint64_t *at, uint64_t first, uint64_t second)
{
    asm volatile("st.global.v2.u64 [%0], {%1, %2};" : : "l"(at), "l"(first), "l"(second));
}

DEVICE_INLINE uint64_t atomic_add(uint64_t *at, uint64_t value)
{
    uint64_t old;
    asm volatile("atom.add.u64 %0, [%1], %2;" : "=l"(old) : "l"(at), "l"(value));
    return old;
}

/* An atomic add that returns nothing, so the warp does not wait for it. */
DEVICE_INLINE void atomic_raise(uint64_t *at, uint64_t value)
{
    asm volatile("red.global.add.u64 [%0], %1;" : : "l"(at), "l"(value));
}

DEVICE_INLINE uint64_t atomic_max(uint64_t *at, uint64_t value)
{
    uint64_t old;
    asm volatile("atom.global.max.u64 %0, [%1], %2;" : "=l"(old) : "l"(at), "l"(value));
    return old;
}

/* Stores `value` if the word is zero, and returns what it held. */
DEVICE_INLINE uint64_t atomic_claim(uint64_t *at, uint64_t value)
{
    uint64_t old;
    asm volatile("atom.global.cas.b64 %0, [%1], 0, %2;" : "=l"(old) : "l"(at), "l"(value));
    return old;
}

#endif
