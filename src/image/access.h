/* Tells from a machine instruction how it uses memory. NVIDIA does not publish the encoding: the
 * opcodes are those that nvdisasm shows for sm_75 to sm_120. */
#ifndef CUSCRIBE_IMAGE_ACCESS_H
#define CUSCRIBE_IMAGE_ACCESS_H

#include <stdbool.h>
#include <stdint.h>

#include "base/span.h"

enum { INSTRUCTION_SIZE = 16 };

struct memory_access {
    const char *kind;  /* `read`, `write` or `atomic`; NULL if unknown. */
    const char *space; /* `global`, `shared` or `local`; NULL if unknown, or if any can be meant. */
    /* The address is the stack pointer plus a constant, so no wild index can have made it. */
    bool is_in_frame;
};

/* Of the instruction at `offset` in a function's `text`. */
struct memory_access access_at(struct span text, uint64_t offset, unsigned sm);

#endif
