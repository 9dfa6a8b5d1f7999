/* Reads from .eh_frame how to get from a function's frame to its caller's. */
#ifndef CUSCRIBE_UNWIND_RULE_H
#define CUSCRIBE_UNWIND_RULE_H

#include <stdbool.h>
#include <stdint.h>

/* The caller's stack pointer is DWARF's "canonical frame address", the CFA. */
struct unwind_rule {
    int32_t cfa_offset;
    int32_t return_at;          /* From the CFA; 0 if the stack cannot be followed from here. */
    int32_t frame_pointer_at;   /* From the CFA; 0 if the register still has the caller's value. */
    bool is_from_frame_pointer; /* The CFA is; else it is from the stack pointer. */
    bool is_outermost;          /* The function has no caller, as a thread's first. */

    /* GCC writes these two for a function that realigns the stack, as one with a CUtensorMap. */
    bool is_cfa_stored;          /* cfa_offset leads to a word that holds the CFA. */
    bool is_frame_pointer_chain; /* The frame pointer points to the caller's. */
};

/* For the instruction at `address` in a loaded object that has this .eh_frame_hdr. */
struct unwind_rule unwind_rule_at(const uint8_t *index, uintptr_t address);

#endif
