/* The numbers in printed text. */
#ifndef CUSCRIBE_QUERY_VALUES_NUMBER_H
#define CUSCRIBE_QUERY_VALUES_NUMBER_H

#include "base/span.h"

struct number {
    long double value; /* Holds any double and any 64-bit integer exactly. */
    bool is_integer;
};

/* The size of the decimal or hexadecimal number, nan or inf that the text starts with, or 0. */
size_t number_size(struct span text);

/* The value of exactly such a text. */
struct number number_parse(struct span text);

#endif
