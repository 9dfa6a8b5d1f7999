/* The launches, replays and copies that can be behind a crash or a hang, and ways to narrow them
 * down. A list can hold millions, so what they have in common is kept once. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_SUSPECTS_H
#define CUSCRIBE_QUERY_POSTMORTEM_SUSPECTS_H

#include "query/query.h"

enum work_kind { WORK_LAUNCH, WORK_REPLAY, WORK_COPY, WORK_MEMSET };

/* What `inflight` notes share that differ only in their numbers and streams. */
struct work {
    enum work_kind kind;
    struct span kernel; /* The name in the id. Of a replay, that of one node, perhaps innocent. */
    struct span fields; /* The note's, but for `id`, `device` and `stream`. */
    struct span arguments; /* `<float, 4>`, if the kernel is a template. */
    uint64_t row_key;      /* The same for copies that differ only in size. */
};

struct suspect {
    const struct work *work;
    const struct span *stream; /* The note's `device` and `stream` fields. */
    uint64_t number;           /* 0 for `?`. */
};

/* By stream, the oldest first. A zeroed struct is empty. */
struct suspects {
    struct suspect *items;
    size_t count, capacity;
};

static inline bool work_is_transfer(const struct work *work)
{
    return work->kind == WORK_COPY || work->kind == WORK_MEMSET;
}

static inline struct span work_field(const struct work *work, enum log_key key)
{
    return log_field(&(struct log_entry){.text = work->fields}, key);
}

/* It has no `text`. */
static inline struct log_id suspect_id(const struct suspect *suspect)
{
    return (struct log_id){span_of(""), suspect->work->kernel, suspect->number};
}

enum work_kind work_kind_of(const struct log_entry *inflight);

void suspects_add(struct query *query, struct suspects *suspects, const struct log_entry *inflight);

/* Whether any is of that kind. */
bool suspects_have(const struct suspects *suspects, enum work_kind kind);

void suspects_drop(struct suspects *suspects, enum work_kind kind);

/* Whether any is a launch of that kernel, or can hold one, as a graph's replay can. */
bool suspects_may_run(const struct suspects *suspects, struct span kernel);

/* Keeps those that may run the kernel. `signature` may be empty. If none may, all stay: the kernel
 * can be one that the device launched, or one with which the driver does a copy. */
void suspects_keep_kernel(struct suspects *suspects, struct span kernel, struct span signature);

/* Leaves this launch alone, which may be a node of a replay, and so not have been listed. */
void suspects_keep_launch(struct query *query, struct suspects *suspects, const struct log_id *id);

/* As much of an id as all of them have in common. A copy has one only if it is alone. */
struct log_id suspects_common_id(const struct suspects *suspects);

/* Suspects that are alike. */
struct suspect_row {
    const struct suspect *first;
    uint64_t count, lowest, highest; /* The last two are of their numbers. */
    bool streams_differ, sizes_differ;
    bool needs_arguments; /* Another row has a namesake with other template arguments. */
};

enum { MOST_SUSPECT_ROWS = 32 };

struct suspect_rows {
    struct suspect_row items[MOST_SUSPECT_ROWS];
    size_t count;
    uint64_t left_out; /* Suspects for which there was no row. */
};

/* Each stream has rows of its own, unless that takes too many. */
void suspects_fold(const struct suspects *suspects, struct suspect_rows *rows);

#endif
