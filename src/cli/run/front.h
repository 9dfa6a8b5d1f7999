/*
 * The front for the driver: a library of the driver's name that needs our library and then the
 * driver. Whoever loads it finds our hooks first, with no preload.
 */
#ifndef CUSCRIBE_CLI_RUN_FRONT_H
#define CUSCRIBE_CLI_RUN_FRONT_H

#include <limits.h>
#include <stdbool.h>

struct front {
    char library[PATH_MAX];
    char driver[PATH_MAX];
    bool has_short_name; /* libcuda.so is this driver too. */
};

/* Fills in the rest, given `library`. False if a program would find no driver. */
bool front_find_driver(struct front *front);

/* Writes libcuda.so.1, and perhaps libcuda.so, to a folder that exists. */
bool front_write(const struct front *front, const char *folder);

/* Puts a front in LD_LIBRARY_PATH, or says on stderr why not. */
void front_offer(void);

/* Takes the front of an outer `run` out of LD_LIBRARY_PATH. */
void front_withdraw(void);

#endif
