/* When each launch printed its first and its last line. */
#ifndef CUSCRIBE_QUERY_LINES_TIMELINE_H
#define CUSCRIBE_QUERY_LINES_TIMELINE_H

#include "query/query.h"

struct launch_slice {
    uint64_t lines, first, last;
    bool has_shape;
    uint32_t grid[3], block[3];
    uint32_t device;
    char stream[28]; /* Empty if it is not known. */
};

/* Uses the query's tally. All records go in before any slice comes out. */
void timeline_add(struct query *query, const struct log_record *record);

/* By log, kernel and number; valid until the next call. NULL after the last. */
const struct launch_slice *timeline_next(struct query *query, uint64_t *place, struct log_id *id);

#endif
