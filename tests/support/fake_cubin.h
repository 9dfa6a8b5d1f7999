/* Builds cubins with the structure of real ones and no real code, so that tests need no nvcc. */
#ifndef CUSCRIBE_FAKE_CUBIN_H
#define CUSCRIBE_FAKE_CUBIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

#define FAKE_SOURCE_FILE "fake.cu"

enum { FAKE_CALL_LIMIT = 4, FAKE_TEXT_SIZE = 256, FAKE_TAP_FRAME = 56, FAKE_TAP_REGISTERS = 24 };

/* Each function has a few real instructions that use memory, from this offset on. */
enum { FAKE_ACCESSES_OFFSET = 0x40 };

struct fake_function {
    const char *name;
    /* Other functions, or imports such as "vprintf". Naming a kernel takes its address. */
    const char *calls[FAKE_CALL_LIMIT];
    const char *variable; /* A global variable that it defines and uses, or NULL. */
    uint32_t variable_size;
    uint32_t stack;     /* A kernel's stack size, or a device function's frame. */
    uint32_t registers; /* 0 for 32. */
    uint32_t line;      /* Of its first half; the second half is on the next. 0 for none. */
    bool is_kernel;
    bool calls_through_pointer;
    bool has_address_taken;
    bool reads_block_z; /* Then it also lists a warp-wide instruction, its first. */
};

/* Fills an empty buffer. Function i gets symbol i + 1. */
void fake_cubin(struct buffer *out, unsigned sm, const struct fake_function *functions,
                size_t count);

/* A tap with TAP_FUNCTION, TAP_STATE and one kernel; before sm_90, as in a real one, a routine too.
 */
void fake_tap(struct buffer *out, unsigned sm, uint32_t state_size);

#endif
