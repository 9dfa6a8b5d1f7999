/* The lines that match a pattern, each amid those that its own thread printed around it. */
#ifndef CUSCRIBE_QUERY_LINES_CONTEXT_H
#define CUSCRIBE_QUERY_LINES_CONTEXT_H

#include "query/query.h"

enum { CONTEXT_LIMIT = 1000 };

struct context_request {
    uint32_t lines;   /* Before and after, up to CONTEXT_LIMIT. */
    uint64_t matches; /* The most to give. */

    /* `after_gap` if the line does not follow on from the one before. */
    void (*emit)(void *context, const struct log_record *record, bool after_gap);
    void *context;
};

/* Goes by log, launch, block and thread. The query's filter must have a pattern. */
void context_lines(struct query *query, const struct context_request *request);

#endif
