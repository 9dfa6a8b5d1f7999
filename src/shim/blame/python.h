/* Reads the calling thread's Python stack, in CPython 3.9 to 3.14. That needs no GIL: only the
 * thread itself changes its frames, and frames keep their code objects alive. Call python_find()
 * first, and the others from one thread at a time. */
#ifndef CUSCRIBE_SHIM_BLAME_PYTHON_H
#define CUSCRIBE_SHIM_BLAME_PYTHON_H

#include <stdint.h>

#include "base/buffer.h"

struct python_frame {
    const char *code;
    int offset;   /* Of the current instruction, in bytes. */
    uint64_t key; /* Differs between code objects that had one address. */
};

/* Returns an address in the interpreter's code, or 0 if the process has none that we can read. */
uintptr_t python_find(void);

/* Fills in the frames, innermost first, and returns how many. */
size_t python_stack(struct python_frame *frames, size_t most);

/* Appends the file and the function as UTF-8, each with a NUL, and returns the line, or 0. */
unsigned python_describe(const struct python_frame *frame, struct buffer *names);

#endif
