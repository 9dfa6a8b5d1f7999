/* Sizes and copies what one thread passed: its arguments, then the text of its strings. */
#ifndef CUSCRIBE_PAYLOAD_H
#define CUSCRIBE_PAYLOAD_H

#include "conversion.h"
#include "machine.h"

/* One byte past STRING_LIMIT is sent, from which the host can tell that the text was cut. */
enum { LONGEST_TEXT = STRING_LIMIT + 1, MOST_STRING_BYTES = 1 << 20 };

/* How far a walk over a format and its arguments has got. */
struct format_walk {
    uint32_t format_size; /* Bytes of the format that have been read. */
    uint32_t argument_bytes;
    uint32_t argument_count;
    uint32_t precision; /* Of the last conversion; a string need not have a NUL within it. */
};

DEVICE_INLINE uint32_t smaller(uint32_t a, uint32_t b)
{
    return a < b ? a : b;
}

DEVICE_INLINE uint32_t argument_half(const char *args, uint32_t offset)
{
    return *(const uint32_t *)(args + offset);
}

/* Steps over the arguments of the conversion that ended in `state`. */
DEVICE_INLINE void take_arguments(struct format_walk *walk, const char *args, uint32_t state,
                                  enum argument argument)
{
    walk->argument_bytes += 4 * scan_stars(state);
    walk->argument_count += scan_stars(state) + 1;
    if (state & SCAN_STAR_PRECISION) /* A negative precision means none, and is huge as unsigned. */
        walk->precision = smaller(argument_half(args, walk->argument_bytes - 4), LONGEST_TEXT);
    uint32_t size = argument == ARGUMENT_INT ? 4 : 8;
    walk->argument_bytes = ((walk->argument_bytes + size - 1) & -size) + size;
}

/* Walks on to the next %s that is not null, and returns its string; null at the format's end. A
 * call with no arguments has null for `args`. */
DEVICE_INLINE const char *next_string(struct format_walk *walk, const char *format,
                                      const char *args)
{
    uint32_t state = 0;
    while (walk->format_size < LONGEST_TEXT && format[walk->format_size]) {
        uint32_t c = (unsigned char)format[walk->format_size++];
        if (!state && c != '%')
            continue;
        uint32_t before = state;
        enum argument argument = scan_step(&state, c);
        if (!(before & SCAN_POINT))
            walk->precision = c == '.' ? 0 : LONGEST_TEXT;
        else if (c - '0' < 10)
            walk->precision = smaller(walk->precision * 10 + c - '0', LONGEST_TEXT);
        if (argument == ARGUMENT_NONE || !args)
            continue;
        take_arguments(walk, args, before, argument);
        const char *string = argument == ARGUMENT_STRING
                                 ? *(const char *const *)(args + walk->argument_bytes - 8)
                                 : 0;
        if (string)
            return string;
    }
    return 0;
}

/* Walks the whole format, and returns the payload's size in words. */
DEVICE_INLINE uint32_t measure_payload(struct format_walk *walk, const char *format,
                                       const char *args)
{
    uint32_t string_bytes = 0;
    for (const char *string; (string = next_string(walk, format, args));) {
        uint32_t size = 0;
        while (size < walk->precision && string[size])
            size++;
        string_bytes = smaller(string_bytes + size + 1, MOST_STRING_BYTES);
    }
    return (walk->argument_bytes + 7) / 8 + (string_bytes + 7) / 8;
}

/* Where a lane writes its next word. Offsets wrap with the ring's mask when they are used. */
struct lane_cursor {
    uint32_t offset;
    uint32_t stride;
    uint32_t words_left;
};

DEVICE_INLINE uint64_t *ring_word(uint32_t offset)
{
    return (uint64_t *)(tap_state()->control + RING_DATA_OFFSET + (offset & tap_state()->mask));
}

DEVICE_INLINE void put_word(struct lane_cursor *cursor, uint64_t word)
{
    store_word(ring_word(cursor->offset), word);
    cursor->offset += cursor->stride;
    cursor->words_left--;
}

DEVICE_INLINE void copy_arguments(struct lane_cursor *cursor, const char *args, uint32_t bytes)
{
    for (uint32_t at = 0; at < bytes; at += 8) {
        uint64_t high = at + 4 < bytes ? argument_half(args, at + 4) : 0;
        put_word(cursor, high << 32 | argument_half(args, at));
    }
}

/* Copies the strings word by word, and not string by string, so that lanes stay in step and their
 * writes coalesce. A string that another thread has lengthened since it was measured is cut at
 * `words_left`. */
DEVICE_INLINE void copy_strings(struct lane_cursor *cursor, const char *format, const char *args)
{
    struct format_walk walk = {0, 0, 0, 0};
    const char *string = 0;
    while (cursor->words_left) {
        uint64_t word = 0;
        for (uint32_t shift = 0; shift < 64; shift += 8) {
            if (!string && !(string = next_string(&walk, format, args)))
                break;
            uint32_t c = walk.precision ? (unsigned char)*string : 0;
            word |= (uint64_t)c << shift;
            walk.precision--;
            string = c ? string + 1 : 0;
        }
        put_word(cursor, word);
    }
}

#endif
