/*
 * Our vprintf needs more of a GPU thread's stack than stock's. Where a cubin states what a kernel
 * needs, the graft adds to that, and the driver raises the context's limit at the launch. Recursion
 * and alloca depend on the limit alone, so once such code can print, we keep the limit higher than
 * stock's by our frame. Either way the application is told the limit that stock CUDA would have.
 */
#ifndef CUSCRIBE_SHIM_CODE_STACK_LIMIT_H
#define CUSCRIBE_SHIM_CODE_STACK_LIMIT_H

#include "modules.h"

/* Raises the limit for `graft` at its load. Setting a limit waits for the GPU, which a load may do
 * and a launch must not. */
void stack_limit_note_graft(struct cuda_context *context, const struct graft *graft);

/* Adds our margin in a context whose limit is stock's: the context is new, or the application has
 * just set the limit. */
void stack_limit_fit(struct cuda_context *context);

/* Accounts for the stack that `kernel` needs with and without the graft. Call before it is launched
 * or put in a graph. A kernel with no graft matters only while our vprintf keeps the context's
 * limit above stock's. */
void stack_limit_note_kernel(struct cuda_context *context, struct kernel_info kernel,
                             const void *handle);

/* What stock CUDA would answer where the driver answers `limit`. */
size_t stack_limit_on_stock(const struct cuda_context *context, size_t limit);

#endif
