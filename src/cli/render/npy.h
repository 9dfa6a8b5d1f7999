/* NumPy's file format, version 1.0. */
#ifndef CUSCRIBE_CLI_RENDER_NPY_H
#define CUSCRIBE_CLI_RENDER_NPY_H

#include "query/values/tile.h"

/* Writes the array as 64-bit integers if every element was printed as an integer, and otherwise as
 * doubles. Returns false, with errno set, on failure. */
bool npy_write(const char *path, const struct tile *tile);

#endif
