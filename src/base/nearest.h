/* Finds the name that a mistyped one most likely stands for. */
#ifndef CUSCRIBE_BASE_NEAREST_H
#define CUSCRIBE_BASE_NEAREST_H

#include "span.h"

/* The caller sets `wanted`, zeroes the rest, and in the end frees `name`. */
struct nearest {
    struct span wanted;
    struct buffer name; /* The best so far; empty until one is offered. */
    size_t distance;
};

void nearest_offer(struct nearest *nearest, struct span name);

/* Whether the best name is close enough to be put forward as what was meant. */
bool nearest_is_close(const struct nearest *nearest);

#endif
