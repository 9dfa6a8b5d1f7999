/*
 * Compresses log text to a raw deflate stream (RFC 1951), which any gzip reads.
 *
 * It is written by hand for speed, as compression limits how fast lines can be logged. A general
 * compressor indexes every byte. This one bets that a line is the one above it with a few digits
 * changed, and mostly beats libdeflate and ISA-L in both speed and size. docs/performance.md has
 * the figures.
 */
#ifndef CUSCRIBE_LOG_WRITE_DEFLATE_H
#define CUSCRIBE_LOG_WRITE_DEFLATE_H

#include <stdint.h>

#include "base/span.h"

/* Deflate's limits. It also allows a length of 258, which is left out because its code is
 * irregular. */
enum { REPEAT_SHORTEST = 3, REPEAT_LONGEST = 257, REPEAT_FARTHEST = 32768, DISTANCE_SYMBOLS = 30 };

enum { MOST_TOKENS = 128 * 1024, REPEAT_PLACE_BITS = 12 };

/* The state of the search for repeats, which lasts from one deflate block to the next. */
struct repeat_finder {
    const unsigned char *text;
    size_t size;
    size_t at;                               /* The text before this offset is done. */
    uint32_t places[1 << REPEAT_PLACE_BITS]; /* By a hash of 8 bytes, where they were last seen. */
};

/* One thread's working space. It need not be initialised. */
struct deflater {
    struct repeat_finder finder;
    uint16_t tokens[MOST_TOKENS];
};

/* Appends the compressed form of `text`, which may hold any bytes and must be under 4 GiB. */
void deflate_text(struct deflater *deflater, struct span text, struct buffer *out);

#endif
