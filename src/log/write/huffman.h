/* The prefix codes of deflate (RFC 1951, 3.2.2). */
#ifndef CUSCRIBE_LOG_HUFFMAN_H
#define CUSCRIBE_LOG_HUFFMAN_H

#include <stddef.h>
#include <stdint.h>

/* Deflate allows codes of 15 bits. With 13, any three tokens fit the 56 bits that are flushed at
 * once. */
enum { HUFFMAN_MOST_SYMBOLS = 288, HUFFMAN_LONGEST = 13 };

struct huffman_code {
    uint16_t bits; /* In the order in which they are written, lowest first. */
    uint16_t length;
};

/* Gives a code length to every symbol, even one with a count of 0, since the counts may be a
 * sample. */
void huffman_choose_lengths(const uint32_t *counts, size_t symbols, struct huffman_code *codes);

/* Fills in each code's `bits`, as the canonical code for the lengths. */
void huffman_assign_bits(struct huffman_code *codes, size_t symbols);

#endif
