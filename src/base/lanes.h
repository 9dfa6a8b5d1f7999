/* Tests the bytes of a short text 16 at a time, where a loop over each would cost as much as
 * parsing its line. */
#ifndef CUSCRIBE_LANES_H
#define CUSCRIBE_LANES_H

#include "span.h"

/* Comparing these with a character gives lanes of all ones or all zeros. */
typedef signed char lanes __attribute__((vector_size(16)));

/* The 16 bytes from offset `at`, or the text's last 16 if it ends sooner. It must have so many. */
static inline lanes lanes_at(struct span text, size_t at)
{
    lanes some;
    size_t last = text.size - sizeof some;
    memcpy(&some, text.data + (at < last ? at : last), sizeof some);
    return some;
}

static inline bool lanes_any(lanes found)
{
    uint64_t halves[2];
    memcpy(halves, &found, sizeof halves);
    return halves[0] | halves[1];
}

#endif
