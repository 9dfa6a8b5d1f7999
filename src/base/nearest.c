#include "nearest.h"

#include <ctype.h>

enum { WANTED_LIMIT = 128 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* The fewest edits that turn `wanted` into some part of `name`, in either case. A part will do,
 * because people leave out namespaces and suffixes. */
static size_t distance_to_part(struct span wanted, struct span name)
{
    size_t size = least(wanted.size, WANTED_LIMIT), row[WANTED_LIMIT + 1], best = size;
    for (size_t i = 0; i <= size; i++)
        row[i] = i;
    for (size_t at = 0; at < name.size; at++) {
        for (size_t i = 1, diagonal = 0; i <= size; i++) {
            size_t replaced = diagonal + (tolower((unsigned char)wanted.data[i - 1]) !=
                                          tolower((unsigned char)name.data[at]));
            diagonal = row[i];
            row[i] = least(replaced, least(row[i], row[i - 1]) + 1);
        }
        best = least(best, row[size]);
    }
    return best;
}

void nearest_offer(struct nearest *nearest, struct span name)
{
    size_t distance = distance_to_part(nearest->wanted, name);
    if (!nearest->name.size || distance < nearest->distance ||
        (distance == nearest->distance && name.size < nearest->name.size)) {
        nearest->distance = distance;
        span_assign(&nearest->name, name);
    }
}
