/* How much was printed, and by what. */
#ifndef CUSCRIBE_QUERY_LINES_STATS_H
#define CUSCRIBE_QUERY_LINES_STATS_H

#include "query/query.h"

enum grouping { BY_KERNEL, BY_LAUNCH, BY_SITE, GROUPINGS };

struct amount {
    uint64_t lines, bytes;
};

struct stats {
    struct query query;
    struct amount total;
    uint64_t logs, log_bytes, stored_bytes;
    uint64_t rows[GROUPINGS];
};

struct stats_row {
    struct amount amount;
    struct log_id id;  /* For BY_SITE, `id.kernel` holds the site. */
    struct span label; /* For BY_SITE, the label of a framework's array; otherwise empty. */
    const struct log_process *process; /* For BY_LAUNCH; otherwise NULL. */
};

struct stats *stats_read(struct log_reader *logs, const struct filter *filter);

/* Gives the rows of `grouping`, the one with the most lines first. Asking for a later grouping
 * skips the rest of the earlier ones. `*row` is valid until the next call. */
bool stats_next_row(struct stats *stats, enum grouping grouping, struct stats_row *row);

#endif
