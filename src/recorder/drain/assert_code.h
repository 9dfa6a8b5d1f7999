/* Tells from a kernel's code whether a failed assert can be that kernel's. No code is read until an
 * assert has failed or an instruction has faulted. */
#ifndef CUSCRIBE_ASSERT_CODE_H
#define CUSCRIBE_ASSERT_CODE_H

#include "base/buffer.h"
#include "base/span.h"
#include "base/table.h"
#include "events.h"

/* Code that lies in no file is copied, until the copies take this many bytes. */
enum { MOST_COPIED_CODE = 256 << 20 };

/* A zeroed struct is ready for use. */
struct assert_code {
    struct table codes;
    struct table kernels;
    /* Each pair of kernel and code that `kernels` lists, to avoid duplicates. */
    struct table pairs;
    size_t copied;
    bool has_failed; /* Memory ran out, so a kernel may have code that is not listed. */
};

void assert_code_add(struct assert_code *known, const struct event_code *event, struct span tail);
void assert_code_add_kernel(struct assert_code *known, const struct event_kernel_code *event);

/* Appends the code with that id, unpacked, if it is a cubin and can still be read. */
void assert_code_read_cubin(const struct assert_code *known, uint64_t id, struct buffer *cubin);

/* How well a kernel's code fits a failed assert, from worst to best. Code that cannot be read gets
 * FIT_THIS_ASSERT, so that it is never ruled out. */
enum assert_fit { FIT_CANNOT_ASSERT, FIT_OTHER_ASSERTS, FIT_THIS_ASSERT };

enum assert_fit assert_code_fit(struct assert_code *known, uint64_t kernel, const char *symbol,
                                const char *file, const char *text);

/* Whether the kernel's module is known to have asserts, and to launch grids from the device. */
bool assert_code_launches_grids(struct assert_code *known, uint64_t kernel, const char *file,
                                const char *text);

#endif
