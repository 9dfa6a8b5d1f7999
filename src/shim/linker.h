/* Has the driver turn PTX, LTO IR and relocatable code into a cubin, ours included. */
#ifndef CUSCRIBE_LINKER_H
#define CUSCRIBE_LINKER_H

#include "base/buffer.h"
#include "driver.h"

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
