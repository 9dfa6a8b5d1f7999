/* The ranges of numbers in a flag's value. */
#ifndef CUSCRIBE_RANGE_H
#define CUSCRIBE_RANGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Both bounds are inclusive. */
struct range {
    uint64_t low, high;
};

/* Takes `N`, `N-M`, `N-` or `*` off the front of the text. An open end is `most`. */
bool range_take(const char **text, uint64_t most, struct range *range);

enum { RANGE_LIMIT = 32 };

/* A set of numbers. A set with no ranges holds every number. */
struct ranges {
    size_t count;
    struct range ranges[RANGE_LIMIT];
};

/* Reads `N`, `N-M`, `N-` or `*`, or several with commas between. */
bool ranges_parse(const char *text, struct ranges *ranges);

bool ranges_overlap(const struct ranges *ranges, uint64_t low, uint64_t high);

#endif
