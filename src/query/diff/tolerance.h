/* Compares printed text, and the numbers in it by their values. */
#ifndef CUSCRIBE_QUERY_DIFF_TOLERANCE_H
#define CUSCRIBE_QUERY_DIFF_TOLERANCE_H

#include "base/span.h"

struct tolerance {
    bool for_numbers; /* If false, numbers must be equal, though they may be spelled differently. */
    double absolute, relative;
    bool ignore_addresses;
};

bool texts_agree(struct span a, struct span b, const struct tolerance *tolerance);

#endif
