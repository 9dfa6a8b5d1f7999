/* What a log's notes say about a crash or a hang: the launches that were in flight, their
 * arguments, and the asserts that failed. culprit.h draws the conclusion. */
#ifndef CUSCRIBE_QUERY_POSTMORTEM_EVIDENCE_H
#define CUSCRIBE_QUERY_POSTMORTEM_EVIDENCE_H

#include "arguments.h"
#include "fault.h"
#include "query/grid.h"
#include "query/incident.h"

/* The fields of an `inflight` note, but for its launch number and its stream. A list can hold
 * very many notes, so those with equal fields share one struct work. */
struct work {
    enum work_kind kind;
    struct span kernel; /* The name in the id. For a replay it is one node's, perhaps innocent. */
    struct span fields; /* As in the note, without `id`, `device` and `stream`. */
    struct span arguments; /* `<float, 4>`, if the kernel is a template. */
    uint64_t row_key;      /* Equal for work that `last` shows in one row, as copies of any size. */
};

/* A launch, replay, copy or memset that was in flight. */
struct suspect {
    const struct work *work;
    const struct span *stream;       /* The note's `device` and `stream` fields. */
    uint64_t number;                 /* The launch number, or 0 for `?`. */
    struct argument_list *arguments; /* Read it through suspect_arguments(). */
};

/* Suspects by stream, and each stream's oldest first. The query owns `items`. A zeroed struct is an
 * empty list. */
struct suspects {
    struct suspect *items;
    size_t count, capacity;
    struct store shared; /* The works and streams of the suspects that were added here. */
};

/* A run of `inflight` notes with one cause, and the counts of the `left-out` note that ends it. */
struct inflight_list {
    struct suspects launches;
    struct store arguments;
    uint64_t microseconds; /* The time of the list's first note. */
    uint64_t listed;       /* How many `inflight` notes the recorder wrote. */
    uint64_t queued;       /* Launches left out because they are proven not to have started. */
    uint64_t unlisted;     /* Launches that may have run, and that the log or `launches` lacks. */
    bool has_ended, has_counts;
};

/* All failures of one assert in one launch. */
struct failed_assert {
    STAILQ_ENTRY(failed_assert) link;
    const struct kept *note; /* The first failure's. */
    struct repeats repeats;
    /* The threads that failed, up to a limit. last.c adds them, since it reads their lines. */
    STAILQ_HEAD(, asserting_thread) threads;
};

STAILQ_HEAD(failed_asserts, failed_assert);

/* A zeroed struct has seen no note. */
struct evidence {
    /* One list for each enum inflight_cause: that of the latest exit, of a long wait that has not
     * ended, of all contexts when the process died, and of the first error. */
    struct inflight_list lists[INFLIGHT_CAUSES];
    /* Which of `lists` has the suspects: INFLIGHT_ERROR after any error, or else the latest list's
     * cause. */
    enum inflight_cause decisive;

    struct failed_asserts asserts;
    size_t assert_count;
    uint64_t asserts_left_out; /* `assert` notes past the limit on different asserts. */

    struct argument_reader argument_reader;
    struct argument_list *refused; /* The chain of the refused launches' arguments. */
    struct store refused_arguments;
    /* The `memory` note: what the fault's address points to. Or NULL. */
    const struct kept *memory;

    /* The `dumped` note, which names the only launch that fits the core dump; or NULL. */
    const struct kept *dumped;
    /* The first `bad-string` note, which blames a fault on the pointer of a %s; or NULL. */
    const struct kept *bad_string;
    struct fault_notes fault;
    bool has_callers; /* The log has `caller` notes, so the run had --blame. */
    bool has_history; /* The log has `before` notes. */
};

/* Call it after incident_add() for every note of one log but `launch` and `end`. No filter may
 * apply: to leave out a suspect would turn a guess into a certainty. */
void evidence_add(struct query *query, struct evidence *evidence, const struct incident *incident,
                  const struct log_record *note);

/* Drops the asserts, and the launches of `lists[decisive]`, that the query's filter leaves out.
 * This is only for showing them: call it after culprit_find(), which must see them all. */
void evidence_apply_filter(struct query *query, struct evidence *evidence);

/* The assert under which evidence_add() has counted `note`; NULL if it was past the limit. */
struct failed_assert *evidence_find_assert(struct query *query, const struct log_record *note);

/* Whether no launch but those in `list` can have been running. The first logs of format 1 have no
 * `left-out` note, and so never prove this. */
bool inflight_is_exhaustive(const struct inflight_list *list);

/* Returns the new suspect, or NULL if memory ran out. */
struct suspect *suspects_add(struct query *query, struct suspects *suspects,
                             const struct log_entry *inflight);

/* A launch's arguments, or the chain of a replay's nodes. NULL if the log has none. */
const struct argument_list *suspect_arguments(const struct suspect *suspect);

/* An output line with only the block and thread of an `assert` note. */
struct log_entry assert_thread(const struct log_entry *note);

/* Whether `work` runs no kernel: a copy, a memset, a memory operation or a host callback. */
static inline bool work_is_transfer(const struct work *work)
{
    return work->kind != WORK_LAUNCH && work->kind != WORK_REPLAY;
}

static inline struct span work_field(const struct work *work, enum log_key key)
{
    return log_field(&(struct log_entry){.text = work->fields}, key);
}

/* The id's `text` is empty. */
static inline struct log_id suspect_id(const struct suspect *suspect)
{
    return (struct log_id){span_of(""), suspect->work->kernel, suspect->number};
}

#endif
