/* The short way for kernels that cannot print, which most launches are of. It takes no mutex and
 * asks the driver nothing, so it serves only while the answers are known beforehand. */
#ifndef CUSCRIBE_SILENT_H
#define CUSCRIBE_SILENT_H

#include "launch.h"

void silent_remember(uint64_t handle, uint64_t kernel);

/* Before the driver may give a handle to another kernel. */
void silent_forget(uint64_t handle);

/* The kernel's id, or 0 if it is not remembered as one that cannot print. */
uint64_t silent_kernel(uint64_t handle);

/* Does launch_begin()'s work and returns true, or leaves it to be done. */
bool silent_launch(struct launch *launch, const void *handle, const unsigned grid[3],
                   const unsigned block[3], CUstream stream);

#endif
