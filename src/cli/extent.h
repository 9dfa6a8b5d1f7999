/* The smallest box that holds some blocks, or some threads. A zeroed struct holds none. */
#ifndef CUSCRIBE_EXTENT_H
#define CUSCRIBE_EXTENT_H

#include "output.h"

struct extent {
    bool known;
    struct selector box;
};

void extent_add(struct extent *extent, const uint32_t index[3], bool known);

/* `0-127,0,0`, as --block and --thread take it, or `?`. */
struct words words_extent(const struct extent *extent);

/* `{"low": [x, y, z], "high": [x, y, z]}`, or null. */
void json_extent(const char *key, const struct extent *extent);

#endif
