/*
 * Lines that differ only in their numbers have one shape. Within a shape, a number on which most
 * lines agree (an iteration, a phase, how many lines came before) sets apart those that do not; one
 * on which they do not agree (an index, a result) is ignored.
 */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_OUTLINE_H
#define CUSCRIBE_QUERY_POSTMORTEM_OUTLINE_H

#include "last_line.h"

enum { TRAITS = 12 };

struct outline {
    uint64_t shape;
    uint64_t traits[TRAITS];
};

struct outline outline_of(const struct last_line *last);

/* Boyer and Moore's majority vote, for each trait. A zeroed struct has had no voters. */
struct election {
    uint64_t voters;
    uint64_t leaders[TRAITS], leads[TRAITS];
};

void election_vote(struct election *election, const struct outline *outline);

/* The same for lines of one shape that part from a clear majority in the same traits. */
uint64_t election_party(const struct election *election, const struct outline *outline);

#endif
