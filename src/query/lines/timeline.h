/* When each launch printed its first and its last line. */
#ifndef CUSCRIBE_QUERY_LINES_TIMELINE_H
#define CUSCRIBE_QUERY_LINES_TIMELINE_H

#include "query/query.h"

struct launch_slice {
    uint64_t lines, first, last;
    uint64_t bytes, first_run, last_run; /* Known only from a trail; see trail.h. */
    bool has_shape;                      /* `grid` alone is known if it is not zeros. */
    uint32_t grid[3], block[3];
    uint32_t device;
    char stream[28]; /* As in the `launch` note; empty if there was none. */
};

/* Takes over the query's tally. Add all records before the first timeline_next(). */
void timeline_add(struct query *query, const struct log_record *record);

static inline uint64_t timeline_hash(const struct log_id *id)
{
    return span_hash(id->kernel, id->number);
}

/* The slice of the record's launch, even one with no number, for the caller to add lines to. `hash`
 * is the launch's timeline_hash(). The slice is a value of the query's tally; see tally_at(). */
struct launch_slice *timeline_slice(struct query *query, const struct log_record *record,
                                    uint64_t hash);

/* The next launch that printed, by log, kernel and number, or NULL at the end. The slice is valid
 * until the next call. */
const struct launch_slice *timeline_next(struct query *query, uint64_t *place, struct log_id *id);

#endif
