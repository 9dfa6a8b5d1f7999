/* After a fault, libcuda asks the kernel module for each multiprocessor's error state, picks an
 * error code, and drops the rest. We read that reply as it passes, and send nothing. The layouts
 * are from NVIDIA's open kernel modules (nvos.h and ctrl83dedebug.h). */
#ifndef CUSCRIBE_SHIM_CUDA_WARP_ERRORS_H
#define CUSCRIBE_SHIM_CUDA_WARP_ERRORS_H

#include "driver.h"

struct warp_error {
    CUresult code; /* The error that libcuda makes of it. */
    uint64_t pc, address;
};

/* Begins to listen at the first call. Returns NULL, or why that cannot be done. */
const char *warp_errors_listen(void);

/* Gives the process's first warp error that has an exact instruction and address, if any. */
bool warp_errors_first(struct warp_error *error);

#endif
