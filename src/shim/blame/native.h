/* Walks the calling thread's machine stack. Only one thread at a time may call native_stack(). */
#ifndef CUSCRIBE_SHIM_BLAME_NATIVE_H
#define CUSCRIBE_SHIM_BLAME_NATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A program or library. The struct is valid until the next walk. */
struct native_object {
    uintptr_t bias;
    uint64_t version; /* See symbols/code_version.h. */
    char path[];
};

struct native_frame {
    uintptr_t address; /* Within the call instruction. */
    uint64_t key;      /* Differs between libraries that were mapped at one address. */
    const struct native_object *object;
};

/* Fills in the frames outside our own library, innermost first, and returns how many. The walk
 * stops before the first frame in the object that holds the address `boundary`, unless that is 0.
 * `*is_cut` tells that the walk reached neither that object nor the outermost frame. */
size_t native_stack(struct native_frame *frames, size_t most, uintptr_t boundary, bool *is_cut);

#endif
