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
    struct log_id id;  /* The kernel or the site is in `kernel`. */
    struct span label; /* Of a site where a framework prints an array; otherwise empty. */
    const struct log_process *process; /* Of a launch; otherwise NULL. */
};

struct stats *stats_read(struct log_reader *logs, const struct filter *filter);

/* The most lines first. Asking for a later grouping skips what is left of the earlier ones. The row
 * is valid until the next call. */
bool stats_next_row(struct stats *stats, enum grouping grouping, struct stats_row *row);

#endif
