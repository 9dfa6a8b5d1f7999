/* Has the driver turn PTX, LTO IR and relocatable code into a cubin, ours included. */
#ifndef CUSCRIBE_SHIM_CUDA_LINKER_H
#define CUSCRIBE_SHIM_CUDA_LINKER_H

#include <stdbool.h>

#include "base/buffer.h"
#include "driver.h"

struct jit_rules {
    bool forces_ptx; /* A fatbin's cubins are overlooked. */
    bool forbids_ptx;
    bool forbids_others; /* Such as LTO IR. */
    bool is_unclear;     /* A variable has a value that CUDA does not document. */
};

/* As they stood at the first call, since the driver too reads its variables as it starts. */
struct jit_rules jit_rules(void);

/* As given to cuModuleLoadDataEx or cuLibraryLoadData. */
struct jit_options {
    unsigned count;
    int *names;
    void **values;
};

struct link_input {
    int type;
    const void *data;
    size_t size;
};

/* Needs a current context. `extra` is one more option to turn on, or 0. */
CUresult link_cubin(const struct link_input *inputs, size_t count, struct jit_options options,
                    int extra, struct buffer *cubin);

#endif
