/* What the core dump beside a log shows. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_CORE_H
#define CUSCRIBE_QUERY_POSTMORTEM_CORE_H

#include "query/grid.h"
#include "query/query.h"
#include "sites.h"

/* A place in device code. The spans are escaped as in a log, and empty where not known. */
struct core_place {
    struct span kernel, signature;
    struct span site; /* FILE:LINE, the first of `sites`. */
    struct site_chain sites;
    struct span code; /* FUNCTION+0xOFFSET, for code with no line information. */
};

/* The warps that have lanes at `place`. A diverged warp counts at each place where it has lanes.
 * Warps on different toolkit lines under one chain of the user's lines form one group, whose
 * `sites` then leave those toolkit lines out. */
struct warp_group {
    struct core_place place;
    uint64_t count;
    struct extent blocks;
    uint32_t numbers; /* A bit for each warp's number within its block. */
};

/* A zeroed struct stands for a log that has no dump. */
struct core {
    bool is_expected, is_of_hang;
    struct span path;
    struct span problem; /* Completes "the dump ...". If set, the members below are empty. */

    /* From the dump of a fault. For a hang, only `place` is set: to the kernel, if all warps ran
     * the same one. */
    struct span exception;
    bool is_assert, is_trap, is_illegal_address;
    struct core_place place;
    bool has_block, has_thread;
    uint32_t block[3], warp, thread[3];

    /* From the dump of a hang; the smallest group first. */
    struct warp_group *groups;
    size_t group_count;
    bool has_no_warp; /* No kernel was running, which `problem` says too. */
};

/* `note` is the log's last `core` note. */
void core_read(struct query *query, const struct kept *note, struct core *core);

#endif
