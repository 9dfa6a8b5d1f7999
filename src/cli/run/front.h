/* The front: a generated library with the driver's name and no code, which depends on
 * libcuscribe.so and then on the real driver. A program that loads the driver by name gets the
 * front, and so finds our hooks first, with no preload. */
#ifndef CUSCRIBE_CLI_RUN_FRONT_H
#define CUSCRIBE_CLI_RUN_FRONT_H

#include <limits.h>
#include <stdbool.h>

struct front {
    char library[PATH_MAX];
    char driver[PATH_MAX];
    bool has_short_name; /* The loader also finds this driver under the name libcuda.so. */
};

/* Sets `driver` and `has_short_name`. Returns false if the loader finds no driver. */
bool front_find_driver(struct front *front);

/* Writes the front as libcuda.so.1, and as libcuda.so if `has_short_name`, to an existing
 * folder. */
bool front_write(const struct front *front, const char *folder);

/* Writes a front to the user's cache, and adds its folder to LD_LIBRARY_PATH. On failure, says why
 * on stderr. */
void front_add_to_path(void);

/* Takes the front of an outer `run` out of LD_LIBRARY_PATH. */
void front_remove_from_path(void);

#endif
