#include "silent.h"

#include "hot.h"
#include "session.h"

enum { SLOT_BITS = 10 };

/* Two threads may write one slot at once. Then the halves do not fit, and the look-up misses. */
static struct slot {
    _Atomic uint64_t kernel;
    _Atomic uint64_t handle_xor_kernel;
} slots[1 << SLOT_BITS];

static struct slot *slot_of(uint64_t handle)
{
    return &slots[handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SLOT_BITS)];
}

void silent_remember(uint64_t handle, uint64_t kernel)
{
    slot_of(handle)->kernel = kernel;
    slot_of(handle)->handle_xor_kernel = handle ^ kernel;
}

void silent_forget(uint64_t handle)
{
    silent_remember(handle, 0);
}

uint64_t silent_kernel(uint64_t handle)
{
    uint64_t kernel = slot_of(handle)->kernel;
    return (slot_of(handle)->handle_xor_kernel ^ kernel) == handle ? kernel : 0;
}

HOT_CODE __attribute__((flatten)) bool silent_launch(struct launch *launch, const void *handle,
                                                     const unsigned grid[3],
                                                     const unsigned block[3], CUstream stream)
{
    uint64_t kernel = silent_kernel((uintptr_t)handle);
    struct context *context = contexts_only();
    uint64_t key = stream ? (uintptr_t)stream : STREAM_LEGACY;
    if (!kernel || !context || open_captures || key == CU_STREAM_PER_THREAD)
        return false;
    struct event_launch event = {.context = context->id, .stream = key};
    struct launch_shape shape = {
        kernel, {grid[0], grid[1], grid[2]}, {block[0], block[1], block[2]}, 0, PRINTS_NEVER, 0};
    launch->queue = (struct queue){stream, key, context};
    launch->event = session_try_post_launch(&event, &shape);
    return launch->event != 0;
}
