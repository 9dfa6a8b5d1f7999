/* Formats numbers for people to read. */
#ifndef CUSCRIBE_BASE_WORDS_H
#define CUSCRIBE_BASE_WORDS_H

#include <stdint.h>

/* Stands for the microseconds of a line that has no time. It is later than any real time. */
#define TIME_UNKNOWN (UINT64_C(1) << 62)

/* A short text, returned by value so that several can go into one printf(). */
struct words {
    char text[96];
};

struct words words_number(uint64_t value);                  /* 1,440,000 */
struct words words_count(uint64_t value, const char *noun); /* 1 launch, 2 launches */
struct words words_bytes(uint64_t value);                   /* 8.2 MiB */
struct words words_seconds(uint64_t microseconds);          /* 0.000125, or ? */
struct words words_utc(uint64_t nanoseconds);               /* 2026-01-02T03:04:05.000125Z */
struct words words_triple(const uint32_t value[3]);
struct words words_cuda_version(int version); /* 13.0 for 13000 */

/* A double in the fewest digits that read back as the same double: 0.1, 2.0, 1e-08, -inf or nan. It
 * never looks like an integer, so that a reader can tell the type. */
struct words words_shortest(double value);

#endif
