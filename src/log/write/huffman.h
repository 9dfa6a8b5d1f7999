/* The prefix codes of deflate (RFC 1951, 3.2.2). */
#ifndef CUSCRIBE_LOG_HUFFMAN_H
#define CUSCRIBE_LOG_HUFFMAN_H

#include <stddef.h>
#include <stdint.h>

/* Deflate allows 15 bits. With one less, any two tokens fit the word that is written at a time. */
enum { HUFFMAN_MOST_SYMBOLS = 288, HUFFMAN_LONGEST = 14 };

struct huffman_code {
    uint16_t bits; /* In the order in which they are written, lowest first. */
    uint16_t length;
};

/* Gives a length to every symbol, also to those with no count, since the counts may be a sample. */
void huffman_choose_lengths(const uint32_t *counts, size_t symbols, struct huffman_code *codes);

/* Fills in the bits that follow from the lengths. */
void huffman_assign_bits(struct huffman_code *codes, size_t symbols);

#endif
