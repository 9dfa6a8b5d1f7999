/* Reads and edits cubins: bytes in, bytes out, no CUDA calls. No input is trusted. */
#ifndef CUSCRIBE_CUBIN_H
#define CUSCRIBE_CUBIN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* The symbols of our vprintf and of its state, both in the tap's cubin and in a grafted cubin. */
#define TAP_FUNCTION "__cuscribe_vprintf"
#define TAP_STATE "__cuscribe_state"

/* A grafted cubin's array of 64-bit code addresses: each graft_function's in order, and then
 * TAP_FUNCTION's. */
#define TAP_ADDRESSES "__cuscribe_addresses"

/* A function of the application that can reach vprintf and has a text section of its own. */
struct graft_function {
    char *name;
    uint32_t symbol; /* The function's index in the original cubin's symbol table. */
    uint64_t size;
    bool is_kernel;
};

/* A grafted cubin, and the functions in it that can print. */
struct graft {
    struct buffer cubin;
    struct graft_function *functions; /* In order of `symbol`. */
    size_t function_count;
    uint64_t tap_size;    /* Of TAP_FUNCTION's code, if `has_addresses`. */
    uint32_t added_stack; /* Bytes added to the stated stack size of each kernel that can print. */
    bool has_growing_stack; /* Such a kernel may recurse or use alloca, and so outgrow that size. */
    bool has_line_table;
    bool has_addresses; /* The cubin has TAP_ADDRESSES, and the tap gets each return address. */
};

/* Whether vprintf is among the cubin's undefined symbols. */
bool cubin_imports_vprintf(const void *cubin, size_t size);

/* Whether the cubin is an object of an -rdc build, which must be linked before it is grafted. */
bool cubin_is_relocatable(const void *cubin, size_t size);

/* Lists the functions that can reach vprintf, and leaves `graft->cubin` empty. Returns NULL, or
 * what is wrong with the cubin; `graft` is then empty. */
const char *cubin_list_printers(const void *cubin, size_t size, struct graft *graft);

#define ASSERT_FUNCTION "__assertfail"

/* As cubin_list_printers(), for the functions that can reach ASSERT_FUNCTION. */
const char *cubin_list_asserters(const void *cubin, size_t size, struct graft *graft);

/*
 * Defines the cubin's vprintf as the tap's TAP_FUNCTION, whose third parameter then is the call's
 * return address, and lists the functions as cubin_list_printers() does. TAP_STATE starts as zeros.
 * Returns NULL, or why the cubin cannot be grafted; `graft` is then empty.
 */
const char *cubin_graft(const void *cubin, size_t size, const void *tap, size_t tap_size,
                        struct graft *graft);

void graft_free(struct graft *graft);

#endif
