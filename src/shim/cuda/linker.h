/* The driver's JIT compiler and linker, which turn PTX, LTO IR and relocatable code into a cubin,
 * and the environment variables that govern them. */
#ifndef CUSCRIBE_SHIM_CUDA_LINKER_H
#define CUSCRIBE_SHIM_CUDA_LINKER_H

#include <stdbool.h>

#include "base/buffer.h"
#include "driver.h"

/* What CUDA_FORCE_PTX_JIT, CUDA_DISABLE_PTX_JIT and their general forms tell the driver. */
struct jit_rules {
    bool forces_ptx; /* The driver ignores a fatbin's cubins. */
    bool forbids_ptx;
    bool forbids_others; /* The driver compiles no LTO IR either. */
    bool is_unclear;     /* A variable has a value that CUDA does not document. */
};

/* The rules as of the first call of jit_rules(), since the driver too reads its variables only
 * once. */
struct jit_rules jit_rules(void);

/* JIT options, as given to cuModuleLoadDataEx or cuLibraryLoadData. */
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

/* The driver loads its compiler on first use, which registers exit handlers that free its memory
 * under any thread still compiling. `handler` is registered after those, and so runs before them.
 */
void linker_run_before_exit(void (*handler)(void));

/* link_cubin() needs a current context. `extra` is one more JIT option to turn on, or 0. */
CUresult link_cubin(const struct link_input *inputs, size_t count, struct jit_options options,
                    int extra, struct buffer *cubin);

#endif
