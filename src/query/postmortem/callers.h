/* Who made a launch, as --blame records it: the host's stack and the open NVTX ranges. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_CALLERS_H
#define CUSCRIBE_QUERY_POSTMORTEM_CALLERS_H

#include "query/query.h"

/* One frame of a host stack. A member that is not known is empty, or 0. */
struct host_frame {
    struct span file;     /* The source file; without line information, the binary's path. */
    struct span function; /* Without a symbol, the address within the binary. */
    uint64_t line;
    struct span source; /* The source code on `line`. */
    bool is_library;    /* Not the user's own code, so a short report passes over it. */
    bool is_gap;        /* Not a frame: the stack was cut here, and some are missing. */
};

struct caller {
    /* The open NVTX ranges, the outermost first. For a graph's node, those of the replay come
     * first, and the last `capture_range_count` were open when the node was captured. */
    const struct span *ranges;
    size_t range_count, capture_range_count;
    const struct host_frame *stack; /* The innermost first. */
    size_t frame_count;
};

/* A log can have millions of frames, and a stack leads from later ones to earlier ones. So they all
 * go to a sorter, which gives them back in reverse, and only the wanted stacks stay in memory. Add
 * every `frame` note, name each `caller` or `launch` note for callers_read() (NULL does no harm),
 * and then keep their stacks, which frees `frames`. */
void callers_add_frame(struct query *query, struct sorter *frames, const struct log_entry *note);
void callers_want(struct query *query, const struct kept *note);
void callers_keep_wanted(struct query *query, struct sorter *frames,
                         const struct log_process *process);

/* Decodes a `caller` or `launch` note. For a graph's node, the stack is that of the node's capture
 * if `is_the_node`, and else that of the graph's replay. */
struct caller callers_read(struct query *query, const struct kept *note, bool is_the_node);

/* Who made a launch that printed. This takes a pass over the launch's notes. */
struct caller callers_of_printer(struct query *query, const struct log_process *process,
                                 const struct log_id *id);

/* The innermost frame of the user's own code, or NULL. */
const struct host_frame *caller_own_frame(const struct caller *caller);

#endif
