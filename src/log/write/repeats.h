/* Finds what log text repeats, on the bet that a line is the one above it with a few digits
 * changed. A general compressor indexes every byte, which is most of its time and gains little
 * here. */
#ifndef CUSCRIBE_LOG_REPEATS_H
#define CUSCRIBE_LOG_REPEATS_H

#include <stddef.h>
#include <stdint.h>

/* Deflate's limits, but for its length of 258, which breaks the pattern of the others. */
enum { REPEAT_SHORTEST = 3, REPEAT_LONGEST = 257, REPEAT_FARTHEST = 32768, DISTANCE_SYMBOLS = 30 };

/* A new byte is one token. A repeat is two: its length, and then its distance. That has its symbol
 * in the low half, and its remaining bits in the high half. */
enum {
    TOKEN_BYTE = 0,
    TOKEN_LENGTH = 256 - REPEAT_SHORTEST,
    TOKEN_DISTANCE = 512,
    TOKEN_KINDS = TOKEN_DISTANCE + DISTANCE_SYMBOLS,
    TOKEN_KIND_BITS = 16,
};

enum { MOST_TOKENS = 32768, REPEAT_PLACE_BITS = 12 };

/* Deflate writes a length or a distance as a symbol for its leading bits, and the rest as is. */
struct split {
    uint32_t symbol;
    uint32_t rest;
    uint32_t rest_bits;
};

static inline struct split split_number(uint32_t value, uint32_t leading_bits)
{
    uint32_t rest_bits = 31 - leading_bits - (uint32_t)__builtin_clz(value | 1U << leading_bits);
    return (struct split){(rest_bits << leading_bits) + (value >> rest_bits),
                          value & ((1U << rest_bits) - 1), rest_bits};
}

/* With the text and its size set, and the rest zero, it is ready for use. */
struct repeat_finder {
    const unsigned char *text;
    size_t size; /* Under 4 GiB. */
    size_t at;
    uint32_t places[1 << REPEAT_PLACE_BITS]; /* By the hash of the bytes there. */
};

/* Describes some of the text from `at` on, and moves `at` past it. Returns the number of tokens. */
size_t repeats_find(struct repeat_finder *finder, uint32_t tokens[MOST_TOKENS]);

#endif
