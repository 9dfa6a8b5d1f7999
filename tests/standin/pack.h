/* Packs printf's arguments as nvcc does for a call of vprintf. */
#ifndef CUSCRIBE_PACK_H
#define CUSCRIBE_PACK_H

#include <stdarg.h>
#include <stdbool.h>
#include <string.h>

#include "conversion.h"

enum { MOST_PACKED_WORDS = 128 };

static inline bool is_float_letter(char letter)
{
    return strchr("aefgAEFG", letter);
}

/* Where the argument lies; moves `*end` past it. */
static inline size_t place_argument(size_t *end, enum argument argument)
{
    size_t size = argument < ARGUMENT_WIDE ? 4 : 8;
    size_t start = (*end + size - 1) & -size;
    *end = start + size;
    return start;
}

static inline void pack_arguments(uint64_t *packed, const char *format, va_list arguments)
{
    uint32_t state = 0;
    for (size_t end = 0; format && *format; format++) {
        enum argument argument = scan_step(&state, (unsigned char)*format);
        if (argument == ARGUMENT_NONE)
            continue;
        char *to = (char *)packed + place_argument(&end, argument);
        if (argument < ARGUMENT_WIDE)
            memcpy(to, &(int){va_arg(arguments, int)}, sizeof(int));
        else if (is_float_letter(*format))
            memcpy(to, &(double){va_arg(arguments, double)}, sizeof(double));
        else
            memcpy(to, &(uint64_t){va_arg(arguments, uint64_t)}, sizeof(uint64_t));
    }
}

/* For a function whose `...` follows `format`. */
#define PACK_ARGUMENTS(packed, format)              \
    do {                                            \
        va_list arguments_;                         \
        va_start(arguments_, format);               \
        pack_arguments(packed, format, arguments_); \
        va_end(arguments_);                         \
    } while (0)

#endif
