/* The part of a log that launches with certain marks wrote; see shim/session/marks.h. */
#ifndef CUSCRIBE_QUERY_LINES_EXCERPT_H
#define CUSCRIBE_QUERY_LINES_EXCERPT_H

#include "query/query.h"

struct excerpt {
    struct query query;
    const struct table *marks;
    uint64_t lines, fifo_lines, lost, cut; /* Of the records given so far. */
};

/* `marks` has any value for each mark, and must outlast the result. */
struct excerpt *excerpt_new(struct log_reader *logs, const struct filter *filter,
                            const struct table *marks);

/* Also gives what cannot be tied to any launch of the host's, since it may be theirs. */
const struct log_record *excerpt_next(struct excerpt *excerpt);

#endif
