/* The lines most worth keeping of logs that are too long to keep whole: each log's first and last,
 * the first that match, and those around its fault or hang. Every log gets a fair share. */
#ifndef CUSCRIBE_CLI_REPORT_DIGEST_H
#define CUSCRIBE_CLI_REPORT_DIGEST_H

#include "query/incident.h"

/* A line's size is what `size_of` says. */
struct digest_request {
    uint64_t size;
    size_t (*size_of)(const struct log_entry *line);
    struct pattern *wanted; /* Or NULL. Unlike the filter's pattern, it leaves nothing out. */

    /* Hears every record of the first pass, for analyses that can share it. May be NULL. */
    void (*observe)(void *context, const struct log_record *record);
    void *context;
};

struct digest_log {
    uint64_t lines, matches;
    struct kept *first_match;

    /* Working state, in sizes. Lines lie end to end from 0. */
    uint64_t size, match_size, failure_at;
    struct incident incident;
    uint64_t at, match_at, skipped;
};

struct digest {
    struct query query;
    struct digest_request request;
    uint64_t ends_share, match_share, failure_share; /* Of each log. */
};

struct digest_line {
    const struct log_record *record;
    bool matches;
    uint64_t skipped; /* Lines of its log that were left out right before it. */
};

struct digest *digest_read(struct log_reader *logs, const struct filter *filter,
                           const struct digest_request *request);

/* NULL past the last log. */
struct digest_log *digest_log(struct digest *digest, size_t place);

/* The second pass, during which nothing else may read the logs. A row is valid until the next. */
void digest_start_lines(struct digest *digest);
bool digest_next_line(struct digest *digest, struct digest_line *row);

#endif
