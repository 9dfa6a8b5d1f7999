/* As grep -C, but a match's context is the lines that its own thread printed before and after. */
#ifndef CUSCRIBE_QUERY_LINES_CONTEXT_H
#define CUSCRIBE_QUERY_LINES_CONTEXT_H

#include "query/query.h"

enum { CONTEXT_LIMIT = 1000 };

struct context_request {
    uint32_t lines;   /* How many before a match and how many after; up to CONTEXT_LIMIT. */
    uint64_t matches; /* The most matches to emit. */

    /* `after_gap` is true if `record` is not the same thread's next line after the one emitted
     * last. */
    void (*emit)(void *context, const struct log_record *record, bool after_gap);
    void *context;
};

/* Emits the lines by log, launch, block and thread. The query's filter must have a pattern. */
void context_lines(struct query *query, const struct context_request *request);

#endif
