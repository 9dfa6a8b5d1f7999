/*
 * Copies the arguments of a launch or a graph node into a FACT_ARGUMENTS.
 *
 * The application's pointers are followed only once the driver has accepted the call, and so has
 * followed them itself. At any other time the copy is made by a system call, which cannot crash.
 */
#ifndef CUSCRIBE_SHIM_CODE_ARGUMENTS_H
#define CUSCRIBE_SHIM_CODE_ARGUMENTS_H

#include "parameters.h"

/* The two forms in which CUDA takes arguments: `kernelParams`, and `extra`. */
struct argument_source {
    void *const *pointers;
    void *const *extra;
};

/* arguments_add_accepted() follows the pointers, and arguments_add_unchecked() copies by the system
 * call. Both add nothing if `layout` is NULL or its `id` is 0, or if any argument cannot be had.
 * `begun` is the number of the last event before the launch call, or 0 for a node. */
void arguments_add_accepted(struct fact_builder *facts, const struct parameter_layout *layout,
                            struct argument_source source, uint64_t begun);
void arguments_add_unchecked(struct fact_builder *facts, const struct parameter_layout *layout,
                             struct argument_source source, uint64_t begun);

#endif
