/* The lines most worth keeping of logs that are too long to keep whole: each log's first and last,
 * the first that match, and those around its fault or hang. Every log gets a fair share. */
#ifndef CUSCRIBE_CLI_REPORT_DIGEST_H
#define CUSCRIBE_CLI_REPORT_DIGEST_H

#include "query/incident.h"

/* `size` is the budget for all lines that are kept; `size_of` gives what one line takes of it. */
struct digest_request {
    uint64_t size;
    size_t (*size_of)(const struct log_entry *line);
    /* Lines that match are kept first; unlike the filter's pattern, this one drops no line. May be
     * NULL. */
    struct pattern *wanted;

    /* `observe` is called with every record of the first pass, so that another analysis can share
     * that pass. May be NULL. */
    void (*observe)(void *context, const struct log_record *record);
    void *context;
};

struct digest_log {
    uint64_t lines, matches;
    struct kept *first_match;

    /* `size` and `match_size` are the summed `size_of` of all lines and of the matching ones.
     * `failure_at` is what `size` was at the fault or hang. */
    uint64_t size, match_size, failure_at;
    struct incident incident;
    /* In the second pass: the same two sums so far, and the lines left out since the last one
     * kept. */
    uint64_t at, match_at, skipped;
};

struct digest {
    struct query query;
    struct digest_request request;
    /* The most of the budget that one log may use for its first and last lines, its matches, and
     * the lines around its failure. */
    uint64_t ends_share, match_share, failure_share;
};

struct digest_line {
    const struct log_record *record;
    bool matches;
    uint64_t skipped; /* How many lines of the same log were left out just before this one. */
};

struct digest *digest_read(struct log_reader *logs, const struct filter *filter,
                           const struct digest_request *request);

/* The digest's counts for the log at `place`; NULL past the last log. */
struct digest_log *digest_log(struct digest *digest, size_t place);

/* digest_start_lines() begins the second pass, in which digest_next_line() gives the lines to keep.
 * Nothing else may read the logs meanwhile. A row is valid until the next call. */
void digest_start_lines(struct digest *digest);
bool digest_next_line(struct digest *digest, struct digest_line *row);

#endif
