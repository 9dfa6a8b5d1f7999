/* What --blame adds to a post-mortem: the host's stack, NVTX ranges, and a printf that faulted. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_CALLERS_H
#define CUSCRIBE_QUERY_POSTMORTEM_CALLERS_H

#include "query/query.h"

/* Of the host's stack. What is not known is empty, or 0. */
struct host_frame {
    struct span file;     /* Without line information, the program or library. */
    struct span function; /* Without a symbol, the address in that. */
    uint64_t line;
    struct span source; /* The text of that line. */
    bool is_library;    /* Not the user's own code, so a short report passes over it. */
    bool is_gap;        /* Not a frame: the stack was cut here, and some are missing. */
};

struct caller {
    const struct span *ranges; /* The outermost first. */
    size_t range_count;
    const struct host_frame *stack; /* The innermost first. */
    size_t frame_count;
};

/* Takes every note of a log. */
void callers_add(struct query *query, const struct log_record *note);

/* Who made that launch of the process; empty if the log does not say. For a graph's node, the stack
 * is that of its capture if `is_the_node`, and else that of the replay. */
struct caller callers_find(struct query *query, const struct log_process *process,
                           const struct log_id *id, bool is_the_node);

/* The process's first `bad-string` note, or NULL. */
const struct log_entry *callers_bad_string(struct query *query, const struct log_process *process);

#endif
