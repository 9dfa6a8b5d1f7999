/* Two runs, and what comparing them found. */
#ifndef CUSCRIBE_DIFF_H
#define CUSCRIBE_DIFF_H

#include "diff_side.h"
#include "diff_text.h"

enum { SIDES = 2 };

struct difference {
    bool found;
    uint64_t began;                  /* When its launch first printed: in run A, if it did there. */
    uint64_t nth;                    /* Which of the thread's lines it is, from 1. */
    struct packed_line lines[SIDES]; /* Empty for a side that lacks the line. */
};

struct count {
    uint64_t all, differing;
};

struct diff {
    struct reading readings[SIDES];
    struct side sides[SIDES];
    struct tolerance tolerance;

    struct difference first, in_launch;
    uint64_t launch_began[SIDES];
    struct count launches, threads;
    uint64_t lines[SIDES];
};

/* Reads both sides to their end. */
void diff_compare(struct diff *diff);

void diff_print_text(const struct diff *diff);
void diff_print_json(const struct diff *diff);

#endif
