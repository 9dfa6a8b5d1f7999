/* Keeps the open NVTX ranges. NVTX reports them to the library that NVTX_INJECTION64_PATH names. */
#ifndef CUSCRIBE_SHIM_BLAME_NVTX_H
#define CUSCRIBE_SHIM_BLAME_NVTX_H

#include <stddef.h>

enum { NVTX_NAMES_SIZE = 1024 };

/* Writes the names of the ranges that are open around the calling thread, oldest first and each
 * with a NUL, and returns their size. If not all fit, the newest are kept. */
size_t nvtx_open_ranges(char names[NVTX_NAMES_SIZE]);

#endif
