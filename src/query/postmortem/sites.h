/* The source lines of one instruction in device code: its own, and those of the calls that were
 * inlined on the way to it. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_SITES_H
#define CUSCRIBE_QUERY_POSTMORTEM_SITES_H

#include "query/query.h"
#include "symbols/line_table.h"

/* The spans are escaped as in a log. */
struct device_site {
    struct span site;   /* FILE:LINE */
    struct span source; /* The line's text, or empty. */
    /* In a header of CUDA, PyTorch or the like, and not in the user's own code. */
    bool is_toolkit;
};

/* The innermost site first. The query owns `items`. A zeroed struct has no site. */
struct site_chain {
    const struct device_site *items;
    size_t count;
};

/* Turns `chain` into sites, with the text of each line. `process` ran the code: its start time
 * helps to tell whether a source file has changed since. */
struct site_chain sites_of(struct query *query, const struct log_process *process,
                           const struct inline_chain *chain);

/* `chain` if it starts at `site`, which may have a folder, and otherwise `site` alone. */
struct site_chain sites_starting_at(struct query *query, struct site_chain chain, struct span site);

/* The index of the innermost site in the user's own code; 0 if there is none. */
size_t sites_first_own(struct site_chain chain);

#endif
