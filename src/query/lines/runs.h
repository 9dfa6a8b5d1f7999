/* The runs that some logs belong to. */
#ifndef CUSCRIBE_QUERY_LINES_RUNS_H
#define CUSCRIBE_QUERY_LINES_RUNS_H

#include "query/query.h"

struct run {
    const struct log_process *first; /* The log that started first; it has the id and command. */
    uint64_t latest_start;
    uint64_t logs, running, closed;
    uint64_t lines; /* Of the closed logs. */
    uint64_t stored_bytes;
};

struct runs {
    struct query query;
    size_t count;
    struct run *items; /* The newest first, by the log that started last. */
};

/* Reads only the members that have notes about the whole log. */
struct runs *runs_read(struct log_reader *logs);

#endif
