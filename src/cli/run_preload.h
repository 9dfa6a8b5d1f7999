/* Gets the library into the programs that this process starts. */
#ifndef CUSCRIBE_RUN_PRELOAD_H
#define CUSCRIBE_RUN_PRELOAD_H

#include <stdbool.h>

/* Adds the library to LD_PRELOAD. On failure, says why on stderr. */
bool preload_library(void);

/* "statically linked", "setuid" or the like if the command cannot be preloaded, or else NULL. */
const char *preload_obstacle(const char *command);

#endif
