/* The answer of a post-mortem: what went wrong, in which launch, and where in the source. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_CULPRIT_H
#define CUSCRIBE_QUERY_POSTMORTEM_CULPRIT_H

#include "callers.h"
#include "core.h"
#include "evidence.h"
#include "fault.h"
#include "leads.h"
#include "query/check/summary.h"

/* Spans are as the log has them, escapes included. All memory belongs to the query. */
struct culprit {
    enum failure failure; /* With FAILURE_NONE, all other members but `address` are empty. */
    struct span error;    /* CUDA's name for the error. */

    /* The driver hid the fault, so the culprit may be a launch that had seemed to end. */
    bool is_swallowed;
    struct fault_address address;
    struct fault_instruction instruction;

    struct log_id id; /* The kernel is empty, and the number 0, unless all suspects agree. */
    const struct work *transfer; /* Set if `id` names a copy or a memset, and not a kernel. */
    bool certain; /* The cause was launch `id`, or a grid that it launched, and nothing else. */
    struct suspects suspects;
    /* The core dump of a hang shows a warp whose kernel may be the culprit's. */
    bool is_seen_running;
    bool is_exhaustive; /* No launch outside `suspects` can be the culprit. */
    /* Launches that the log does not list: the `queued` ones had not started, and the `unlisted`
     * ones may have. */
    uint64_t queued, unlisted;

    struct span site;        /* FILE:LINE in device code. */
    struct site_chain sites; /* `site`, and then the calls that were inlined on the way there. */
    struct span message;     /* The first failed assert's text, or the complaint about a bad %s. */
    struct repeats threads;  /* The threads known to have failed; the driver does not report all. */
    const struct kept *first_assert; /* The `assert` note behind `message`, or NULL. */

    struct core core;
    struct leads leads;

    /* Where the host made the launch, if there is one suspect. */
    bool has_callers; /* The run had --blame. */
    struct caller caller;

    /* Under --blame, the launches just ahead of the sole suspect, the oldest first; and who made
     * each. */
    struct suspects before;
    struct caller before_callers[LOG_MOST_BEFORE];
};

/* Fills in a zeroed `culprit`. Call it after summary_finish(), and before evidence_apply_filter():
 * with a suspect filtered out, another could be blamed for certain. It may start a new pass. */
void culprit_find(struct query *query, struct culprit *culprit, const struct summary *summary,
                  const struct evidence *evidence);

bool suspects_have(const struct suspects *suspects, enum work_kind kind);

/* Suspects with one `row_key`, which `last` shows on one line. */
struct suspect_row {
    const struct suspect *first;
    uint64_t count, lowest, highest; /* `lowest` and `highest` are launch numbers. */
    bool streams_differ, sizes_differ;
    bool needs_arguments; /* Another row has the same kernel with other template arguments. */
};

enum { MOST_SUSPECT_ROWS = 32 };

struct suspect_rows {
    struct suspect_row items[MOST_SUSPECT_ROWS];
    size_t count;
    uint64_t left_out; /* Suspects for which there was no row. */
};

/* Each stream gets rows of its own, unless that would take more than MOST_SUSPECT_ROWS. */
void suspects_fold(const struct suspects *suspects, struct suspect_rows *rows);

#endif
