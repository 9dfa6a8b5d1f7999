/* NumPy's file format, version 1.0. */
#ifndef CUSCRIBE_CLI_RENDER_NPY_H
#define CUSCRIBE_CLI_RENDER_NPY_H

#include "query/values/tile.h"

/* As 64-bit integers if every element was printed as one, else as doubles. False with errno set. */
bool npy_write(const char *path, const struct tile *tile);

#endif
