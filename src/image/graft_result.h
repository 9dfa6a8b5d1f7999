/* A grafted cubin, and the functions in it that can print. */
#ifndef CUSCRIBE_GRAFT_RESULT_H
#define CUSCRIBE_GRAFT_RESULT_H

#include <stdint.h>

#include "base/buffer.h"

/* A function of the application that can reach vprintf and has a text section of its own. */
struct graft_function {
    char *name;
    uint32_t symbol; /* Its index in the original cubin's symbol table. */
    uint64_t size;
    bool is_kernel;
};

struct graft {
    struct buffer cubin;
    struct graft_function *functions;
    size_t function_count;
    uint32_t added_stack;   /* To what each kernel that can print is said to need. */
    bool has_growing_stack; /* Such a kernel may need more than is said. */
    bool has_line_table;
    bool has_addresses; /* Whether TAP_ADDRESSES and the return address could be provided. */
};

#endif
