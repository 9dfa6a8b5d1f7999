/* Where each kernel's code is, for a faulting instruction, and to tell whether a failed assert can
 * be that kernel's. No code is read until one of the two has happened. */
#ifndef CUSCRIBE_CODE_STORE_H
#define CUSCRIBE_CODE_STORE_H

#include "base/buffer.h"
#include "base/span.h"
#include "base/table.h"
#include "events.h"

/* Code that lies in no file is copied, until the copies take this many bytes. */
enum { MOST_COPIED_CODE = 256 << 20 };

/* A zeroed struct is ready for use. */
struct code_store {
    struct table codes;
    struct table kernels;
    /* Each pair of kernel and code that `kernels` lists, to avoid duplicates. */
    struct table pairs;
    size_t copied;
    bool has_failed; /* Memory ran out, so a kernel may have code that is not listed. */
};

void code_store_add(struct code_store *known, const struct event_code *event, struct span tail);
void code_store_add_kernel(struct code_store *known, const struct event_kernel_code *event);

/* Appends the code with that id, unpacked, if it is a cubin and can still be read. */
void code_store_read_cubin(const struct code_store *known, uint64_t id, struct buffer *cubin);

/* How well a kernel's code fits a failed assert, from worst to best. Code that cannot be read gets
 * FIT_THIS_ASSERT, so that it is never ruled out. */
enum assert_fit { FIT_CANNOT_ASSERT, FIT_OTHER_ASSERTS, FIT_THIS_ASSERT };

enum assert_fit code_store_fit_assert(struct code_store *known, uint64_t kernel, const char *symbol,
                                      const char *file, const char *text);

/* Whether the kernel's module is known to have asserts, and to launch grids from the device. */
bool code_store_launches_grids(struct code_store *known, uint64_t kernel, const char *file,
                               const char *text);

#endif
