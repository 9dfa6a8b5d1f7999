#include "vector.h"

#include <stdint.h>

void *vector_grow(void *items, size_t item_size, size_t needed, size_t *capacity, bool *failed)
{
    size_t wanted = needed > 2 * *capacity ? needed : 2 * *capacity;
    void *grown = wanted <= PTRDIFF_MAX / item_size ? realloc(items, wanted * item_size) : NULL;
    if (!grown) {
        *failed = true;
        return items;
    }
    *capacity = wanted;
    return grown;
}
