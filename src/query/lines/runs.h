/* Groups logs into runs, by the run id in each log's first note. */
#ifndef CUSCRIBE_QUERY_LINES_RUNS_H
#define CUSCRIBE_QUERY_LINES_RUNS_H

#include "query/query.h"

struct run {
    const struct log_process *first; /* The log that started first; it has the id and command. */
    uint64_t latest_start;
    uint64_t logs, running, closed;
    uint64_t lines; /* In the closed logs only: the count is the `close` note's. */
    uint64_t stored_bytes;
};

struct runs {
    struct query query;
    size_t count;
    struct run *items; /* The newest first, by the log that started last. */
};

/* This is cheap: gzip members that hold only lines and launches are not unpacked. */
struct runs *runs_read(struct log_reader *logs);

#endif
