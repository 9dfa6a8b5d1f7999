/* The part of a log that belongs to one capture() in Python. The shim puts a number, the mark, on
 * each launch made during a capture, and the launch's note has that mark. */
#ifndef CUSCRIBE_QUERY_LINES_EXCERPT_H
#define CUSCRIBE_QUERY_LINES_EXCERPT_H

#include "query/query.h"

struct excerpt {
    struct query query;
    const struct table *marks;
    uint64_t lines, fifo_lines, lost, cut; /* Totals of the records returned so far. */
};

/* The keys of `marks` are the capture's marks; its values are ignored. It must outlast
 * the result. */
struct excerpt *excerpt_new(struct log_reader *logs, const struct filter *filter,
                            const struct table *marks);

/* The capture's next record, or NULL at the end. A record that cannot be tied to a launch by the
 * host is included, since it may be the capture's. */
const struct log_record *excerpt_next(struct excerpt *excerpt);

#endif
