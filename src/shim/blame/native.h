/* Walks the calling thread's machine stack. One thread at a time may use this. */
#ifndef CUSCRIBE_SHIM_BLAME_NATIVE_H
#define CUSCRIBE_SHIM_BLAME_NATIVE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A program or library. It lasts until the next walk. */
struct native_object {
    uintptr_t bias;
    uint64_t version; /* See symbols/code_version.h. */
    char path[];
};

struct native_frame {
    uintptr_t address; /* Within the call instruction. */
    uint64_t key;      /* Differs between libraries that had one address at different times. */
    const struct native_object *object;
};

/* Fills in the frames outside our own library, innermost first, and returns how many. It stops
 * short of the first in the object that holds `boundary`, unless that is 0. `is_cut` tells that it
 * reached neither that nor the outermost frame. */
size_t native_stack(struct native_frame *frames, size_t most, uintptr_t boundary, bool *is_cut);

#endif
