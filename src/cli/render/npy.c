#include "npy.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

enum { PREAMBLE_SIZE = 10, HEADER_ALIGNMENT = 64, HEADER_ROOM = 512 };

/* NumPy's letter for the element type: float, signed or unsigned. A missing element is stored as
 * NaN, and so needs floats. */
static char type_of(const struct tile *tile)
{
    const struct spread *spread = &tile->spread;
    if (spread->has_reals || tile->missing || (spread->most > INT64_MAX && spread->least < 0))
        return 'f';
    return spread->most > INT64_MAX ? 'u' : 'i';
}

static void write_header(FILE *file, const struct shape *shape, char type)
{
    char text[HEADER_ROOM];
    int size = sprintf(text, "{'descr': '<%c8', 'fortran_order': False, 'shape': (", type);
    for (uint32_t axis = 0; axis < shape->rank; axis++)
        size += sprintf(text + size, "%" PRIu64 ",", shape->axes[axis].size);
    size += sprintf(text + size, ")}");
    int padded = ((PREAMBLE_SIZE + size) / HEADER_ALIGNMENT + 1) * HEADER_ALIGNMENT - PREAMBLE_SIZE;
    fprintf(file, "\x93NUMPY%c%c%c%c%-*s\n", 1, 0, padded & 0xff, padded >> 8, padded - 1, text);
}

static uint64_t bits_of(long double value, char type)
{
    if (type != 'f')
        return type == 'u' ? (uint64_t)value : (uint64_t)(int64_t)value;
    uint64_t bits;
    memcpy(&bits, &(double){(double)value}, sizeof bits);
    return bits;
}

bool npy_write(const char *path, const struct tile *tile)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    char type = type_of(tile);
    write_header(file, &tile->shape, type);
    for (uint64_t position = 0; position < tile->count; position++) {
        uint64_t bits = htole64(bits_of(tile_value(tile, position), type));
        fwrite_unlocked(&bits, sizeof bits, 1, file);
    }
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}
