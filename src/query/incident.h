/* Whether a log's notes tell of a fault, a failed assert or a long wait. `check`, `last` and the
 * report all ask here, so they agree. postmortem/evidence.h has the details, which only `last`
 * has the memory for. */
#ifndef CUSCRIBE_QUERY_INCIDENT_H
#define CUSCRIBE_QUERY_INCIDENT_H

#include "query.h"

/* A zeroed struct stands for a log in which nothing has gone wrong. */
struct incident {
    const struct kept *error; /* The first `error` note, or NULL. */
    struct kept *core;        /* The last `core` note, or NULL. */
    uint64_t asserts;         /* The number of `assert` notes, one for each thread. */
    bool is_waiting;          /* The host has long waited for the GPU, with no progress. */
    uint64_t wait_time;       /* When the recorder noted that wait, in microseconds. */
};

/* Call it for every note of one log, in order. */
void incident_add(struct query *query, struct incident *incident, const struct log_record *note);

/* The `why` of an `inflight` or `left-out` note: what made the recorder list the launches. */
enum inflight_cause {
    INFLIGHT_EXIT,
    INFLIGHT_WAITING,
    INFLIGHT_DIED,
    INFLIGHT_ERROR,
    INFLIGHT_CAUSES
};

enum inflight_cause inflight_cause_of(const struct log_entry *note);

/* What an `inflight` note stands for. */
enum work_kind {
    WORK_LAUNCH,
    WORK_REPLAY,
    WORK_COPY,
    WORK_MEMSET,
    WORK_MEMOP,
    WORK_CALLBACK,
    WORK_KINDS
};

enum work_kind work_kind_of(const struct log_entry *inflight);

/* Whether `note` is an `inflight` note of work that could still print when the process ended. */
bool could_print_at_the_end(const struct log_entry *note);

/* Identifies the stream that `note` names: a hash of its log, its device and its stream. */
uint64_t stream_key(const struct log_record *note);

#endif
