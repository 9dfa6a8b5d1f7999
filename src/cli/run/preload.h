/* Sets LD_PRELOAD, so that the programs that this process starts load libcuscribe.so. */
#ifndef CUSCRIBE_RUN_PRELOAD_H
#define CUSCRIBE_RUN_PRELOAD_H

#include <limits.h>
#include <stdbool.h>

/* preload_find_library() gives the path of libcuscribe.so, and preload_library() puts it in
 * LD_PRELOAD. On failure, both say why on stderr. */
bool preload_find_library(char path[PATH_MAX]);
bool preload_library(void);

/* Call after preload_library(). Has NVTX report its ranges to the library, unless a profiler has
 * already claimed them. */
void preload_register_with_nvtx(void);

void preload_remove_library(void);

/* Why the loader would ignore LD_PRELOAD for `command`, such as "statically linked" or "setuid"; or
 * NULL. */
const char *preload_obstacle(const char *command);

#endif
