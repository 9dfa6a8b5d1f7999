/* Where one launch came from, as --blame records it: who made it, and what ran just ahead of it. A
 * log can say that of any number of launches, so it is read in a pass of its own, once the launch
 * in question is known. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_ORIGIN_H
#define CUSCRIBE_QUERY_POSTMORTEM_ORIGIN_H

#include "callers.h"
#include "evidence.h"

/* Takes a pass over the notes of the log that the query has turned to, and returns who made
 * `subject`; `is_the_node` is as for callers_read(). Appends the launches just ahead of it to
 * `before`, the oldest first, and puts who made each into `before_callers`. */
struct caller origin_read(struct query *query, const struct suspect *subject, bool is_the_node,
                          struct suspects *before, struct caller before_callers[LOG_MOST_BEFORE]);

#endif
