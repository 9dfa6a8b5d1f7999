/* Compares printed text, with some slack for the numbers in it. */
#ifndef CUSCRIBE_QUERY_DIFF_TOLERANCE_H
#define CUSCRIBE_QUERY_DIFF_TOLERANCE_H

#include "base/span.h"

struct tolerance {
    bool for_numbers;
    double absolute, relative;
    bool ignore_addresses;
};

bool texts_agree(struct span a, struct span b, const struct tolerance *tolerance);

#endif
