/* How the tool and the library find each other, in build/ and wherever they are installed. */
#ifndef CUSCRIBE_ENVIRONMENT_LOCATE_H
#define CUSCRIBE_ENVIRONMENT_LOCATE_H

#include <limits.h>
#include <stdbool.h>

#define LIBRARY_NAME "libcuscribe.so"
#define DRIVER_LIBRARY "libcuda.so.1"

/* NVTX loads the one library that this variable names, and reports ranges to it. */
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

/* Finds the `cuscribe` executable, given the library's own path from dladdr(). A relative path is
 * taken from the current folder. */
bool locate_tool(const char *library_path, char path[PATH_MAX]);

/* Finds the library that belongs to the running executable. */
bool locate_library(char path[PATH_MAX]);

#endif
