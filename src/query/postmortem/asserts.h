/* One process's failed asserts, folded, with what their threads last printed. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_ASSERTS_H
#define CUSCRIBE_QUERY_POSTMORTEM_ASSERTS_H

#include "last_line.h"
#include "query/grid.h"
#include "query/query.h"

struct asserting_thread {
    struct asserting_thread *next;
    struct kept *launch; /* A line of the launch that printed `last`; NULL if none did. */
    struct last_line last;
};

/* All failures of one assert in one launch. */
struct failed_assert {
    struct failed_assert *next;
    const struct kept *note; /* The first. */
    struct repeats repeats;
    struct asserting_thread *first, *latest;
};

/* A zeroed struct holds none. */
struct asserts {
    struct failed_assert *first, *latest;
    size_t count;
    uint64_t left_out; /* Past the limit on different asserts. */
};

/* First all notes, and then, in a second pass, all lines. `threads` counts those that are followed,
 * over all processes. */
void asserts_add_note(struct query *query, struct asserts *asserts, size_t *threads,
                      const struct log_record *record);
void asserts_add_line(struct query *query, const struct log_record *record);

#endif
